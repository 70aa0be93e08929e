// Decides whether an element is visible, by its clipping and transparency.

import { Listens, listenersOf } from "../channel.js";
import { noteCover } from "./covers.js";
import { isMaskedOut, unmaskedArea } from "./masks.js";
import { lineage, parentOf } from "./utils.js";

/**
 * @typedef {{left: number, top: number, right: number, bottom: number}} Area
 * @typedef {{flow: Area, absolute: Area}} Clips
 *   Where descendants can be seen or scrolled to. Positioned ones escape some clipping.
 */

export const NEVER_RENDERED = new Set("script style noscript template head defs symbol title desc datalist".split(" "));
/** @type {Area} */
const EMPTY_AREA = { left: 0, top: 0, right: 0, bottom: 0 };
/** Anything thinner is a trick for screen readers, or a collapsed box. */
const MIN_VISIBLE_PIXELS = 1.5;
/** A mask that fades out a part of a lower box leaves some of each line. */
const MIN_FADED_PIXELS = 30;

/** The elements that were positioned when a reading met them. Asking their style again takes longer.
 * @type {WeakSet<Element>} */
export const positionedBoxes = new WeakSet();

/** @returns {Area} */
export const viewportArea = () => ({ left: 0, top: 0, right: innerWidth, bottom: innerHeight });

/** @param {Area} a @param {Area} b @returns {Area} */
export const intersection = (a, b) => ({
  left: Math.max(a.left, b.left),
  top: Math.max(a.top, b.top),
  right: Math.min(a.right, b.right),
  bottom: Math.min(a.bottom, b.bottom),
});

/** @param {Area} a @param {Area} b */
export const overlaps = (a, b) =>
  Math.min(a.right, b.right) - Math.max(a.left, b.left) > MIN_VISIBLE_PIXELS &&
  Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > MIN_VISIBLE_PIXELS;

/** An element's box. That of a straight line in SVG has no thickness, so it is given its stroke's.
 * @param {Element} element @param {CSSStyleDeclaration} style @returns {DOMRect} */
export function paintedBox(element, style) {
  const box = element.getBoundingClientRect();
  if (!(element instanceof SVGGraphicsElement) || box.width > 2 === box.height > 2) return box;
  const stroke = Math.max(2, parseFloat(style.strokeWidth) || 0);
  return new DOMRect(box.x - stroke / 2, box.y - stroke / 2, box.width + stroke, box.height + stroke);
}

/** @returns {Clips} */
export function documentClips() {
  const rightToLeft = getComputedStyle(document.body ?? document.documentElement).direction === "rtl";
  const area = {
    left: rightToLeft ? -Infinity : -scrollX,
    right: rightToLeft ? innerWidth - scrollX : Infinity,
    top: -scrollY,
    bottom: Infinity,
  };
  return { flow: area, absolute: area };
}

