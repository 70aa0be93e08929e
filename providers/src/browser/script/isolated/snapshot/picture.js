// Gets a page ready for its picture.

import { allRoots, reported, tellHook } from "../channel.js";
import { largestPane, largestScroller } from "../actions/scroll.js";
import { RESTYLE_TIMEOUT, isRunningToEnd, showSeenSections, withFadeIns } from "../dom/fade_ins.js";
import { elementAt, lineage, queryAllDeep, twoFrames } from "../dom/utils.js";
import { isRendered } from "../dom/visibility.js";
import { markdownOf } from "./markdown.js";
import { contentLength, viewOf } from "../lists/scrollers.js";

/** Anything smaller is an icon. */
const MIN_CHART_PIXELS = 50;
/** More text than a picture of a whole page can show. */
const MAX_PICTURED_CHARS = 30_000;

/** Whether something may be on its way to how it will look: a transition, or a chart whose script has more to draw. */
export function mayBeMoving() {
  const animations = allRoots().flatMap((root) => root.getAnimations());
  if (animations.some((animation) => isRunningToEnd(animation) && !expansion.styles.includes(animation))) return true;
  tellHook("ticks");
  return queryAllDeep(reported.ticking ? "canvas,svg" : "svg:has(animate,animateTransform,animateMotion)").some(
    (chart) => Math.min(chart.clientWidth, chart.clientHeight) >= MIN_CHART_PIXELS && isRendered(chart),
  );
}

/** What `expandPage` has changed. Animations restyle a page without touching its DOM.
 * @type {{styles: Animation[], pane: Element | null, scrollTop: number}} */
const expansion = { styles: [], pane: null, scrollTop: 0 };

/** @param {Element} element @param {Keyframe} style */
const restyle = (element, style) => expansion.styles.push(element.animate([style, style], RESTYLE_TIMEOUT));

/** Shows the sections that fade in, and stretches the pane that scrolls in the page's place to hold all its content.
 * @param {{maxHeight: number}} request
 * @returns {Promise<number[] | null>} If only a part of the pane fits: from and to which height, of how many pixels. */
export async function expandPage({ maxHeight }) {
  await withFadeIns(() => markdownOf({ budget: MAX_PICTURED_CHARS }));
  expansion.styles.push(...showSeenSections());
  const middle = elementAt(innerWidth / 2, innerHeight / 2);
  const framed = middle instanceof HTMLIFrameElement ? middle.contentDocument?.scrollingElement : null;
  const pane = framed ? middle : largestPane();
  if (!pane || !isLarge(pane, { width: innerWidth, height: innerHeight })) return null;
  const room = maxHeight - document.documentElement.scrollHeight;
  const scroller = framed ?? pane;
  const growth = Math.min(scroller.scrollHeight - scroller.clientHeight, room);
  if (growth <= 0) return null;
  Object.assign(expansion, { pane: scroller, scrollTop: scroller.scrollTop });
  const boxes = [...lineage(pane)].map((at) => ({ at, height: parseFloat(getComputedStyle(at).height) || 0 }));
  for (const { at, height } of boxes) {
    const least = at === document.documentElement ? Math.max(height, innerHeight) : height;
    restyle(at, { minHeight: `${least + growth}px`, ...(at === pane && { maxHeight: `${least + growth}px` }) });
  }
  // A list that draws only its visible rows needs a frame to notice, and one to draw.
  await twoFrames();
  return partInView(scroller);
}

/** What shows of a frame that scrolls, as `expandPage` says it.
 * @param {{width: number, height: number}} screen */
export function scrolledPart(screen) {
  const scroller = largestScroller("y");
  return scroller && isLarge(scroller, screen) ? partInView(scroller) : null;
}

/** @param {Element} pane @param {{width: number, height: number}} screen */
const isLarge = (pane, { width, height }) => pane.clientHeight >= height / 3 && pane.clientWidth >= width / 3;

/** @param {Element} scroller */
function partInView(scroller) {
  const [{ top, bottom }, length] = [viewOf(scroller), contentLength(scroller)];
  return length > scroller.clientHeight + 2 ? [Math.max(top, 0), bottom, length].map(Math.round) : null;
}

export function restorePage() {
  for (const style of expansion.styles.splice(0)) style.cancel();
  expansion.pane?.scrollTo({ top: expansion.scrollTop, behavior: "instant" });
  expansion.pane = null;
}
