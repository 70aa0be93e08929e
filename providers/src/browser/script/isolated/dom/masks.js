// What a CSS mask leaves of a box. A mask that is a picture is taken to leave all of it.

/** @typedef {import("./visibility.js").Area} Area */

const COLOUR = /(?:rgba?|color|(?:ok)?l(?:ab|ch))\([^)]*\)/g;
const CLEAR_COLOUR = /(rgba\(.*,|\/) 0(\.0[0-4]\d*)?\)$/;
/** @type {Record<string, [keyof Area, keyof Area]>} */
const GRADIENT_SIDES = {
  "": ["top", "bottom"],
  "to top": ["bottom", "top"],
  "0deg": ["bottom", "top"],
  "to right": ["left", "right"],
  "90deg": ["left", "right"],
  "to left": ["right", "left"],
  "270deg": ["right", "left"],
};

/** @param {string} colour @param {CSSStyleDeclaration} style */
const masksOut = (colour, style) =>
  CLEAR_COLOUR.test(colour) || (colour === "rgb(0, 0, 0)" && style.maskMode === "luminance");

/** Whether a mask leaves nothing: it has no size, or no colour that lets anything through.
 * @param {CSSStyleDeclaration} style */
export function isMaskedOut(style) {
  const { maskImage } = style;
  if (!maskImage || maskImage === "none") return false;
  if (style.maskSize.split(",").every((size) => /(^| )0(px|%)/.test(size))) return true;
  return !/url\(|paint\(/.test(maskImage) && !!maskImage.match(COLOUR)?.every((colour) => masksOut(colour, style));
}

/** Cuts off the ends of a box at which a gradient masks all out, as below the teaser of an article.
 * @param {Area} area @param {CSSStyleDeclaration} style @param {DOMRect} box @returns {Area} */
export function unmaskedArea(area, style, box) {
  const { maskImage } = style;
  if (maskImage === "none" || style.maskSize !== "auto") return area;
  const [, direction = "", list] = /^linear-gradient\((?:(to [a-z ]+|[-\d.]+deg), )?(.*)\)$/.exec(maskImage) ?? [];
  const sides = GRADIENT_SIDES[direction === "180deg" ? "" : direction];
  if (!list || !sides || /gradient|url/.test(list)) return area;
  const [start, end] = sides;
  const places = list.split(COLOUR).slice(1);
  const shows = (list.match(COLOUR) ?? []).map((colour) => !masksOut(colour, style));
  const length = box[end] - box[start];
  /** Where on the screen a stop is, if it says. @param {number} stop */
  const placeOf = (stop) => {
    const [, amount, unit] = /^ ([\d.]+)(%|px)/.exec(places[stop] ?? "") ?? [];
    return box[start] + Number(amount) * (unit === "%" ? length / 100 : Math.sign(length));
  };
  const [first, last] = [shows.indexOf(true), shows.lastIndexOf(true)];
  // A stop is never before an earlier one.
  const latest = (length > 0 ? Math.max : Math.min)(placeOf(last + 1), placeOf(last) || box[start]);
  const cut = { ...area };
  for (const [side, place] of /** @type {const} */ ([
    [start, placeOf(first - 1)],
    [end, latest],
  ]))
    if (!Number.isNaN(place)) cut[side] = (/top|left/.test(side) ? Math.max : Math.min)(area[side], place);
  return cut;
}
