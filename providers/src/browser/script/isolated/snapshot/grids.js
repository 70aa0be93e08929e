// ARIA grids, whose markup says little of their layout: recycled rows come in any order, and pinned columns split
// each row in parts.

import { childrenOf, closest, encloses, lineage, parentOf, perWalk } from "../dom/utils.js";
import { valueOfCells } from "./tables.js";

/** @typedef {import("./items.js").Item} Item @typedef {{element: Element, column: number}} Cell */

const GRID_SELECTOR = "[role=grid],[role=treegrid],[role=table]";
/** A table may lay out a grid, but within a row it is one of its own. */
export const NESTED_SELECTOR = `${GRID_SELECTOR},table`;
export const CELL_SELECTOR = "td,th,[role=cell],[role=gridcell],[role=columnheader],[role=rowheader]";
const HEADER_SELECTOR = "[role=columnheader]";
/** Wider than any part of a row, so that the columns of each part come after those of the part before. */
const PART_WIDTH = 1e7;

/** The grid that an element is or is in. An HTML table is laid out by its markup, and is none.
 * @param {Element} element @returns {Element | null} */
export function gridAround(element) {
  const grid = closest(element, GRID_SELECTOR);
  return grid?.localName === "table" ? null : grid;
}

/** The outermost elements below `root` that match, without those of a nested grid.
 * @param {Element} root @param {string} selector @param {string} [nested] @param {Element[]} [found] @returns {Element[]} */
function outermost(root, selector, nested = NESTED_SELECTOR, found = []) {
  for (const child of childrenOf(root)) {
    if (!(child instanceof Element)) continue;
    if (child.matches(selector)) found.push(child);
    else if (!child.matches(nested)) outermost(child, selector, nested, found);
  }
  return found;
}

/** A row's box. In a CSS grid it has none of its own.
 * @param {Element} row @returns {DOMRect} */
export function rowBox(row) {
  const box = row.getBoundingClientRect();
  return box.height || !row.firstElementChild ? box : rowBox(row.firstElementChild);
}

/** @param {Element} row @returns {number} 0 if the page does not say. */
export const rowIndex = (row) => Number(row.ariaRowIndex ?? row.firstElementChild?.ariaRowIndex) || 0;

/** @param {Element} row */
export const isHeaderRow = (row) =>
  row.role === "row" && !!row.querySelector(HEADER_SELECTOR) && outermost(row, HEADER_SELECTOR).length > 0;

/** @param {Element} grid @returns {Element[][]} Its rows in order, each as its parts. */
export const gridRows = (grid) =>
  orderedRows(outermost(grid, "[role=row]", GRID_SELECTOR).filter((row) => rowBox(row).height > 0));

/** @param {Element[]} parts In the order of the markup. @returns {Element[][]} */
function orderedRows(parts) {
  const keyed = parts.some(rowIndex) ? byIndex(parts) : byPosition(parts);
  keyed.sort((a, b) => a.key[0] - b.key[0] || a.key[1] - b.key[1]);
  /** @type {Element[][]} */
  const rows = [];
  for (const [at, { part, key }] of keyed.entries()) {
    const row = rows.at(-1);
    const joins = row && String(key) === String(keyed[at - 1].key);
    // Cards that stand side by side are rows of their own.
    if (joins && (rowIndex(part) || parentOf(part) !== parentOf(row[0]))) row.push(part);
    else rows.push([part]);
  }
  return rows;
}

/** A row without an index stays behind the one before it. Some grids count their headers apart.
 * @param {Element[]} parts */
function byIndex(parts) {
  let last = 0;
  return parts.map((part, at) => {
    last = rowIndex(part) || last;
    return { part, key: [last, rowIndex(part) ? -Number(isHeaderRow(part)) : at + 1] };
  });
}

/** Rows are compared only within a band, such as the header or the body, since the body scrolls under the others.
 * @param {Element[]} parts */
