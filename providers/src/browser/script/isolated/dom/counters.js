// The values of CSS counters, which number lists, lines and headings. The browser does not tell them to scripts.

import { mutations, observeRoot } from "./mutations.js";
import { childrenOf, lineage } from "./utils.js";

/** @typedef {"::before" | "::after"} Pseudo @typedef {[Element, Pseudo, number[]]} Use */

/** For each counter and the element that it is counted from: the values so far, and the count that goes on from there.
 * @type {Map<string, Map<Element, Record<Pseudo, Map<Element, number[]>> & {rest: Generator<Use>}>>} */
const tallies = new Map();
let talliedAt = -1;

/** @param {string} list A computed value such as `line 1 step 0`. @param {string} name @returns {number | undefined} */
function amountIn(list, name) {
  const words = list.split(" ");
  return words.includes(name) ? Number(words[words.indexOf(name) + 1]) : undefined;
}

/** Goes through an element in document order, and yields the nested values at each piece of generated content.
 * @param {Element} element @param {string} name @param {{value: number, scope: Element | null}[]} nested
 * @param {Element | null} parent @returns {Generator<Use>} */
function* tally(element, name, nested, parent) {
  /** @param {CSSStyleDeclaration} style @param {Element | null} scope @param {Element} [own] */
  const apply = (style, scope, own) => {
    const list = name === "list-item" ? own : undefined;
    const start = list?.matches("ol,ul") ? Number(list.getAttribute("start") ?? 1) - 1 : undefined;
    const reset = amountIn(style.counterReset, name) ?? start;
    const step = amountIn(style.counterIncrement, name) ?? (list && style.display === "list-item" ? 1 : undefined);
    const set = amountIn(style.counterSet, name);
    if ((reset ?? step ?? set) === undefined) return;
    if (reset !== undefined && nested.at(-1)?.scope === scope) nested.pop();
    if (reset !== undefined || !nested.length) nested.push({ value: reset ?? 0, scope });
    const counter = nested[nested.length - 1];
    counter.value = set ?? counter.value + (step ?? 0);
  };
  /** @param {Pseudo} pseudo @returns {Generator<Use>} */
  function* generated(pseudo) {
    const style = getComputedStyle(element, pseudo);
    if (style.content === "none" || style.display === "none") return;
    apply(style, element);
    yield [element, pseudo, nested.map(({ value }) => value)];
  }
  const style = getComputedStyle(element);
  if (style.display === "none") return;
  const outer = nested.filter(({ scope }) => scope !== parent).length;
  apply(style, parent, element);
  yield* generated("::before");
  for (const child of childrenOf(element)) if (child instanceof Element) yield* tally(child, name, nested, element);
  yield* generated("::after");
  // A counter goes on to later siblings, unless it is nested in one that they already have.
  while (nested.at(-1)?.scope === element || (outer && nested.length > outer)) nested.pop();
}

/** The values of the counters of that name around a piece of generated content, the outermost first.
 * @param {Element} element @param {Pseudo} pseudo @param {string} name @returns {number[]} */
export function counterValues(element, pseudo, name) {
  observeRoot(document);
  if (talliedAt !== mutations.count) tallies.clear();
  talliedAt = mutations.count;
  const root =
    [...lineage(element)].findLast((at) => amountIn(getComputedStyle(at).counterReset, name) !== undefined) ??
    document.documentElement;
  const byRoot = tallies.get(name) ?? new Map();
  const known = byRoot.get(root) ?? { "::before": new Map(), "::after": new Map(), rest: tally(root, name, [], null) };
  tallies.set(name, byRoot.set(root, known));
  for (let use; !known[pseudo].has(element) && (use = known.rest.next().value);) known[use[1]].set(use[0], use[2]);
  const values = known[pseudo].get(element);
  return values?.length ? values : [0];
}

/** The item that was last numbered, from which the next one counts on.
 * @type {{item: Element | null, value: number, at: number}} */
let lastNumbered = { item: null, value: 0, at: -1 };

/** The number that an ordered list draws before an item, such as `3.`, or "".
 * @param {Element} item @param {CSSStyleDeclaration} style @returns {string} */
export function listNumber(item, style) {
  const list = item.parentElement;
  if (!(list instanceof HTMLOListElement) || style.display !== "list-item") return "";
  observeRoot(document);
  const step = list.reversed ? -1 : 1;
  let base = (list.reversed && !list.hasAttribute("start") ? list.childElementCount : list.start) - step;
  let distance = 0;
  for (let at = /** @type {Element | null} */ (item); at; at = at.previousElementSibling) {
    if (!(at instanceof HTMLLIElement) || !at.checkVisibility()) continue;
    const isKnown = at === lastNumbered.item && lastNumbered.at === mutations.count;
    if (isKnown || at.hasAttribute("value")) {
      base = isKnown ? lastNumbered.value : at.value;
      break;
    }
    distance++;
  }
  lastNumbered = { item, value: base + distance * step, at: mutations.count };
  const text = counterText(lastNumbered.value, style.listStyleType);
  return text && `${text}.`;
}

const ROMAN = { m: 1000, cm: 900, d: 500, cd: 400, c: 100, xc: 90, l: 50, xl: 40, x: 10, ix: 9, v: 5, iv: 4, i: 1 };

/** @param {number} value @param {string} style A list style, such as `upper-roman`. @returns {string} */
export function counterText(value, style) {
  if (/^(none|disc|circle|square)$|^"/.test(style)) return "";
  if (style === "decimal-leading-zero") return String(value).padStart(2, "0");
  if (value < 1 || value > 3999 || !/alpha|latin|roman/.test(style)) return String(value);
  let [text, left] = ["", value];
  if (style.endsWith("roman")) {
    for (const [digits, worth] of Object.entries(ROMAN)) for (; left >= worth; left -= worth) text += digits;
  } else {
    for (; left > 0; left = Math.floor((left - 1) / 26)) text = String.fromCharCode(97 + ((left - 1) % 26)) + text;
  }
  return style.startsWith("upper") ? text.toUpperCase() : text;
}
