// The rows that a list has drawn, and scrolling it so that it draws others.

import { reported } from "../channel.js";
import {
  childrenOf,
  encloses,
  isInputOrTextarea,
  lineage,
  nextFrame,
  nextTask,
  normalizeSpace,
  perWalk,
  saysLoading,
  twoFrames,
} from "../dom/utils.js";
import { cellsOfRow, gridRows, isHeaderRow, rowBox, rowIndex } from "../snapshot/grids.js";
import { mutations } from "../dom/mutations.js";
import { beginWatch } from "../actions/settle.js";
import { contentLength, contentTop, jumpAcross, jumpDown, viewOf } from "./scrollers.js";
import { bodyOf, boxesIn, knownLists, listIn, sizeOfList } from "./virtual_lists.js";
import { clipsAt, isTransparent, overlaps, scrollAxes } from "../dom/visibility.js";
import { finishAnimationsIn } from "../dom/fade_ins.js";

/**
 * @typedef {import("./virtual_lists.js").RowList} RowList
 * @typedef {object} DrawnRow
 * @property {Element[]} parts
 * @property {string} place Its index, or else its height in the list. A sticky one goes by its words.
 * @property {number} top
 * @property {number} bottom
 * @property {boolean} fixed A header or a total, which does not scroll.
 *
 * @typedef {{top: number, left: number}} ScrollPosition
 */

/** How long rows are waited for while the page is busy with requests or timers. */
const DRAW_TIMEOUT = 1400;
/** The same, when a list is only put back where it was. */
export const WAY_BACK_TIMEOUT = 400;
/** After this many frames without a change, an idle page is not going to draw more. */
const MAX_IDLE_FRAMES = 6;
const MAX_UNDONE_JUMPS = 2;
/** Less room than this between boxes is a margin. */
const MAX_MARGIN_PIXELS = 40;

/** @param {RowList} list @returns {DrawnRow[]} With the fixed ones. */
export function allRowsOf(list) {
  const { scroller, grid } = list;
  const body = bodyOf(list);
  if (grid) {
    const origin = scroller ? contentTop(scroller) : grid.getBoundingClientRect().top;
    let fixedRows = 0;
    return gridRows(grid).map((parts, at) => {
      const box = rowBox(parts[0]);
      const [top, bottom] = [box.top - origin, box.bottom - origin];
      const fixed =
        isHeaderRow(parts[0]) || !parts.some((part) => encloses(body, part) || isAmongRows(part, body, scroller));
      const scrolling = scroller ? rowPlace(parts[0], top) : `row ${at}`;
      return { parts, place: fixed ? `fixed ${fixedRows++}` : scrolling, top, bottom, fixed };
    });
  }
  /** @type {DrawnRow[]} */
  const rows = [];
  /** @type {DrawnRow[]} */
  const sticky = [];
  const boxes = scroller ? boxesIn(body, scroller) : [];
  for (const { element, top, bottom } of boxes.sort((a, b) => a.top - b.top)) {
    const last = rows.at(-1);
    if (/sticky|fixed/.test(getComputedStyle(element).position))
      sticky.push({ parts: [element], place: `fixed ${rawText(element)}`, top, bottom, fixed: true });
    else if (last && top - last.top < 1) last.parts.push(element);
    else rows.push({ parts: [element], place: rowPlace(element, top), top, bottom, fixed: false });
  }
  return [...sticky, ...rows];
}

/** Whether a row that is kept apart from the others scrolls among them, as one of full width does.
 * @param {Element} part @param {Element} body @param {Element | null} scroller */
function isAmongRows(part, body, scroller) {
  const around = [...lineage(part)];
  const inner = scroller && around.includes(scroller) ? around.slice(0, around.indexOf(scroller)) : [];
  const [{ top, bottom }, within] = [rowBox(part), body.getBoundingClientRect()];
  const isStuck = inner.some((at) => /sticky|fixed/.test(getComputedStyle(at).position));
  return inner.length > 0 && !isStuck && top >= within.top - 1 && bottom <= within.bottom + 1;
}

/** @param {Element} row @param {number} top */
const rowPlace = (row, top) => (rowIndex(row) ? `row ${rowIndex(row)}` : `at ${Math.round(top)}`);

/** @type {(element: Element) => ReturnType<typeof clipsAt>} */
const knownClips = perWalk((element) => clipsAt(element, knownClips));

/** Whether a person can see a row or scroll to it, and no collapsed panel cuts it off.
 * @param {Element} part */
const isRowShown = (part) =>
  !isTransparent(getComputedStyle(part)) && overlaps(rowBox(part), clipsAt(part, knownClips).own);

/** The unbroken run of rows around the list's view. A row that has the focus may be kept far from it.
 * @param {RowList} list @returns {DrawnRow[]} */
