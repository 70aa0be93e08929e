// Anchors a ref to its row in a virtual list. The list drops or recycles the row's elements as it scrolls, so the ref
// goes by the row's place and words, and is bound to whichever element shows it.

import { childrenOf, encloses, perWalk } from "../dom/utils.js";
import { cellsOfRow } from "../snapshot/grids.js";
import { isSameRow, oneWithinOther, piecesOf, subjectOf } from "../snapshot/rows.js";
import { endWatch } from "../actions/settle.js";
import { withoutTimes } from "../dom/times.js";
import { WAY_BACK_TIMEOUT, allRowsOf, columnScroller, restListAt, scrollList, scrollPosition } from "./drawn_rows.js";
import { scrollAxes, viewportArea } from "../dom/visibility.js";
import { contentLength } from "./scrollers.js";
import { bodyOf, knownLists } from "./virtual_lists.js";

/**
 * @typedef {import("./virtual_lists.js").RowList} RowList
 * @typedef {import("./drawn_rows.js").DrawnRow & {cells: import("../snapshot/grids.js").Cell[], words: Map<number, string[]>}} WordedRow
 * @typedef {object} Anchor
 * @property {RowList} list
 * @property {string} address
 * @property {string} place
 * @property {number} top
 * @property {Map<number, string[]>} words By column.
 * @property {Map<number, string[]>[]} neighbours The words of the rows beside it.
 * @property {boolean} hasTwin Another row that was drawn said the same.
 * @property {number} length The list's.
 * @property {Element | null} across
 * @property {import("./drawn_rows.js").ScrollPosition} scrolledTo
 * @property {number | undefined} column
 * @property {boolean} scrolls The element is a region that scrolls by itself.
 * @property {string} tag
 * @property {number} nth Among the elements of its cell that have that tag.
 */

const ANCHOR_TIMEOUT = 800;

const measured = perWalk((/** @type {RowList} */ list) => {
  const drawn = allRowsOf(list).filter((row) => !row.fixed);
  const rows = drawn.map((row) => {
    const cells = cellsOfRow(row.parts);
    return { ...row, cells, words: new Map(cells.map(({ element, column }) => [column, wordsOfCell(element)])) };
  });
  return { rows, across: columnScroller(list, rows[rows.length >> 1]) };
});

/** @param {Element} cell */
function wordsOfCell(cell) {
  const pieces = piecesOf(cell, cell).map(withoutTimes);
  const fields = cell.querySelectorAll("input:not([type=checkbox],[type=radio],[type=password])");
  return pieces.length ? pieces : [...fields].map((field) => /** @type {HTMLInputElement} */ (field).value);
}

/** Whether two sightings of a row agree in every column that both have drawn.
 * @param {Anchor["words"]} a @param {Anchor["words"]} b */
function saySame(a, b) {
  const shared = [...a.keys()].filter((column) => b.has(column));
  const isBlank = [...a.values(), ...b.values()].every((words) => !words.length);
  const tell = isBlank || shared.some((column) => a.get(column)?.length);
  return tell && shared.every((column) => String(a.get(column)) === String(b.get(column)));
}

/** @param {Element[]} roots @param {string} tag @returns {Element[]} */
const withTag = (roots, tag) =>
  roots.flatMap((root) => [
    ...(root.localName === tag ? [root] : []),
    ...withTag(
      childrenOf(root).filter((child) => child instanceof Element),
      tag,
    ),
  ]);

/** @param {WordedRow} row @param {number | undefined} column @param {string} tag */
const elementsAt = (row, column, tag) =>
  withTag(
    column === undefined ? row.parts : row.cells.filter((cell) => cell.column === column).map((cell) => cell.element),
    tag,
  );

/** @param {WordedRow} row @param {WordedRow[]} rows */
const neighboursOf = (row, rows) => [-1, 1].flatMap((step) => rows[rows.indexOf(row) + step]?.words ?? []);

/** @param {Element} element @returns {Anchor | null} Null outside a virtual list. */
export function anchorOf(element) {
  const list = knownLists().findLast((known) => encloses(bodyOf(known), element));
  if (!list) return null;
  const { rows, across } = measured(list);
  const row = rows.find(({ parts }) => parts.some((part) => encloses(part, element)));
  if (!row) return null;
  const { place, top, words } = row;
  const column = row.cells.find((cell) => encloses(cell.element, element))?.column;
  const tag = element.localName;
  const axes = scrollAxes(element, getComputedStyle(element));
  return {
    ...{ list, address: location.href, place, top, words, across, column, tag },
    scrolls: axes.x || axes.y,
    neighbours: neighboursOf(row, rows),
    hasTwin: rows.some((other) => other !== row && saySame(other.words, words)),
    length: list.scroller ? contentLength(list.scroller) : 0,
    scrolledTo: scrollPosition(list, across),
    nth: elementsAt(row, column, tag).indexOf(element),
  };
}

/** What tells an anchor from the others of its list.
 * @param {Anchor} anchor */
export const anchorKey = ({ place, column, tag, nth }) => `${place} ${column} ${tag} ${nth}`;

