// The row that a control belongs to. Lists recycle their elements, so "Delete" can stay the same
// button while it comes to mean another record.

import { isRepeated } from "../a11y/interactivity.js";
import { childrenOf, lineage, normalizeSpace, withoutNumbers } from "../dom/utils.js";
import { withoutTimes } from "../dom/times.js";
import { finishText, isStruck, scriptMarks, struckText } from "../dom/typography.js";
import { partsOfRow } from "./grids.js";
import { isSecret } from "../a11y/secrets.js";

export const ROW_SELECTOR = "tr,li,article,[role=row],[role=listitem],[role=article]";
/** Control names that make their box count as a row even with no similar sibling, since a mistake would cost most. */
const DESTRUCTIVE_WORDS = /^\s*(delete|remove|archive|revoke|approve|reject)\s*$/i;
const MAX_ROW_PIECES = 30;
const NO_ROW_WORDS =
  "button,select,textarea,script,style,ul,ol,[role=button],[role=menu],[role=listbox],[role=tooltip]";

/** @type {WeakSet<Element>} */
export const actedOn = new WeakSet();

/** @typedef {{element: Element, pieces: string[]}} Row */

/** @param {Element} control @returns {Row | null} */
export function rowOf(control) {
  const costly = DESTRUCTIVE_WORDS.test(control.textContent ?? "");
  let level = 0;
  for (const element of lineage(control)) {
    if (level++ === 0) continue;
    if (level > 9 || element.matches("body,main,nav,dialog,[role=dialog],[role=menu],[role=tablist]")) break;
    if (
      !element.matches(ROW_SELECTOR) &&
      !hasSimilarSibling(element, control) &&
      !(costly && level < 4 && element.clientHeight < 100)
    )
      continue;
    const pieces = piecesOfWhole(element, control);
    if (pieces.length) return { element, pieces };
    // A row of fields is about what the first one holds, unless the agent put that there.
    const field = element.querySelector("input:not([type]),input[type=text],input[type=email]");
    if (field instanceof HTMLInputElement && field !== control && field.value && !isSecret(field))
      return { element, pieces: actedOn.has(field) ? [] : [field.value] };
  }
  return null;
}

/** Whether a like sibling of `box` holds a control that looks the same as this one.
 * @param {Element} box @param {Element} control */
function hasSimilarSibling(box, control) {
  if (!isRepeated(box) || box.matches("td,th,[role=cell],[role=gridcell]")) return false;
  /** @param {Element} element */
  const look = (element) =>
    `${element.getAttribute("aria-label")}${element.getAttribute("name")}${element.textContent}`;
  const own = look(control);
  return [box.previousElementSibling, box.nextElementSibling].some((sibling) =>
    [...(sibling?.querySelectorAll(control.localName) ?? [])].slice(0, 12).some((other) => look(other) === own),
  );
}

/** The row's own words, without its buttons and nested lists.
 * @param {Element} row @param {Element} control @param {boolean} [onlyShown] @returns {string[]} */
export function piecesOf(row, control, onlyShown = false) {
  /** @type {string[]} */
  const pieces = [];
  /** @param {Element} parent @param {boolean} struck */
  const gather = (parent, struck) => {
    for (const child of childrenOf(parent)) {
      if (pieces.length >= MAX_ROW_PIECES) return;
      if (child instanceof Text) {
        const text = normalizeSpace(child.data);
        if (text) pieces.push(struck ? struckText(text) : text);
      } else if (child instanceof Element && child !== control) {
        const style = onlyShown ? getComputedStyle(child) : null;
        if (style?.display === "none" || child.matches(NO_ROW_WORDS)) continue;
        const marks = style && pieces.length ? scriptMarks(child, style) : null;
        if (marks) pieces[pieces.length - 1] += marks.join(normalizeSpace(child.textContent ?? ""));
        else gather(child, !!style && isStruck(child, style, struck));
      }
    }
  };
  gather(row, false);
  return onlyShown ? pieces.map(finishText) : pieces;
}

/** The words of a row, with those of its other parts where a grid has pinned columns.
 * @param {Element} row @param {Element} control @param {boolean} [onlyShown] */
export const piecesOfWhole = (row, control, onlyShown) =>
  partsOfRow(row).flatMap((part) => piecesOf(part, control, onlyShown));

/** What a row is about: its words up to the first that has letters and is no time.
 * @param {Row | null} row */
export function subjectOf(row) {
  const subject = [];
  for (const piece of row?.pieces ?? []) {
    const words = withoutTimes(piece);
    if (words) subject.push(words);
    if (/\p{L}/u.test(words)) return subject.join("|");
  }
  return subject[0] ?? "";
}

/** Whether a row that changed unseen is still what the agent saw: words may have come or gone, and
 * a count or a time may have moved on as long as the row's subject sets it apart.
 * @param {Row | null} seen @param {Row | null} now */
export function isSameRow(seen, now) {
  if (!seen || !now) return !seen || !seen.element.matches(ROW_SELECTOR) || !!now;
  if (!now.pieces.length) return true;
  if (subjectOf(seen) !== subjectOf(now)) return false;
  if (oneWithinOther(seen.pieces, now.pieces)) return true;
  const neighbours = [now.element.previousElementSibling, now.element.nextElementSibling];
  const unique = neighbours.every(
    (element) => !element || subjectOf({ element, pieces: piecesOf(element, element) }) !== subjectOf(now),
  );
  /** @param {string} piece */
  const steady = (piece) =>
    /#\d|\d{4,}/.test(piece) && !/^[\d.,:\s]{9,}$/.test(piece) ? piece : withoutNumbers(piece);
  /** @param {Row} row */
  const steadyPieces = (row) => row.pieces.map(withoutTimes).map(steady);
  return unique && oneWithinOther(steadyPieces(seen), steadyPieces(now));
}

/** @param {string[]} a @param {string[]} b */
export function oneWithinOther(a, b) {
  const [short, long] = a.length < b.length ? [a, b] : [b, a];
  let matched = 0;
  for (const piece of long) if (piece === short[matched]) matched++;
  return matched === short.length;
}
