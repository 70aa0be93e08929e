// Recognises lists that draw only their visible rows, by the blank stretch that they keep for the others.

import { shadowOf } from "../channel.js";
import { childrenOf, encloses, lineage, parentOf } from "../dom/utils.js";
import { declaredRows, gridAround, gridRows, rowBox } from "../snapshot/grids.js";
import { contentLength, contentTop } from "./scrollers.js";
import { scrollAxes } from "../dom/visibility.js";

/**
 * @typedef {object} RowList A virtual list, or an ARIA grid of any kind.
 * @property {Element | null} scroller Null if all that there is to see is drawn.
 * @property {Element[]} holders The element around the rows and their blank stretch, and then its ancestors.
 * @property {Element | null} grid
 * @property {number} blankAt The middle of the longest blank stretch, when the list was last looked at.
 * @property {boolean} [confirmed] Scrolling has drawn rows in a blank stretch.
 *
 * @typedef {{element: Element, top: number, bottom: number}} Box Measured from the top of what scrolls.
 */

/** A list that has drawn more than this draws everything. */
const MAX_DRAWN_BOXES = 1200;
const MIN_BLANK_PIXELS = 60;
const OPAQUE_SELECTOR = "img,svg,canvas,video,iframe,embed,object,input,textarea,select,[contenteditable]";
const ROW_LIKE_SELECTOR = "tr,li,article,[role=row],[role=option],[role=listitem],[role=treeitem],[role=article]";

/** @type {WeakMap<Element, RowList>} */
const listsByScroller = new WeakMap();
/** Those that were virtual when they were last looked at.
 * @type {Set<RowList>} */
const activeLists = new Set();
/** The length at which a scroller was found to be no virtual list.
 * @type {WeakMap<Element, number>} */
const ordinaryScrollers = new WeakMap();

/** @param {RowList} list */
export const bodyOf = ({ holders }) => holders.find((holder) => holder.isConnected) ?? holders[0];

/** The boxes with content below `root`, found through the tall ones that only hold others.
 * @param {Element} root @param {Element} scroller @returns {Box[]} */
export function boxesIn(root, scroller) {
  const [origin, screen] = [contentTop(scroller), scroller.clientHeight];
  /** @type {Box[]} */
  const boxes = [];
  /** @param {Node[]} children */
  const visit = (children) => {
    for (const element of children) {
      if (!(element instanceof Element) || boxes.length > MAX_DRAWN_BOXES) continue;
      const { top, bottom, height } = element.role === "row" ? rowBox(element) : element.getBoundingClientRect();
      const isShort = height > 0 && height <= screen / 2;
      if (isShort && !element.firstChild && !shadowOf(element) && !element.matches(OPAQUE_SELECTOR)) continue;
      if (!height && getComputedStyle(element).display === "none") continue;
      const inner = isShort ? [] : childrenOf(element);
      if (!isShort && (!height || onlyHolds(element, inner, height > screen * 2))) visit(inner);
      else boxes.push({ element, top: top - origin, bottom: bottom - origin });
    }
  };
  visit(childrenOf(root));
  return boxes;
}

/** @param {Element} element @param {Node[]} children @param {boolean} isVast */
const onlyHolds = (element, children, isVast) =>
  !children.some((child) => child instanceof Text && child.data.trim()) &&
  !element.matches(OPAQUE_SELECTOR) &&
  (isVast || !element.matches(ROW_LIKE_SELECTOR) || !element.textContent?.trim()) &&
  !(element.scrollHeight > element.clientHeight + 2 && scrollAxes(element, getComputedStyle(element)).y);

/** The blank stretches that border on a run of like boxes, with those boxes.
 * @param {Element} scroller @param {Box[]} boxes @returns {{top: number, bottom: number, edges: Element[]}[]} */
function blankStretches(scroller, boxes) {
  const isPage = scroller === document.scrollingElement;
  /** @param {Box} box */
  const isInRun = ({ element, top }) =>
    boxes.filter(
      (other) =>
        other.element.parentNode === element.parentNode &&
        other.element.localName === element.localName &&
        Math.abs(other.top - top) > 1,
    ).length >= (isPage ? 2 : 1);
  const stretches = [];
  let top = 0;
  const end = { top: contentLength(scroller), bottom: 0 };
  for (const next of [...boxes.toSorted((a, b) => a.top - b.top), end]) {
    const length = next.top - top;
    if (length >= (isPage ? innerHeight : MIN_BLANK_PIXELS)) {
      const edges = boxes.filter((box) => Math.abs(box.bottom - top) < 1 || Math.abs(box.top - next.top) < 1);
      const rows = edges.filter((box) => length >= (box.bottom - box.top) * 1.5 && isInRun(box));
      if (rows.length) stretches.push({ top, bottom: next.top, edges: rows.map((box) => box.element) });
    }
    top = Math.max(top, next.bottom);
  }
  return stretches;
}

