// Sections that fade in as they are scrolled to. Only scrolling there tells them from text that is really hidden.

import { lineage, nextFrame, parentOf, pause, runsScripts, twoFrames, withoutNumbers } from "./utils.js";
import { isTransparent } from "./visibility.js";

/** How long a reading scrolls around in all, and how long it gives one section to start appearing. */
const REVEAL_TIMEOUT = window === top ? 4000 : 1800;
const FADE_START_TIMEOUT = 320;
const FADE_POLL_INTERVAL = 20;
/** Sections fade in within sections. */
const MAX_REVEAL_ROUNDS = 3;
/** So many are tried even on a machine that is too busy to do it in that time. */
const MIN_TRIED_SECTIONS = 3;
const MAX_SECTIONS = 500;
/** Pages look at where they are scrolled to about ten times a second. */
const SCROLL_THROTTLE = 110;

/** A page that was restyled for a reading or a picture is put back by itself after this long. */
export const RESTYLE_TIMEOUT = 20_000;
const MAX_FADE_DURATION = 2500;

export const FADE_IN_HINT = "appears when scrolled into view";

/** The hidden sections that the running reading has met.
 * @type {Set<Element>} */
const metSections = new Set();
/** @type {WeakSet<Element>} */
const triedSections = new WeakSet();
/** The sections that appeared, with the words that they had then.
 * @type {Map<Element, string>} */
const seenSections = new Map();
/** The kinds of element that stayed hidden, such as a toolbar that each row shows on hover.
 * @type {Set<string>} */
const hiddenKinds = new Set();

/** How often a section that never came into view is still left for the next reading: the frame's parent may be busy. */
let retriesLeft = 3;

/** @param {Element} element */
const kindOf = (element) => `${element.localName} ${element.getAttribute("class")} ${element.getAttribute("style")}`;

/** @param {Element} section */
const isUntried = (section) => !triedSections.has(section) && !hiddenKinds.has(kindOf(section));

/** Set for a frame of which some is out of view. Its own viewport then says nothing of what has been scrolled to. */
export const placement = { offscreen: false };

/** @param {DOMRect} box */
const isOutOfFocus = (box) => placement.offscreen || box.top > innerHeight / 2 || box.bottom < 0;

/** Has the running reading try a hidden element that may be waiting to be scrolled to. Says whether that is likely.
 * @param {Element} element @param {CSSStyleDeclaration} style
 * @param {{transparent: boolean, visible: boolean, inVisible: boolean}} sight `inVisible` is its parent's `visible`. */
export function noteFadeIn(element, style, { transparent, visible, inVisible }) {
  if (!transparent && (visible || !inVisible)) return false;
  const box = element.getBoundingClientRect();
  const inFlow = isOutOfFocus(box) && box.height > 12 && box.width > 60 && /static|relative/.test(style.position);
  if (!inFlow || !element.textContent?.trim()) return false;
  if (isUntried(element) && metSections.size < MAX_SECTIONS) metSections.add(element);
  return box.top > innerHeight && box.height > 40 && (isUntried(element) || /[1-9]/.test(style.transitionDuration));
}

/** A section's words without its numbers, which often count up as it appears.
 * @param {Element} section */
const wordingOf = (section) => withoutNumbers(section.textContent ?? "");

/** @param {Element} element */
function isOpaqueAndVisible(element) {
  const style = getComputedStyle(element);
  return style.visibility === "visible" && !isTransparent(style);
}

/** Shows the sections that were seen to appear and have hidden again, until the animations are cancelled.
 * @returns {Animation[]} */
export function showSeenSections() {
  const shown = { opacity: 1, visibility: "visible", transform: "none", maskImage: "none" };
  // One at a time, since a section inherits its visibility from the one around it.
  return [...seenSections].flatMap(([section, wording]) => {
    if (!section.isConnected) seenSections.delete(section);
    const hidesItself =
      section.isConnected &&
      !isOpaqueAndVisible(section) &&
      getComputedStyle(parentOf(section) ?? section).visibility === "visible";
    const isWaiting = hidesItself && wording === wordingOf(section) && isOutOfFocus(section.getBoundingClientRect());
    return isWaiting ? section.animate([shown, shown], RESTYLE_TIMEOUT) : [];
  });
}

/** @template T @param {() => T | Promise<T>} read @returns {Promise<T>} */
export async function withSeenSections(read) {
  const styles = showSeenSections();
  try {
    return await read();
  } finally {
    for (const style of styles) style.cancel();
  }
}

/** @param {Animation} animation */
export const isRunningToEnd = ({ playState, playbackRate, effect }) =>
  playState === "running" && !!playbackRate && Number.isFinite(effect?.getComputedTiming().endTime);

