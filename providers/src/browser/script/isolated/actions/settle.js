// Waiting until what a load or an action started has finished.

import { allRoots, reported, tellHook } from "../channel.js";
import { lineage, nextFrame, nextTask, pause, runsScripts } from "../dom/utils.js";
import { mutations } from "../dom/mutations.js";
import { looksFinished } from "./completeness.js";
import { foundHidden } from "../snapshot/walk.js";
import { CONTROL_SELECTOR } from "../a11y/roles.js";
import { finishAnimation, isRunningToEnd } from "../dom/fade_ins.js";

/** Animations of these can bring something into sight. */
const REVEALING_PROPERTIES =
  /opacity|transform|translate|scale|height|width|visibility|display|left|top|right|bottom|clip|grid|margin/i;
const MAX_TRANSITION_DURATION = 1000;
/** A page that changes in every turn is animating, and will not go quiet. */
const MAX_BUSY_TASKS = 6;

/** How often a page with timers to come is looked at. */
const POLL_INTERVAL = 50;

/** An action in one frame may send another a message, which no hook sees on its way. */
const MESSAGE_DELAY = 20;

/** Pictures and frames can take for ever, so `load` is awaited only this long after the markup is done. */
const LOAD_EVENT_TIMEOUT = 1000;

let begunAt = 0;
let loading = true;
let countAtBegin = 0;
let countAtFrame = -1;
/** What had changed before a click that may open something. Null for other input, which is often debounced.
 * @type {Set<Node> | null} */
let changedBefore = null;

/** @param {{mayOpen?: boolean}} [input] */
export function beginWatch(input) {
  changedBefore = input?.mayOpen ? new Set(mutations.fresh) : null;
  loading = false;
  begunAt = performance.now();
  countAtFrame = mutations.count;
  countAtBegin = mutations.caused;
  mutations.acting = true;
  reported.pending = reported.sleeping = false;
  reported.timersDueAt = 0;
  tellHook("begin");
}

export function endWatch() {
  loading = false;
  mutations.acting = false;
  tellHook("end");
  reported.pending = reported.sleeping = false;
}

/** When the markup and its deferred scripts were done, or 0. */
function parsedAt() {
  const [timing] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  return timing?.domContentLoadedEventEnd || (document.readyState === "complete" || !timing ? 1 : 0);
}

export const currentStage = () => (!loading ? "acting" : parsedAt() ? "loading" : "parsing");

/** @returns {boolean} */
const awaitsLoad = () =>
  loading && document.readyState !== "complete" && (!parsedAt() || performance.now() < parsedAt() + LOAD_EVENT_TIMEOUT);

export const pageChangedSinceBegin = () => mutations.caused > countAtBegin;

/** @returns {Animation[]} */
function revealingAnimations() {
  return allRoots()
    .flatMap((root) => root.getAnimations())
    .filter((animation) => {
      const { effect, startTime } = animation;
      if (!(effect instanceof KeyframeEffect) || !isRunningToEnd(animation) || effect.pseudoElement) return false;
      if (
        Number(startTime ?? Infinity) < begunAt - 20 ||
        Number(effect.getComputedTiming().endTime) > MAX_TRANSITION_DURATION
      )
        return false;
      // A ripple or a spinner holds nothing to read, and a button that swells under the pointer hides nothing.
      const { target } = effect;
      if (
        !target ||
        target.closest(CONTROL_SELECTOR) ||
        !(target.textContent?.trim() || target.querySelector("input,button,img,slot,iframe"))
      )
        return false;
      return effect
        .getKeyframes()
        .some((frame) =>
          Object.keys(frame).some((property) => REVEALING_PROPERTIES.test(property) && !/color/i.test(property)),
        );
    });
}

/** Jumps to the end of the transitions that would have to be waited for. Says whether there were any. */
function finishAnimations() {
  if (!loading) tellHook("finish");
  const animations = revealingAnimations();
  animations.forEach(finishAnimation);
  return animations.length > 0;
}

/** Whether the timers that are still to come may bring what the reply is to show. */
function awaitsTimers() {
  if (loading) return !looksFinished();
  if (!changedBefore) return true;
  const arrivals = new Set([...mutations.fresh, ...foundHidden]).difference(changedBefore);
  const isOutermost = (/** @type {Node} */ node) =>
    node.isConnected && ![...lineage(node)].some((at) => at !== node && arrivals.has(at));
  return !looksFinished([...arrivals].filter(isOutermost));
}

/** @param {number} ms The longest to wait. @returns {Promise<boolean>} Whether the page is now quiet. */
export async function untilQuiet(ms) {
  const deadline = performance.now() + ms;
  /** @param {number} longest */
  const untilIdle = (longest) =>
    Promise.race([new Promise((resolve) => (reported.onIdle = () => resolve(0))), pause(longest)]);
  if (!loading && (frames.length || window !== top)) await pause(MESSAGE_DELAY);
  for (let turns = 0; performance.now() < deadline;) {
    if (awaitsLoad()) {
      if (!runsScripts()) return false;
      await Promise.race([new Promise((resolve) => addEventListener("load", resolve, { once: true })), pause(50)]);
      continue;
    }
    if (reported.pending) {
      if (!loading) tellHook("finish");
      await untilIdle(POLL_INTERVAL);
      continue;
    }
    const count = mutations.count;
    await nextTask();
    await nextTask();
    if (reported.pending || (mutations.count !== count && ++turns < MAX_BUSY_TASKS)) continue;
    if (finishAnimations()) {
      await nextFrame();
    } else if (reported.sleeping && awaitsTimers()) {
      await untilIdle(POLL_INTERVAL);
    } else if (reported.observesLayout && countAtFrame !== mutations.count && ++turns < MAX_BUSY_TASKS) {
      countAtFrame = mutations.count;
      await nextFrame();
    } else {
      return true;
    }
  }
  return false;
}
