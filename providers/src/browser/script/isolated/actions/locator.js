// How Playwright would find an element, for exported tests. It is told from the elements that have refs and from its
// neighbours in a list, so that an action never has the page walked.

import { labelsOf, roleOf } from "../a11y/roles.js";
import { closest, elementAt, encloses, hasWords, lineage, normalizeSpace } from "../dom/utils.js";
import { elementsNamed, entryOf, identify } from "../snapshot/refs.js";
import { ROW_SELECTOR, piecesOf } from "../snapshot/rows.js";

/** @typedef {{by: string, text?: string, role?: string}} LocatorPart As the daemon's `Part`. */

const MAX_LOCATOR_CHARS = 120;
/** Past this many matches of a selector, only those around the element are looked at. */
const MAX_COMPARED = 200;
const MAX_TRIED_TEXTS = 4;
const MAX_NAME_PARTS = 8;
/** What adds words of its own to the name of the element that it is in. */
const NAMED_INSIDE = "img,svg,input,select,textarea,[aria-label],[title]";
const MAX_NEIGHBOUR_CONTROLS = 12;
/** The elements that have a role here and none in ARIA, and those that are hidden from it. */
const ROLELESS =
  ":is(summary,[contenteditable],iframe,canvas,video,audio,embed,object):not([role]),[aria-hidden=true],[aria-hidden=true] *";

/** @param {string} text @param {string} part */
const mentions = (text, part) => normalizeSpace(text).toLowerCase().includes(part.toLowerCase());

/** Words without digits come first, since they are less likely to be ids, prices or dates.
 * @param {string[]} pieces */
const lastingFirst = (pieces) =>
  pieces
    .filter((piece) => hasWords(piece) && piece.length <= MAX_LOCATOR_CHARS)
    .sort((a, b) => +/\d/.test(a) - +/\d/.test(b));

/** A selector from the attribute or class that is most likely to last.
 * @param {Element} element */
function selectorOf(element) {
  const tag = CSS.escape(element.localName);
  for (const name of ["data-testid", "aria-label", "title", "id", "name", "placeholder", "contenteditable"]) {
    const value = element.getAttribute(name);
    if (!value || value.length > MAX_LOCATOR_CHARS || (name === "id" && /[\d:]/.test(value))) continue;
    return name === "id" ? `#${CSS.escape(value)}` : `${tag}[${name}="${value.replace(/["\\\n]/g, CSS.escape)}"]`;
  }
  const named = [...element.classList].find((name) => !/\d|hover|focus|active|selected/i.test(name));
  return (
    tag +
    (named
      ? `.${CSS.escape(named)}`
      : element.matches("input[type]")
        ? `[type=${CSS.escape(element.getAttribute("type") ?? "")}]`
        : "")
  );
}

/** Whether its name is only text, which every reader spells alike. An icon's glyph or title may join it otherwise.
 * @param {Element} element */
function hasPlainName(element) {
  if (element.hasAttribute("aria-labelledby")) return false;
  if (element.hasAttribute("aria-label")) return true;
  const labels = labelsOf(element);
  const parts = (labels.length ? labels : [element]).flatMap((source) => [source, ...source.querySelectorAll("*")]);
  /** @param {Element} part */
  const isPlain = (part) =>
    (part === element || !part.matches(NAMED_INSIDE)) &&
    ["::before", "::after"].every((pseudo) => getComputedStyle(part, pseudo).content === "none");
  return parts.length <= MAX_NAME_PARTS && parts.every(isPlain);
}

/** Whether only its title names it, while it holds an icon. Playwright takes the icon's glyph for the name.
 * @param {Element} element @param {string} name */
const isTitledIcon = (element, name) =>
  normalizeSpace(element.getAttribute("title") ?? "") === name &&
  !mentions(element.textContent ?? "", name) &&
  !hasPlainName(element);

