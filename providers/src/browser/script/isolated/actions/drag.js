// The page's side of a drag: holds the press for as long as the page wants, and tells whether anything took the drop.

import { reported } from "../channel.js";
import {
  childrenOf,
  closest,
  encloses,
  focusedElement,
  isInputOrTextarea,
  lineage,
  nextFrame,
  pause,
} from "../dom/utils.js";
import { changesByItself, mutations } from "../dom/mutations.js";
import { takesText } from "../a11y/roles.js";
import { isSecret } from "../a11y/secrets.js";
import { withoutTimes } from "../dom/times.js";
import { beginWatch, endWatch, untilQuiet } from "./settle.js";
import { action } from "./target.js";

/** Sortable lists look at what is under the pointer from a timer, and make room with a transition. */
const DWELL = { least: 100, most: 400 };
const MAX_GLIDE_DURATION = 1000;
/** What changes by itself does so again within this time. */
const RESTLESS_INTERVAL = 1100;
/** Names of classes and attributes that say where the pointer or the focus is, or that something is being dragged. */
const TRANSIENT_NAME =
  /hover|focus|ghost|(^|[-_])(over|active|press(ed|ing)?|lifted|chosen|drag(g(ed|ing|able)|over)?|grab\w*|moving)($|[-_])/i;
const TRANSIENT_ATTRIBUTE = /^(id|tabindex|title|aria-(describedby|labelledby|activedescendant|controls))$/;
const TRANSIENT_STYLE = /^(cursor|z-index|opacity|transition|will-change|pointer-events|outline|touch|.*user-select)/;
const NO_TRANSFORM = /^(none|translate(3d)?\((0(px)?,? ?)+\))$/;

/** @typedef {Map<string, Node>} Facts What is where in a document, each fact with the node that it is about. */

/** The drag in progress.
 * @type {{before: Facts, pressed: Facts, rendered: WeakSet<Node>, requests: number, box: string} | null} */
let drag = null;

/** @param {Element} element @returns {string[]} */
function lastingTraits(element) {
  const traits = [element.localName];
  for (const { name, value } of element.attributes) {
    if (name === "class") traits.push(...[...element.classList].filter((word) => !TRANSIENT_NAME.test(word)));
    else if (name === "style") {
      const style = /** @type {HTMLElement} */ (element).style;
      for (const property of style ?? []) {
        const set = style.getPropertyValue(property);
        if (!TRANSIENT_STYLE.test(property) && !(property === "transform" && NO_TRANSFORM.test(set)))
          traits.push(`${property}:${set}`);
      }
    } else if (!TRANSIENT_ATTRIBUTE.test(name) && !TRANSIENT_NAME.test(name)) traits.push(`${name}=${value}`);
  }
  if (isInputOrTextarea(element)) traits.push(`=${element.value}`);
  return traits;
}

/** Facts go by a node's place in the tree, so a list that is drawn anew just as it was has not changed.
 * @param {WeakSet<Node>} rendered Gets the nodes that are drawn. @returns {Facts} */
function pageFacts(rendered) {
  /** @type {Facts} */
  const facts = new Map();
  /** @type {[Element, number][]} */
  const open = [[document.documentElement, 1]];
  for (let next; (next = open.pop());) {
    const [element, place] = next;
    if (element.matches("head,script,style,[role=tooltip]")) continue;
    if (element.hasAttribute("aria-live") && element.clientWidth <= 1 && element.clientHeight <= 1) continue;
    if (element.checkVisibility({ visibilityProperty: true })) rendered.add(element);
    for (const trait of lastingTraits(element)) facts.set(`${place} ${trait}`, element);
    let [text, count] = ["", 0];
    for (const child of childrenOf(element)) {
      if (child instanceof Element) open.push([child, (Math.imul(place, 1_000_003) + ++count) | 0]);
      else if (child instanceof Text && !changesByItself(child)) text += child.data;
    }
    const ticks = !count && changesByItself(element);
    if (text.trim() && !ticks) facts.set(`${place} "${withoutTimes(text)}`, element);
  }
  return facts;
}

/** Waits for the timers that the page has set since the watch began. One that is overdue runs before ours. */
async function untilTimersRan() {
  if (reported.timersDueAt) await pause(Math.max(reported.timersDueAt - performance.now(), 0) + 30);
}

/** Keeps text from being dragged out of a secret field that the policy has not judged, as when the press is aimed at
 * a box or a frame around it. */
export function guardSecretDrags() {
  /** @param {DragEvent} event */
  const check = (event) => {
    const field = focusedElement();
    if (!event.isTrusted || !field || (drag && action.target === field)) return;
    if (encloses(/** @type {Element} */ (event.target), field) && isSecret(field)) event.preventDefault();
  };
  addEventListener("dragstart", check, true);
}

