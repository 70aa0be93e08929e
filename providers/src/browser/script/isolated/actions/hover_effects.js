// Keeps refs good while our own pointer changes what their elements show: a size that fades in, a label that swaps,
// a row that draws its buttons.

import { clickablePoint } from "./actionability.js";
import { isRendered } from "../dom/visibility.js";
import { elementAt, lineage, parentOf } from "../dom/utils.js";
import { observedInput } from "./input_guard.js";
import { mutations } from "../dom/mutations.js";
import { bindRef, entryFor, entryOf, identify, whyStale } from "../snapshot/refs.js";
import { isSameRow, oneWithinOther, rowOf, subjectOf } from "../snapshot/rows.js";
import { noteHoverName } from "../a11y/tooltips.js";

/** @typedef {import("../snapshot/refs.js").RefEntry} RefEntry */

/** The most elements in the box whose look a hover is taken to change. */
const MAX_HOVER_BOX_ELEMENTS = 120;

/** The refs that the pointer may reach or leave, as they were before it moved.
 * @type {{entry: RefEntry, element: Element, box: Element, hovered: string, text: string | null}[]} */
let watchedRefs = [];

/** The elements that the pointer has been sent to, and those around them.
 * @type {WeakSet<Element>} */
const visitedBoxes = new WeakSet();

/** @param {Element} element @param {RefEntry} entry */
const hoverState = (element, entry) =>
  String([element, parentOf(element), entry.row?.element].map((at) => at?.matches(":hover")));

/** @param {Element} element @returns {Element} */
function hoverBox(element) {
  const around = [...lineage(element)].slice(0, 6);
  return around.findLast((at) => !at.getElementsByTagName("*").item(MAX_HOVER_BOX_ELEMENTS)) ?? element;
}

/** @param {Element} target Where the pointer is about to go. */
export function watchHover(target) {
  const resting = elementAt(observedInput.pointer.x, observedInput.pointer.y);
  watchedRefs = [];
  for (const at of lineage(target)) visitedBoxes.add(at);
  const changed = [...mutations.fresh, ...mutations.touched];
  for (const box of new Set([target, resting ?? target].map(hoverBox))) {
    const isUntouched = !changed.some((node) => box.contains(node));
    const inside = [...box.querySelectorAll("*")].slice(0, MAX_HOVER_BOX_ELEMENTS);
    for (const element of [box, ...inside]) {
      const entry = entryOf(element);
      if (!entry || (!isUntouched && whyStale(entry, element))) continue;
      watchedRefs.push({ entry, element, box, hovered: hoverState(element, entry), text: element.textContent });
    }
  }
}

/** Takes what has changed where the pointer came or went as its doing.
 * @param {boolean} byScrolling Then a list may have recycled its rows, so only a change of style counts. */
export function acceptHoverEffects(byScrolling) {
  for (const { entry, element, box, hovered, text } of watchedRefs.splice(0)) {
    if (!element.isConnected && !byScrolling) followRedrawn(entry, element, box);
    if (!element.isConnected || hoverState(element, entry) === hovered) continue;
    if (byScrolling && element.textContent !== text) continue;
    // A word that fades in would otherwise join the name only later.
    for (const animation of element.getAnimations({ subtree: true }))
      if (animation instanceof CSSTransition && animation.transitionProperty !== "transform") animation.finish();
    const [before, row] = [entry.row, rowOf(element)];
    if (!isSameRow(before, row)) {
      if (byScrolling || !before || !row) continue;
      if (subjectOf(before) !== subjectOf(row) && !oneWithinOther(before.pieces, row.pieces)) continue;
      entry.hoverRows = [before, row];
    }
    noteHoverName(element, entry.name, identify(element).name);
  }
}

/** Some pages draw a control anew as the pointer reaches it.
 * @param {RefEntry} entry @param {Element} gone @param {Element} box */
function followRedrawn(entry, gone, box) {
  const fresh = [...box.querySelectorAll(CSS.escape(gone.localName))].filter((element) => !entryOf(element));
  const twins = fresh.filter((element) => !whyStale(entry, element));
  if (box.isConnected && twins.length === 1) bindRef(entry, twins[0]);
}

/** Where to hover so that a ref's control shows again, if it may have gone only because our pointer left: a row's
 * buttons, or a menu.
 * @param {{ref: number}} request @returns {Promise<import("./actionability.js").Point | null>} */
export async function hoverHolder({ ref }) {
  const entry = entryFor(ref);
  const element = entry?.element?.deref();
  if (!entry || !element || (element.isConnected && isRendered(element))) return null;
  const holder = element.isConnected ? [...lineage(element)].find(isRendered) : entry.row?.element;
  if (!holder?.isConnected || !visitedBoxes.has(holder) || holder.matches(":hover,body")) return null;
  if (holder.getElementsByTagName("*").item(MAX_HOVER_BOX_ELEMENTS)) return null;
  const point = await clickablePoint(holder, "anywhere");
  watchHover(holder);
  if (!element.isConnected) watchedRefs.push({ entry, element, box: holder, hovered: "", text: null });
  return point;
}
