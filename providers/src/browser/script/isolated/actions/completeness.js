// Decides whether a page looks finished, so that a reply need not wait for its timers. Most timers of a real app
// measure, poll or tidy up. One that brings the result leaves a sign until then: nothing new, a blank, or a spinner.

import { allRoots } from "../channel.js";
import { CONTROL_SELECTOR } from "../a11y/roles.js";
import { childrenOf, hasWords, saysBusy } from "../dom/utils.js";
import { isRendered, isVisible } from "../dom/visibility.js";

/** How many pieces of text make a page's content, and how many the result of a click. */
const MIN_PAGE_TEXTS = 25;
const MIN_RESULT_TEXTS = 10;
/** Bounds the work on a huge page. */
const MAX_VISITED_NODES = 4000;

const FURNITURE_SELECTOR = "nav,header,footer,aside,[role=navigation],[role=banner],[role=contentinfo],[role=menubar]";
const CONTAINER_SELECTOR = "main,tbody,[role=main],[role=grid],[role=tabpanel],[role=feed],[role=dialog],dialog";
export const BUSY_SELECTOR =
  "[aria-busy=true],progress:indeterminate,[role=progressbar]:not([aria-valuenow])," +
  "[class*=spinner i],[class*=skeleton i],[class*=shimmer i],[class*=loader i],[class*=loading i]";

/** Counts the shown pieces of text below `roots`, outside of menus. -1 if one says that the page is at work.
 * @param {Node[]} roots @returns {number} */
function countTexts(roots) {
  const stack = [...roots];
  let count = 0;
  for (let visited = 0, node; (node = stack.pop()) && visited < MAX_VISITED_NODES; visited++) {
    if (node instanceof Text && hasWords(node.data)) {
      const parent = node.parentElement;
      if (saysBusy(node.data) && parent && !parent.closest(CONTROL_SELECTOR) && isVisible(parent)) return -1;
      count++;
    } else if (node instanceof Element && !node.matches(FURNITURE_SELECTOR)) {
      if (isRendered(node) || getComputedStyle(node).display === "contents")
        stack.push(...[...childrenOf(node)].slice(0, MAX_VISITED_NODES).reverse());
    }
  }
  return count;
}

/** @param {Element} container */
export const isBlank = (container) =>
  !hasWords(container.textContent ?? "") && !container.querySelector("iframe,img,canvas,input,textarea,slot");

/** @param {Document | ShadowRoot} root */
function showsWork(root) {
  const isEndless = (/** @type {Animation} */ { effect }) =>
    effect instanceof KeyframeEffect &&
    effect.getTiming().iterations === Infinity &&
    !!effect.target &&
    isVisible(effect.target);
  return (
    [...root.querySelectorAll(BUSY_SELECTOR)].some((sign) => isRendered(sign) && isVisible(sign)) ||
    [...root.querySelectorAll(CONTAINER_SELECTOR)].some((box) => isRendered(box) && isBlank(box)) ||
    root.getAnimations().some(isEndless)
  );
}

/** @param {Node[]} [arrivals] What a click has brought into the page. Without it the whole page is new. */
export function looksFinished(arrivals) {
  const hasContent = arrivals
    ? countTexts(arrivals) >= MIN_RESULT_TEXTS && countTexts([document.body]) >= 0
    : countTexts([document.body]) >= MIN_PAGE_TEXTS;
  return hasContent && !allRoots().some(showsWork);
}
