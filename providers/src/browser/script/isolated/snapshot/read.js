// Readings of a document: a snapshot, a subtree, a search or Markdown, each a piece at a time.

import { ToolError, elementAt, lineage, queryAllDeep } from "../dom/utils.js";
import { allLines, shown, disambiguated } from "./lines.js";
import { markdownOf } from "./markdown.js";
import { forgetMutations } from "../dom/mutations.js";
import { elementFor } from "./refs.js";
import { matchingLines } from "./search.js";
import { foldShapes } from "./shapes.js";
import { isVisible, overlaps } from "../dom/visibility.js";
import { Walk, foundHidden } from "./walk.js";

/**
 * @typedef {object} Reading
 * @property {"tree" | "search" | "markdown"} kind
 * @property {string} [text] What a search looks for.
 * @property {number} [ref] Only this element.
 * @property {boolean} [here] Start where the page is scrolled to, if the top is far away.
 * @property {number} [resume] Go on from this bookmark.
 * @property {number} budget
 * @property {boolean} [mayScroll] A frame may scroll to its sections that fade in.
 *
 * @typedef {object} Piece
 * @property {import("./lines.js").Line[]} lines
 * @property {number} [next] The bookmark to go on from.
 * @property {{list: import("../lists/virtual_lists.js").RowList, extent: import("./walk.js").Extent}} [stoppedAt]
 *   The list that comes next, and the extent that starts with it.
 * @property {boolean} [skippedTop]
 */

const MAX_BOOKMARKS = 64;
/** @type {Map<number, import("./walk.js").Extent>} */
const bookmarks = new Map();
let lastBookmark = 0;

/** The range of the page that the agent was last shown. `null` ends are those of the page.
 * @type {{read: boolean, from: Node | null, until: Node | null, fragment: string}} */
export const shownRange = { read: false, from: null, until: null, fragment: "" };

/** The dialogs that block the page, the topmost first.
 * @returns {Element[]} */
export function openModals() {
  const dialogs = queryAllDeep("dialog[open],[role=dialog],[role=alertdialog],[aria-modal=true]").filter(isVisible);
  const floating = dialogs.filter(
    (dialog) =>
      dialog.matches(":modal,[aria-modal=true]") ||
      [...lineage(dialog)].some((at) => getComputedStyle(at).position === "fixed"),
  );
  if (!floating.length) return unmarkedModal();
  return floating.filter((dialog) => !floating.some((other) => other !== dialog && other.contains(dialog))).reverse();
}

/** A layer with no role that is pinned over the middle of the screen. Pages put those last.
 * @returns {Element[]} */
function unmarkedModal() {
  const middle = { left: innerWidth / 2, right: innerWidth / 2 + 2, top: innerHeight / 2, bottom: innerHeight / 2 + 2 };
  let layer = document.body?.lastElementChild;
  for (let count = 0; layer?.previousElementSibling && count < 8; count++, layer = layer.previousElementSibling) {
    const { position, pointerEvents } = getComputedStyle(layer);
    if (position !== "fixed" || pointerEvents === "none" || !overlaps(layer.getBoundingClientRect(), middle)) continue;
    if (layer.firstChild && layer.getElementsByTagName("*").length < 300 && isVisible(layer)) return [layer];
  }
  return [];
}

/** @param {import("./items.js").Item[]} items @returns {import("./items.js").Item[]} */
export const withoutContext = (items) =>
  items.flatMap((item) => (item.context ? withoutContext(item.children ?? []) : item));

/** Walks the modal dialogs and then a stretch of the rest.
 * @param {import("./walk.js").Extent} extent */
export function walkWithModals(extent) {
  const items = [];
  const except = new Set();
  for (const modal of openModals()) {
    const walk = new Walk({ budget: 200_000, only: new Set([modal]) });
    items.push(...withoutContext(walk.items()));
    if (!walk.stop) except.add(modal);
  }
  const walk = new Walk({ ...extent, except });
  return { items: foldShapes([...items, ...walk.items()]), stop: walk.stop, except };
}

