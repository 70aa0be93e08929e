// Actionability: finds a point at which an element can be clicked, in view, stable and not covered.

import { Listens, listenersOf } from "../channel.js";
import {
  ToolError,
  elementAt,
  encloses,
  lineage,
  closest,
  nextFrame,
  parentOf,
  pause,
  normalizeSpace,
} from "../dom/utils.js";
import { editorRootOf, isBlockEditor, widgetsIn } from "../editors/kinds.js";
import { mutations } from "../dom/mutations.js";
import { authoredName, renderedText, accessibleName } from "../a11y/accessible_name.js";
import { describe, refFor } from "../snapshot/refs.js";
import { CONTROL_SELECTOR, isNativeField, labelsOf, roleOf } from "../a11y/roles.js";
import { intersection, isRendered, overlaps, paintedBox, viewportArea } from "../dom/visibility.js";

/** @typedef {{x: number, y: number}} Point */

/** How long a covered element is waited for: enough for a spinner or a closing menu to get out of the way. */
const ACTIONABLE_TIMEOUT = 1200;
const MAX_SCROLL_PAUSE = 700;
/** Where to try, as fractions of a box: the middle, then around it. */
const HIT_POINTS = [0.5, 0.25, 0.75, 0.06, 0.94].flatMap((y) => [0.5, 0.25, 0.75, 0.04, 0.96].map((x) => [x, y]));
/** The scroll alignments to try, since sticky bars cover one part of the screen or another. A number is a share of
 * the screen's height.
 * @type {(ScrollLogicalPosition | number)[]} */
const ALIGNMENTS = ["center", "end", "start", 0.3, 0.7, 0.15, 0.85];

/** @param {Element} element @param {"itself" | "anywhere"} where Whether a control inside it will do. @returns {Promise<Point>} */
export async function clickablePoint(element, where) {
  const deadline = performance.now() + ACTIONABLE_TIMEOUT;
  for (;;) {
    await waitForStable(element);
    const surfaces = clickSurfaces(element);
    if (!surfaces.length) throw ToolError.stale(`${describe(element)} is no longer shown.`);
    /** @param {Element | null} [cover] */
    const tryToReach = (cover) => {
      const found = findHitPoint(element, surfaces, cover);
      return { ...found, point: found.point ?? (where === "anywhere" ? found.inside : undefined) };
    };
    let attempt = tryToReach();
    // A list may turn the pointer off while it scrolls, and more scrolling would keep it so.
    const isPaused = !attempt.point && inScrollPause(element);
    for (const block of attempt.point || isPaused ? [] : ALIGNMENTS) {
      if (typeof block === "string") surfaces[0].scrollIntoView({ block, inline: "nearest", behavior: "instant" });
      else scrollBy({ top: surfaces[0].getBoundingClientRect().top - innerHeight * block, behavior: "instant" });
      attempt = tryToReach(attempt.cover);
      if (!attempt.point) continue;
      // Scrolling moves sticky bars and loads lazy content, but only once a frame is drawn.
      await nextFrame();
      attempt = tryToReach(attempt.cover);
      if (attempt.point) break;
    }
    if (attempt.point) return attempt.point;
    if (performance.now() > deadline) throw obscured(element, attempt.cover);
    await pause(50);
  }
}

/** @param {Element} element */
const inScrollPause = (element) =>
  performance.now() - mutations.movedAt < MAX_SCROLL_PAUSE &&
  getComputedStyle(element).pointerEvents === "none" &&
  overlaps(element.getBoundingClientRect(), viewportArea());

/** Where the element can be reached without scrolling, if anywhere.
 * @param {Element} element @returns {Point | undefined} */
export function pointInView(element) {
  const { point, inside } = findHitPoint(element, clickSurfaces(element));
  return point ?? inside;
}

/** @param {Element} element */
export async function waitForStable(element) {
  const animated = [...lineage(element)].some((at) =>
    at.getAnimations().some(({ playState }) => playState === "running"),
  );
  if (!animated && performance.now() - mutations.movedAt > 40) return;
  const rect = () => JSON.stringify(element.getBoundingClientRect());
  const deadline = performance.now() + ACTIONABLE_TIMEOUT;
  await nextFrame();
  for (let before = ""; before !== rect() && performance.now() < deadline;) {
    before = rect();
    await nextFrame();
  }
}

/** What a person would click to work the element: itself, its label, or the styling drawn over it.
 * @param {Element} element @returns {Element[]} */
