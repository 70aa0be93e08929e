// Which cell stands in each column of a table's row, where cells span rows or columns.

import { mutations, observeRoot } from "../dom/mutations.js";

/** A longer cell is not said again in each row that it spans. */
const MAX_REPEATED_CHARS = 120;
/** Pages write `colspan=100` for "to the end". */
const MAX_COLUMN_SPAN = 60;
export const AS_ABOVE = "(as above)";

/**
 * @typedef {object} Slot One column of a row.
 * @property {Element} cell
 * @property {"own" | "repeated" | "above" | "blank"} shows A cell from a row above is repeated, or referred to if it is
 *   long. A heading is repeated over its columns. Any other cell stands in its first, so that no number counts twice.
 */

/** For each group of rows: the layout so far, and the rows that are still to be laid out.
 * @type {WeakMap<Element, {at: number, rows: Map<Element, Slot[]>, rest: Generator<[Element, Slot[]]>}>} */
const rowLayouts = new WeakMap();

/** @param {Element} cell @param {"rowspan" | "colspan"} attribute */
function spanOf(cell, attribute) {
  const span = parseInt(cell.getAttribute(attribute) ?? cell.getAttribute(`aria-${attribute}`) ?? "");
  return span === 0 && attribute === "rowspan" ? Infinity : span > 0 ? span : 1;
}

/** @param {Element} element */
const takesRoom = (element) => getComputedStyle(element).display !== "none";

/** @param {Iterable<Element>} rows @returns {Generator<[Element, Slot[]]>} */
function* layOutRows(rows) {
  /** By column, the last cell to have reached it.
   * @type {{slot: Slot, rowsLeft: number}[]} */
  const spanning = [];
  for (const row of rows) {
    if (!takesRoom(row)) continue;
    /** @type {Slot[]} */
    const slots = [];
    spanning.forEach((span, column) => span.rowsLeft-- > 0 && (slots[column] = span.slot));
    const cells = [...row.children].filter(takesRoom);
    const isHeader = cells.length > 1 && cells.every((cell) => cell.matches("th,[role=columnheader],:empty"));
    let column = 0;
    for (const cell of cells) {
      while (slots[column]) column++;
      const rowsLeft = spanOf(cell, "rowspan") - 1;
      const width = Math.min(spanOf(cell, "colspan"), MAX_COLUMN_SPAN);
      const isLong = rowsLeft + width > 1 && (cell.textContent ?? "").replace(/\s+/g, " ").length > MAX_REPEATED_CHARS;
      for (let part = 0; part < width; part++, column++) {
        const again = part && (!isHeader || isLong) ? "blank" : isLong ? "above" : "repeated";
        slots[column] = { cell, shows: part ? again : "own" };
        if (rowsLeft) spanning[column] = { slot: { cell, shows: again }, rowsLeft };
      }
    }
    yield [row, Array.from(slots, (slot) => slot ?? { cell: row, shows: "blank" })];
  }
}

/** The columns of a row, or null if each of its cells simply has one.
 * @param {Element} row @returns {Slot[] | null} */
export function slotsOf(row) {
  const group = row.parentElement;
  if (!group) return null;
  observeRoot(document);
  let layout = rowLayouts.get(group);
  if (layout?.at !== mutations.count) {
    const spans = group.querySelector(":scope > * > :is([rowspan],[colspan],[aria-rowspan],[aria-colspan])");
    layout = { at: mutations.count, rows: new Map(), rest: layOutRows(spans ? group.children : []) };
    rowLayouts.set(group, layout);
  }
  for (let next; !layout.rows.has(row) && (next = layout.rest.next().value);) layout.rows.set(next[0], next[1]);
  const slots = layout.rows.get(row);
  if (!slots?.some(({ shows }) => shows !== "own")) return null;
  // A table that is restyled as cards has no columns.
  return row.localName === "tr" && getComputedStyle(row).display !== "table-row" ? null : slots;
}