/** Looks at an element that scrolls, or at the page's `scrollingElement`.
 * @param {Element | null} scroller @returns {RowList | null} */
export function listIn(scroller) {
  if (!scroller || ordinaryScrollers.get(scroller) === contentLength(scroller)) return null;
  const known = listsByScroller.get(scroller);
  if (known) activeLists.delete(known);
  const least = scroller.clientHeight * (scroller === document.scrollingElement ? 2 : 1) + MIN_BLANK_PIXELS;
  if (contentLength(scroller) < least) return null;
  const boxes = boxesIn(scroller, scroller);
  if (boxes.length > MAX_DRAWN_BOXES) ordinaryScrollers.set(scroller, contentLength(scroller));
  const stretches = boxes.length > MAX_DRAWN_BOXES ? [] : blankStretches(scroller, boxes);
  if (!stretches.length) return null;

  const [longest] = stretches.sort((a, b) => b.bottom - b.top - (a.bottom - a.top));
  const [origin, blankAt] = [contentTop(scroller), (longest.top + longest.bottom) / 2];
  const edges = stretches.flatMap((stretch) => stretch.edges);
  const ancestors = [...lineage(parentOf(edges[0]) ?? scroller)];
  const body = ancestors.findIndex((at) => {
    const { top, bottom } = at.getBoundingClientRect();
    const spans = top - origin <= blankAt && bottom - origin >= blankAt;
    return at === scroller || (spans && edges.every((edge) => encloses(at, edge)));
  });
  const isGrid = edges.some((edge) => edge.role === "row" || edge.querySelector("[role=row]"));
  const found = { scroller, holders: ancestors.slice(body), grid: isGrid ? gridAround(edges[0]) : null, blankAt };
  const list = Object.assign(known ?? found, found);
  listsByScroller.set(scroller, list);
  activeLists.add(list);
  return list;
}

/** Notes that scrolling draws nothing more in what looked like a virtual list.
 * @param {RowList} list */
export function dismissList(list) {
  activeLists.delete(list);
  if (list.scroller) ordinaryScrollers.set(list.scroller, contentLength(list.scroller));
}

/** @returns {RowList[]} */
export function knownLists() {
  for (const list of activeLists) if (!list.scroller?.isConnected) activeLists.delete(list);
  return [...activeLists];
}

/** Looks at the page, and at each region that scrolls around an element.
 * @param {Element} element */
export function lookForListsAround(element) {
  for (const at of lineage(element))
    if (at === document.scrollingElement || scrollAxes(at, getComputedStyle(at)).y) listIn(at);
}

/** @param {Element} grid @returns {RowList | null} Null if it has no rows. */
export function listOfGrid(grid) {
  const rows = gridRows(grid);
  if (!rows.length) return null;
  lookForListsAround(rows[rows.length >> 1][0]);
  return knownLists().find((list) => list.grid === grid) ?? { scroller: null, holders: [grid], grid, blankAt: 0 };
}

/** How many rows the page says that a list has, or else how many fit in its length.
 * @param {RowList} list @param {import("./drawn_rows.js").DrawnRow[]} rows Those that are drawn.
 * @returns {{count: number, exact: boolean}} */
export function sizeOfList(list, rows) {
  const [first, last] = [rows[0], rows.at(-1)];
  const item = first && (first.parts[0].ariaSetSize ? first.parts[0] : first.parts[0].querySelector("[aria-setsize]"));
  // In a tree, a set is only one branch.
  const declared = list.grid ? declaredRows(list.grid) : item?.ariaLevel ? 0 : Number(item?.ariaSetSize);
  if (declared > 0) return { count: declared, exact: true };
  if (!list.scroller || !last) return { count: rows.length, exact: true };
  const { count, length } = { count: rows.length, length: last.bottom - first.top };
  return { count: Math.round((contentLength(bodyOf(list)) * count) / length), exact: false };
}
