// Swallows input that is about to land on the wrong element. Since the target was resolved, the page may have put
// something else under the pointer, or moved the focus.

import { hitsTarget } from "./actionability.js";
import { acceptHoverEffects } from "./hover_effects.js";
import { elementAt, focusedElement, runsScripts } from "../dom/utils.js";
import { mutations } from "../dom/mutations.js";
import { describe } from "../snapshot/refs.js";
import { takesText } from "../a11y/roles.js";
import { isSecret, reportSecretInput } from "../a11y/secrets.js";
import { isTerminal } from "./terminal.js";
import { isRendered } from "../dom/visibility.js";

const POINTER_EVENTS = [
  "pointerdown",
  "mousedown",
  "touchstart",
  "pointerup",
  "touchend",
  "mouseup",
  "click",
  "auxclick",
  "dblclick",
  "contextmenu",
];
const KEY_EVENTS = ["keydown", "keypress", "beforeinput", "keyup"];
const NEEDS_WHOLE_CLICK = ":is(button,a[href],input,summary,[role=button],[role=checkbox]):not([aria-haspopup])";
/** When a guard expires, so that one that was never disarmed does not swallow a person's input later on. */
const GUARD_TIMEOUT = 10_000;

/**
 * @typedef {object} Guard
 * @property {"click" | "key" | "text"} input One click, one key, or typing that may run on into the next field.
 * @property {Element} element
 * @property {() => boolean} unchanged Whether the element is still what was judged.
 * @property {number} until
 * @property {{rect: string, mutations: number, leftField: boolean}} [press] How things stood as the button went down.
 * @property {"waiting" | "passed" | "swallowed"} outcome
 */

/** @type {Guard | null} */
let guard = null;
export const observedInput = {
  pointerMoves: 0,
  pointer: { x: 0, y: 0 },
  /** The last press was a single one of the main button. */
  plainClick: true,
  /** The first field that kept the browser from sending a form.
   * @type {string | null} */
  invalid: null,
};

/** Installs the guard's listeners, ahead of the page's. Calling it again does no harm. */
export function installGuard() {
  addEventListener("pointerdown", endHover, true);
  for (const type of POINTER_EVENTS) addEventListener(type, checkPointer, true);
  for (const type of KEY_EVENTS) addEventListener(type, checkKey, true);
  addEventListener("pointermove", countMove, true);
  for (const type of ["keydown", "input"]) addEventListener(type, reportSecretInput, true);
  addEventListener("paste", refuseBrowserPaste, true);
  addEventListener("invalid", noteInvalid, true);
}

/** @param {Guard["input"]} input @param {Element} element @param {() => boolean} unchanged */
export function armGuard(input, element, unchanged) {
  if (!runsScripts()) return;
  installGuard();
  guard = { input, element, unchanged, until: performance.now() + GUARD_TIMEOUT, outcome: "waiting" };
  observedInput.invalid = null;
}

/** @returns {Guard["outcome"] | undefined} */
export function disarmGuard() {
  const outcome = guard?.outcome;
  guard = null;
  return outcome;
}

/** @param {Event} event @returns {Guard | null} */
const guardFor = (event) => (event.isTrusted && guard && performance.now() < guard.until ? guard : null);

/** @param {Event} event */
function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** @param {Event} event */
function checkPointer(event) {
  const armed = guardFor(event);
  if (armed?.input !== "click") return;
  const { clientX, clientY, button, detail } = /** @type {MouseEvent} */ (event);
  const { element, press } = armed;
  const rect = () => JSON.stringify(element.getBoundingClientRect());
  if (event.type === "mousedown") observedInput.plainClick = button === 0 && detail < 2;
  if (armed.outcome === "waiting") {
    armed.outcome = hitsTarget(element, elementAt(clientX, clientY)) && armed.unchanged() ? "passed" : "swallowed";
    const focused = focusedElement();
    const leftField = !!focused && takesText(focused) && element.matches(NEEDS_WHOLE_CLICK);
    armed.press = { rect: rect(), mutations: mutations.count, leftField };
  } else if (event.type === "pointerup" && press) {
    // A hover style, or the message of a field that was left, can push the element away, and then there is no click.
    const unanswered = press.leftField || press.mutations === mutations.count;
    const slipped = unanswered && isRendered(element) && rect() !== press.rect;
    if (slipped && !hitsTarget(element, elementAt(clientX, clientY))) armed.outcome = "swallowed";
    armed.press = undefined;
  }
  if (armed.outcome === "swallowed") swallow(event);
}

/** @param {Event} event */
function checkKey(event) {
  const armed = guardFor(event);
  if (!armed || armed.input === "click") return;
  const focused = focusedElement();
  if (armed.input === "key" && armed.outcome === "waiting") {
    armed.outcome = focused === armed.element && armed.unchanged() ? "passed" : "swallowed";
  } else if (armed.input === "text" && armed.outcome !== "swallowed" && event.type !== "keyup") {
    const isAlike = (/** @type {Element} */ field) =>
      takesText(field) && !isTerminal(field) && isSecret(field) === isSecret(armed.element);
    armed.outcome = focused && (focused === armed.element || isAlike(focused)) ? "passed" : "swallowed";
  }
  if (armed.outcome === "swallowed") swallow(event);
}

/** What changes from the press on is no effect of hovering. */
function endHover() {
  acceptHoverEffects(false);
}

/** @param {PointerEvent} event */
function countMove({ clientX, clientY }) {
  observedInput.pointer = { x: clientX, y: clientY };
  observedInput.pointerMoves++;
}

/** The browser's own clipboard is not the agent's. On Linux the middle button pastes from it.
 * @param {Event} event */
function refuseBrowserPaste(event) {
  if (event.isTrusted && mutations.acting) swallow(event);
}

/** @param {Event} event */
function noteInvalid(event) {
  const field = /** @type {HTMLInputElement} */ (event.target);
  if (guard && field.form && !field.form.hasAttribute("novalidate")) {
    observedInput.invalid ??= `${describe(field)}: ${isSecret(field) ? "not valid" : field.validationMessage}`;
  }
}