/** @param {CSSStyleDeclaration} style */
export function isTransparent(style) {
  const { opacity, filter } = style;
  return Number(opacity) < 0.05 || (filter !== "none" && /opacity\(0\)|blur\(\d\d/.test(filter)) || isMaskedOut(style);
}

/** The back of a card that has not been turned over.
 * @param {Element} element @param {CSSStyleDeclaration} style */
export function isBackfaceHidden(element, style) {
  if (style.backfaceVisibility !== "hidden") return false;
  const turns = [...lineage(element)].filter((at) => new DOMMatrix(getComputedStyle(at).transform).m33 < 0);
  return turns.length % 2 === 1;
}

/** Whether a `clip-path` leaves nothing of a box.
 * @param {string} clipPath @param {DOMRect} box */
function clipsAll(clipPath, box) {
  const insets = /^inset\(([\d.px% ]+?)( round.*)?\)/.exec(clipPath)?.[1].split(" ");
  if (!insets) return /^(circle\(0(px|%)|polygon\((0(px|%) 0(px|%),? ?)+\))/.test(clipPath);
  const [top, right = top, bottom = top, left = right] = insets;
  /** @type {(inset: string, size: number) => number} */
  const share = (inset, size) => parseFloat(inset) / (inset.endsWith("%") ? 100 : size);
  return (
    share(top, box.height) + share(bottom, box.height) >= 1 || share(left, box.width) + share(right, box.width) >= 1
  );
}

/** Where the element itself can be seen, and where its descendants can.
 * @param {Element} element @param {CSSStyleDeclaration} style @param {DOMRect} box @param {Clips} outer
 * @returns {{own: Area, inner: Clips}} */
export function clipsOf(element, style, box, outer) {
  const { position, overflow, clipPath } = style;
  let own = outer.flow;
  if (position === "absolute" || position === "fixed") {
    const pinned = position === "fixed" && !(/** @type {HTMLElement} */ (element).offsetParent);
    own = pinned ? viewportArea() : outer.absolute;
    const parked = Math.abs(box.left + scrollX) > innerWidth + 4000 && own.right - own.left === Infinity;
    if (parked || /^rect\(([01]px,? ?){4}\)/.test(style.clip)) own = EMPTY_AREA;
  }
  if (position !== "static") positionedBoxes.add(element);
  if (position === "absolute" || position === "relative") noteCover(element, style, box);
  if (box.height > MIN_FADED_PIXELS && own !== EMPTY_AREA && element.firstChild) own = unmaskedArea(own, style, box);
  if (clipPath !== "none" && clipsAll(clipPath, box)) own = EMPTY_AREA;
  if (box.height < MIN_VISIBLE_PIXELS && /paint|strict|content/.test(style.contain)) own = EMPTY_AREA;
  let flow = own;
  if (overflow !== "visible" && element !== document.documentElement && element !== document.body) {
    const boxed = (style.display !== "inline" && style.display !== "contents") || element instanceof SVGSVGElement;
    if (boxed) flow = overflowArea(element, style, box, own);
  }
  const contains = position !== "static" || (flow !== outer.absolute && style.transform !== "none");
  const inner = flow === outer.flow && !contains ? outer : { flow, absolute: contains ? flow : outer.absolute };
  return { own, inner: own === EMPTY_AREA ? { flow: own, absolute: own } : inner };
}

/** @param {Element} element @param {CSSStyleDeclaration} style @param {DOMRect} box @param {Area} own @returns {Area} */
function overflowArea(element, style, box, own) {
  const area = intersection(own, box);
  const scrolls = scrollAxes(element, style);
  if ((scrolls.x || scrolls.y) && !overlaps(own, box)) return EMPTY_AREA;
  if (style.overflowX === "visible") Object.assign(area, { left: own.left, right: own.right });
  if (style.overflowY === "visible") Object.assign(area, { top: own.top, bottom: own.bottom });
  if (scrolls.x) Object.assign(area, { left: box.right - element.scrollWidth, right: box.left + element.scrollWidth });
  if (scrolls.y)
    Object.assign(area, { top: box.bottom - element.scrollHeight, bottom: box.top + element.scrollHeight });
  return area;
}

/** The directions in which a person can scroll the element, also where a script draws the scroll bar.
 * @param {Element} element @param {CSSStyleDeclaration} style @returns {{x: boolean, y: boolean}} */
export function scrollAxes(element, style) {
  const content = /** @type {HTMLElement | null} */ (element.firstElementChild);
  const hearsWheel = () =>
    !!((listenersOf(element) | (content?.role === "presentation" ? listenersOf(content) : 0)) & Listens.wheel);
  /** @param {string} overflow */
  const allowed = (overflow) => overflow === "auto" || overflow === "scroll" || (overflow === "hidden" && hearsWheel());
  return {
    x: allowed(style.overflowX) && element.scrollWidth > element.clientWidth + 2,
    y:
      allowed(style.overflowY) &&
      (element.scrollHeight > element.clientHeight + 2 || parseFloat(content?.style?.top ?? "") < -2),
  };
}

/** Whether a text node is drawn inside `area`. Its parent's box answers that unless it is clipped.
 * @param {Node} text @param {Area} area */
export function textReaches(text, area) {
  const range = new Range();
  range.selectNodeContents(text);
  return overlaps(range.getBoundingClientRect(), area);
}

/** @param {Area} area @param {Area} box */
export const surrounds = (area, box) =>
  box.left >= area.left - 1 && box.right <= area.right + 1 && box.top >= area.top - 1 && box.bottom <= area.bottom + 1;

/** Whether an element is large enough to show anything. Trackers are frames and pictures of a pixel or two.
 * @param {Element} element */
export const hasRoomToShow = (element) => element.clientWidth > 4 && element.clientHeight > 4;

/** @param {Element} element */
export const isRendered = (element) => element.checkVisibility({ visibilityProperty: true });

/** Whether a person can see the element, perhaps after scrolling. For single elements: a walk is quicker.
 * @param {Element} element */
export function isVisible(element) {
  if (!element.checkVisibility({ visibilityProperty: true, opacityProperty: true })) return false;
  return overlaps(element.getBoundingClientRect(), clipsAt(element).own);
}

/** As `clipsOf`, through all of an element's ancestors.
 * @param {Element} element @param {(parent: Element) => {inner: Clips}} [above] Lets a caller remember those.
 * @returns {{own: Area, inner: Clips}} */
export function clipsAt(element, above = clipsAt) {
  const parent = parentOf(element);
  const outer = parent ? above(parent).inner : documentClips();
  return clipsOf(element, getComputedStyle(element), element.getBoundingClientRect(), outer);
}