/** Its parts by role and name, and what else is known to fit them.
 * @param {Element} element @param {string} role @param {string} name @param {Element | undefined} row
 * @returns {[LocatorPart[], Element[]]} */
function byRole(element, role, name, row) {
  const neighbours = [row?.previousElementSibling, row?.nextElementSibling].flatMap((neighbour) =>
    [...(neighbour?.getElementsByTagName(element.localName) ?? [])].slice(0, MAX_NEIGHBOUR_CONTROLS),
  );
  const unread = neighbours.filter((other) => !entryOf(other)).map((other) => ({ other, ...identify(other) }));
  const alike = [...elementsNamed(role, name), ...unread.filter((it) => it.role === role && mentions(it.name, name))];
  const isShared = alike.some((it) => it.name !== name);
  // Words of a name also fit longer ones that have no ref, so they are used only where its spelling is in doubt.
  const isInDoubt = [element, ...labelsOf(element)].some((source) => source.querySelector(NAMED_INSIDE));
  const by = hasPlainName(element) ? "exact_name" : isInDoubt && !isShared ? "name" : "name_among_signs";
  return [[{ by, role, text: name }], alike.filter((it) => it.name === name).map(({ other }) => other)];
}

/** Its parts by selector and text, and all that fit them.
 * @param {Element} element @param {string} role @param {Element | undefined} row
 * @returns {[LocatorPart[], Element[]]} */
function bySelector(element, role, row) {
  const selector = selectorOf(element);
  const texts = role === "textbox" || role === "combobox" ? [] : lastingFirst(piecesOf(element, element));
  const matches = /** @type {ParentNode} */ (element.getRootNode()).querySelectorAll(selector);
  const around = () => [
    ...[...lineage(element)].filter((outer) => outer.matches(selector)),
    ...[row?.previousElementSibling, row, row?.nextElementSibling].flatMap((it) => [
      ...(it?.querySelectorAll(selector) ?? []),
    ]),
  ];
  const all = matches.length > MAX_COMPARED ? [...new Set(around())] : [...matches];
  const parts = [{ by: "css", text: selector }];
  const having = (/** @type {string} */ words) => all.filter((other) => mentions(other.textContent ?? "", words));
  const text = texts.slice(0, MAX_TRIED_TEXTS).find((words) => having(words).length === 1) ?? texts[0];
  if (!text || (all.length === 1 && selector !== element.localName)) return [parts, all];
  return [[...parts, { by: "has_text", text }], having(text)];
}

/** The parts that find a row by words that the rows of the element's twins lack.
 * @param {Element} row @param {Element} element @param {Element[]} twins @returns {LocatorPart[] | null} */
function byRow(row, element, twins) {
  const role = roleOf(row);
  const kind = /^(row|listitem|article)$/.test(role) ? { by: "name", role } : { by: "css", text: selectorOf(row) };
  const selector = kind.text ?? (row.role ? `[role=${role}]` : row.localName);
  const others = twins.filter((twin) => !row.contains(twin)).flatMap((twin) => twin.closest(selector) ?? []);
  const leaves = [...row.querySelectorAll("*")].filter((inner) => !inner.firstElementChild);
  for (const text of lastingFirst(piecesOf(row, element, true))) {
    const isWhole = leaves.some((leaf) => normalizeSpace(leaf.textContent ?? "") === text);
    /** @param {Element} other */
    const clashes = (other) =>
      mentions(other.textContent ?? "", text) && (!isWhole || piecesOf(other, other).includes(text));
    if (!mentions(row.textContent ?? "", text) || others.some(clashes)) continue;
    // An outer row has the words of an inner one too.
    const last = row.parentElement?.closest(selector) ? [{ by: "last" }] : [];
    return [kind, { by: isWhole ? "has_exact_text" : "has_text", text }, ...last];
  }
  return null;
}

