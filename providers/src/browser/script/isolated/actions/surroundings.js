// The row, dialog or question around a control, which says what the control acts on.

import { childrenOf, closest, encloses, hasWords, lineage, normalizeSpace, queryAllDeep } from "../dom/utils.js";
import { isRendered } from "../dom/visibility.js";
import { isRepeated } from "../a11y/interactivity.js";
import { finishText, isStruck, scriptMarks, struckText } from "../dom/typography.js";
import { withoutTimes } from "../dom/times.js";
import { ROW_SELECTOR, piecesOf, piecesOfWhole, rowOf } from "../snapshot/rows.js";

export const DIALOG_SELECTOR = "dialog[open],[role=dialog],[role=alertdialog],[aria-modal=true],.modal";
const MAX_PROMPT_CHARS = 600;
const NO_PROSE_SELECTOR =
  "button,select,textarea,script,style,nav,[role=button],[role=tablist],[role=tooltip],[role=timer],[role=status]";

/** The visible text of an element, without that of its buttons and fields.
 * @param {Element} element @param {number} [limit] @returns {string} */
export function proseOf(element, limit = MAX_PROMPT_CHARS) {
  let text = "";
  /** @param {Element} parent @param {boolean} struck */
  const gather = (parent, struck) => {
    for (const child of childrenOf(parent)) {
      if (text.length > limit) return;
      if (child instanceof Text) text += (struck ? struckText(child.data) : child.data).replace(/\s+/g, " ");
      if (!(child instanceof Element) || child.matches(NO_PROSE_SELECTOR)) continue;
      const style = getComputedStyle(child);
      const { display, visibility } = style;
      if (display === "none" || visibility === "hidden" || /** @type {HTMLElement} */ (child).isContentEditable)
        continue;
      const marks = scriptMarks(child, style);
      text += marks?.[0] ?? "";
      gather(child, isStruck(child, style, struck));
      text += marks?.[1] ?? (display !== "inline" && !text.endsWith(" ") ? " " : "");
    }
  };
  gather(element, false);
  return normalizeSpace(finishText(text)).slice(0, limit);
}

/** @param {Element} control @returns {string | null} */
export function dialogText(control) {
  const dialog = closest(control, DIALOG_SELECTOR);
  return dialog && proseOf(dialog);
}

/** The question that a button answers, on a confirmation page or in a box that is not marked as a dialog.
 * @param {Element} control @returns {string | null} */
export function questionText(control) {
  if (closest(control, `${DIALOG_SELECTOR},tr,li,[role=row]`)) return null;
  for (const box of [...lineage(control)].slice(1, 6)) {
    if (
      box.querySelector("input:not([type=hidden i],[type=submit i],[type=button i],[type=password i]),textarea,select")
    )
      break;
    if (!/[?？]/.test(box.textContent ?? "")) continue;
    const text = proseOf(box);
    if (/[?？]/.test(text)) return text;
    if (text.length >= MAX_PROMPT_CHARS) break;
  }
  return null;
}

/** The words of the row that the element is in, which tell a person what "Delete" would delete.
 * @param {Element} element @returns {string} */
export function rowText(element) {
  let row = rowOf(element);
  // The nearest box may be no more than the row's own strip of links.
  /** @param {string[]} pieces @param {Element} box */
  const onlyLinks = (pieces, box) => {
    const links = linkTexts(box);
    return !box.matches("tr,[role=row]") && pieces.every((piece) => !hasWords(piece) || links.includes(piece));
  };
  for (let level = 0; row && level < 3 && onlyLinks(row.pieces, row.element); level++) {
    const outer = [...lineage(row.element)]
      .slice(1, 6)
      .find((at) => at.matches("tr,li,[role=row],[role=listitem]") || isRepeated(at));
    if (!outer) break;
    row = { element: outer, pieces: piecesOf(outer, element) };
  }
  if (!row || (!row.element.matches(ROW_SELECTOR) && closest(row.element, "header,[role=banner],.navbar"))) return "";
  // A row as tall as this lays out a calendar or a page, and is no record.
  if (row.element.matches("tr,[role=row],article:only-of-type") && row.element.clientHeight > innerHeight / 2)
    return "";
  // Links that the next row has too are its commands, such as Edit.
  const neighbour = row.element.nextElementSibling ?? row.element.previousElementSibling;
  const commands = neighbour ? linkTexts(neighbour) : [];
  const shown = piecesOfWhole(row.element, element, true).filter(hasWords);
  const telling = shown.filter((piece) => !commands.includes(piece));
  const pieces = [telling, shown, row.pieces.filter(hasWords)].find((some) => some.length) ?? [];
  return pieces.some(withoutTimes) ? [...new Set(pieces)].join(" | ") : "";
}

/** @param {Element} box */
const linkTexts = (box) => [...box.querySelectorAll("a")].map((link) => normalizeSpace(link.textContent ?? ""));

/** The dialogs that were showing at the last click or key. Null before the document's first.
 * @type {Element[] | null} */
let knownDialogs = null;

/** Whether an input may be the confirmation of the last one: in a dialog that has opened since, or as the first
 * on a page that asks a question about its own address.
 * @param {Element} element @param {string | undefined} formAction Where it sends its answer, if it answers a question. */
export function confirmationFacts(element, formAction) {
  const before = knownDialogs;
  knownDialogs = queryAllDeep(DIALOG_SELECTOR).filter(isRendered);
  const [load] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  const answersHere = !!formAction && URL.parse(formAction)?.pathname === location.pathname;
  return {
    inNewDialog: knownDialogs.some((dialog) => encloses(dialog, element) && !before?.includes(dialog)),
    confirmsAddress: !before && answersHere && load?.redirectCount === 0,
  };
}
