// Measures and moves what scrolls: natively, or by a script that shifts its content as the wheel turns.

import { nextFrame } from "../dom/utils.js";

const MAX_WHEEL_TURNS = 8;

/** The scrollers that undo native scrolling, each with how many pixels it moves for one of the wheel's.
 * @type {WeakMap<Element, number>} */
const wheelGains = new WeakMap();

/** The least `scrollTop`, which is negative in a list that starts at its end, such as a chat.
 * @param {Element} scroller */
const leastScroll = (scroller) =>
  getComputedStyle(scroller).flexDirection === "column-reverse" ? scroller.clientHeight - scroller.scrollHeight : 0;

/** How far a script has shifted the content up.
 * @param {Element} scroller */
function scriptedShift(scroller) {
  const content = scroller.firstElementChild;
  if (!content || scroller.scrollTop || getComputedStyle(scroller).overflowY !== "hidden") return 0;
  return Math.max(0, Math.round(scroller.getBoundingClientRect().top - content.getBoundingClientRect().top));
}

/** The stretch of its content that a scroller shows.
 * @param {Element} scroller */
export function viewOf(scroller) {
  const top = scroller.scrollTop - leastScroll(scroller) + scriptedShift(scroller);
  return { top, bottom: top + scroller.clientHeight };
}

/** Where on the screen the top of the scroller's content is.
 * @param {Element} scroller */
export function contentTop(scroller) {
  if (scroller === document.scrollingElement) return -scrollY;
  return scroller.getBoundingClientRect().top + scroller.clientTop - viewOf(scroller).top;
}

/** @param {Element} scroller */
export const contentLength = (scroller) => scroller.scrollHeight + scriptedShift(scroller);

/** @param {Element} scroller @param {ScrollToOptions} to @returns {boolean} Whether it moved. */
function jump(scroller, to) {
  const { scrollTop, scrollLeft } = scroller;
  scroller.scrollTo({ ...to, behavior: "instant" });
  if (scroller.scrollTop === scrollTop && scroller.scrollLeft === scrollLeft) return false;
  // The browser's own event comes only with the next frame, and a long list takes a thousand jumps.
  const isPage = scroller === document.scrollingElement;
  (isPage ? document : scroller).dispatchEvent(new Event("scroll", { bubbles: isPage }));
  return true;
}

/** @param {Element} scroller @param {number} left From its start. @returns {boolean} Whether it moved. */
export const jumpAcross = (scroller, left) =>
  jump(scroller, { left: getComputedStyle(scroller).direction === "rtl" ? -left : left });

/** @param {Element} scroller @param {number} top @returns {Promise<boolean>} Whether it moved. */
export async function jumpDown(scroller, top) {
  if (!wheelGains.has(scroller) && !scriptedShift(scroller)) {
    if (!jump(scroller, { top: top + leastScroll(scroller) })) return false;
    if (scroller.scrollTop || top < 1 || getComputedStyle(scroller).overflowY !== "hidden") return true;
  }
  const start = viewOf(scroller).top;
  const goal = Math.max(0, Math.min(top, contentLength(scroller) - scroller.clientHeight));
  let gain = wheelGains.get(scroller) ?? 1;
  for (let turn = 0, at = start; turn < MAX_WHEEL_TURNS && Math.abs(goal - at) > 1; turn++) {
    const deltaY = (goal - at) / gain;
    scroller.firstElementChild?.dispatchEvent(new WheelEvent("wheel", { deltaY, bubbles: true, cancelable: true }));
    if (viewOf(scroller).top === at) await nextFrame().then(nextFrame);
    const moved = viewOf(scroller).top - at;
    if (moved / deltaY <= 0) break;
    [at, gain] = [at + moved, Math.abs(moved) > 20 ? moved / deltaY : gain];
  }
  wheelGains.set(scroller, gain);
  return viewOf(scroller).top !== start;
}