export function drawnRows(list) {
  const rows = allRowsOf(list).filter((row) => !row.fixed);
  if (!list.scroller) return rows.filter((row) => row.parts.some(isRowShown));
  const { top, bottom } = viewOf(list.scroller);
  /** @type {DrawnRow[][]} */
  const runs = [];
  for (const [at, row] of rows.entries()) {
    const isApart = !at || Math.abs(row.top - rows[at - 1].bottom) > Math.max(row.bottom - row.top, bottom - top) / 2;
    if (isApart || skipsRows(rows[at - 1], row)) runs.push([]);
    runs[runs.length - 1].push(row);
  }
  return runs.filter((run) => run.some((row) => row.bottom > top && row.top < bottom)).flat();
}

const scrollingParts = perWalk((/** @type {RowList} */ list) =>
  allRowsOf(list).flatMap((row) => (row.fixed ? [] : row.parts)),
);

/** Whether an element is, holds or is in a row of a list that has been seen to draw rows as it scrolls.
 * @param {Element} element */
export const isOfVirtualRow = (element) =>
  knownLists().some(
    (list) => list.confirmed && scrollingParts(list).some((part) => encloses(part, element) || encloses(element, part)),
  );

/** How many rows there are in what scrolls, if it is a virtual list and no grid that says so itself.
 * @param {Element | null} scroller @returns {string} */
export function undrawnSize(scroller) {
  const list = listIn(scroller);
  if (!list || Number(list.grid?.ariaRowCount) > 0) return "";
  const rows = drawnRows(list);
  const { count, exact } = sizeOfList(list, rows);
  const isLikely = () => count > rows.length * 3 && drawingState(list, null, rows) !== "missing";
  return exact ? String(count) : list.confirmed || isLikely() ? `~${count}` : "";
}

/** The text in an element and the values of its fields, drawn or not.
 * @param {Node} node @param {boolean} [withLabels] @returns {string} */
export function rawText(node, withLabels = false) {
  if (!(node instanceof Element)) return node instanceof Text ? node.data : "";
  const isField = isInputOrTextarea(node) && !/^(checkbox|radio)$/.test(node.type);
  const labels = withLabels ? ["aria-label", "title", "alt"].map((name) => node.getAttribute(name) ?? "") : [];
  const inside = childrenOf(node).map((child) => rawText(child, withLabels));
  return (isField ? /** @type {HTMLInputElement} */ (node).value : inside.join("")) + labels.join("");
}

export const rowWords = perWalk((/** @type {DrawnRow} */ row) =>
  normalizeSpace(row.parts.map((part) => rawText(part)).join(" ")),
);

/** Whether a row stands in for one that is still to come.
 * @param {DrawnRow} row */
export function isPlaceholder(row) {
  const words = rowWords(row);
  return row.parts[0].ariaBusy === "true" || /^[ .…]*$/.test(words) || saysLoading(words);
}

/** What scrolls a list sideways, if it draws only its visible columns too.
 * @param {RowList} list @param {DrawnRow | undefined} row @returns {Element | null} */
export function columnScroller(list, row) {
  const cells = row ? cellsOfRow(row.parts).map((cell) => cell.element) : [];
  if (cells.length < 2) return null;
  /** @type {Element | undefined} */
  let scroller;
  for (const at of lineage(cells[cells.length >> 1])) {
    if (!cells.includes(at) && scrollAxes(at, getComputedStyle(at)).x) scroller ??= at;
    if (at === (list.grid ?? list.scroller)) break;
  }
  if (!scroller) return null;
  const [scrollWidth, clientWidth] = [scroller.scrollWidth, scroller.clientWidth];
  const widths = cells.map((cell) => (encloses(scroller, cell) ? cell.getBoundingClientRect().width : 0));
  const drawn = widths.filter((width, at) => width < clientWidth / 2 || rawText(cells[at]));
  return drawn.reduce((sum, width) => sum + width + 8, MAX_MARGIN_PIXELS) < scrollWidth ? scroller : null;
}

/** How far from its start a sideways scroller is covered by a row's cells without a break, in pixels.
 * @param {Element} across @param {DrawnRow} row */
export function drawnWidth(across, row) {
  const view = across.getBoundingClientRect();
  const isReversed = getComputedStyle(across).direction === "rtl";
  const spans = cellsOfRow(row.parts).map(({ element }) => {
    const { left, right } = element.getBoundingClientRect();
    return isReversed ? [view.right - right, view.right - left] : [left - view.left, right - view.left];
  });
  let reached = 0;
  for (const [from, to] of spans.sort((a, b) => a[0] - b[0]))
    if (from <= reached + MAX_MARGIN_PIXELS) reached = Math.max(reached, to);
  return reached;
}

/** @param {RowList} list @param {Element | null} across @returns {ScrollPosition} */
export const scrollPosition = ({ scroller }, across) => ({
  top: scroller ? viewOf(scroller).top : 0,
  left: Math.abs(across?.scrollLeft ?? 0),
});

