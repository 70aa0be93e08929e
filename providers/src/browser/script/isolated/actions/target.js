// Resolves the target of input: checks it, finds its point, describes it for the policy and guards it.

import { clickablePoint, frameMatrix, pointInView } from "./actionability.js";
import { ToolError, elementAt, encloses, focusedElement, pause, queryAllDeep, referenced } from "../dom/utils.js";
import { activatedBy, factsOf, fieldsAround, valuesDigest, wordsDigest } from "./control_facts.js";
import { MAX_SHOWN_VALUE_CHARS, fieldChanges, rememberValues, shownValue, toggling } from "./field_changes.js";
import { confirmationFacts, rowText } from "./surroundings.js";
import { isTerminal, shownLine, typedLine, untilEchoed, watchTerminal } from "./terminal.js";
import { isSameName } from "../a11y/tooltips.js";
import { fieldIn, fieldKind, watchesKeys } from "./fill.js";
import { armGuard, observedInput } from "./input_guard.js";
import { isBlockEditor } from "../editors/kinds.js";
import { focusBlocks } from "../editors/writing.js";
import { frameNumbers } from "../snapshot/lines.js";
import { acceptHoverEffects, watchHover } from "./hover_effects.js";
import { controlAt, offsetInView, reachOffset, viewportPoint } from "./points.js";
import { accessibleName } from "../a11y/accessible_name.js";
import { describe, identify, isAnchored, isDrawn, noteTarget, revealRef, targetFor } from "../snapshot/refs.js";
import { locatorOf } from "./locator.js";
import { iconName } from "../a11y/icons.js";
import { roleOf } from "../a11y/roles.js";
import { isRendered } from "../dom/visibility.js";
import { beginWatch, pageChangedSinceBegin } from "./settle.js";
import { checkedState, isDisabled } from "../a11y/states.js";

/** How long a disabled control is waited for. A form often enables its button a moment after the last field. */
const ENABLED_TIMEOUT = 250;
const MAX_REDRAWS = 3;

/** What the action in progress is about. */
export const action = {
  /** @type {Element} */
  target: document.documentElement,
  /** @type {Element} */
  field: document.documentElement,
  /** The state of a tick box before it was clicked.
   * @type {string | null} */
  checked: null,
  submits: false,
  /** What the target and its row said. */
  identity: "",
  /** Where the focus was before a key.
   * @type {Element | null} */
  focus: null,
  /** The text around the passage that a fill replaces.
   * @type {import("./passage.js").Kept | null} */
  kept: null,
  /** The focus was put on the target for this action. */
  gotFocus: false,
};

/** The focused element, or the option that the arrow keys have reached in it. */
function activeItem() {
  const focused = focusedElement();
  return focused && (referenced(focused, "aria-activedescendant")[0] ?? focused);
}

/** Where the last action moved the focus, if it was a key. Said only once. */
export function takeKeyFocus() {
  const before = action.focus;
  action.focus = null;
  const now = before && activeItem();
  return now === before ? null : now;
}

/** @param {Element} element @param {"click" | "key" | null} input @param {Element} [field] */
function setActionTarget(element, input, field = element) {
  const control = factsOf(field);
  const worked = activatedBy(element);
  const toggles = input === "click" && /^(checkbox|switch|radio)$/.test(roleOf(worked));
  const checked = toggles ? checkedState(worked) : null;
  const settled = checked === "true" && roleOf(worked) === "radio";
  Object.assign(action, {
    target: element,
    field,
    checked: settled ? null : checked,
    submits: control.submits || control.enterSubmits,
    identity: toggles ? describe(element) + rowText(element) : "",
    focus: input === "key" ? activeItem() : null,
    kept: null,
    gotFocus: false,
  });
  noteTarget(element);
  if (input !== "key") watchHover(element);
  const unchanged = () =>
    control.role === "document" || isSameName(worked, control.name, accessibleName(worked, control.role));
  if (input) armGuard(input, element, unchanged);
  beginWatch({
    mayOpen: input === "click" && !/^(checkbox|switch|radio|option|combobox|menuitem.+)$/.test(control.role),
  });
  const icon = control.name || control.textEntry || control.role === "document" ? "" : iconName(worked);
  const asks = control.form || !control.href;
  const { form, fields } = fieldsAround(field);
  if (control.terminal) watchTerminal(field);
  else rememberValues(fields);
  const held = control.terminal ? shownLine(field) : control.textEntry && !control.secret ? shownValue(field) : "";
  const identity = identify(element);
  return {
    control,
    locator: locatorOf(field, field === element ? identity : identify(field)),
    description: describe(element, identity) + (icon && ` [icon=${icon}]`),
    row: rowText(element),
    ...(input && confirmationFacts(element, control.question ? control.form?.action : undefined)),
    text: held.slice(0, MAX_SHOWN_VALUE_CHARS),
    typed: typedLine(field),
    changes:
      checked !== null && !settled ? toggling(worked, checked) : asks && !control.terminal ? fieldChanges(form) : [],
    digest: [asks ? valuesDigest(field) : 0, wordsDigest(field, control.dialog ?? control.question)],
  };
}

/** @param {Element} element */
async function waitForEnabled(element) {
  for (let waited = 0; isDisabled(element); waited += 50) {
    if (waited >= ENABLED_TIMEOUT)
      throw new ToolError(
        "disabled",
        `${describe(element)} is disabled. Something else may have to be filled in first.`,
      );
    await pause(50);
  }
}

/** @typedef {"click" | "point" | "drop" | "fill" | "choose"} Purpose @typedef {import("./actionability.js").Point} Point */

/** Brings a ref's element to where the pointer can reach it.
 * @param {number} ref @param {(element: Element) => Promise<Point>} reach @returns {Promise<{element: Element, point: Point}>} */
