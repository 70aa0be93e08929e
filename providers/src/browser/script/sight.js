// What a person can see: clipping, transparency, and text that is too small or has no contrast.

import { Listens, listenersOf } from "./channel.js";
import { lineage, parentOf } from "./dom.js";

/**
 * @typedef {{left: number, top: number, right: number, bottom: number}} Area
 * @typedef {{flow: Area, absolute: Area}} Clips
 *   Where descendants can be seen or scrolled to. Positioned ones escape some clipping.
 */

/** @type {Area} */
const NOWHERE = { left: 0, top: 0, right: 0, bottom: 0 };
/** Anything thinner is a trick for screen readers, or a collapsed box. */
const THINNEST = 1.5;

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
  Math.min(a.right, b.right) - Math.max(a.left, b.left) > THINNEST &&
  Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > THINNEST;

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
export const isTransparent = (style) => Number(style.opacity) < 0.05 || style.filter.includes("opacity(0)");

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
    if (parked || /^rect\(([01]px,? ?){4}\)/.test(style.clip)) own = NOWHERE;
  }
  if (clipPath !== "none" && /^(inset\((50|100)%|circle\(0(px|%)|polygon\((0(px|%) 0(px|%),? ?)+\))/.test(clipPath)) {
    own = NOWHERE;
  }
  let flow = own;
  if (overflow !== "visible" && element !== document.documentElement && element !== document.body) {
    if (style.display !== "inline" && style.display !== "contents") flow = overflowArea(element, style, box, own);
  }
  const contains = position !== "static" || (flow !== outer.absolute && style.transform !== "none");
  const inner = flow === outer.flow && !contains ? outer : { flow, absolute: contains ? flow : outer.absolute };
  return { own, inner: own === NOWHERE ? { flow: own, absolute: own } : inner };
}

/** @param {Element} element @param {CSSStyleDeclaration} style @param {DOMRect} box @param {Area} own @returns {Area} */
function overflowArea(element, style, box, own) {
  const area = intersection(own, box);
  const scrolls = scrollAxes(element, style);
  if ((scrolls.x || scrolls.y) && !overlaps(own, box)) return NOWHERE;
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
  /** @param {string} overflow */
  const allowed = (overflow) =>
    overflow === "auto" || overflow === "scroll" || (overflow === "hidden" && !!(listenersOf(element) & Listens.wheel));
  return {
    x: allowed(style.overflowX) && element.scrollWidth > element.clientWidth + 2,
    y: allowed(style.overflowY) && element.scrollHeight > element.clientHeight + 2,
  };
}

/** @param {string} color @returns {number[] | null} Red, green, blue and alpha. */
function channels(color) {
  if (!color.startsWith("rgb")) return null;
  const [red, green, blue, alpha = 1] = (color.match(/[\d.]+/g) ?? []).map(Number);
  return [red, green, blue, alpha];
}

/** Whether text in this style is large enough and differs from what is behind it.
 * @param {Element} element @param {CSSStyleDeclaration} style */
export function isLegible(element, style) {
  if (parseFloat(style.fontSize) < 3 && !(element instanceof SVGElement)) return false;
  const color = style.webkitTextFillColor;
  if (element instanceof SVGElement) return true;
  const ink = channels(color);
  if (!ink) return true;
  if (ink[3] < 0.05) return [...lineage(element)].some((at) => getComputedStyle(at).backgroundClip === "text");
  const paper = paperOf(element, style);
  if (!paper || [0, 1, 2].some((n) => Math.abs(ink[n] - paper[n]) > 8)) return true;
  return style.textShadow !== "none" || parseFloat(style.webkitTextStrokeWidth) > 0 || mayLieOnSomething(element);
}

/** @type {WeakMap<Element, number[] | null>} */
let papers = new WeakMap();
export const forgetBackgrounds = () => void (papers = new WeakMap());

/** The plain colour behind an element, or null if it is a picture or a blend.
 * @param {Element} element @param {CSSStyleDeclaration} [known] @returns {number[] | null} */
function paperOf(element, known) {
  let paper = papers.get(element);
  if (paper !== undefined) return paper;
  const style = known ?? getComputedStyle(element);
  const color = style.backgroundColor;
  const parent = parentOf(element);
  if (style.backgroundImage !== "none") paper = null;
  else if (color !== "rgba(0, 0, 0, 0)") paper = channels(color)?.[3] === 1 ? channels(color) : null;
  else if (parent) paper = paperOf(parent);
  else paper = style.colorScheme.includes("dark") ? null : [255, 255, 255, 1];
  papers.set(element, paper);
  return paper;
}

/** White text over a photograph has a white ancestor too; positioning gives that away.
 * @param {Element} element */
function mayLieOnSomething(element) {
  for (const at of lineage(element)) {
    const style = getComputedStyle(at);
    if (style.backgroundColor !== "rgba(0, 0, 0, 0)" || at === document.body) return false;
    if (style.position !== "static" || style.display.includes("grid")) return true;
  }
  return false;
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

/** @param {Element} element */
export const isRendered = (element) => element.checkVisibility({ visibilityProperty: true });

/** Whether a person can see the element, perhaps after scrolling. For single elements: a walk is quicker.
 * @param {Element} element */
export function isSeen(element) {
  if (!element.checkVisibility({ visibilityProperty: true, opacityProperty: true })) return false;
  let clips = documentClips();
  let area = clips.flow;
  for (const at of [...lineage(element)].reverse()) {
    ({ own: area, inner: clips } = clipsOf(at, getComputedStyle(at), at.getBoundingClientRect(), clips));
  }
  return overlaps(element.getBoundingClientRect(), area);
}
