// Looks through the options of a list that the page draws, also those that it draws only once they are scrolled to.

import { folded, lineage, twoFrames } from "../dom/utils.js";
import { everyItem, wordsOf } from "../snapshot/items.js";
import { refFor } from "../snapshot/refs.js";
import { takesText } from "../a11y/roles.js";
import { itemsOfRows, labelledWords, mayMatch } from "../lists/row_lines.js";
import { beginWatch, endWatch, untilQuiet } from "./settle.js";
import { checkedState } from "../a11y/states.js";
import { Sweep } from "../lists/sweep.js";
import { listIn } from "../lists/virtual_lists.js";
import { scrollAxes } from "../dom/visibility.js";
import { Walk } from "../snapshot/walk.js";

/** @typedef {import("../snapshot/items.js").Item} Item @typedef {{ref: number, label: string, selected: boolean}} Found */

export const LIST_SELECTOR = "[role=listbox],[role=menu],[role=tree],[role=radiogroup]";
/** How long a list that has been scrolled to its end is given to fetch more. */
const LOAD_MORE_TIMEOUT = 1500;

export class OptionSearch {
  /** Looks at the options that are drawn.
   * @param {Element} list @param {Element[]} popups @param {string} value */
  constructor(list, popups, value) {
    this.list = list;
    this.popups = popups;
    this.value = value;
    /** @type {Set<string>} */
    this.labels = new Set();
    /** @type {Found | undefined} */
    this.exact = undefined;
    /** An option often carries a flag or a second line beside its label.
     * @type {Map<string, Found>} */
    this.partial = new Map();
    const items = this.drawnItems();
    this.scroller =
      items.find((item) => item.states?.includes("scrollable"))?.target ??
      [...lineage(popups[0])]
        .slice(0, 3)
        .find((at) => scrollAxes(at, getComputedStyle(at)).y && at !== document.documentElement);
    const virtual = listIn(this.scroller ?? null);
    this.sweep = virtual && new Sweep(virtual);
    this.work = this.sweep && this.sweptOptions(this.sweep);
    this.consider(items);
    this.finished = !!this.exact || !this.scroller;
  }

  drawnItems() {
    return everyItem(new Walk({ budget: 2_000_000, only: new Set(this.popups) }).items());
  }

  /** @param {Item[]} items */
  consider(items) {
    const targets = items.filter(
      ({ target, states }) =>
        target &&
        target !== this.list &&
        !target.matches(LIST_SELECTOR) &&
        !states?.includes("scrollable") &&
        !takesText(target),
    );
    const proper = targets.filter((item) => /^(option|menuitem.*|treeitem|radio)$/.test(item.role));
    const options = proper.length ? proper : targets;
    const exact = exactOption(options, this.value);
    if (exact) this.exact ??= this.found(exact);
    for (const option of options) {
      const words = wordsOf(option);
      this.labels.add(words);
      if (` ${folded(words).replace(/[,()]/g, " ")} `.includes(` ${folded(this.value)} `) && this.partial.size < 2)
        this.partial.set(words, this.found(option));
    }
  }

  /** @param {Item} option @returns {Found} */
  found({ target, name = "", role }) {
    const element = /** @type {Element} */ (target);
    const selected = element.getAttribute("aria-selected") === "true" || checkedState(element) === "true";
    // In a list of one choice, `aria-selected` often marks only the highlighted option.
    const several =
      this.popups.some((popup) => popup.matches("[aria-multiselectable=true]")) || role === "menuitemcheckbox";
    return { ref: refFor(element), label: name, selected: selected && several };
  }

  /** @param {Sweep} sweep @returns {AsyncGenerator<never[]>} */
  async *sweptOptions(sweep) {
    const fits = mayMatch(this.value);
    const byValue = `[data-value="${CSS.escape(this.value)}" i],[value="${CSS.escape(this.value)}" i]`;
    for await (const { rows } of sweep.batches()) {
      const candidates = rows.filter(
        (row) =>
          fits(labelledWords(row)) || row.parts.some((part) => part.matches(byValue) || part.querySelector(byValue)),
      );
      if (candidates.length) this.consider(everyItem(itemsOfRows(candidates)));
      yield [];
    }
  }

  /** Goes on for a slice of time. */
  async goOn() {
    const { sweep, work, scroller } = this;
    if (sweep && work) {
      await sweep.slice(work, () => !!this.exact);
      this.finished = sweep.finished;
    } else if (scroller) {
      const known = this.labels.size;
      beginWatch();
      scroller.scrollTo({ top: scroller.scrollHeight, behavior: "instant" });
      await twoFrames();
      await untilQuiet(LOAD_MORE_TIMEOUT);
      endWatch();
      this.consider(this.drawnItems());
      this.finished = this.labels.size === known;
    }
    this.finished ||= !!this.exact;
  }

  /** @returns {Found | undefined} */
  get option() {
    return this.exact ?? (this.finished && this.partial.size === 1 ? [...this.partial.values()][0] : undefined);
  }
}

/** @param {Item[]} options @param {string} value @returns {Item | undefined} */
function exactOption(options, value) {
  /** @param {Item} option */
  const spellings = ({ name, target }) => [
    name,
    target?.getAttribute("data-value"),
    target?.getAttribute("value"),
    target?.getAttribute("title"),
  ];
  return (
    options.find((option) => option.name === value) ??
    options.find((option) => spellings(option).some((text) => text && folded(text) === folded(value)))
  );
}
