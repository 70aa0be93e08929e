// Putting a value into a field, and reading it back.

import { Listens, listenersOf, shadowOf } from "../channel.js";
import { ToolError, focusedElement, isInputOrTextarea, lineage, nextTask } from "../dom/utils.js";
import { describe } from "../snapshot/refs.js";
import { isControl, roleOf, takesText } from "../a11y/roles.js";
import { isSecret } from "../a11y/secrets.js";
import { EDITOR_ROOT_SELECTOR, editorIn, editorRootOf, isBlockEditor } from "../editors/kinds.js";
import { fieldText, hasModel } from "../editors/models.js";
import { clearBlocks, focusBlocks, focusIn, selectBetween } from "../editors/writing.js";
import { NOTHING_KEPT } from "./passage.js";
import { isTerminal } from "./terminal.js";
import { isVisible } from "../dom/visibility.js";
import { isReadOnly } from "../a11y/states.js";

/** How to write a value for the fields that have a picker instead of typing.
 * @type {Record<string, string>} */
const PICKER_FORMATS = {
  ...{ date: "2027-03-04", time: "14:30", "datetime-local": "2027-03-04T14:30", month: "2027-03", week: "2027-W09" },
  ...{ color: "#ff8800", range: "a number within its range and step" },
};

/** The field that a fill of `element` goes to: itself, or the only one inside it.
 * @param {Element} element @returns {Element} */
export function fieldIn(element) {
  if (takesText(element) || editorRootOf(element) || hasPicker(element) || element instanceof HTMLSelectElement)
    return element;
  const editors = [element, ...element.querySelectorAll(EDITOR_ROOT_SELECTOR)].flatMap((at) => editorIn(at) ?? []);
  if (editors.length === 1) return editors[0];
  const inside = [...(shadowOf(element) ?? element).querySelectorAll("input,textarea,[contenteditable]")];
  const fields = inside.filter((field) => (takesText(field) || hasPicker(field)) && field.checkVisibility());
  if (fields.length === 1) return fields[0];
  if (/^(slider|spinbutton|textbox|searchbox)$/.test(roleOf(element))) return element;
  const tool = /^(combobox|listbox)$/.test(roleOf(element)) ? "browser_select" : "browser_click";
  throw ToolError.invalid(`${describe(element)} takes no text. Use ${tool}, or fill a textbox.`);
}

/** @param {Element} element @returns {element is HTMLInputElement} */
export const hasPicker = (element) =>
  element instanceof HTMLInputElement && Object.hasOwn(PICKER_FORMATS, element.type);

/** How a field takes its value.
 * @param {Element} field @returns {"text" | "editor" | "structured" | "picked" | "stepped" | "list"} */
export function fieldKind(field) {
  if (field instanceof HTMLSelectElement) return "list";
  if (hasPicker(field)) return "picked";
  if (isBlockEditor(field) || (hasModel(field) && !isTerminal(field))) return "structured";
  if (!takesText(field)) return /^(slider|spinbutton)$/.test(roleOf(field)) ? "stepped" : "editor";
  return field instanceof HTMLInputElement || (field instanceof HTMLTextAreaElement && !isOpaqueEditor(field))
    ? "text"
    : "editor";
}

/** Whether an editor takes keys through a field that nobody sees, and keeps its text where it cannot be read.
 * @param {Element} field */
export function isOpaqueEditor(field) {
  if (isTerminal(field)) return true;
  if (editorRootOf(field)) return !hasModel(field);
  const { width, height } = field.getBoundingClientRect();
  return field instanceof HTMLTextAreaElement && (width < 12 || height < 4);
}

/** Whether some script follows the keys, or each character has its own box, so that the text must be typed and not pasted.
 * @param {Element} field */
export const watchesKeys = (field) =>
  field.getAttribute("maxlength") === "1" ||
  [...lineage(field), document, window].some(
    (at) =>
      listenersOf(at) & Listens.keys || (at instanceof Element && at.matches("[onkeydown],[onkeyup],[onkeypress]")),
  );

/** @param {Element} field @param {string} text */
function checkLineBreaks(field, text) {
  if (field instanceof HTMLInputElement && /[\r\n]/.test(text))
    throw ToolError.invalid(`${describe(field)} holds one line. Leave out the line break, and press Enter after it.`);
}

/** @param {Element} field */
function checkWritable(field) {
  const hint = editorRootOf(field) ? "" : " Click it to see whether it opens a picker.";
  if (isReadOnly(field)) throw new ToolError("disabled", `${describe(field)} is read-only.${hint}`);
}

