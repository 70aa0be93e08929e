// Takes a search or a reading through the lists that draw only their visible rows, and through ARIA grids.

import { queryAllDeep } from "../dom/utils.js";
import { withFadeIns } from "../dom/fade_ins.js";
import { gridAround } from "../snapshot/grids.js";
import { bookmark, changedAtCursor, read } from "../snapshot/read.js";
import { elementFor } from "../snapshot/refs.js";
import { isVisible, scrollAxes } from "../dom/visibility.js";
import { listMarkdown, listMatches, searchedRows } from "./row_lines.js";
import { Sweep } from "./sweep.js";
import { bodyOf, knownLists, listIn, listOfGrid, lookForListsAround } from "./virtual_lists.js";

/**
 * @typedef {import("../snapshot/read.js").Piece & {coverage?: {note: string, finished: boolean}}} ListPiece
 * @typedef {import("./virtual_lists.js").RowList} RowList
 * @typedef {(budget: number) => Promise<ListPiece>} Continuation
 */

const MAX_CONTINUATIONS = 128;
/** Their numbers are passed as bookmarks are, and start far above those.
 * @type {Map<number, Continuation>} */
const continuations = new Map();
let lastContinuation = 2 ** 40;

/** A cursor may be used twice, and a sweep cannot go back, so the piece is kept.
 * @param {Continuation} next @returns {number} */
function continueWith(next) {
  /** @type {Promise<ListPiece> | undefined} */
  let piece;
  continuations.delete(lastContinuation - MAX_CONTINUATIONS);
  continuations.set(++lastContinuation, (budget) => (piece ??= next(budget)));
  return lastContinuation;
}

/** @param {import("../snapshot/read.js").Reading} reading @returns {Promise<ListPiece>} */
export async function readThroughLists(reading) {
  const { kind, text = "", ref, resume, budget } = reading;
  const continuation = continuations.get(resume ?? 0);
  if (continuation) return continuation(budget);
  if (kind === "markdown" && resume === undefined)
    lookForListsAround(ref === undefined ? document.documentElement : elementFor(ref));
  const { stoppedAt, ...piece } = await withFadeIns(() => read(reading), reading.mayScroll);
  if (piece.hasFadeIns) return piece;
  if (stoppedAt) {
    const { list, extent } = stoppedAt;
    const sweep = new Sweep(list);
    const after = () => {
      const root = extent.from?.isConnected ? extent.from : bodyOf(list);
      const except = new Set([...(extent.except ?? []), ...(sweep.dismissed ? [] : [root])]);
      return bookmark({ ...extent, except }, root);
    };
    return { ...piece, next: sweeping(sweep, listMarkdown(sweep), "went through", after) };
  }
  if (kind !== "search" || piece.next) return piece;
  /** @param {{list: RowList, seen: Set<string>}[]} lists @returns {number | undefined} */
  const searching = ([first, ...rest]) => {
    const sweep = first && new Sweep(first.list);
    return sweep && sweeping(sweep, listMatches(sweep, text, first.seen), "searched", () => searching(rest));
  };
  return { ...piece, next: searching(listsToSearch().map((list) => ({ list, seen: searchedRows(list) }))) };
}

/** The virtual lists that the walk has met, and the grids that have more rows or columns than they have drawn.
 * @returns {RowList[]} */
function listsToSearch() {
  const grids = queryAllDeep("[aria-rowcount],[aria-colcount]").filter((grid) => gridAround(grid) === grid);
  const partial = grids.flatMap((grid) => listOfGrid(grid) ?? []).filter((list) => new Sweep(list).hasUndrawn);
  return [...new Set([...knownLists(), ...partial])].filter((list) =>
    isVisible(list.grid ?? list.scroller ?? bodyOf(list)),
  );
}

/**
 * @param {Sweep} sweep @param {AsyncGenerator<import("../snapshot/lines.js").Line[]>} work @param {string} verb
 * @param {() => number | undefined} after Gives the bookmark for what follows the list. @returns {number}
 */
function sweeping(sweep, work, verb, after) {
  return continueWith(async (budget) => {
    if (!bodyOf(sweep.list).isConnected || sweep.list.scroller?.isConnected === false) throw changedAtCursor();
    const lines = await sweep.slice(
      work,
      (found) => found.reduce((sum, line) => sum + (line.value ?? line.name ?? "").length + 1, 0) > budget,
    );
    const { finished } = sweep;
    const note = sweep.coverage(verb);
    return {
      lines,
      next: finished ? after() : sweeping(sweep, work, verb, after),
      coverage: note ? { note, finished } : undefined,
    };
  });
}

/** What the Markdown writer does at an element: stops for the list that starts there, passes over one that has been
 * read, or goes on.
 * @param {Element} element @param {string} role @param {CSSStyleDeclaration} style
 * @param {Set<Node> | undefined} except Where the lists that have been read start. @returns {RowList | "pass" | undefined} */
export function listAt(element, role, style, except) {
  const grid = /^(row|grid|treegrid|table)$/.test(role) ? gridAround(element) : null;
  if (grid === element) return except?.has(grid) ? undefined : (listOfGrid(grid) ?? undefined);
  if (except?.has(element) || (grid && element.role === "row" && except?.has(grid))) return "pass";
  if (style.overflowY !== "visible" && element !== document.body && scrollAxes(element, style).y) listIn(element);
  return knownLists().find((list) => bodyOf(list) === element && !(list.grid && except?.has(list.grid)));
}
