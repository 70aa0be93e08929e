// Scrolling the page or a region of it.

import { elementAt, lineage, twoFrames } from "../dom/utils.js";
import { scrollAxes } from "../dom/visibility.js";
import { contentLength, jumpDown, shiftedContent, viewOf } from "../lists/scrollers.js";
import { openModals } from "../snapshot/read.js";

/** @param {Element} element @param {"x" | "y"} axis */
function canScroll(element, axis) {
  if (element !== document.scrollingElement) {
    const propagated =
      element === document.documentElement ||
      (element === document.body && getComputedStyle(document.documentElement).overflow === "visible");
    return !propagated && scrollAxes(element, getComputedStyle(element))[axis];
  }
  return axis === "y" ? element.scrollHeight > innerHeight + 1 : element.scrollWidth > innerWidth + 1;
}

/** What a wheel would scroll: around `element`, or else a dialog, the page or its largest region.
 * @param {Element | null} element @param {"x" | "y"} axis @returns {Element | undefined} */
function scrollerFor(element, axis) {
  if (element) return [...lineage(element)].find((at) => canScroll(at, axis));
  const page = document.scrollingElement;
  if (page && canScroll(page, axis) && !openModals().length) return page;
  return largestScroller(axis);
}

/** The largest region on screen that scrolls up and down apart from the page. */
export function largestPane() {
  const scroller = largestScroller("y");
  return scroller === document.scrollingElement ? undefined : scroller;
}

/** @param {"x" | "y"} axis @returns {Element | undefined} */
export function largestScroller(axis) {
  const page = document.scrollingElement;
  const spots = [0.5, 0.25, 0.75].flatMap((y) =>
    [0.5, 0.15, 0.85].map((x) => elementAt(innerWidth * x, innerHeight * y)),
  );
  const scrollers = spots.flatMap((hit) => (hit ? (scrollerFor(hit, axis) ?? []) : []));
  /** @param {Element} scroller */
  const size = (scroller) => (scroller === page ? 0 : scroller.clientWidth * scroller.clientHeight);
  return scrollers.sort((a, b) => size(b) - size(a))[0];
}

/**
 * @param {Element | null} element @param {"x" | "y"} axis @param {number} sign @param {number | undefined} amount
 * @returns {Promise<{moved: number, position: number, end: number} | null>} Null if nothing here scrolls.
 */
export async function scrollNear(element, axis, sign, amount) {
  const scroller = scrollerFor(element, axis);
  if (!scroller) return null;
  const isPage = scroller === document.scrollingElement;
  if (!isPage) scroller.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
  if (axis === "y" && shiftedContent(scroller)) return turnWheel(scroller, sign * (amount ?? scroller.clientHeight));
  const measure = () =>
    axis === "y"
      ? [scroller.scrollTop, scroller.scrollHeight, scroller.clientHeight]
      : [scroller.scrollLeft, scroller.scrollWidth, scroller.clientWidth];
  const [before, , screen] = measure();
  scroller.scrollBy({ [axis === "y" ? "top" : "left"]: sign * (amount ?? screen), behavior: "instant" });
  const position = Math.round(measure()[0]);
  await twoFrames();
  return { moved: Math.abs(position - Math.round(before)), position: Math.abs(position), end: measure()[1] - screen };
}

/** @param {Element} scroller One that a script moves. @param {number} distance */
async function turnWheel(scroller, distance) {
  const before = viewOf(scroller).top;
  await jumpDown(scroller, before + distance);
  const position = Math.round(viewOf(scroller).top);
  return {
    moved: Math.abs(position - Math.round(before)),
    position,
    end: contentLength(scroller) - scroller.clientHeight,
  };
}
