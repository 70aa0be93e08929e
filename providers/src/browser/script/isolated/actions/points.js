// Points that the agent gives: from an element's corner or in the viewport, and the control that is at one.

import { obscured, waitForStable } from "./actionability.js";
import { DIALOG_SELECTOR } from "./surroundings.js";
import { Listens } from "../channel.js";
import { ToolError, childrenOf, elementAt, encloses, hasWords, lineage, nextFrame, parentOf } from "../dom/utils.js";
import { isInteractiveCursor, pointerKinds } from "../a11y/interactivity.js";
import { accessibleName, authoredName } from "../a11y/accessible_name.js";
import { describe, entryOf } from "../snapshot/refs.js";
import { CONTROL_SELECTOR } from "../a11y/roles.js";
import { clipsAt, isRendered, scrollAxes, viewportArea } from "../dom/visibility.js";
import { BUSY_SELECTOR } from "./completeness.js";

/** @typedef {import("./actionability.js").Point} Point @typedef {import("../dom/visibility.js").Area} Area */

/** A box with more text or more elements is a panel, and no one control. */
const MAX_CONTROL_CHARS = 200;
const MAX_CONTROL_ELEMENTS = 10;
const MAX_LABEL_MARGIN = 40;

/** @param {Area} area @param {Point} point */
const holdsPoint = ({ left, top, right, bottom }, { x, y }) => x >= left && x < right && y >= top && y < bottom;

/** @param {Element} element @param {Point} at @returns {Point} */
function fromCorner(element, at) {
  const { left, top } = element.getBoundingClientRect();
  return { x: left + at.x, y: top + at.y };
}

/** The page's point at a pixel of a screenshot. They differ where a phone shows a wide page zoomed out.
 * @param {Point} at @returns {Point} */
export function viewportPoint(at) {
  const scale = visualViewport?.scale ?? 1;
  const point = { x: at.x / scale, y: at.y / scale };
  if (holdsPoint(viewportArea(), point)) return point;
  const size = `${Math.round(innerWidth * scale)} by ${Math.round(innerHeight * scale)} pixels`;
  throw ToolError.invalid(`${at.x},${at.y} is outside the viewport, which is ${size}. Give a ref too.`);
}

/** The regions around an element that scroll, innermost first, each with what it shows.
 * @param {Element} element @returns {{scroller: Element, view: Area}[]} */
function viewsAround(element) {
  const regions = [...lineage(element)].slice(1).filter((at) => {
    const { x, y } = scrollAxes(at, getComputedStyle(at));
    return (x || y) && at !== document.documentElement && at.clientHeight < document.documentElement.scrollHeight + 1;
  });
  return [
    ...regions.map((scroller) => ({ scroller, view: scroller.getBoundingClientRect() })),
    { scroller: document.scrollingElement ?? document.documentElement, view: viewportArea() },
  ];
}

/** What keeps the pointer from the element at a point. Maps and calendars are made of layers that lie over each
 * other, so only a dialog, a busy sign or what is pinned to the screen counts, and for a click another control.
 * @param {Element} element @param {Point} point @param {boolean} isClick @returns {Element | null} */
function coverAt(element, { x, y }, isClick) {
  const hit = elementAt(x, y);
  if (!hit || encloses(element, hit)) return null;
  const layers = [...lineage(hit)].filter((at) => !encloses(at, element));
  const covers = layers.some(
    (at) =>
      at.matches(`${DIALOG_SELECTOR},${BUSY_SELECTOR},[class*=backdrop i]`) ||
      /fixed|sticky/.test(getComputedStyle(at).position) ||
      (isClick && at.matches(CONTROL_SELECTOR) && controlAt(hit) !== element),
  );
  return covers ? hit : null;
}

/** Where an offset from the element's corner is, if that can be reached without scrolling.
 * @param {Element} element @param {Point} at @param {boolean} [isClick] @returns {Point | undefined} */
export function offsetInView(element, at, isClick = false) {
  const point = fromCorner(element, at);
  const areas = [clipsAt(element).own, ...viewsAround(element).map(({ view }) => view)];
  const shows = areas.every((area) => holdsPoint(area, point));
  return shows && !coverAt(element, point, isClick) ? point : undefined;
}

/** Scrolls an offset from the element's corner into view.
 * @param {Element} element @param {Point} at @param {string} purpose @returns {Promise<Point>} */
