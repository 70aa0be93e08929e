// Opaque boxes that lie over text for good. A reading notes them as it meets them, so a page with none costs nothing.
// What is pinned to the screen, or can be closed, covers text only for a while and does not count.

import { CONTROL_SELECTOR } from "../a11y/roles.js";
import { isOpaqueColour } from "./contrast.js";
import { childrenOf, encloses, lineage, parentOf, perWalk } from "./utils.js";
import { clipsAt, intersection, overlaps, surrounds, viewportArea } from "./visibility.js";

/** Anything smaller is a dot or a line. */
const MIN_COVER = { width: 20, height: 10 };
const MAX_COVERS = 2000;
const BAND_PIXELS = 100;
/** A box with words of its own is a sticker if it is within a card of at most this many elements. */
const MAX_CARD_ELEMENTS = 40;
const MAX_TRAILING_LAYERS = 8;
const PASSING_SELECTOR = `dialog,iframe,[popover],[draggable=true],[role]:not([role=presentation],[role=none],[role=img])`;

/** @type {Set<Element>} */
const knownCovers = new Set();
/** What the running reading has found uncovered, and the covers that it has met since it began.
 * @type {{uncovered: Element[], met: Element[]} | null} */
let coverWatch = null;

/** @param {Element} element A positioned one. @param {CSSStyleDeclaration} style @param {DOMRect} box */
export function noteCover(element, style, box) {
  if (!coverWatch || knownCovers.has(element) || box.width < MIN_COVER.width || box.height < MIN_COVER.height) return;
  if (knownCovers.size >= MAX_COVERS || !isOpaqueColour(style.backgroundColor) || !mayCover(element, style)) return;
  indexOfCovers(knownCovers).add(element, box);
  knownCovers.add(element);
  coverWatch.met.push(element);
}

/** Makes a reading, and makes it again if it met a cover only after the text below it.
 * @template {{stop: Node | null}} T @param {() => T} read @returns {T} */
export function withCovers(read) {
  for (const cover of knownCovers) if (!cover.isConnected) knownCovers.delete(cover);
  coverWatch = { uncovered: [], met: [] };
  const watch = coverWatch;
  try {
    const result = read();
    if (result.stop) for (const holder of lineage(result.stop)) noteTrailingCovers(holder);
    const late = watch.met.length ? new CoverIndex(watch.met) : null;
    const isMisread =
      late && watch.uncovered.some((element) => liesUnder(element, element.getBoundingClientRect(), late));
    return isMisread ? read() : result;
  } finally {
    coverWatch = null;
  }
}

/** Pages put a box's layers last, where a reading that stops short does not come.
 * @param {Element} holder */
function noteTrailingCovers(holder) {
  let layer = holder.lastElementChild;
  for (let count = 0; layer && count < MAX_TRAILING_LAYERS; count++, layer = layer.previousElementSibling) {
    const style = getComputedStyle(layer);
    if (style.position === "absolute") noteCover(layer, style, layer.getBoundingClientRect());
  }
}

/** Whether all of an element's own text is covered.
 * @param {Element} element @param {DOMRect} [box] Its box, if that is at hand. */
export function isCovered(element, box) {
  if (knownCovers.size && liesUnder(element, box ?? element.getBoundingClientRect(), indexOfCovers(knownCovers)))
    return true;
  coverWatch?.uncovered.push(element);
  return false;
}

/** @param {Element} element @param {CSSStyleDeclaration} style */
function mayCover(element, style) {
  const isMoved = style.position === "absolute" || style.top[0] === "-" || style.marginTop[0] === "-";
  if (!isMoved || element.matches(PASSING_SELECTOR) || element.getElementsByTagName("*")[MAX_CARD_ELEMENTS])
    return false;
  if (element.querySelector(`${PASSING_SELECTOR},${CONTROL_SELECTOR}`)) return false;
  if (!element.textContent?.trim()) return true;
  const card = parentOf(element);
  const isInert = style.cursor === "auto" && style.transform === "none" && !element.matches(CONTROL_SELECTOR);
  return isInert && !!card && card !== document.body && !card.getElementsByTagName("*")[MAX_CARD_ELEMENTS];
}

/** Covers by the bands of the page that they reach into, so that a text is compared with few. */
class CoverIndex {
  /** @param {Iterable<Element>} covers */
  constructor(covers) {
    /** @type {Map<number, {cover: Element, box: DOMRect}[]>} */
    this.bands = new Map();
    for (const cover of covers) this.add(cover, cover.getBoundingClientRect());
  }

  /** @param {Element} cover @param {DOMRect} box */
  add(cover, box) {
    for (let band = bandOf(box.top); band <= bandOf(box.bottom); band++) {
      if (!this.bands.has(band)) this.bands.set(band, []);
      this.bands.get(band)?.push({ cover, box });
    }
  }

  /** @param {DOMRect} own */
  over(own) {
    const found = [];
    for (let band = bandOf(own.top), last = bandOf(own.bottom); band <= last; band++)
      for (const placed of this.bands.get(band) ?? []) if (overlaps(placed.box, own)) found.push(placed);
    return found;
  }
}

/** @param {number} y */
const bandOf = (y) => Math.floor(y / BAND_PIXELS);

const indexOfCovers = perWalk((/** @type {Set<Element>} */ covers) => new CoverIndex(covers));