/** Whether room is left between two rows for others. A grid may draw a detail row before those around it.
 * @param {DrawnRow} above @param {DrawnRow} row */
const skipsRows = (above, row) => row.top - above.bottom > 10 && rowIndex(row.parts[0]) > rowIndex(above.parts[0]) + 1;

/** How completely the rows fill the list's view. A "thin" row has fewer cells than another.
 * @param {RowList} list @param {Element | null} across @param {DrawnRow[]} rows @returns {"full" | "thin" | "missing"} */
function drawingState(list, across, rows) {
  const { scroller } = list;
  const [first, last] = [rows[0], rows.at(-1)];
  if (!last) return "missing";
  let inView = rows;
  if (scroller) {
    const [view, body, origin] = [viewOf(scroller), bodyOf(list), contentTop(scroller)];
    const box =
      body === scroller ? { top: origin, bottom: origin + contentLength(body) } : body.getBoundingClientRect();
    const slack = Math.max(MAX_MARGIN_PIXELS, last.bottom - last.top);
    if (first.top > Math.max(view.top, box.top - origin) + slack) return "missing";
    if (last.bottom < Math.min(view.bottom, box.bottom - origin) - slack) return "missing";
    inView = rows.filter((row) => row.bottom > view.top && row.top < view.bottom);
  }
  if (inView.some(isPlaceholder) || (scroller && rows.some((row, at) => at && skipsRows(rows[at - 1], row))))
    return "missing";
  if (across && inView.some((row) => drawnWidth(across, row) < across.clientWidth - MAX_MARGIN_PIXELS))
    return "missing";
  const counts = list.grid ? rows.map((row) => row.parts.reduce((sum, part) => sum + part.childElementCount, 0)) : [];
  return new Set(counts).size > 1 ? "thin" : "full";
}

/** The drawn rows, as they are once they have faded or slid in.
 * @param {RowList} list */
function settledRows(list) {
  finishAnimationsIn(list.grid ?? bodyOf(list));
  return drawnRows(list);
}

/** Scrolls a list, and waits until it has drawn what is there.
 * @param {RowList} list @param {Element | null} across @param {ScrollPosition} to @param {number} [timeout]
 * @returns {Promise<{rows: DrawnRow[], loading: boolean}>} `loading` says that the page is still at work on them. */
export async function scrollList(list, across, { top, left }, timeout = DRAW_TIMEOUT) {
  const { scroller } = list;
  beginWatch();
  const movedDown = !!scroller && (await jumpDown(scroller, top));
  const movedAcross = !!across && jumpAcross(across, left);
  if (!movedDown && !movedAcross) return { rows: settledRows(list), loading: false };
  return untilRowsDrawn(list, across, top, timeout);
}

/** Waits until a list that has been scrolled to `top` has drawn what is there.
 * @param {RowList} list @param {Element | null} across @param {number} top @returns {ReturnType<typeof scrollList>} */
export async function untilRowsDrawn(list, across, top, timeout = DRAW_TIMEOUT) {
  const { scroller } = list;
  const deadline = performance.now() + timeout;
  const landed = scrollPosition(list, null).top;
  await nextTask();
  for (let frames = 0, idleFrames = 0, retries = 0; ; frames++) {
    // A scroll bar that the page draws may answer an earlier jump only now, and undo this one.
    const isUndone = scroller && Math.abs(viewOf(scroller).top - landed) > scroller.clientHeight / 2;
    if (isUndone && retries++ < MAX_UNDONE_JUMPS) await jumpDown(scroller, top);
    const rows = settledRows(list);
    const state = drawingState(list, across, rows);
    const isBusy = reported.pending || reported.sleeping || frames < MAX_IDLE_FRAMES;
    const isOver = state === "thin" ? idleFrames > 0 : idleFrames >= MAX_IDLE_FRAMES && !isBusy;
    if (state === "full" || isOver) return { rows, loading: false };
    if (performance.now() > deadline) return { rows, loading: state === "missing" && isBusy };
    const { count } = mutations;
    await nextFrame();
    await nextTask();
    idleFrames = mutations.count === count ? idleFrames + 1 : 0;
  }
}

/** As `scrollList`, and waits for the browser's own scroll events too, on which some lists draw anew or move.
 * @param {RowList} list @param {Element | null} across @param {ScrollPosition} to @param {number} [timeout] */
export async function restListAt(list, across, to, timeout) {
  await scrollList(list, across, to, timeout);
  await twoFrames();
  const { top, left } = scrollPosition(list, across);
  const drawn = await scrollList(list, across, to, timeout);
  const now = scrollPosition(list, across);
  if (now.top !== top || now.left !== left) await twoFrames();
  return { ...drawn, rows: settledRows(list) };
}