/** Skips to the end of a fade or a slide. A long animation may be a timer, such as the bar of a toast.
 * @param {Animation} animation */
export function finishAnimation(animation) {
  if (isRunningToEnd(animation) && Number(animation.effect?.getComputedTiming().duration) <= MAX_FADE_DURATION)
    animation.finish();
}

/** @param {Element} element */
export const finishAnimationsIn = (element) => element.getAnimations({ subtree: true }).forEach(finishAnimation);

/** Ends the element's fade, if one has begun, and says whether it then shows.
 * @param {Element} element */
function finishFade(element) {
  finishAnimationsIn(element);
  return isOpaqueAndVisible(element);
}

/** Notes how the boxes around some elements are scrolled.
 * @param {Element[]} elements @returns {() => Promise<void>} Puts them back. */
export function saveScroll(elements) {
  const scrollers = [...new Set(elements.flatMap((element) => [...lineage(element)]))];
  const offsets = scrollers.map((scroller) => ({ left: scroller.scrollLeft, top: scroller.scrollTop }));
  const startedAt = performance.now();
  return async () => {
    const moved = scrollers.filter((it, at) => it.scrollLeft !== offsets[at].left || it.scrollTop !== offsets[at].top);
    if (!moved.length) return;
    scrollers.forEach((scroller, at) => scroller.scrollTo({ ...offsets[at], behavior: "instant" }));
    // What was in view at the start may have faded out meanwhile.
    await nextFrame()
      .then(() => pause(SCROLL_THROTTLE))
      .then(nextFrame);
    for (const animation of document.getAnimations())
      if (Number(animation.startTime ?? Infinity) >= startedAt) finishAnimation(animation);
  };
}

/** Waits until the browser has told the page that a section is in view. A frame hears of that late, from its parent.
 * @param {Element} section @param {number} timeout @returns {Promise<boolean>} Whether it came into view. */
async function untilInView(section, timeout) {
  /** @type {IntersectionObserver | undefined} */
  let observer;
  const seen = new Promise((resolve) => {
    observer = new IntersectionObserver((entries) => entries.some((it) => it.isIntersecting) && resolve(true));
    observer.observe(section);
  });
  const isInView = await Promise.race([seen, pause(timeout).then(() => pause(FADE_START_TIMEOUT))]);
  observer?.disconnect();
  return !!isInView;
}

/** Scrolls to each section and back.
 * @param {Element[]} sections @param {{deadline: number, tries: number}} budget */
async function scrollThrough(sections, budget) {
  const restore = saveScroll(sections);
  for (const section of sections) {
    if (performance.now() > budget.deadline && budget.tries >= MIN_TRIED_SECTIONS) break;
    if (!isUntried(section)) continue;
    budget.tries++;
    const { top, height } = section.getBoundingClientRect();
    section.scrollIntoView({ block: height > innerHeight ? "start" : "center", behavior: "instant" });
    const moved = placement.offscreen || section.getBoundingClientRect().top !== top;
    const timeout = retriesLeft ? budget.deadline - performance.now() : 0;
    const mayFade = placement.offscreen ? await untilInView(section, timeout) : moved;
    if (placement.offscreen && !mayFade && retriesLeft) {
      retriesLeft--;
      break;
    }
    if (mayFade) await twoFrames();
    for (let waited = 0; !finishFade(section) && mayFade && waited < FADE_START_TIMEOUT; waited += FADE_POLL_INTERVAL)
      await pause(FADE_POLL_INTERVAL);
    for (const other of sections.filter(isUntried)) {
      const box = other.getBoundingClientRect();
      if (box.top >= innerHeight || box.bottom <= 0 || !finishFade(other)) continue;
      triedSections.add(other);
      seenSections.set(other, wordingOf(other));
    }
    triedSections.add(section);
    if (moved && !seenSections.has(section)) hiddenKinds.add(kindOf(section));
  }
  await restore();
}

/** Makes a reading, and makes it again if it met sections that appear once they are scrolled to.
 * @template {object} T @param {() => T | Promise<T>} read
 * @param {boolean} [mayScroll] Scrolling in a frame moves the pages around it, so the daemon has to allow it.
 * @returns {Promise<T & {hasFadeIns?: true}>} */
export async function withFadeIns(read, mayScroll = window === top) {
  const budget = { deadline: performance.now() + REVEAL_TIMEOUT, tries: 0 };
  for (let round = 0; ; round++) {
    metSections.clear();
    const result = await withSeenSections(read);
    if (!metSections.size || round === MAX_REVEAL_ROUNDS || !runsScripts()) return result;
    if (!mayScroll) return { ...result, hasFadeIns: true };
    const sections = [...metSections];
    await scrollThrough(sections, budget);
    if (!sections.some((section) => seenSections.has(section))) return result;
  }
}