async function reachRef(ref, reach) {
  for (let attempt = 1; ; attempt++) {
    await revealRef(ref);
    const element = targetFor(ref);
    try {
      watchHover(element);
      const point = await reach(element);
      // Waiting and scrolling gave the page time to change.
      acceptHoverEffects(true);
      targetFor(ref);
      return { element, point };
    } catch (error) {
      // A virtual list may have drawn its rows anew meanwhile.
      if (attempt === MAX_REDRAWS || !isAnchored(ref) || isDrawn(ref)) throw error;
    }
  }
}

/** @param {{ref: number, purpose: Purpose}} request */
export async function resolveRef({ ref, purpose }) {
  const onlyPoints = purpose === "point" || purpose === "drop";
  const { element, point } = await reachRef(ref, async (found) => {
    if (!onlyPoints) await waitForEnabled(purpose === "fill" ? fieldIn(found) : found);
    return clickablePoint(found, onlyPoints || purpose === "choose" ? "anywhere" : "itself");
  });
  const field = purpose === "fill" ? fieldIn(element) : element;
  const suggests = purpose === "choose" && element instanceof HTMLInputElement && !!element.list;
  const kind = suggests
    ? "list"
    : purpose === "fill" || element instanceof HTMLSelectElement
      ? fieldKind(field)
      : undefined;
  const clicked = purpose === "click" || kind === "editor";
  return {
    ...setActionTarget(element, clicked ? "click" : null, field),
    point,
    kind,
    watchesKeys: purpose === "fill" && watchesKeys(field),
  };
}

/** Where an offset from a ref's corner, or from the viewport's, is once it has been scrolled into view.
 * @param {{ref?: number, at: Point, purpose: Purpose}} request @returns {Promise<Point>} */
export async function offsetPoint({ ref, at, purpose }) {
  if (ref === undefined) return viewportPoint(at);
  return (await reachRef(ref, (element) => reachOffset(element, at, purpose))).point;
}

/** Where a ref or an offset can be reached without scrolling, if anywhere.
 * @param {{ref?: number, at?: Point}} request @returns {Point | undefined} */
export function placeInView({ ref, at }) {
  if (ref === undefined) return at && viewportPoint(at);
  if (isAnchored(ref) && !isDrawn(ref)) return undefined;
  return at ? offsetInView(targetFor(ref), at) : pointInView(targetFor(ref));
}

/** The control under a point, or the frame to look in next.
 * @param {{point: Point, purpose: Purpose}} request */
export async function resolvePoint({ point, purpose }) {
  const element = controlAt(elementAt(point.x, point.y) ?? document.documentElement);
  const input = purpose === "click" ? "click" : null;
  if (!element) return { ...setActionTarget(document.documentElement, input), description: "the background", point };
  if (roleOf(element) !== "iframe") {
    if (purpose === "click") await waitForEnabled(element);
    const kind = element instanceof HTMLSelectElement ? fieldKind(element) : undefined;
    return { ...setActionTarget(element, input), point, kind };
  }
  const { x, y } = frameMatrix(/** @type {HTMLElement} */ (element))
    .inverse()
    .transformPoint(point);
  return { frame: frameNumbers.get(element) ?? -1, point: { x, y } };
}

/** The element that keys go to, or the frame to look in next.
 * @param {{ref?: number}} request */
export async function resolveFocus({ ref }) {
  const before = focusedElement();
  if (ref !== undefined) {
    const element = targetFor(ref);
    await waitForEnabled(element);
    if (isBlockEditor(element) && !(before && encloses(element, before))) await focusBlocks(element);
    const active = focusedElement();
    if (!active || !encloses(element, active)) {
      const inner = element.querySelector("input,textarea,button,a[href],[tabindex]");
      for (const candidate of [element, inner])
        if (focusedElement() === active) /** @type {HTMLElement | null} */ (candidate)?.focus();
      if (focusedElement() === active)
        throw ToolError.invalid(
          `${describe(element)} does not take the focus. Click it, then try again without a ref.`,
        );
    }
  }
  const focused = focusedElement();
  if (focused && isTerminal(focused)) await untilEchoed(focused);
  const element = focusedElement() ?? document.documentElement;
  if (roleOf(element) === "iframe") return { frame: frameNumbers.get(element) ?? -1 };
  const target = setActionTarget(element, "key");
  action.gotFocus = element !== before;
  return target;
}

/** Where the target can be reached now, if the pointer is no longer on it. */
export function slippedTo() {
  const { left, top, right, bottom } = action.target.getBoundingClientRect();
  const { x, y } = observedInput.pointer;
  return x < left || x > right || y < top || y > bottom ? pointInView(action.target) : null;
}

/** Fails if the click or key plainly came to nothing. */
export function checkEffect() {
  const { target, checked, submits } = action;
  const { invalid } = observedInput;
  Object.assign(action, { checked: null, submits: false });
  if (invalid && submits) throw ToolError.invalid(`The form was not sent. ${invalid} Mend that and submit again.`);
  const worked = activatedBy(target);
  if (checked === null || !worked.isConnected || checkedState(worked) !== checked || !observedInput.plainClick) return;
  // The box may now stand for the next record, or the page may be asking first.
  const asks = () => queryAllDeep("dialog[open],[role$=dialog]").some((at) => isRendered(at) && !encloses(at, target));
  if (pageChangedSinceBegin() && (describe(target) + rowText(target) !== action.identity || asks())) return;
  throw new ToolError(
    "disabled",
    `${describe(worked)} was clicked, but the page kept it ${checked === "true" ? "checked" : "unchecked"}.`,
  );
}