function byPosition(parts) {
  /** @type {Map<number, number>} */
  const bands = new Map();
  return parts.map((part, at) => {
    const neighbours = [parts[at - 1], parts[at + 1]].filter(Boolean);
    const holder = [...lineage(part)].find((up) => neighbours.some((other) => encloses(up, other))) ?? part;
    const band = isHeaderRow(part) ? -Infinity : Math.round(holder.getBoundingClientRect().top);
    if (!bands.has(band)) bands.set(band, bands.size);
    return { part, key: [bands.get(band) ?? 0, Math.round(rowBox(part).top)] };
  });
}

/** For each part of a grid's rows, all parts of that row. Only a grid with pinned columns is measured. */
const splitRows = perWalk((/** @type {Element} */ grid) => {
  const parts = [...grid.querySelectorAll("[role=row]")].filter((part) => gridAround(part) === grid);
  const indexes = parts.map(rowIndex).filter(Boolean);
  const holders = new Set(parts.map((part) => part.parentNode));
  const isSplit = indexes.length
    ? new Set(indexes).size < indexes.length
    : holders.size > 1 && holders.size < parts.length;
  return new Map((isSplit ? orderedRows(parts) : []).flatMap((row) => row.map((part) => [part, row])));
});

/** The parts of the row that `part` is one of.
 * @param {Element} part @returns {Element[]} */
export function partsOfRow(part) {
  const grid = part.role === "row" ? gridAround(part) : null;
  return (grid && splitRows(grid).get(part)) ?? [part];
}

/** How far along its row an element starts, from the start of `holder`.
 * @param {Element} element @param {Element} holder */
function inset(element, holder) {
  const [box, outer] = [element.getBoundingClientRect(), rowBox(holder)];
  return Math.round(getComputedStyle(holder).direction === "rtl" ? outer.right - box.right : box.left - outer.left);
}

/** A row's cells in order. A cell keeps its column when the grid is scrolled sideways.
 * @param {Element[]} parts The parts of a row, or the boxes of a list that stand side by side. @returns {Cell[]} */
export function cellsOfRow(parts) {
  const whole = [...lineage(parts[0])].find((at) => parts.every((part) => encloses(at, part))) ?? parts[0];
  if (!parts[0].matches("tr,[role=row]"))
    return parts.map((element) => ({ element, column: inset(element, whole) })).sort((a, b) => a.column - b.column);
  /** @param {Element} part */
  const start = (part) => inset([...lineage(part)].find((at) => parentOf(at) === whole) ?? part, whole);
  const cells = (parts.length > 1 ? parts.toSorted((a, b) => start(a) - start(b)) : parts).flatMap((part, rank) => {
    const marked = outermost(part, CELL_SELECTOR);
    // A row that only holds a nested grid is the detail of the row before it.
    const unmarked = () =>
      [...part.children].filter((box) => !box.matches(NESTED_SELECTOR) && !box.querySelector(NESTED_SELECTOR));
    const elements = (marked.length ? marked : unmarked()).filter((cell) => cell.checkVisibility());
    if (elements.every((cell) => cell.ariaColIndex))
      return elements.map((element) => ({ element, column: Number(element.ariaColIndex) }));
    const insets = elements.map((cell) => inset(cell, part));
    const stuck = elements.some((cell) => getComputedStyle(cell).position === "sticky");
    const inMarkupOrder = stuck || new Set(insets).size < insets.length;
    return elements.map((element, at) => ({
      element,
      column: (rank + 1) * PART_WIDTH + (inMarkupOrder ? at : insets[at]),
    }));
  });
  return cells.sort((a, b) => a.column - b.column);
}

/** Lines a row up with the others, where the grid numbers its columns and leaves out the cells that are empty.
 * @template T @param {Map<number, T>} cells By column. @param {Set<number>} numbered The numbered columns of all rows.
 * @returns {(T | undefined)[]} */
export function alignedCells(cells, numbered) {
  const columns = [...cells.keys()];
  const all = columns.every((column) => numbered.has(column)) ? [...numbered] : columns;
  return all.sort((a, b) => a - b).map((column) => cells.get(column));
}

