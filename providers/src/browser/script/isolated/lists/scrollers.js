// Measures and moves what scrolls: natively, or by a script that shifts its content as the wheel turns.

import { twoFrames } from "../dom/utils.js";

const MAX_WHEEL_TURNS = 8;

/** How many pixels each scripted scroller moves for one of the wheel's.
 * @type {WeakMap<Element, number>} */
const wheelGains = new WeakMap();

/** The least `scrollTop`, which is negative in a list that starts at its end, such as a chat.
 * @param {Element} scroller */
const leastScroll = (scroller) =>
  getComputedStyle(scroller).flexDirection === "column-reverse" ? scroller.clientHeight - scroller.scrollHeight : 0;

/** The content that a script shifts by its `top`, in a box that does not scroll natively.
 * @param {Element} scroller @returns {HTMLElement | undefined} */
export function shiftedContent(scroller) {
  const first = scroller.firstElementChild;
  const content = [first, first?.firstElementChild].find((at) => at instanceof HTMLElement && at.style.top);
  const isShifted = content && getComputedStyle(content).position === "relative";
  return isShifted && getComputedStyle(scroller).overflowY === "hidden"
    ? /** @type {HTMLElement} */ (content)
    : undefined;
}

/** The stretch of its content that a scroller shows.
 * @param {Element} scroller */
export function viewOf(scroller) {
  const top = scroller.scrollTop - leastScroll(scroller) - (parseFloat(shiftedContent(scroller)?.style.top ?? "") || 0);
  return { top, bottom: top + scroller.clientHeight };
}

/** Where on the screen the top of the scroller's content is.
 * @param {Element} scroller */
export function contentTop(scroller) {
  if (scroller === document.scrollingElement) return -scrollY;
  return scroller.getBoundingClientRect().top + scroller.clientTop - viewOf(scroller).top;
}

/** @param {Element} scroller */
export const contentLength = (scroller) => shiftedContent(scroller)?.offsetHeight ?? scroller.scrollHeight;

/** @param {Element} scroller @param {ScrollToOptions} to @returns {boolean} Whether it moved. */
function jump(scroller, to) {
  const [scrollTop, scrollLeft] = [scroller.scrollTop, scroller.scrollLeft];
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
  const content = shiftedContent(scroller);
  if (!content) return jump(scroller, { top: top + leastScroll(scroller) });
  const start = viewOf(scroller).top;
  const goal = Math.max(0, Math.min(top, contentLength(scroller) - scroller.clientHeight));
  let gain = wheelGains.get(scroller) ?? 1;
  for (let turn = 0, at = start; turn < MAX_WHEEL_TURNS && Math.abs(goal - at) > 1; turn++) {
    const deltaY = (goal - at) / gain;
    const turned = { deltaY, wheelDeltaY: -deltaY, bubbles: true, cancelable: true };
    content.dispatchEvent(new WheelEvent("wheel", turned));
    if (viewOf(scroller).top === at) await twoFrames();
    const moved = viewOf(scroller).top - at;
    if (moved / deltaY <= 0) break;
    [at, gain] = [at + moved, Math.abs(moved) > 20 ? moved / deltaY : gain];
  }
  wheelGains.set(scroller, gain);
  return viewOf(scroller).top !== start;
}