/** @param {Element} element @param {DOMRect} own @param {CoverIndex} index */
function liesUnder(element, own, index) {
  const near = index.over(own).filter(({ cover }) => !encloses(cover, element));
  if (!near.length) return false;
  const range = new Range();
  const lines = childrenOf(element).flatMap((child) =>
    child instanceof Text && child.data.trim() ? (range.selectNodeContents(child), [...range.getClientRects()]) : [],
  );
  // A line's box has room above and below its letters.
  const inks = (lines.length ? lines : [own]).map(
    ({ x, y, width, height }) => new DOMRect(x, y + height * 0.15, width, height * 0.7),
  );
  return near.some(
    ({ cover, box }) =>
      inks.every((ink) => surrounds(box, ink)) &&
      inks.every((ink) => surrounds(paintedArea(cover), ink)) &&
      staysAbove(cover, element),
  );
}

/** Where a cover lets nothing through. A backdrop, which fills the screen behind a dialog, has no such place. */
const paintedArea = perWalk((/** @type {Element} */ cover) => {
  const [style, box] = [getComputedStyle(cover), cover.getBoundingClientRect()];
  const screen = viewportArea();
  const isSolid =
    cover.checkVisibility({ visibilityProperty: true }) &&
    isOpaqueColour(style.backgroundColor) &&
    /^(absolute|relative)$/.test(style.position) &&
    mayCover(cover, style) &&
    !(box.width > screen.right - 20 && box.height > screen.bottom - 20) &&
    style.backgroundClip !== "text" &&
    !cover.getAnimations().length &&
    (overlaps(box, screen) || !mayBeCurtain(style));
  return isSolid ? intersection(box, clipsAt(cover).own) : new DOMRect();
});

/** Whether a box is set up to move, as one is that is drawn aside when it is scrolled to.
 * @param {CSSStyleDeclaration} style */
const mayBeCurtain = ({ transitionDuration, transform, willChange, animationName }) =>
  /[1-9]/.test(transitionDuration) || transform !== "none" || animationName !== "none" || willChange !== "auto";

/** Whether a cover is painted over an element as it is, however the page is scrolled.
 * @param {Element} cover @param {Element} element */
function staysAbove(cover, element) {
  const [upper, lower] = [cover, element].map((from) => [...lineage(from)]);
  const common = upper.find((at) => lower.includes(at));
  const [coverPath, textPath] = [upper, lower].map((path) => path.slice(0, path.indexOf(common ?? path[0])));
  const isAltered = (/** @type {Element} */ at) => {
    const { opacity, mixBlendMode, filter, clipPath, maskImage, transform, rotate } = getComputedStyle(at);
    const isTurned = !/^(none|matrix\([^,]+, 0, 0,)/.test(transform);
    const effects = [filter, clipPath, maskImage, rotate];
    return opacity !== "1" || mixBlendMode !== "normal" || isTurned || effects.some((effect) => effect !== "none");
  };
  if (coverPath.some((at) => isAltered(at) || at.matches(PASSING_SELECTOR))) return false;
  if (textPath.some((at) => at.matches(":modal,:popover-open"))) return false;
  // An absolute box does not scroll with the static ones around it.
  const holder = /** @type {HTMLElement} */ (cover).offsetParent;
  const apart = holder && lower.includes(holder) ? lower.slice(0, lower.indexOf(holder)) : textPath;
  if ([...coverPath, ...apart].some(movesApart)) return false;
  const [above, below] = [stackingLayer(coverPath), stackingLayer(textPath)];
  if (above.level !== below.level) return above.level > below.level;
  return !!(below.element.compareDocumentPosition(above.element) & Node.DOCUMENT_POSITION_FOLLOWING);
}

/** @param {Element} element */
function movesApart(element) {
  const { position, overflow } = getComputedStyle(element);
  const overflows = element.scrollHeight > element.clientHeight + 2 || element.scrollWidth > element.clientWidth + 2;
  return /fixed|sticky/.test(position) || (overflows && /auto|scroll|hidden/.test(overflow));
}

/** What decides when the first of `path` is painted, among all that is in the element around the last: the outermost
 * stacking context, or else the innermost positioned box. Text in the flow comes between the levels -1 and 0.
 * @param {Element[]} path @returns {{element: Element, level: number}} */
function stackingLayer(path) {
  const context = path.findLast((at) => {
    const style = getComputedStyle(at);
    const effects = [style.transform, style.translate, style.scale, style.filter, style.clipPath, style.maskImage];
    const isGrouped = style.opacity !== "1" || style.isolation !== "auto" || style.willChange !== "auto";
    const isContained = /layout|paint|strict|content/.test(style.contain) || style.contentVisibility !== "visible";
    return zIndexOf(at) !== "auto" || isGrouped || isContained || effects.some((effect) => effect !== "none");
  });
  const element = context ?? path.find((at) => getComputedStyle(at).position !== "static");
  return element ? { element, level: Number(zIndexOf(element)) || 0 } : { element: path[0], level: -0.5 };
}

/** @param {Element} element @returns {string} `auto` where it has no effect. */
function zIndexOf(element) {
  const { zIndex, position } = getComputedStyle(element);
  const applies = position !== "static" || /flex|grid/.test(getComputedStyle(parentOf(element) ?? element).display);
  return applies ? zIndex : "auto";
}