/** Whether a row that is drawn by other elements than before is the anchor's. Rows that say the same are told apart
 * only by their place, and only while no row has come or gone.
 * @param {Anchor} seen @param {Pick<Anchor, "place" | "top" | "words" | "neighbours">} now
 * @param {boolean} [hasMoved] It was not in its place, so it may be far from there. */
export function isAnchoredRow(seen, now, hasMoved = false) {
  const { scroller } = seen.list;
  if (!scroller || seen.address !== location.href) return false;
  if (!saySame(seen.words, now.words)) {
    const isComparable = !seen.across && !seen.hasTwin && [...now.words.values()].some((words) => words.length);
    return isComparable && now.place === seen.place && isUpdated(seen, now);
  }
  if (seen.hasTwin) return now.place === seen.place && contentLength(scroller) === seen.length;
  if (now.place === seen.place || Math.abs(now.top - seen.top) < scroller.clientHeight) return true;
  return hasMoved && seen.neighbours.some((words) => now.neighbours.some((other) => saySame(words, other)));
}

/** Whether an element that had the anchor `seen` is still in that row.
 * @param {Anchor | null} seen @param {Anchor | null} now @param {boolean} [mayBeEdited] Only its place counts. */
export function staysInRow(seen, now, mayBeEdited = false) {
  if (!seen || !now) return true;
  if (seen.place !== now.place) {
    const wasScrolled = seen.scrolledTo.top !== now.scrolledTo.top;
    return wasScrolled ? !now.hasTwin && isAnchoredRow(seen, now) : saySame(seen.words, now.words);
  }
  if (seen.across && seen.column !== now.column) return false;
  return mayBeEdited || saySame(seen.words, now.words) || isUpdated(seen, now);
}

/** Whether a row in the same place has only had a count or a price change, or words come or go.
 * @param {Anchor} seen @param {Pick<Anchor, "words" | "neighbours">} now */
function isUpdated(seen, now) {
  /** @param {Anchor["words"]} words */
  const asRow = (words) => ({ element: document.documentElement, pieces: [...words.values()].flat() });
  const [before, after] = [asRow(seen.words), asRow(now.words)];
  const standsOut = now.neighbours.every((words) => subjectOf(asRow(words)) !== subjectOf(after));
  return (standsOut || oneWithinOther(before.pieces, after.pieces)) && isSameRow(before, after);
}

/** Whether the row is known by its columns, since the ones that are drawn change as the grid is scrolled sideways.
 * @param {Anchor | null} seen @param {Anchor | null} now */
export const agreesInColumns = (seen, now) => !!seen?.across && !!now && saySame(seen.words, now.words);

/** The element that is drawn for an anchor now.
 * @param {Anchor} anchor @param {(element: Element) => boolean} fits @param {boolean} hasMoved @returns {Element | undefined} */
export function anchoredElement(anchor, fits, hasMoved) {
  const drawn = measured(anchor.list).rows;
  const rows = drawn.filter((row) => isAnchoredRow(anchor, { ...row, neighbours: neighboursOf(row, drawn) }, hasMoved));
  const row = rows.find(({ place }) => place === anchor.place) ?? (rows.length === 1 ? rows[0] : undefined);
  const elements = row ? elementsAt(row, anchor.column, anchor.tag) : [];
  if (elements[anchor.nth] && fits(elements[anchor.nth])) return elements[anchor.nth];
  const fitting = elements.filter(fits);
  return fitting.length === 1 ? fitting[0] : undefined;
}

/** @param {Anchor} anchor @param {Element} element */
export function isInListView({ list: { scroller } }, element) {
  const { top, bottom } = element.getBoundingClientRect();
  const view = scroller && scroller !== document.scrollingElement ? scroller.getBoundingClientRect() : viewportArea();
  const middle = (top + bottom) / 2;
  return middle > Math.max(view.top, 0) && middle < Math.min(view.bottom, innerHeight);
}

/** Scrolls an anchor's row to the middle of its list, and back if `isThere` then says no.
 * @param {Anchor} anchor @param {(hasMoved: boolean) => boolean} isThere */
export async function scrollToAnchor({ list, across, top, scrolledTo }, isThere) {
  const { scroller } = list;
  if (!scroller?.isConnected) return;
  const home = scrollPosition(list, across);
  if (scroller !== document.scrollingElement)
    scroller.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
  const deadline = performance.now() + ANCHOR_TIMEOUT;
  let found = false;
  // Where rows have come or gone, or differ in height, it may be some screens away: 1, -1, 2, -2 and so on.
  for (let screens = 0; !found && performance.now() < deadline; screens = screens > 0 ? -screens : 1 - screens) {
    const to = { top: top + (screens - 0.45) * scroller.clientHeight, left: scrolledTo.left };
    await scrollList(list, across, to);
    if (!isThere(true)) continue;
    await restListAt(list, across, to, WAY_BACK_TIMEOUT);
    found = isThere(true);
  }
  if (!found) await restListAt(list, across, home, WAY_BACK_TIMEOUT);
  endWatch();
}
