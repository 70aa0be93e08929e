// What a search and a reading make of the rows that a sweep brings by.

import { childrenOf, encloses, folded, normalizeSpace } from "../dom/utils.js";
import {
  CELL_SELECTOR,
  NESTED_SELECTOR,
  alignedCells,
  cellsOfRow,
  declaredRows,
  isHeaderRow,
  numberedColumns,
} from "../snapshot/grids.js";
import { allLines } from "../snapshot/lines.js";
import { markdownOfPart, markdownRow, markdownRule } from "../snapshot/markdown.js";
import { withoutContext } from "../snapshot/read.js";
import { matchingLines } from "../snapshot/search.js";
import { authoredName } from "../a11y/accessible_name.js";
import { roleOf } from "../a11y/roles.js";
import { withoutSecrets } from "../a11y/secrets.js";
import { Walk } from "../snapshot/walk.js";
import { allRowsOf, drawnRows, rawText } from "./drawn_rows.js";

/**
 * @typedef {import("./drawn_rows.js").DrawnRow} DrawnRow
 * @typedef {import("../snapshot/lines.js").Line} Line
 * @typedef {import("./sweep.js").Sweep} Sweep
 */

const MAX_SHOWN_LEVELS = 12;

/** @param {DrawnRow} row */
const hasColumns = ({ parts }) => parts.length > 1 || parts[0].matches("tr,[role=row]");

/** What a row shows outside its cells, such as the nested grid of a master row.
 * @param {Element[]} parts @param {import("../snapshot/grids.js").Cell[]} cells @returns {Line[]} */
function detailLines(parts, cells) {
  const elements = new Set(cells.map((cell) => cell.element));
  /** @param {Element} element @returns {Line[]} */
  const outside = (element) => {
    if (elements.has(element) || element.matches(CELL_SELECTOR)) return [];
    if (!parts.includes(element) && !cells.some((cell) => encloses(element, cell.element)))
      return markdownOfPart(element);
    return childrenOf(element).flatMap((child) => (child instanceof Element ? outside(child) : []));
  };
  return setApart(parts.flatMap(outside));
}

/** Lines between blank ones, so that a table among them does not read as more rows of the one around it.
 * @param {Line[]} lines @returns {Line[]} */
function setApart(lines) {
  const kept = lines.filter((line, at) => line.value !== "" || lines[at + 1]?.value);
  return kept.length ? [markdownLine(""), ...kept, markdownLine("")] : [];
}

/** The texts of rows' cells, gathered over one or more stops sideways. */
class RowTexts {
  constructor() {
    /** @type {Map<string, Map<number, string>>} */
    this.rows = new Map();
    /** @type {Set<number>} */
    this.numbered = new Set();
    /** What goes below each row: the frames in its cells, and the details that it shows beside them.
     * @type {Map<string, Line[]>} */
    this.below = new Map();
  }

  /** @param {DrawnRow} row */
  add({ place, parts }) {
    const cells = cellsOfRow(parts);
    if (!this.rows.has(place)) this.below.set(place, detailLines(parts, cells));
    const texts = this.rows.get(place) ?? new Map();
    this.rows.set(place, texts);
    for (const column of numberedColumns(cells)) this.numbered.add(column);
    for (const { element, column } of cells.filter((cell) => !texts.get(cell.column))) {
      const lines = markdownOfPart(element);
      const isDetail = lines.length > 1 && !!element.querySelector(NESTED_SELECTOR);
      texts.set(column, isDetail ? " " : normalizeSpace(lines.map((line) => line.value ?? "").join(" ")));
      this.below.get(place)?.push(...(isDetail ? setApart(lines) : lines.filter((line) => line.frame)));
    }
  }

