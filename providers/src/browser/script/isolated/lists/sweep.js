// Goes through a list from its first row to its last, a slice of time per call, and leaves it where it was.

import { reported } from "../channel.js";
import { saveScroll } from "../dom/fade_ins.js";
import { shown } from "../snapshot/lines.js";
import { forgetMutations, mutations } from "../dom/mutations.js";
import { endWatch } from "../actions/settle.js";
import {
  WAY_BACK_TIMEOUT,
  allRowsOf,
  columnScroller,
  drawnRows,
  drawnWidth,
  isPlaceholder,
  restListAt,
  rowWords,
  scrollList,
  scrollPosition,
  untilRowsDrawn,
} from "./drawn_rows.js";
import { Trail } from "./trail.js";
import { contentLength, contentTop, shiftedContent, viewOf } from "./scrollers.js";
import { bodyOf, dismissList, sizeOfList } from "./virtual_lists.js";

/** @typedef {import("./drawn_rows.js").DrawnRow} DrawnRow @typedef {{rows: DrawnRow[], top: number}} Batch */

const MAX_SWEPT_ROWS = 100_000;
/** With its last wait for rows and the way back, a call has to end within 8 s, and in a cross-site frame within 3 s. */
const SWEEP_SLICE = window === top ? 2000 : 800;
/** How often rows that are still being fetched are waited for again. */
const MAX_LOAD_WAITS = 4;
/** After this many jumps that fall short and draw nothing new, a list is at its end. A page may undo a single one. */
const MAX_STALLED_JUMPS = 3;
/** How many rows are taken at a time from a grid that has drawn them all. */
const MAX_BATCH_ROWS = 100;

export class Sweep {
  /** @param {import("./virtual_lists.js").RowList} list */
  constructor(list) {
    this.list = list;
    const rows = drawnRows(list);
    this.fixedRows = allRowsOf(list).filter((row) => row.fixed);
    this.across = columnScroller(list, rows[rows.length >> 1]);
    this.size = sizeOfList(list, rows);
    this.hasUndrawn = !!list.scroller || !!this.across || rows.length < this.size.count - 1;
    this.covered = 0;
    this.unloaded = 0;
    this.isBroken = false;
    /** The list is where the last jump left it, and the page is still at work on its rows. */
    this.isAwaitingRows = false;
    this.finished = false;
    /** It only looked like a virtual list. */
    this.dismissed = false;
  }

  /** @param {number} top @param {number} [left] */
  goTo(top, left = 0) {
    return scrollList(this.list, this.across, { top, left });
  }

  /** Scrolls to `top`, and waits for rows that the page is still at work on, over several slices if need be.
   * @param {number} top @returns {AsyncGenerator<Batch, {rows: DrawnRow[], loading: boolean}>} */
  async *drawAt(top) {
    for (let waits = 1; ; waits++) {
      const drawn = await (this.isAwaitingRows ? untilRowsDrawn(this.list, this.across, top) : this.goTo(top));
      this.isAwaitingRows = drawn.loading && waits < MAX_LOAD_WAITS;
      if (!this.isAwaitingRows) return drawn;
      yield { rows: [], top: 0 };
    }
  }

  /** Takes what `work` yields for one slice of time, or until `isEnough`. Whatever it needs drawn after a yield, it
   * must scroll to again.
   * @template T @param {AsyncGenerator<T[]>} work @param {(found: T[]) => boolean} isEnough @returns {Promise<T[]>} */
  async slice(work, isEnough) {
    const { scroller } = this.list;
    const restoreScroll = saveScroll(scroller ? [scroller] : []);
    const home = scrollPosition(this.list, this.across);
    const [seen, fresh, touched] = [new Map(shown), [...mutations.fresh], [...mutations.touched]];
    const deadline = performance.now() + SWEEP_SLICE;
    /** @type {T[]} */
    const found = [];
    mutations.sweptRows = this.list.grid ?? (scroller === document.scrollingElement ? null : scroller);
    try {
      while (!this.finished && performance.now() < deadline && !isEnough(found)) {
        const { value, done } = await work.next();
        if (done) this.finished = true;
        else found.push(...value);
      }
    } finally {
      [this.isAwaitingRows, mutations.sweptRows] = [false, null];
      // What only looked like a list has no rows to wait for.
      if (this.dismissed && scroller && !shiftedContent(scroller)) await restoreScroll();
      else if (scroller || this.across) await restListAt(this.list, this.across, home, WAY_BACK_TIMEOUT);
      endWatch();
      // The next list of changes is about the page as the agent saw it, and not about the rows that went by.
      shown.clear();
      for (const [key, line] of seen) shown.set(key, line);
      forgetMutations();
      for (const node of fresh) mutations.fresh.add(node);
      for (const node of touched) mutations.touched.add(node);
    }
    return found;
  }

  /** Each row once, in order. A batch's rows are drawn as it is yielded, and it may have none.
   * @returns {AsyncGenerator<Batch>} */
  async *batches() {
    const { list } = this;
    if (!list.scroller) {
      for (const all = drawnRows(list); this.covered < all.length;) {
        const rows = all.slice(this.covered, this.covered + MAX_BATCH_ROWS);
        this.covered += rows.length;
        yield { rows, top: 0 };
      }
      return;
    }
    if (!list.confirmed) {
      const { rows, loading } = yield* this.drawAt(list.blankAt - list.scroller.clientHeight / 2);
      const reach = Math.min(list.scroller.clientHeight / 2, 30);
      list.confirmed =
        (loading && reported.pending) ||
        rows.some((row) => Math.abs((row.top + row.bottom) / 2 - list.blankAt) < Math.max(reach, row.bottom - row.top));
      this.dismissed = !list.confirmed;
      if (this.dismissed) {
        this.covered = allRowsOf(list).filter((row) => !row.fixed).length;
        return dismissList(list);
      }
      yield { rows: [], top: 0 };
    }
    yield* this.scrolledBatches(list.scroller);
  }