function clickSurfaces(element) {
  if (element instanceof HTMLAreaElement)
    return [...document.querySelectorAll(`img[usemap="#${CSS.escape(element.closest("map")?.name ?? "")}"]`)];
  const editor = editorRootOf(element);
  if (editor) return isRendered(editor) ? [editor] : [];
  const stand = isNativeField(element)
    ? [...labelsOf(element), ...wrappersOf(element)]
    : [...element.querySelectorAll("*")].slice(0, 12);
  return [element, ...stand].filter((surface) => {
    const { width, height } = paintedBox(surface, getComputedStyle(surface));
    return width > 1 && height > 1 && isRendered(surface);
  });
}

/** The few boxes around a field that together look like one control.
 * @param {Element} field @returns {Element[]} */
function wrappersOf(field) {
  if (!isRendered(field)) return [];
  const tallest = Math.max(72, field.getBoundingClientRect().height * 1.5);
  const holders = [...lineage(field)].slice(1, 4).filter((at) => at.getBoundingClientRect().height <= tallest);
  // A tick box needs the click itself, so only a holder that handles clicks will do.
  return field.matches("[type=checkbox],[type=radio],[type=submit],[type=button],[type=file]")
    ? holders.filter((at) => listenersOf(at) & Listens.press || getComputedStyle(at).cursor === "pointer")
    : holders.filter((at) => at !== document.body);
}

/** Whether a click on `hit` works `element` and nothing else.
 * @param {Element} element @param {Element | null} hit */
export function hitsTarget(element, hit) {
  if (!hit) return false;
  if (hit === element || isFileInputOverlay(element, hit)) return true;
  const owner = closest(hit, `${CONTROL_SELECTOR},label,iframe`);
  if (owner instanceof HTMLLabelElement && owner.control === element) return true;
  const foreign = !!owner && !encloses(owner, element);
  const editor = editorRootOf(element) ?? (isBlockEditor(element) ? element : null);
  if (editor) return encloses(editor, hit) && !widgetsIn(editor).some((widget) => encloses(widget, hit));
  if (encloses(element, hit)) return !foreign || isInnerControl(element, /** @type {Element} */ (owner));
  return (
    !foreign &&
    isNativeField(element) &&
    wrappersOf(element).some((holder) => encloses(holder, hit) && !floatsAbove(hit, holder))
  );
}

/** A file field is often styled by laying it, transparent, over a button.
 * @param {Element} button @param {Element} hit */
const isFileInputOverlay = (button, hit) =>
  hit.matches("input[type=file]") &&
  Number(getComputedStyle(hit).opacity) < 0.1 &&
  hit.parentElement?.querySelectorAll(CONTROL_SELECTOR).length === (button.matches(CONTROL_SELECTOR) ? 2 : 1) &&
  encloses(hit.parentElement, button);

/** The input inside an ARIA tick box or list is that same control, as is a link that fills a menu item.
 * @param {Element} element @param {Element} inner */
function isInnerControl(element, inner) {
  if (!element.matches(CONTROL_SELECTOR)) return inner instanceof HTMLLabelElement && !inner.control;
  return (
    inner.matches("input:not([type=submit],[type=button],[type=image]),label") ||
    renderedText(inner) === renderedText(element)
  );
}

/** @param {Element} hit @param {Element} holder */
const floatsAbove = (hit, holder) => hit.getBoundingClientRect().height > holder.getBoundingClientRect().height * 1.5;

/** @param {Element} element @param {Element[]} surfaces @param {Element | null} [cover]
 * @returns {{point?: Point, inside?: Point, cover: Element | null}} */
function findHitPoint(element, surfaces, cover = null) {
  const screen = viewportArea();
  /** @type {Point | undefined} */
  let inside;
  const spots = element instanceof HTMLAreaElement ? fineHitPoints() : HIT_POINTS;
  for (const surface of surfaces) {
    for (const box of surface instanceof SVGGeometryElement
      ? shapeBoxes(surface)
      : [...surface.getClientRects()].slice(0, 4)) {
      if (!overlaps(box, screen)) continue;
      const { left, top, right, bottom } = intersection(box, screen);
      for (const [across, down] of spots) {
        const point = { x: Math.floor(left + (right - left) * across), y: Math.floor(top + (bottom - top) * down) };
        const hit = elementAt(point.x, point.y);
        if (hitsTarget(element, hit)) return { point, cover };
        if (hit && encloses(element, hit)) inside ??= point;
        if (hit && !encloses(hit, element)) cover ??= hit;
      }
    }
  }
  return { inside, cover };
}

/** A shape's box, and then spots along its outline, since a thin curve fills little of its box.
 * @param {SVGGeometryElement} shape @returns {DOMRect[]} */