/** Fails unless the focused element can be typed into: a field, or something such as a canvas that hears keys.
 * @param {Element} element @param {string} text */
export function checkTypable(element, text) {
  const hearsKeys = !isControl(roleOf(element)) && watchesKeys(element);
  if (!takesText(element) && !editorRootOf(element) && !hearsKeys)
    throw ToolError.invalid(
      `The focus is on ${describe(element)}, which takes no text. Give a field's ref, or click one first.`,
    );
  checkLineBreaks(element, text);
  checkWritable(element);
}

/** Focuses the field with its text selected: all of it, or all but what is to be kept.
 * @param {Element} field @param {string} [text] What is about to be typed.
 * @param {import("./passage.js").Kept | null} [kept] @returns {Promise<{field: Element, empty: boolean}>} */
export async function enterField(field, text = "", kept = null) {
  checkLineBreaks(field, text);
  if (isBlockEditor(field)) await focusBlocks(field);
  const focused = () => !!focusIn(field);
  if (!focused()) {
    const before = focusedElement();
    /** @type {HTMLElement} */ (field).focus({ preventScroll: true });
    // Masks place the caret a moment after the focus arrives.
    if (watchesKeys(field)) await nextTask();
    // A search box may hand over to a larger one that takes its place.
    const heir = focusedElement();
    const tookOver = heir && heir !== before && !focused() && takesText(heir) && !isVisible(field);
    if (tookOver && isSecret(heir) === isSecret(field)) field = heir;
  }
  checkWritable(field);
  if (!focused())
    throw new ToolError("obscured", `${describe(field)} does not take the focus. A dialog may be holding it.`);
  if (!kept && isBlockEditor(field)) await clearBlocks(field);
  else if (kept || fieldKind(field) === "structured") await selectBetween(field, kept ?? NOTHING_KEPT);
  else if (isInputOrTextarea(field)) field.select();
  return { field, empty: !currentText(field) };
}

/** A copy of the field, to see what it makes of a text.
 * @param {HTMLInputElement} field @param {string} text */
export const asPicked = (field, text) =>
  Object.assign(/** @type {HTMLInputElement} */ (field.cloneNode()), { value: text.trim() });

/** Sets a date, a colour or a range, as its picker would.
 * @param {Element} element @param {string} text */
export function pickValue(element, text) {
  const field = /** @type {HTMLInputElement} */ (element);
  const [trial, wanted] = [asPicked(field, text), text.trim()];
  const kept =
    field.type === "range"
      ? wanted !== "" && Number(trial.value) === Number(wanted)
      : field.type === "color"
        ? trial.value === wanted.toLowerCase()
        : !!trial.value || !wanted;
  if (!kept)
    throw ToolError.invalid(`${describe(field)} does not take "${text}". Write it like ${PICKER_FORMATS[field.type]}.`);
  if (trial.validity.rangeOverflow || trial.validity.rangeUnderflow) {
    throw ToolError.invalid(`${describe(field)} does not take "${text}": ${trial.validationMessage}`);
  }
  field.value = trial.value;
  announceChange(field);
  if (field.type === "range") releaseSlider(field);
}

/** Ends a slider's move as a key and as a pointer would, since many pages send the value only then.
 * @param {HTMLInputElement} slider */
function releaseSlider(slider) {
  const { left, top, width, height } = slider.getBoundingClientRect();
  const [min, max] = [Number(slider.min || 0), Number(slider.max || 100)];
  const share = (slider.valueAsNumber - min) / (max - min) || 0;
  const spread = { bubbles: true, composed: true };
  const pointer = { ...spread, clientX: left + width * share, clientY: top + height / 2 };
  slider.dispatchEvent(new KeyboardEvent("keyup", { ...spread, key: "ArrowRight", code: "ArrowRight", keyCode: 39 }));
  slider.dispatchEvent(new PointerEvent("pointerup", { ...pointer, pointerType: "mouse", isPrimary: true }));
  slider.dispatchEvent(new MouseEvent("mouseup", pointer));
}

/** @param {Element} field */
export function announceChange(field) {
  field.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  field.dispatchEvent(new Event("change", { bubbles: true }));
}

/** @param {Element} field @returns {string} */
export function currentText(field) {
  const isNative = isInputOrTextarea(field);
  return (isNative ? null : field.getAttribute("aria-valuenow")) ?? fieldText(field);
}