  /** @param {Element} scroller @returns {AsyncGenerator<Batch>} */
  async *scrolledBatches(scroller) {
    const extent = () => extentOfList(this.list, scroller);
    const trail = new Trail(extent().top);
    /** @type {Set<string>} */
    const takenSticky = new Set();
    for (let stalls = 0; this.covered < MAX_SWEPT_ROWS && scroller.isConnected;) {
      const top = trail.next;
      let { rows, loading } = yield* this.drawAt(top);
      // The last jump is short, so the rows from before it may seem to fill the view.
      if (viewOf(scroller).bottom >= extent().bottom - 1)
        ({ rows } = await restListAt(this.list, this.across, { top, left: 0 }, WAY_BACK_TIMEOUT));
      const view = viewOf(scroller);
      const batch = trail.follow(rows, view);
      this.isBroken = trail.isBroken;
      this.covered += batch?.length ?? 0;
      this.unloaded += batch?.filter((row) => isPlaceholder(row) && (loading || rowWords(row))).length ?? 0;
      // A list may end above blank space, and then has been passed once it draws nothing new.
      const end = batch?.length ? contentLength(scroller) : extent().bottom;
      stalls = batch?.length ? 0 : stalls + Number(view.top < top - 1);
      const isDone = batch && (view.bottom >= end - 1 || stalls >= MAX_STALLED_JUMPS);
      const taken = [...(batch ?? [])];
      for (const row of this.list.grid ? [] : allRowsOf(this.list).filter(({ fixed }) => fixed)) {
        // A group's heading may be an ordinary row until it reaches the top.
        if (takenSticky.has(row.place) || trail.words.has(rowWords(row))) continue;
        // Where it sticks says nothing of where it belongs, so it goes by the markup.
        const next = taken.findIndex((other) => comesBefore(row, other));
        if (next < 0 && !isDone) continue;
        taken.splice(next < 0 ? taken.length : next, 0, row);
        takenSticky.add(row.place);
      }
      yield { rows: taken, top: view.top };
      if (isDone) return;
    }
  }

  /** The rows of a batch, and the fixed ones, at each stop from the first column to the last.
   * @param {Batch} batch @returns {AsyncGenerator<DrawnRow[]>} */
  async *columns({ rows, top }) {
    const { list, across } = this;
    if (!list.scroller && !across) return yield [...this.fixedRows, ...rows];
    const places = new Set(rows.map((row) => row.place));
    for (let left = 0; ;) {
      await this.goTo(top, left);
      const drawn = allRowsOf(list).filter((row) => row.fixed || places.has(row.place));
      const isLast = !across || left + across.clientWidth >= across.scrollWidth - 1;
      const sample = drawn.find((row) => !row.fixed);
      // Pinned columns may hide a part of the view.
      if (across)
        left += Math.max(sample ? drawnWidth(across, sample) : 0, across.clientWidth) - across.clientWidth / 4;
      yield drawn;
      if (isLast) return;
    }
  }

  /** Says how much has been covered, unless that is plainly everything.
   * @param {string} verb Such as `searched`. @returns {string} */
  coverage(verb) {
    const { covered, unloaded, size, list } = this;
    const kind = list.grid ? "grid" : "list";
    const total = `${size.exact ? "" : "about "}${Math.max(size.count, covered)} rows of a ${kind}`;
    const lacking = unloaded ? `; ${unloaded} of them had not loaded` : "";
    if (!this.hasUndrawn || (this.dismissed && !(size.exact && covered < size.count - 1))) return "";
    if (!this.finished) return `${verb} the first ${covered} of ${total} so far${lacking}`;
    if (covered >= MAX_SWEPT_ROWS) return `${verb} the first ${covered} of ${total}, which is the limit; filter it`;
    if (size.exact && covered < size.count - 1)
      return `${verb} ${covered} of ${total}${lacking}; it does not scroll to the others, and may have pages or be collapsed`;
    if (this.isBroken && covered !== size.count)
      return `${verb} ${covered} rows of a ${kind} that changed as it scrolled, so some may be missing${lacking}`;
    return `${verb} all ${covered} rows of a ${kind} that draws only what is in view${lacking}`;
  }
}

/** @param {DrawnRow} row @param {DrawnRow} other */
const comesBefore = (row, other) =>
  !!(row.parts[0].compareDocumentPosition(other.parts[0]) & Node.DOCUMENT_POSITION_FOLLOWING);

/** The stretch of what scrolls that a list takes up.
 * @param {import("./virtual_lists.js").RowList} list @param {Element} scroller */
function extentOfList(list, scroller) {
  if (bodyOf(list) === scroller) return { top: 0, bottom: contentLength(scroller) };
  const [{ top, bottom }, origin] = [bodyOf(list).getBoundingClientRect(), contentTop(scroller)];
  return { top: top - origin, bottom: Math.min(bottom - origin, contentLength(scroller)) };
}