const targetBox = () => JSON.stringify(action.target.getBoundingClientRect());

export function beforePress() {
  // A press on selected text would drag that text.
  const focused = focusedElement();
  if (!focused || !takesText(focused)) getSelection()?.removeAllRanges();
  const rendered = new WeakSet();
  const before = pageFacts(rendered);
  drag = { before, pressed: before, rendered, requests: 0, box: targetBox() };
  mutations.unprompted = { since: performance.now(), nodes: new WeakSet() };
  beginWatch();
}

/** A list that wants a hold first sets a timer as the button goes down, and gives up if the pointer moves too soon. */
export async function holdPress() {
  await nextFrame();
  await untilTimersRan();
  if (drag) drag.pressed = pageFacts(drag.rendered);
}

export async function beforeDrop() {
  await pause(DWELL.least);
  await untilQuiet(DWELL.most - DWELL.least);
  if (drag) drag.requests = reported.requests;
  beginWatch();
}

/** Says whether the dragged thing is still in its place, and if so watches on for the pointer's way back there. */
export function beforeReturn() {
  if (drag?.box !== targetBox()) return false;
  const { timersDueAt } = reported;
  beginWatch();
  reported.timersDueAt = timersDueAt;
  return true;
}

/** Where the page differs both from how it was and from what the press alone made of it, such as a selection.
 * @param {NonNullable<typeof drag>} watched @returns {Node[]} */
function changedNodes({ before, pressed, rendered }) {
  const now = pageFacts(rendered);
  /** @param {Node} node */
  const counts = (node) => {
    const element = /** @type {Element} */ (node);
    const { width, height } = element.getBoundingClientRect();
    const isEmpty = width * height <= 1 && element.checkVisibility() && !element.firstChild;
    return rendered.has(node) && (!isEmpty || element instanceof SVGElement);
  };
  const come = [...now].filter(([fact]) => !before.has(fact) && !pressed.has(fact));
  const gone = [...before].filter(([fact]) => !now.has(fact) && pressed.has(fact));
  return [...new Set([...come, ...gone].map(([, node]) => node))].filter(counts);
}

/** Whether the drag has changed the page. What changes by itself and goes on, as a progress bar does, is no effect.
 * @param {NonNullable<typeof drag>} watched */
async function hasLastingChange(watched) {
  const changed = changedNodes(watched);
  if (changed.length && watched.box !== targetBox()) return true;
  /** @param {Node} node */
  const isUnprompted = (node) => changesByItself(node) || !!mutations.unprompted?.nodes.has(node);
  const restless = changed.map((node) =>
    [...lineage(node)]
      .slice(0, 3)
      .find((at) => isUnprompted(at) || (!at.firstElementChild && childrenOf(at).some(isUnprompted))),
  );
  if (!changed.length || restless.includes(undefined)) return changed.length > 0;
  const looks = restless.map((element) => element?.outerHTML);
  await pause(RESTLESS_INTERVAL);
  await nextFrame();
  return restless.some((element, at) => element?.outerHTML === looks[at]);
}

/** Some lists let the dropped thing glide to its place, and only then take it. */
async function untilLanded() {
  // A glide that has just ended tells the page so with the next frame.
  await nextFrame();
  const glides = document
    .getAnimations()
    .filter(
      ({ effect, playState }) =>
        playState === "running" && Number(effect?.getComputedTiming().endTime) <= MAX_GLIDE_DURATION,
    );
  if (!glides.length) return;
  beginWatch();
  await Promise.race([Promise.allSettled(glides.map((glide) => glide.finished)), pause(MAX_GLIDE_DURATION)]);
  await nextFrame();
  await untilQuiet(MAX_GLIDE_DURATION / 2);
  endWatch();
}

export const dragOutcome = () => judgeDrag().finally(() => (mutations.unprompted = null));

/** @returns {Promise<"change" | "request" | "canvas" | "nothing">} As the daemon's `DragOutcome`. */
async function judgeDrag() {
  const watched = drag;
  drag = null;
  await untilLanded();
  // In a field, a drag selects text.
  const focused = focusedElement();
  const hasSelected =
    focused && takesText(focused) && getSelection()?.type === "Range" && encloses(focused, action.target);
  if (!watched || hasSelected || (await hasLastingChange(watched))) return "change";
  if (reported.timersDueAt) {
    await untilTimersRan();
    if (await hasLastingChange(watched)) return "change";
  }
  if (reported.requests > watched.requests) return "request";
  return closest(action.target, "canvas") ? "canvas" : "nothing";
}
