// Lines that are drawn through a text without `text-decoration`: by a gradient, a pseudo-element or a thin box.

/** @typedef {{left: number, right: number, y: number}} StrikeLine `y` is the height of its middle. */

import { parentOf, perWalk } from "./utils.js";

const MAX_LINE_PIXELS = 5;
/** A price has few parts, and its line is at most this far above them in the tree. */
const MAX_PRICE_PARTS = 8;
const MAX_LINE_LEVELS = 2;
const MAX_CROSSED_CHARS = 200;
const PRICE_OR_NUMBER = /\p{Sc}|\d[.,]\d\d\b|^(?!.*\p{L}{4}).*\d/su;
const CLEAR = /rgba\([^)]*, 0\)/g;

/** @param {string} length In pixels or per cent, or a sum of both. @param {number} whole */
const pixelsOf = (length, whole) =>
  [...length.matchAll(/(-?) ?([\d.]+)(%|px)/g)].reduce(
    (sum, [, sign, amount, unit]) => sum + Number(sign + amount) * (unit === "%" ? whole / 100 : 1),
    0,
  );

/** The line that a box's gradient draws: it is sized to be thin, or is clear but for a narrow band.
 * @param {CSSStyleDeclaration} style @param {DOMRect} box @returns {StrikeLine[]} */
function gradientLine(style, { left, top, width, height }) {
  const image = /^linear-gradient\((.*?)\)(, linear|$)/.exec(style.backgroundImage)?.[1];
  if (!image) return [];
  const [across, down = "auto"] = style.backgroundSize.split(",")[0].split(" ");
  const right = left + (/\d/.test(across) ? pixelsOf(across, width) : width);
  const thickness = /\d/.test(down) ? pixelsOf(down, height) : height;
  if (thickness <= MAX_LINE_PIXELS) {
    const y = top + pixelsOf(style.backgroundPositionY.split(",")[0], height - thickness) + thickness / 2;
    return thickness && /no-repeat|repeat-x/.test(style.backgroundRepeat) ? [{ left, right, y }] : [];
  }
  if (/^(to (left|right)|-?90deg|270deg),/.test(image)) return [];
  const band = /^[^#(]*(?:#([^,]*), )+[^#]+#([^,]+)/.exec(image.replace(CLEAR, "#"));
  if (!band) return [];
  const [from, to] = [pixelsOf(band[1], height), pixelsOf(band[2], height)];
  return from && to - from < height / 4 ? [{ left, right, y: top + (from + Math.max(from, to)) / 2 }] : [];
}

/** The line that a positioned box with no content draws.
 * @param {CSSStyleDeclaration} style @param {DOMRect} holder @param {DOMRect} [known] A pseudo-element's is not.
 * @returns {StrikeLine[]} */
function boxLine(style, holder, known) {
  if (style.position !== "absolute" || style.display === "none" || style.visibility !== "visible") return [];
  const px = (/** @type {string} */ name) => parseFloat(style.getPropertyValue(name)) || 0;
  const borders = px("border-top-width") + px("border-bottom-width");
  const height = px("height") + (style.boxSizing === "border-box" ? 0 : borders);
  // Lines are slanted around their middles, and slid in by scaling.
  const { a, e, f } = new DOMMatrix(style.transform);
  const width = px("width") * Math.abs(a) * (style.scale === "none" ? 1 : px("scale"));
  const [dx, dy = ""] = style.translate.split(" ");
  const x = holder.x + px("left") + px("margin-left") + e + pixelsOf(dx, px("width")) + (px("width") - width) / 2;
  const box =
    known ?? new DOMRect(x, holder.y + px("top") + px("margin-top") + f + pixelsOf(dy, height), width, height);
  if (px("opacity") < 0.05) return [];
  if (height > MAX_LINE_PIXELS) return gradientLine(style, box);
  const paint = borders
    ? style[px("border-top-width") ? "borderTopColor" : "borderBottomColor"]
    : style.backgroundColor;
  const shows = height && (paint.replace(CLEAR, "") || style.backgroundImage !== "none");
  return shows ? [{ left: box.left, right: box.right, y: box.top + box.height / 2 }] : [];
}

/** The lines that an element draws. */
const linesOn = perWalk((/** @type {Element} */ holder) => {
  const style = getComputedStyle(holder);
  const holdsBoxes = style.position !== "static" && holder.childElementCount <= MAX_PRICE_PARTS;
  if (!holdsBoxes && style.backgroundImage === "none") return [];
  const box = holder.getBoundingClientRect();
  const lines = gradientLine(style, box);
  for (const pseudo of holdsBoxes ? ["::before", "::after"] : []) {
    const generated = getComputedStyle(holder, pseudo);
    if (generated.content !== "none") lines.push(...boxLine(generated, box));
  }
  for (const child of holdsBoxes ? holder.children : []) {
    const stroke = child.localName === "svg" && child.querySelector(":scope > line:only-child");
    if (child.firstChild && !stroke) continue;
    const own = (stroke || child).getBoundingClientRect();
    if (stroke) lines.push({ left: own.left, right: own.right, y: own.top + own.height / 2 });
    else lines.push(...boxLine(getComputedStyle(child), box, own));
  }
  return lines;
});

/** @param {Element | null} element */
const isChoice = (element) => element instanceof HTMLLabelElement || element instanceof HTMLButtonElement;

/** Whether a drawn line runs through all of an element's text. Looking for one takes time, so that is done only for
 * a price, a number or a choice.
 * @param {Element} element */
export function isCrossedOut(element) {
  let first = element.firstChild;
  for (let parts = 0; first && !(first instanceof Text && /\S/.test(first.data)); first = first.nextSibling)
    if (++parts > MAX_PRICE_PARTS) return false;
  if (!(first instanceof Text) || first.length > MAX_CROSSED_CHARS) return false;
  const isPrice = /[\d$€£¥]/.test(first.data) && PRICE_OR_NUMBER.test(first.data);
  if (!isPrice && !isChoice(element) && !isChoice(element.parentElement)) return false;
  /** @type {Element | null} */
  let holder = element;
  for (let level = 0; holder && level <= MAX_LINE_LEVELS; level++, holder = parentOf(holder)) {
    const lines = linesOn(holder);
    if (!lines.length) continue;
    // A word on a rule, or a step's number on a track, has a background that hides it.
    for (let at = element; at !== holder; at = parentOf(at) ?? holder)
      if (getComputedStyle(at).backgroundColor.replace(CLEAR, "")) return false;
    const range = new Range();
    range.setStartBefore(first);
    range.setEndAfter([...element.childNodes].findLast((child) => child.textContent?.trim()) ?? first);
    const { left, right, top, width, height } = range.getBoundingClientRect();
    const crosses = (/** @type {StrikeLine} */ line) =>
      Math.abs(line.y - top - height / 2) < height / 4 &&
      Math.min(right, line.right) - Math.max(left, line.left) > width * 0.7;
    // A chart's grid lines run through its labels by chance.
    const isApart = level && /absolute|fixed/.test(getComputedStyle(element).position);
    if (!isApart && lines.some(crosses)) return true;
  }
  return false;
}