/** The row or dialog that leaves out some of the element's twins, and the parts that find that.
 * @param {Element} element @param {Element | undefined} row @param {Element[]} twins
 * @returns {[Element, LocatorPart[]] | null} */
function scopeOf(element, row, twins) {
  if (!twins.length) return null;
  // The nearest box may be no more than a row's strip of links.
  for (const box of new Set([row, closest(element, ROW_SELECTOR)])) {
    const parts = box && box !== element && twins.some((twin) => !encloses(box, twin)) && byRow(box, element, twins);
    if (parts) return [box, parts];
  }
  const dialog = closest(element, "dialog,[role=dialog],[role=alertdialog]");
  return dialog && [dialog, [{ by: "name", role: roleOf(dialog) }]];
}

/** The parts that lead from the page into this document. @returns {LocatorPart[]} */
function byFrames() {
  const parts = [];
  for (let inner = /** @type {Window} */ (window); inner !== inner.parent; inner = inner.parent) {
    const { parent } = inner;
    const at = Array.from({ length: parent.length }, (_, index) => parent[index]).indexOf(inner);
    const place = parent.length > 1 ? [{ by: "nth", text: String(Math.max(at, 0)) }] : [];
    const selector = inner === window && inner.frameElement?.id ? selectorOf(inner.frameElement) : "";
    const isOwn = selector.startsWith("#");
    parts.unshift({ by: "css", text: isOwn ? selector : "iframe, frame" }, ...(isOwn ? [] : place), { by: "frame" });
  }
  return parts;
}

/** A box that is drawn by its label is clicked there. @param {Element} element */
function clickedInPlaceOf(element) {
  if (!element.matches("input:is([type=checkbox],[type=radio])")) return element;
  const { x, y, width, height } = element.getBoundingClientRect();
  return elementAt(x + width / 2, y + height / 2) === element ? element : (labelsOf(element)[0] ?? element);
}

/** Narrows some parts to the element: by its row or dialog, and then by its position.
 * @param {Element} element @param {Element | undefined} row @param {[LocatorPart[], Element[]]} found */
function narrowed(element, row, [own, fitting]) {
  const isFound = (/** @type {Element} */ other) => !own[0].role || other.checkVisibility({ visibilityProperty: true });
  const all = fitting.filter((other) => other !== element && isFound(other));
  const [holder, scope = []] = scopeOf(element, row, all) ?? [];
  const twins = holder ? all.filter((twin) => encloses(holder, twin)) : all;
  const before = twins.filter((twin) => element.compareDocumentPosition(twin) & Node.DOCUMENT_POSITION_PRECEDING);
  return [...scope, ...own, ...(twins.length ? [{ by: "nth", text: String(before.length) }] : [])];
}

/** @param {Element} target @param {{role: string, name: string}} identity */
export function locatorOf(target, { role, name }) {
  const element = clickedInPlaceOf(target);
  const row = entryOf(target)?.row?.element;
  const isFileField = element.matches("input[type=file]");
  const hasRole =
    element === target &&
    !isFileField &&
    !/^(clickable|listitem|row)$/.test(role) &&
    !element.matches(ROLELESS) &&
    (role !== "textbox" || element.matches("[role],input,textarea"));
  let parts;
  if (hasRole && hasWords(name) && name.length <= MAX_LOCATOR_CHARS && !isTitledIcon(element, name)) {
    parts = narrowed(element, row, byRole(element, role, name, row));
  } else if (hasRole && row && /^(checkbox|radio|switch)$/.test(role)) {
    // Its role will do if its row has no other box.
    const boxes = elementsNamed(role, "").map(({ other }) => other);
    parts = narrowed(element, row, [[{ by: "name", role }], boxes]);
    if (parts.length === 1 || parts.at(-1)?.by === "nth") parts = undefined;
  }
  parts ??= narrowed(element, row, bySelector(element, role, row));
  return { parts: [...byFrames(), ...parts], ref: entryOf(target)?.ref, isFileField };
}