/** @param {Cell[]} cells @returns {number[]} */
export const numberedColumns = (cells) => cells.filter((cell) => cell.element.ariaColIndex).map((cell) => cell.column);

/** How many rows a grid says that it has, without its headers. 0 if it does not say.
 * @param {Element} grid */
export function declaredRows(grid) {
  if (!(Number(grid.ariaRowCount) > 0)) return 0;
  const headers = [...grid.querySelectorAll(HEADER_SELECTOR)]
    .filter((cell) => encloses(closest(cell, GRID_SELECTOR) ?? grid, grid))
    .flatMap((cell) => closest(cell, "[role=row]") ?? []);
  return Math.max(0, Number(grid.ariaRowCount) - new Set(headers.map(rowIndex).filter(Boolean)).size);
}

/** Joins and sorts the rows below a grid's item, and says its size. Any other item is left as it is.
 * @param {Item} grid @returns {Item} */
export function arrangeGrid(grid) {
  if (!/grid$|^table$/.test(grid.role)) return grid;
  const element = /** @type {Element} */ (grid.key);
  /** @type {Map<Element, Item>} */
  const parts = new Map();
  /** @param {Item} parent */
  const gather = (parent) => {
    for (const item of parent.children ?? []) {
      if (item.role === "row") parts.set(/** @type {Element} */ (item.key), item);
      else if (!/grid$|^table$/.test(item.role)) gather(item);
    }
  };
  gather(grid);
  const size = declaredRows(element);
  if (size) grid.states = [...(grid.states ?? []).filter((state) => !state.startsWith("rows=")), `rows=${size}`];
  if (element.localName === "table" && ![...parts.keys()].some(rowIndex)) return grid;

  const ordered = orderedRows([...parts.keys()]).map((row) => ({ row, cells: cellsOfRow(row) }));
  const numbered = new Set(ordered.flatMap(({ cells }) => numberedColumns(cells)));
  if (numbered.size && Number(element.ariaColCount) > numbered.size)
    grid.states = [...(grid.states ?? []), `columns=${numbered.size} of ${Number(element.ariaColCount)}`];
  const rows = ordered.map(({ row, cells }) =>
    joinedRow(
      row.flatMap((part) => parts.get(part) ?? []),
      cells,
      numbered,
    ),
  );
  const firstParts = new Set(rows.map((row) => row.key));
  let next = 0;
  /** @param {Item} parent */
  const refill = (parent) => {
    parent.children = parent.children?.flatMap((item) => {
      if (parts.has(/** @type {Element} */ (item.key))) return firstParts.has(item.key) ? rows[next++] : [];
      refill(item);
      return item;
    });
  };
  refill(grid);
  return grid;
}

/** @param {Item[]} parts @param {Cell[]} order @param {Set<number>} numbered @returns {Item} */
function joinedRow(parts, order, numbered) {
  const children = parts.flatMap((part) => part.children ?? []);
  const level = Number(/** @type {Element} */ (parts[0].key).ariaLevel);
  const states = [...(parts[0].states ?? []), level > 1 ? `level=${level}` : ""];
  const row = { ...parts[0], states, target: parts.find((part) => part.target)?.target, children };
  const all = parts.flatMap((part) => part.cells ?? []);
  if (!all.length || row.key instanceof HTMLTableRowElement) return parts.length > 1 ? withCells(row, all) : row;
  /** @type {Map<number, Item>} */
  const cells = new Map();
  for (const cell of all) {
    const column = order.find(({ element }) => encloses(element, cell.key))?.column;
    if (column === undefined && !cell.name) continue;
    // What is in no cell, or shares one, has no column to go by.
    if (column === undefined || cells.has(column)) return withCells(row, all);
    cells.set(column, cell);
  }
  return withCells(
    row,
    alignedCells(cells, numbered).map((cell) => cell ?? { key: row.key, role: "", name: "" }),
  );
}

/** @param {Item} row @param {Item[]} cells @returns {Item} */
const withCells = (row, cells) => ({ ...row, cells, value: valueOfCells(cells) });