  /** @param {DrawnRow} row @returns {string[]} */
  take({ place, parts }) {
    const texts = alignedCells(this.rows.get(place) ?? new Map(), this.numbered);
    this.rows.delete(place);
    // A tree grid's rows are indented, which a table's cell cannot be.
    const depth = "› ".repeat(Math.min(Math.max(Number(parts[0].ariaLevel) - 1, 0) || 0, MAX_SHOWN_LEVELS));
    const first = texts.findIndex(Boolean);
    return texts.map((text, at) => (at === first ? depth : "") + (text ?? ""));
  }

  /** @param {DrawnRow} row @returns {Line[]} */
  takeLines(row) {
    const below = this.below.get(row.place) ?? [];
    this.below.delete(row.place);
    return [...tableLine(this.take(row)), ...below];
  }
}

/** @param {string} value @returns {Line} */
const markdownLine = (value) => ({ depth: 0, role: "", value: withoutSecrets(value) });

/** @param {string[]} texts @returns {Line[]} */
const tableLine = (texts) => (texts.some((text) => text.trim()) ? [markdownLine(markdownRow(texts))] : []);

/** A list as Markdown: a table if its rows have columns.
 * @param {Sweep} sweep @returns {AsyncGenerator<Line[]>} */
export async function* listMarkdown(sweep) {
  const { list } = sweep;
  // The sticky rows of a plain list come with its batches.
  const all = list.grid ? allRowsOf(list) : [];
  const start = all.findIndex((row) => !row.fixed);
  const above = start < 0 ? all : all.slice(0, start);
  const below = all.filter((row) => row.fixed && !above.includes(row));
  const texts = new RowTexts();
  let isFirst = true;
  /** @param {import("./sweep.js").Batch} batch @returns {AsyncGenerator<Line[]>} */
  async function* linesOf(batch) {
    /** @type {Map<string, Line[]>} */
    const plain = new Map();
    for await (const rows of sweep.columns(batch)) {
      for (const row of rows.filter(({ fixed }) => isFirst || !fixed || !list.grid)) {
        if (hasColumns(row)) texts.add(row);
        else plain.set(row.place, markdownOfPart(row.parts[0]));
      }
      if (sweep.across) yield [];
    }
    if (isFirst)
      yield headLines(
        list.grid,
        above.map((row) => texts.take(row)),
      );
    isFirst = false;
    yield batch.rows.flatMap((row) => plain.get(row.place) ?? texts.takeLines(row));
  }
  for await (const batch of sweep.batches()) yield* batch.rows.length ? linesOf(batch) : [[]];
  if (sweep.dismissed) return;
  if (isFirst) yield* linesOf({ rows: [], top: 0 });
  yield [...below.flatMap((row) => texts.takeLines(row)), markdownLine("")];
}

/** @param {Element | null} grid @param {string[][]} headers @returns {Line[]} */
function headLines(grid, headers) {
  const count = grid && declaredRows(grid);
  const size = grid && count ? [markdownLine(`${authoredName(grid) || "Table"}: ${count} rows`), markdownLine("")] : [];
  const [first, ...rest] = headers.filter((texts) => texts.some(Boolean));
  const rule = first ? [...tableLine(first), markdownLine(markdownRule(first.length))] : [];
  return [...size, ...rule, ...rest.flatMap(tableLine)];
}

/** A quick test of whether a row's text may match, which spares most rows a walk.
 * @param {string} text @returns {(words: string) => boolean} */
export function mayMatch(text) {
  const wanted = folded(text).match(/[\p{L}\p{N}]+/gu) ?? [folded(text)];
  return (words) => {
    const all = folded(words);
    return wanted.every((word) => all.includes(word));
  };
}

/** @param {DrawnRow[]} rows */
export const itemsOfRows = (rows) =>
  withoutContext(new Walk({ budget: Infinity, only: new Set(rows.flatMap((row) => row.parts)) }).items());

/** @param {DrawnRow} row */
export const labelledWords = (row) => row.parts.map((part) => rawText(part, true)).join(" ");

/** A row that was blank, or has changed, is not the one that was searched in its place.
 * @param {DrawnRow} row */