export async function reachOffset(element, at, purpose) {
  await waitForStable(element);
  if (!isRendered(element)) throw ToolError.stale(`${describe(element)} is no longer shown.`);
  const { width, height } = element.getBoundingClientRect();
  const size = `${describe(element)}, which is ${Math.round(width)} by ${Math.round(height)} pixels`;
  const isWithin = holdsPoint({ left: 0, top: 0, right: width, bottom: height }, at);
  if (!isWithin && purpose !== "drop")
    throw ToolError.invalid(`${at.x},${at.y} is outside ${size}. Count from its top left corner.`);
  const isClick = purpose === "click";
  if (!offsetInView(element, at, isClick)) {
    for (const { scroller, view } of viewsAround(element)) {
      const { x, y } = fromCorner(element, at);
      const left = x < view.left || x >= view.right ? x - (view.left + view.right) / 2 : 0;
      scroller.scrollBy({ left, top: y - (view.top + view.bottom) / 2, behavior: "instant" });
    }
    await nextFrame();
  }
  const point = fromCorner(element, at);
  const cover = coverAt(element, point, isClick);
  if (offsetInView(element, at, isClick) || (!isWithin && !cover && holdsPoint(viewportArea(), point))) return point;
  if (cover || isWithin) throw obscured(element, cover);
  throw ToolError.invalid(`${at.x},${at.y} from the corner of ${size}, is off the page.`);
}

/** @param {Element | null} element */
const invitesClick = (element) => !!element && isInteractiveCursor(getComputedStyle(element).cursor);

/** @param {Element} element */
const answersToPress = (element) =>
  !!(pointerKinds(element) & Listens.press) || (invitesClick(element) && !invitesClick(parentOf(element)));

/** Whether an element has words that are no label in a drawing, and belong to no control inside it.
 * @param {Element} element @returns {boolean} */
const hasOwnWords = (element) =>
  !(element instanceof SVGSVGElement) &&
  childrenOf(element).some((child) =>
    child instanceof Element
      ? !child.matches(`${CONTROL_SELECTOR},script,style`) && !answersToPress(child) && hasOwnWords(child)
      : child instanceof Text && hasWords(child.data),
  );

/** Whether a box is no more than `part` with its label, as a shape in a diagram or an icon beside a word is.
 * @param {Element} box @param {Element} part */
function isLabelled(box, part) {
  if (!hasWords(box.textContent ?? "") || box.querySelector(CONTROL_SELECTOR)) return false;
  const [outer, inner] = [box.getBoundingClientRect(), part.getBoundingClientRect()];
  const fits = (/** @type {"width" | "height"} */ side) => outer[side] <= inner[side] + MAX_LABEL_MARGIN;
  return fits("height") && (fits("width") || !(box instanceof SVGElement));
}

/** What a snapshot would give a ref for, given the innermost element at a point, which may be just its icon.
 * @param {Element} hit @returns {Element | null} Null for the background of a board or a diagram, which the words
 *   that lie elsewhere on it do not name. */
export function controlAt(hit) {
  if (hit.matches("canvas,iframe,frame,object")) return hit;
  /** @type {Element | undefined} */
  let named;
  /** @type {Element | null} */
  let small = null;
  for (const at of lineage(hit)) {
    if (at instanceof HTMLLabelElement && at.control) return at.control;
    if (at.matches(CONTROL_SELECTOR)) return at;
    const { width, height } = at.getBoundingClientRect();
    const isWordy = (at.textContent ?? "").length > MAX_CONTROL_CHARS;
    if (isWordy || width * height > (innerWidth * innerHeight) / 3) {
      const isPlain = !isWordy && !at.getElementsByTagName("*").item(MAX_CONTROL_ELEMENTS);
      const isOneControl = isPlain || !!entryOf(at) || invitesClick(at);
      if (!named && isOneControl && answersToPress(at) && (authoredName(at) || hasOwnWords(at))) return at;
      continue;
    }
    small ??= at;
    // A diagram lays a bare shape over each of its things to catch the pointer.
    const isCatcher = at instanceof SVGGeometryElement && !accessibleName(at, "");
    if (!isCatcher && answersToPress(at)) return at;
    if (isLabelled(at, small)) named ??= at;
  }
  return named ?? small;
}