function shapeBoxes(shape) {
  const length = shape.getTotalLength();
  const spots = (length ? [0.5, 0.25, 0.75] : []).map((share) =>
    shape.getPointAtLength(length * share).matrixTransform(shape.getScreenCTM() ?? undefined),
  );
  return [paintedBox(shape, getComputedStyle(shape)), ...spots.map(({ x, y }) => new DOMRect(x - 2, y - 2, 4, 4))];
}

const fineHitPoints = () =>
  Array.from({ length: 900 }, (_, n) => [((n % 30) + 0.5) / 30, (Math.floor(n / 30) + 0.5) / 30]);

/** @param {Element} element @param {Element | null} cover @returns {ToolError} */
export function obscured(element, cover) {
  const modal = document.querySelector(":modal");
  const blocker = modal && !encloses(modal, element) ? modal : cover;
  if (!blocker) {
    const inert = closest(element, "[inert]") || getComputedStyle(element).pointerEvents === "none";
    return inert
      ? new ToolError("disabled", `${describe(element)} takes no clicks at the moment. A dialog or a menu may be open.`)
      : new ToolError(
          "obscured",
          `${describe(element)} cannot be scrolled into view. Open the panel or menu that holds it.`,
        );
  }
  const layers = [...lineage(blocker)].filter((at) => !encloses(at, element));
  const dialog = layers
    .map((at) => (at.matches("dialog,[role$=dialog]") ? at : at.querySelector("dialog[open],[role$=dialog]")))
    .find(Boolean);
  const named =
    dialog ??
    layers.find((at) => at.matches(CONTROL_SELECTOR) || authoredName(at)) ??
    layers.find(renderedText) ??
    blocker;
  const name =
    accessibleName(named, roleOf(named)) ||
    normalizeSpace(renderedText(named)) ||
    named.getAttribute("title") ||
    named.getAttribute("id") ||
    named.classList[0] ||
    "";
  const what = `${roleOf(named) || `<${named.localName}>`} "${name}"`;
  return new ToolError(
    "obscured",
    `${describe(element)} is covered by ${what} (e${refFor(named)}). Close or move that first.`,
  );
}

/** The linear part of every transform between an element and the screen.
 * @param {Element} element */
function accumulatedTransform(element) {
  let matrix = new DOMMatrix().scale(element.currentCSSZoom);
  for (let /** @type {Element | null} */ at = element; at; at = parentOf(at)) {
    const { transform, rotate, scale } = getComputedStyle(at);
    const turned = /^-?[\d.]+deg$/.test(rotate) ? `rotate(${rotate})` : "";
    const scaled = scale === "none" ? "" : `scale(${scale.split(" ").slice(0, 2)})`;
    const { a, b, c, d } = new DOMMatrix(`${turned} ${scaled} ${transform === "none" ? "" : transform}`.trim());
    matrix = new DOMMatrix([a, b, c, d, 0, 0]).multiply(matrix);
  }
  return matrix;
}

/** Maps a point inside a frame to this document. A transform keeps a box's centre at the centre.
 * @param {HTMLElement} frame @returns {DOMMatrix} */
export function frameMatrix(frame) {
  const box = frame.getBoundingClientRect();
  const style = getComputedStyle(frame);
  const left = frame.clientLeft + parseFloat(style.paddingLeft) - frame.offsetWidth / 2;
  const top = frame.clientTop + parseFloat(style.paddingTop) - frame.offsetHeight / 2;
  const centre = new DOMMatrix().translate(box.left + box.width / 2, box.top + box.height / 2);
  return centre.multiply(accumulatedTransform(frame)).translate(left, top);
}

/** Where a point inside a frame is in this document, scrolled into view and uncovered.
 * @param {HTMLElement} frame @param {Point} inner @returns {Promise<Point>} */
export async function pointThroughFrame(frame, inner) {
  await waitForStable(frame);
  const locate = () => frameMatrix(frame).transformPoint(inner);
  /** @type {Element | null} */
  let cover = null;
  for (const [attempt, height] of [NaN, NaN, 0.5, 0.9, 0.1].entries()) {
    if (attempt === 1) frame.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
    if (attempt > 1) {
      for (const at of lineage(frame))
        at.scrollBy({ top: locate().y - innerHeight * height, left: locate().x - innerWidth / 2, behavior: "instant" });
    }
    if (attempt) await nextFrame();
    const { x, y } = locate();
    const hit = elementAt(x, y);
    if (hit === frame) return { x, y };
    if (hit && !encloses(hit, frame)) cover ??= hit;
  }
  throw obscured(frame, cover);
}
