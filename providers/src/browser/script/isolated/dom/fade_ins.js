// Sections that fade in as they are scrolled to. Only scrolling there tells them from text that is really hidden.

import { lineage, nextFrame, pause, runsScripts } from "./utils.js";
import { isTransparent } from "./visibility.js";

/** How long a reading scrolls around in all, and how long it gives one section to start appearing. */
const REVEAL_TIMEOUT = 4000;
const FADE_START_TIMEOUT = 350;
/** Sections fade in within sections. */
const MAX_REVEAL_ROUNDS = 3;

export const FADE_IN_HINT = "appears when scrolled into view";

/** The hidden sections that the running reading has met.
 * @type {Set<Element>} */
const metSections = new Set();
/** @type {Set<Element>} */
const rehiddenSections = new Set();
/** The text that each section had when it appeared, or null if it did not. Some pages hide them again.
 * @type {WeakMap<Element, string | null>} */
const triedSections = new WeakMap();
/** The kinds of element that stayed hidden, such as a toolbar that each row shows on hover.
 * @type {Set<string>} */
const hiddenKinds = new Set();

/** @param {Element} element */
const kindOf = (element) => `${element.localName} ${element.getAttribute("class")} ${element.getAttribute("style")}`;

/** @param {DOMRect} box */
const isOutOfFocus = (box) => box.top > innerHeight / 2 || box.bottom < 0;

/** Has the running reading try a hidden element that may be waiting to be scrolled to. Says whether that is likely.
 * @param {Element} element @param {CSSStyleDeclaration} style @param {DOMRect} box */
export function noteFadeIn(element, style, box) {
  const inFlow = isOutOfFocus(box) && box.height > 12 && box.width > 60 && /static|relative/.test(style.position);
  if (!inFlow || !element.textContent?.trim()) return false;
  if (!triedSections.has(element) && metSections.size < 500) metSections.add(element);
  return box.top > innerHeight && box.height > 40 && /[1-9]/.test(style.transitionDuration);
}

/** Whether a transparent element was seen to appear, with the same text, and only waits to be scrolled to again.
 * @param {Element} element */
export function hasFadedIn(element) {
  const text = triedSections.get(element);
  const waits = !!text && text === element.textContent && isOutOfFocus(element.getBoundingClientRect());
  if (waits) rehiddenSections.add(element);
  return waits;
}

/** The sections of the last reading that have hidden again since they were seen. */
export const fadedInSections = () => [...rehiddenSections];

/** Ends the element's fade, if one has begun, and says whether it then shows.
 * @param {Element} element */
function finishFade(element) {
  for (const animation of element.getAnimations({ subtree: true })) {
    const ends = Number.isFinite(animation.effect?.getComputedTiming().endTime);
    if (ends && animation.playState === "running" && animation.playbackRate) animation.finish();
  }
  const style = getComputedStyle(element);
  return style.visibility === "visible" && !isTransparent(style);
}

/** Scrolls to each section and back. @param {Element[]} sections @param {number} deadline */
async function scrollThrough(sections, deadline) {
  const scrollers = [...new Set(sections.flatMap((section) => [...lineage(section)]))];
  const offsets = scrollers.map((scroller) => ({ left: scroller.scrollLeft, top: scroller.scrollTop }));
  /** @param {Element} section */
  const isDue = (section) => !triedSections.has(section) && !hiddenKinds.has(kindOf(section));
  for (const section of sections) {
    if (performance.now() > deadline) break;
    if (!isDue(section)) continue;
    const { top, height } = section.getBoundingClientRect();
    section.scrollIntoView({ block: height > innerHeight ? "start" : "center", behavior: "instant" });
    const moved = section.getBoundingClientRect().top !== top;
    const until = performance.now() + (moved ? FADE_START_TIMEOUT : 0);
    if (moved) await nextFrame().then(nextFrame);
    while (!finishFade(section) && performance.now() < until) await pause(20);
    for (const other of sections.filter(isDue)) {
      const box = other.getBoundingClientRect();
      if (box.top < innerHeight && box.bottom > 0 && finishFade(other)) triedSections.set(other, other.textContent);
    }
    if (triedSections.has(section)) continue;
    triedSections.set(section, null);
    if (moved) hiddenKinds.add(kindOf(section));
  }
  scrollers.forEach((scroller, at) => scroller.scrollTo({ ...offsets[at], behavior: "instant" }));
}

/** Makes a reading, and makes it again if it met sections that appear once they are scrolled to.
 * @template T @param {() => T | Promise<T>} read @returns {Promise<T>} */
export async function withFadeIns(read) {
  const deadline = performance.now() + REVEAL_TIMEOUT;
  for (let round = 0; ; round++) {
    metSections.clear();
    rehiddenSections.clear();
    const result = await read();
    // Scrolling in a frame would move the pages around it.
    if (!metSections.size || round === MAX_REVEAL_ROUNDS || window !== top || !runsScripts()) return result;
    const sections = [...metSections];
    await scrollThrough(sections, deadline);
    if (!sections.some((section) => triedSections.get(section))) return result;
  }
}
