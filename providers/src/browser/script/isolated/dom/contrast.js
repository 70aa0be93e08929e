// Decides whether text is legible, by its size and its contrast with the background.

import { childrenOf, elementAt, lineage, parentOf, perWalk } from "./utils.js";
import { isCovered } from "./covers.js";
import { overlaps } from "./visibility.js";

const TRANSPARENT = "rgba(0, 0, 0, 0)";
const MAX_NEIGHBOURS = 40;

/** Set for a frame that lies on something other than white. */
export const backdrop = { tinted: false };

/** @type {Map<string, number[]>} */
const parsedColours = new Map();
/** @type {OffscreenCanvasRenderingContext2D | null} */
let palette = null;

/** @param {string} colour @returns {number[]} Red, green, blue and alpha. */
function channels(colour) {
  let parsed = parsedColours.get(colour);
  if (parsed) return parsed;
  if (colour.startsWith("rgb")) {
    const [red, green, blue, alpha = 1] = (colour.match(/[\d.]+/g) ?? []).map(Number);
    parsed = [red, green, blue, alpha];
  } else {
    // Other colour spaces stay as they were written, so the browser is made to paint them.
    palette ??= /** @type {OffscreenCanvasRenderingContext2D} */ (
      new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true })
    );
    palette.clearRect(0, 0, 1, 1);
    palette.fillStyle = colour;
    palette.fillRect(0, 0, 1, 1);
    const [red, green, blue, alpha] = palette.getImageData(0, 0, 1, 1).data;
    parsed = [red, green, blue, alpha / 255];
  }
  if (parsedColours.size < 2000) parsedColours.set(colour, parsed);
  return parsed;
}

/** @param {string} colour */
export const isOpaqueColour = (colour) => channels(colour)[3] === 1;

/** @param {number[]} a @param {number[]} b */
const contrast = (a, b) => Math.abs(a[0] - b[0]) > 8 || Math.abs(a[1] - b[1]) > 8 || Math.abs(a[2] - b[2]) > 8;

/** @param {Element} element @param {CSSStyleDeclaration} style
 * @param {{generated?: boolean, box?: DOMRect}} [known] `generated`: the style is that of its `::before` or `::after`. */
export const isLegible = (element, style, { generated, box } = {}) =>
  standsOut(element, style, generated) && !isSunk(element, style) && !isCovered(element, box);

/** Whether text has a size and a colour in which it can be read.
 * @param {Element} element @param {CSSStyleDeclaration} style @param {boolean} [generated] */
export function standsOut(element, style, generated = false) {
  if (element instanceof SVGElement && !(element instanceof SVGForeignObjectElement))
    return (
      style.stroke !== "none" ||
      (style.fill !== "none" && style.fill !== TRANSPARENT && Number(style.fillOpacity) > 0.05)
    );
  if (parseFloat(style.fontSize) < 3) return false;
  const foreground = channels(style.webkitTextFillColor);
  if (foreground[3] < 0.05) return [...lineage(element)].some((at) => getComputedStyle(at).backgroundClip === "text");
  const background = generated ? paintedBackground(style, element) : backgroundOf(element);
  if (!background || contrast(foreground, background)) return true;
  return (
    style.textShadow !== "none" || parseFloat(style.webkitTextStrokeWidth) > 0 || hasContentBehind(element, foreground)
  );
}

/** Text that was pushed behind the page.
 * @param {Element} element @param {CSSStyleDeclaration} style */
function isSunk(element, style) {
  if (style.zIndex[0] !== "-" || style.pointerEvents === "none") return false;
  const { left, top, width, height } = element.getBoundingClientRect();
  return [0.02, 0.5, 0.98].every((share) => {
    const hit = elementAt(left + width * share, top + height * share);
    if (!hit || hit === element || hit.matches("html,body")) return false;
    const { backgroundColor, opacity } = getComputedStyle(hit);
    return opacity === "1" && isOpaqueColour(backgroundColor);
  });
}

/** A quicker test for an element that is known to have a size: its colour differs from what is around it.
 * @param {Element} element @param {CSSStyleDeclaration} style */
export function hasContrast(element, style) {
  const [foreground, parent] = [channels(style.color), parentOf(element)];
  const background = parent && backgroundOf(parent);
  return foreground[3] >= 0.05 && (!background || contrast(foreground, background));
}

/** Whether a frame's transparent parts show something other than white.
 * @param {Element} frame */
export function isTinted(frame) {
  const [background, white] = [backgroundOf(frame), [255, 255, 255]];
  return !background || contrast(background, white) || hasContentBehind(frame, white);
}

/** The plain colour behind an element, or null if it is a picture or a blend.
 * @type {(element: Element) => number[] | null} */
export const backgroundOf = perWalk((element) => paintedBackground(getComputedStyle(element), parentOf(element)));

/** @param {CSSStyleDeclaration} style @param {Element | null} parent @returns {number[] | null} */
function paintedBackground(style, parent) {
  const colour = channels(style.backgroundColor);
  if (style.backgroundImage !== "none") return null;
  if (colour[3] > 0) return colour[3] === 1 ? colour : null;
  if (parent) return backgroundOf(parent);
  return backdrop.tinted || style.colorScheme.includes("dark") ? null : [255, 255, 255, 1];
}

/** Whether another element is painted behind the text, as a photograph or the sliding mark of a tab bar is.
 * @param {Element} element @param {number[]} foreground */
function hasContentBehind(element, foreground) {
  const box = element.getBoundingClientRect();
  /** @param {CSSStyleDeclaration} style */
  const paints = ({ backgroundImage, backgroundColor, boxShadow }) =>
    backgroundImage !== "none" ||
    boxShadow.includes("inset") ||
    (backgroundColor !== TRANSPARENT && contrast(channels(backgroundColor), foreground));
  /** @param {Element} other @param {number} levels @returns {boolean} */
  const underlies = (other, levels) => {
    const { width, height } = other.getBoundingClientRect();
    const touches = overlaps(other.getBoundingClientRect(), box);
    if (touches && (other.matches("img,video,canvas,svg,iframe") || paints(getComputedStyle(other)))) return true;
    if (!levels || (!touches && width * height > 0)) return false;
    return childrenOf(other)
      .slice(0, 16)
      .some((child) => child instanceof Element && underlies(child, levels - 1));
  };
  for (const at of lineage(element)) {
    const style = getComputedStyle(at);
    // What is pinned to the screen lies on one thing after another.
    if (style.mixBlendMode !== "normal" || (style.backgroundColor === TRANSPARENT && style.position === "fixed"))
      return true;
    const pseudos = ["::before", "::after"].map((pseudo) => getComputedStyle(at, pseudo));
    if (paints(style) || pseudos.some((pseudo) => pseudo.content !== "none" && paints(pseudo))) return true;
    if (style.backgroundColor !== TRANSPARENT) return false;
    for (const step of /** @type {const} */ (["previousElementSibling", "nextElementSibling"])) {
      for (let other = at[step], count = 0; other && count < MAX_NEIGHBOURS; other = other[step], count++)
        if (underlies(other, 6)) return true;
    }
  }
  return false;
}
