// Steers a sweep so that it misses no row: each jump has to draw the last row taken again. Where rows differ in
// height, a list only guesses their places, so that row is known by its words and looked for by bisection.

import { rowIndex } from "../snapshot/grids.js";
import { piecesOf, subjectOf } from "../snapshot/rows.js";
import { isPlaceholder, rowWords } from "./drawn_rows.js";

/** @typedef {import("./drawn_rows.js").DrawnRow} DrawnRow */

/** After this many jumps that do not find the last row, the list is taken to have changed. */
const MAX_MISSED_JUMPS = 24;

/** What a row is about, which a price or a time that ticks in it does not change.
 * @param {DrawnRow} row */
const subjectOfRow = ({ parts }) =>
  subjectOf({ element: parts[0], pieces: parts.flatMap((part) => piecesOf(part, part)) });

export class Trail {
  /** @param {number} start */
  constructor(start) {
    /** Where to scroll to. */
    this.next = start;
    /** @type {(DrawnRow & {words: string, subject: string}) | undefined} */
    this.last = undefined;
    /** Those of every row taken.
     * @type {Set<string>} */
    this.words = new Set();
    /** Since the last row was taken: the positions known to be short of the next one, and past it. */
    this.bounds = { short: -Infinity, past: Infinity, misses: 0 };
    /** Until a jump misses, each may count on the rows that the list draws above its view. */
    this.leaps = true;
    /** Rows have been taken that may not follow on those before. */
    this.isBroken = false;
  }

  /** Takes the new ones among the rows that are drawn, and sets `next`.
   * @param {DrawnRow[]} rows @param {{top: number, bottom: number}} view
   * @returns {DrawnRow[] | null} Null if it is not known what lies between them and the last one taken. */
  follow(rows, view) {
    const fresh = this.rowsAfterLast(rows, view);
    if (!fresh) {
      this.miss(rows, view);
      return null;
    }
    // Below the view, a row may be left blank until it is scrolled to.
    const early = fresh.findIndex((row) => row.top >= view.bottom && isPlaceholder(row));
    const taken = early < 0 ? fresh : fresh.slice(0, early);
    const last = taken.at(-1);
    if (!last) {
      if (rows.length) this.narrow({ short: view.top }, view);
      else this.next = view.bottom;
      return taken;
    }
    for (const row of taken) this.words.add(rowWords(row));
    this.last = { ...last, words: rowWords(last), subject: subjectOfRow(last) };
    this.bounds = { short: -Infinity, past: Infinity, misses: 0 };
    const drawnAbove = this.leaps && rows.length > 1 ? Math.max(0, view.top - rows[1].top) : 0;
    this.next = last.top + drawnAbove > view.top + 1 ? last.top + drawnAbove : view.bottom;
    return taken;
  }

  /** @param {DrawnRow[]} rows @param {{top: number}} view @returns {DrawnRow[] | null} */
  rowsAfterLast(rows, view) {
    const { last, bounds } = this;
    if (!last || !rows.length) return rows;
    const isIndexed = !!rowIndex(rows[0].parts[0]);
    /** @param {DrawnRow} row */
    const isEdited = (row) => rows.every((other) => (subjectOfRow(other) === last.subject) === (other === row));
    /** @param {DrawnRow} row */
    const isInPlace = (row) =>
      row.place === last.place && (isIndexed || !last.subject || rowWords(row) === last.words || isEdited(row));
    /** @param {DrawnRow} row @param {number} at */
    const isMoved = (row, at) => rowWords(row) === last.words && (!at || this.words.has(rowWords(rows[at - 1])));
    const found = rows.find(isInPlace) ?? (isIndexed ? undefined : rows.find(isMoved));
    if (found) return rows.slice(rows.indexOf(found) + 1);
    // Some lists draw a page of rows at a time, with none of the page before.
    const isNextPage = view.top - bounds.short <= 2 && Math.abs(rows[0].top - last.bottom) < last.bottom - last.top;
    if (!isNextPage && bounds.misses < MAX_MISSED_JUMPS) return null;
    this.isBroken ||= !isNextPage;
    return rows.filter((row) => row.top > last.top + 1);
  }

  /** @param {DrawnRow[]} rows @param {{top: number, bottom: number}} view */
  miss(rows, view) {
    const [end, lastTop] = [rows[rows.length - 1], this.last?.top ?? 0];
    // Rows may repeat their words, and the first miss is a leap that went too far.
    const isShort = rowIndex(end.parts[0]) ? end.top < lastTop : !this.leaps && this.words.has(rowWords(end));
    this.leaps = false;
    this.narrow(isShort ? { short: view.top } : { past: view.top }, view);
    if (++this.bounds.misses >= MAX_MISSED_JUMPS) this.next = Math.max(lastTop, this.bounds.short + 1);
  }

  /** @param {{short?: number, past?: number}} bound @param {{top: number, bottom: number}} view */
  narrow(bound, view) {
    const { short, past, misses } = Object.assign(this.bounds, bound);
    const screen = view.bottom - view.top;
    if (past === Infinity || past <= short || misses >= MAX_MISSED_JUMPS) this.next = view.top + screen;
    else if (short === -Infinity) this.next = past - screen * 0.8 * (misses + 1);
    else if (past - short > 2) this.next = Math.round((short + past) / 2);
    else if (view.top !== past) this.next = past;
    // The list has moved its rows since the bounds were found.
    else [this.next, this.bounds.short] = [past - screen, -Infinity];
  }
}
