// Keeps a list of changes true to the order of a table or a list.

import { isRepeated } from "../a11y/interactivity.js";
import { parentOf } from "../dom/utils.js";

/** @typedef {import("./items.js").Item} Item @typedef {import("./lines.js").Line} Line */

/** Whether an item is one of a series, whose order and neighbours mean something.
 * @param {Item} item */
export function isRecord({ role, key, context }) {
  if (context || role === "options") return false;
  if (/^(row|listitem|option|treeitem|article|group)$/.test(role)) return true;
  const element = key instanceof Element ? key : parentOf(key);
  if (!element || !/^(text|link|clickable)$/.test(role)) return false;
  const isSeries = (/** @type {Element | null} */ at) =>
    !!at && (at.localName === "li" || (at.localName === "div" && isRepeated(at)));
  return isSeries(element) || (element.parentElement?.childElementCount === 1 && isSeries(element.parentElement));
}

/** Whether lines that were shown before now come in another order.
 * @param {(Line | undefined)[]} earlier For each item, the line that showed it. */
export function isShuffled(earlier) {
  const ranks = earlier.flatMap((line) => (line && lineRanks.get(line)) ?? []);
  return ranks.some((rank, at) => at && rank < ranks[at - 1]);
}

/** The order in which lines were last read.
 * @type {WeakMap<Line, number>} */
const lineRanks = new WeakMap();
let lastRank = 0;

/** @param {Line} line */
export const rankLine = (line) => void lineRanks.set(line, ++lastRank);

/** Joins the lines of some siblings, and counts the records that were left out around those that changed, so that these
 * do not read as neighbours.
 * @param {Item[]} items @param {Line[][]} lines Those of each item. @param {number} depth @returns {Line[]} */
export function withGaps(items, lines, depth) {
  const changed = items.filter((item, at) => lines[at].length && isRecord(item));
  if (changed.length < 2) return lines.flat();
  const roles = new Set(changed.map(({ role }) => role));
  /** @type {Line[]} */
  const joined = [];
  let skipped = 0;
  const endGap = () => {
    const unit = roles.size === 1 && roles.has("row") ? "row" : "line";
    if (skipped) joined.push({ depth, role: "unchanged", value: `${skipped} ${unit}${skipped > 1 ? "s" : ""}` });
    skipped = 0;
  };
  const [first, last] = [changed[0], changed[changed.length - 1]].map((item) => items.indexOf(item));
  for (const [at, item] of items.entries()) {
    if (lines[at].length) {
      endGap();
      for (const line of lines[at]) joined.push(line);
    } else if ((at > first && at < last) || (roles.has(item.role) && /^(row|listitem)$/.test(item.role))) {
      skipped += Number(!!item.role && item.role !== "options");
    }
  }
  endGap();
  return joined;
}