const searchKey = (row) => `${row.place} ${labelledWords(row)}`;

/** The rows that a search of the page sees.
 * @param {import("./virtual_lists.js").RowList} list */
export const searchedRows = (list) =>
  new Set([...drawnRows(list), ...allRowsOf(list).filter((row) => row.fixed)].map(searchKey));

/** The matches among the rows that the search of the page has not seen, below a line for their list.
 * @param {Sweep} sweep @param {string} text @param {Set<string>} seen @returns {AsyncGenerator<Line[]>} */
export async function* listMatches(sweep, text, seen) {
  const { list } = sweep;
  const holder = list.grid ?? list.scroller ?? document.documentElement;
  /** @type {Line[]} */
  let head = [{ depth: 0, role: roleOf(holder) || "list", name: authoredName(holder) }];
  let matches = 0;
  for await (const batch of sweep.batches()) {
    const candidates = sweep.across
      ? batch.rows
      : batch.rows.filter((row) => mayMatch(text)(labelledWords(row)) && !seen.has(searchKey(row)));
    const { found, titles } = candidates.length ? yield* matchesIn(sweep, { ...batch, rows: candidates }, text) : {};
    if (found?.length && head.length) head.push(...(titles ?? []).map((value) => ({ depth: 1, role: "row", value })));
    yield (found ?? []).flatMap((lines) => {
      const match = ++matches;
      const all = [...head, ...lines.map((line) => ({ ...line, depth: line.depth + 1 }))];
      head = [];
      return all.map((line) => ({ ...line, match }));
    });
  }
}

/** Each matching row's lines. One that is never drawn as a whole is put together from its cells.
 * @param {Sweep} sweep @param {import("./sweep.js").Batch} batch @param {string} text
 * @returns {AsyncGenerator<Line[], {found: Line[][], titles: string[]}>} */
async function* matchesIn(sweep, batch, text) {
  let { rows } = batch;
  if (sweep.across) {
    /** @type {Map<string, string>} */
    const words = new Map();
    for await (const drawn of sweep.columns(batch)) {
      for (const row of drawn) words.set(row.place, `${words.get(row.place) ?? ""} ${labelledWords(row)}`);
      yield [];
    }
    rows = rows.filter((row) => mayMatch(text)(words.get(row.place) ?? ""));
  }
  const texts = new RowTexts();
  const states = new Map(rows.map((row) => [row.place, { row, hits: 0, lines: /** @type {Line[]} */ ([]) }]));
  /** @type {DrawnRow[]} */
  let headers = [];
  for await (const drawn of rows.length ? sweep.columns({ ...batch, rows }) : []) {
    headers = drawn.filter((row) => isHeaderRow(row.parts[0]));
    for (const row of headers) texts.add(row);
    for (const row of drawn) {
      const state = states.get(row.place);
      if (!state) continue;
      const items = itemsOfRows([row]);
      const lines = matchingLines(items, text).filter((line) => !line.context);
      state.hits += lines.length;
      state.lines.push(...lines);
      if (!sweep.across && (row.parts.length === 1 || row.parts[0].role === "row")) continue;
      texts.add(row);
      state.lines.push(...allLines(items));
    }
    if (sweep.across) yield [];
  }
  const found = [...states.values()].flatMap(({ row, hits, lines }) => {
    if (!texts.rows.has(row.place)) return hits ? [lines] : [];
    const value = texts.take(row).join(" | ");
    if (!hits && !folded(value).includes(folded(text))) return [];
    const controls = new Map(lines.filter((line) => line.ref && line.role !== "row").map((line) => [line.ref, line]));
    const ref = lines.find((line) => line.role === "row")?.ref;
    return [[{ depth: 0, role: "row", ref, value }, ...[...controls.values()].map((line) => ({ ...line, depth: 1 }))]];
  });
  return { found, titles: headers.map((row) => texts.take(row).join(" | ")).filter((title) => /[^ |]/.test(title)) };
}