/** @param {Reading} reading @returns {Piece} */
export function read(reading) {
  const extent = extentOf(reading);
  if (reading.kind === "markdown") {
    const { lines, stop, list } = markdownOf(extent, true);
    if (list) return { lines, stoppedAt: { list, extent: { ...extent, from: stop } } };
    return { lines, next: bookmark(extent, stop) };
  }
  if (reading.kind === "tree" && !extent.only && !extent.from) return readFromTop(reading);
  const walk = new Walk(reading.kind === "search" ? { ...extent, budget: Infinity } : extent);
  const items = extent.only ? withoutContext(walk.items()) : walk.items();
  if (reading.kind === "search") {
    return {
      lines: matchingLines(items, reading.text ?? ""),
      next: bookmark(extent, walk.stop),
    };
  }
  if (!extent.only) Object.assign(shownRange, { from: extent.from, until: walk.stop });
  return {
    lines: disambiguated(allLines(extent.only ? items : foldShapes(items))),
    next: bookmark(extent, walk.stop),
  };
}

/** @param {Reading} reading @returns {Piece} */
function readFromTop({ budget, here }) {
  foundHidden.clear();
  shown.clear();
  let walked = walkWithModals({ budget });
  const from = here && walked.stop ? firstInView() : null;
  const skippedTop =
    !!from && !!(/** @type {Node} */ (walked.stop).compareDocumentPosition(from) & Node.DOCUMENT_POSITION_FOLLOWING);
  if (skippedTop) walked = walkWithModals({ budget, from });
  Object.assign(shownRange, {
    read: true,
    from: skippedTop ? from : null,
    until: walked.stop,
    fragment: location.hash,
  });
  forgetMutations();
  const next = bookmark({ budget, except: walked.except }, walked.stop);
  return { lines: disambiguated(allLines(walked.items)), next, skippedTop };
}

/** Whether the page is scrolled beyond the stretch that was last shown. */
export function showsUnreadPart() {
  const { from, until } = shownRange;
  const first = from || until ? firstInView() : null;
  /** @type {(a: Node | null, b: Node | null) => boolean} */
  const precedes = (a, b) => !!a && !!b && !!(a.compareDocumentPosition(b) & Node.DOCUMENT_POSITION_FOLLOWING);
  return precedes(first, from) || precedes(until, first);
}

/** The first thing in the page's flow that is on screen.
 * @returns {Element | null} */
function firstInView() {
  const anchor = document.querySelector(":target");
  const top = anchor?.getBoundingClientRect().top ?? -1;
  if (anchor && top > -1 && top < innerHeight) return anchor;
  for (let y = 4; y < innerHeight; y += 24) {
    const element = elementAt(innerWidth / 2, y);
    if (!element || element.getBoundingClientRect().height > innerHeight) continue;
    // What is pinned to the screen is no part of the flow, unless it is a pane that has been scrolled.
    const holder = [...lineage(element)].find(
      (at) =>
        (at.scrollTop > 0 && at.clientHeight > innerHeight / 2) || /fixed|sticky/.test(getComputedStyle(at).position),
    );
    if (!holder || (holder.scrollTop > 0 && holder.clientHeight > innerHeight / 2)) return element;
  }
  return null;
}

/** @param {Reading} reading @returns {import("./walk.js").Extent} */
function extentOf({ ref, resume, budget }) {
  if (resume === undefined) return { budget, only: ref === undefined ? undefined : new Set([elementFor(ref)]) };
  const extent = bookmarks.get(resume);
  if (extent?.from?.isConnected) return { ...extent, budget };
  throw changedAtCursor();
}

export const changedAtCursor = () =>
  ToolError.invalid("The page has changed at that cursor. Read it again without one.");

/** @param {import("./walk.js").Extent} extent @param {Node | null} stop @returns {number | undefined} */
export function bookmark(extent, stop) {
  if (!stop) return undefined;
  bookmarks.delete(lastBookmark - MAX_BOOKMARKS);
  bookmarks.set(++lastBookmark, { ...extent, from: stop });
  return lastBookmark;
}
