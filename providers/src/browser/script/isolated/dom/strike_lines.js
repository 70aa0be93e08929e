// Lines that are drawn through a text without `text-decoration`: by a gradient, a pseudo-element or a thin box.

/** @typedef {{left: number, right: number, y: number}} StrikeLine `y` is the height of its middle. */

import { backgroundOf } from "./contrast.js";
import { mayHavePositionedPseudo } from "./stylesheets.js";
import { parentOf, perWalk } from "./utils.js";
import { positionedBoxes } from "./visibility.js";

const MAX_LINE_PIXELS = 5;
/** A crossed text has few parts, and its line is at most this far above them in the tree. */
const MAX_CROSSED_PARTS = 8;
const MAX_LINE_LEVELS = 2;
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
 * @param {CSSStyleDeclaration} style @param {Element} parent @param {Element} [element] A pseudo-element has none.
 * @returns {StrikeLine[]} */
function boxLine(style, parent, element) {
  if (style.position !== "absolute" || style.display === "none" || style.visibility !== "visible") return [];
  const px = (/** @type {string} */ name) => parseFloat(style.getPropertyValue(name)) || 0;
  if (px("height") > MAX_LINE_PIXELS && style.backgroundImage === "none") return [];
  const holder = parent.getBoundingClientRect();
  const borders = px("border-top-width") + px("border-bottom-width");
  const height = px("height") + (style.boxSizing === "border-box" ? 0 : borders);
  // Lines are slanted around their middles, and slid in by scaling.
  const { a, e, f } = new DOMMatrix(style.transform);
  const width = px("width") * Math.abs(a) * (style.scale === "none" ? 1 : px("scale"));
  const [dx, dy = ""] = style.translate.split(" ");
  const x = holder.x + px("left") + px("margin-left") + e + pixelsOf(dx, px("width")) + (px("width") - width) / 2;
  const box =
    element?.getBoundingClientRect() ??
    new DOMRect(x, holder.y + px("top") + px("margin-top") + f + pixelsOf(dy, height), width, height);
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
  const boxes = style.backgroundImage === "none" ? [] : [...holder.getClientRects()];
  const lines = boxes.flatMap((box) => gradientLine(style, box));
  if (style.position === "static" || holder.childElementCount > MAX_CROSSED_PARTS) return lines;
  for (const pseudo of mayHavePositionedPseudo(holder) ? ["::before", "::after"] : []) {
    const generated = getComputedStyle(holder, pseudo);
    if (generated.content !== "none") lines.push(...boxLine(generated, holder));
  }
  for (let child = holder.firstElementChild; child; child = child.nextElementSibling) {
    const stroke = child.localName === "svg" && child.querySelector(":scope > line:only-child");
    const own = stroke && stroke.getBoundingClientRect();
    if (own) lines.push({ left: own.left, right: own.right, y: own.top + own.height / 2 });
    else if (!child.firstChild) lines.push(...boxLine(getComputedStyle(child), holder, child));
  }
  return lines;
});

/** Whether drawn lines run through all of an element's text.
 * @param {Element} element @param {CSSStyleDeclaration} style */
export function isCrossedOut(element, style) {
  let first = element.firstChild;
  for (let parts = 0; first && !(first instanceof Text && /\S/.test(first.data)); first = first.nextSibling)
    if (++parts > MAX_CROSSED_PARTS) return false;
  if (!first) return false;
  /** @type {Element | null} */
  let holder = element;
  // On a plain background only a positioned box can hold a line.
  const isPlain = !!backgroundOf(element);
  for (let level = 0; holder && level <= MAX_LINE_LEVELS; level++, holder = parentOf(holder)) {
    if (isPlain && !positionedBoxes.has(holder)) continue;
    const lines = linesOn(holder);
    if (!lines.length) continue;
    // A word on a rule, or a step's number on a track, has a background that hides it.
    for (let at = element; at !== holder; at = parentOf(at) ?? holder)
      if (getComputedStyle(at).backgroundColor.replace(CLEAR, "")) return false;
    const range = new Range();
    range.setStartBefore(first);
    range.setEndAfter([...element.childNodes].findLast((child) => child.textContent?.trim()) ?? first);
    /** @param {DOMRect} box */
    const isCrossed = ({ left, right, top, width, height }) =>
      lines.some(
        (line) =>
          Math.abs(line.y - top - height / 2) < height / 4 &&
          Math.min(right, line.right) - Math.max(left, line.left) > width * 0.7,
      );
    const [whole, parts] = [range.getBoundingClientRect(), [...range.getClientRects()].filter(({ width }) => width)];
    const wraps = parts.some((part) => part.top >= parts[0].bottom - 2);
    // A chart's grid lines run through its labels by chance.
    const isApart = level && /absolute|fixed/.test(style.position);
    if (!isApart && (wraps ? parts : [whole]).every(isCrossed)) return true;
  }
  return false;
}
