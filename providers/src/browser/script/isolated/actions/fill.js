// Putting a value into a field, and reading it back.

import { Listens, listenersOf, shadowOf } from "../channel.js";
import { ToolError, encloses, focusedElement, folded, lineage, nextTask } from "../dom/utils.js";
import { describe } from "../snapshot/refs.js";
import { roleOf, takesText } from "../a11y/roles.js";
import { isSecret } from "../a11y/secrets.js";
import { codeEditorOf } from "./field_changes.js";
import { isTerminal } from "./terminal.js";
import { pageChangedSinceBegin } from "./settle.js";
import { isVisible } from "../dom/visibility.js";
import { editorText, isReadOnly } from "../a11y/states.js";

/** How to write a value for the fields that have a picker instead of typing.
 * @type {Record<string, string>} */
const PICKER_FORMATS = {
  ...{ date: "2027-03-04", time: "14:30", "datetime-local": "2027-03-04T14:30", month: "2027-03", week: "2027-W09" },
  ...{ color: "#ff8800", range: "a number within its range and step" },
};

/** The field that a fill of `element` goes to: itself, or the only one inside it.
 * @param {Element} element @returns {Element} */
export function fieldIn(element) {
  if (takesText(element) || hasPicker(element) || element instanceof HTMLSelectElement) return element;
  const inside = [...(shadowOf(element) ?? element).querySelectorAll("input,textarea,[contenteditable]")];
  const fields = inside.filter((field) => (takesText(field) || hasPicker(field)) && field.checkVisibility());
  if (fields.length === 1) return fields[0];
  if (/^(slider|spinbutton|textbox|searchbox)$/.test(roleOf(element))) return element;
  const tool = /^(combobox|listbox)$/.test(roleOf(element)) ? "browser_select" : "browser_click";
  throw new ToolError("invalid_argument", `${describe(element)} takes no text. Use ${tool}, or fill a textbox.`);
}

/** @param {Element} element @returns {element is HTMLInputElement} */
const hasPicker = (element) => element instanceof HTMLInputElement && Object.hasOwn(PICKER_FORMATS, element.type);

/** How a field takes its value.
 * @param {Element} field @returns {"text" | "editor" | "picked" | "stepped" | "list"} */
export function fieldKind(field) {
  if (field instanceof HTMLSelectElement) return "list";
  if (hasPicker(field)) return "picked";
  if (!takesText(field)) return /^(slider|spinbutton)$/.test(roleOf(field)) ? "stepped" : "editor";
  // Code editors take keys through a text area that nobody sees.
  const { width, height } = field.getBoundingClientRect();
  const proxy =
    field instanceof HTMLTextAreaElement && (width < 12 || height < 4 || !!codeEditorOf(field) || isTerminal(field));
  return proxy || /** @type {HTMLElement} */ (field).isContentEditable ? "editor" : "text";
}

/** Whether some script follows the keys, or each character has its own box, so that the text must be typed and not pasted.
 * @param {Element} field */
export const watchesKeys = (field) =>
  field.getAttribute("maxlength") === "1" ||
  [...lineage(field), document, window].some(
    (at) =>
      listenersOf(at) & Listens.keys || (at instanceof Element && at.matches("[onkeydown],[onkeyup],[onkeypress]")),
  );

/** Focuses the field with all of its text selected.
 * @param {Element} field @param {string} [text] What is about to be typed.
 * @returns {Promise<{field: Element, empty: boolean}>} */
export async function enterField(field, text = "") {
  if (field instanceof HTMLInputElement && /[\r\n]/.test(text)) {
    throw new ToolError(
      "invalid_argument",
      `${describe(field)} holds one line. Leave out the line break; submit presses Enter.`,
    );
  }
  const focused = () => {
    const active = focusedElement();
    return !!active && (encloses(field, active) || (takesText(active) && encloses(active, field)));
  };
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
  if (isReadOnly(field))
    throw new ToolError("disabled", `${describe(field)} is read-only. Click it to see whether it opens a picker.`);
  if (!focused())
    throw new ToolError("obscured", `${describe(field)} does not take the focus. A dialog may be holding it.`);
  if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) field.select();
  return { field, empty: !currentText(field) };
}

/** A copy of the field, to see what it makes of a text.
 * @param {HTMLInputElement} field @param {string} text */
const asPicked = (field, text) =>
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
    throw new ToolError(
      "invalid_argument",
      `${describe(field)} does not take "${text}". Write it like ${PICKER_FORMATS[field.type]}.`,
    );
  if (trial.validity.rangeOverflow || trial.validity.rangeUnderflow) {
    throw new ToolError("invalid_argument", `${describe(field)} does not take "${text}": ${trial.validationMessage}`);
  }
  field.value = trial.value;
  announceChange(field);
}

/** @param {Element} field */
export function announceChange(field) {
  field.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  field.dispatchEvent(new Event("change", { bubbles: true }));
}

/** @param {Element} field @returns {string} */
export function currentText(field) {
  if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) return field.value;
  return field.getAttribute("aria-valuenow") ?? editorText(field);
}

/** Fails unless the field now holds `text`, give or take its formatting.
 * @param {Element} target @param {Element} original @param {string} text */
export function checkValue(target, original, text) {
  const active = focusedElement();
  // The page may have drawn a new field in place of the old one, or moved on to another page.
  const field = original.isConnected ? original : active && takesText(active) ? active : null;
  if (!field) return;
  const held = currentText(field);
  if (holds(held, text) || (hasPicker(field) && held === asPicked(field, text).value)) return;
  const editor = field instanceof HTMLTextAreaElement && fieldKind(field) === "editor";
  if (
    editor &&
    [target, ...[...lineage(field)].slice(1, 4)].some((at) =>
      comparableText(editorText(at)).includes(comparableText(text.split("\n").at(-1) ?? "")),
    )
  )
    return;
  // A terminal takes keys through a field that nobody sees, and draws them itself.
  if (
    !isVisible(field) &&
    pageChangedSinceBegin() &&
    comparableText(editorText(document.body)).includes(comparableText(text))
  )
    return;
  // A code may be spread over one box for each character.
  const boxes = [...lineage(field)].slice(1, 4).map((at) => [...at.querySelectorAll("input")].map((box) => box.value));
  if (held.length === 1 && boxes.some((values) => values.length > 1 && holds(values.join(""), text))) return;
  // A field for tags moves each one out of itself.
  const nearby = [...lineage(field)].slice(1, 3).filter((at) => at.clientHeight < 200 && at instanceof HTMLElement);
  const around = nearby.map((at) => comparableText(editorText(at) + held));
  const tags = text.split(/[,;]/).map(comparableText);
  if (tags.length > 1 && tags[0] && around.some((words) => tags.every((tag) => words.includes(tag)))) return;
  const kept = !held ? "stayed empty" : isSecret(field) ? "kept something else" : `kept "${held}"`;
  const limit = field.getAttribute("maxlength");
  const why =
    limit && text.length > Number(limit) ? ` It takes at most ${limit} characters.` : " Try another value or format.";
  const details = held ? ["other_value_kept"] : [];
  throw new ToolError("invalid_argument", `${describe(field)} did not take the text: it ${kept}.${why}`, details);
}

/** @param {string} text */
const comparableText = (text) => folded(text.normalize("NFKC")).replace(/[^\p{L}\p{N}\p{Extended_Pictographic}]/gu, "");

/** @param {string} held @param {string} text */
function holds(held, text) {
  if (folded(held) === folded(text)) return true;
  const withUnit = /\d$/.test(text) && held.startsWith(text) && /^ ?\p{L}{1,3}$/u.test(held.slice(text.length));
  if (withUnit || held.replace(/^https?:\/\//, "") === text) return true;
  if (!text.trim())
    return !comparableText(held) || (/^\D*(\+\d{1,3}\D*|0([.,]0+)?\D*)?$/.test(held) && !/\p{Ll}{3}/u.test(held));
  if (/^-?\d+(\.\d+)?$/.test(text.trim()) && /^[^\d]{0,4}[\d,\s]+\.\d+[^\d]{0,4}$/.test(held)) {
    return Number(held.replace(/[^\d.-]/g, "")) === Number(text);
  }
  if (/^-?\d+\.\d+$/.test(text.trim()) && /^-?\d+$/.test(held)) return Number(held) === Number(text);
  if (/^-\d/.test(text) && !/[-−(]/.test(held)) return false;
  // A mask may respell the separators of a number, but no other sign may go.
  const signs = text.normalize("NFKC").match(/\p{L}{2}/u.test(text) ? /[^\p{L}\p{N}\s-]/gu : /[@#&*_=!?<>]/g) ?? [];
  if (signs.some((sign) => !held.normalize("NFKC").replace(/[‘’]/g, "'").replace(/[“”]/g, '"').includes(sign)))
    return false;
  const [kept, wanted] = [comparableText(held), comparableText(text)];
  // A mask may add a dialling code or leading zeros, and a suggestion may complete the text.
  const active = /** @type {HTMLInputElement | null} */ (focusedElement());
  const completed = active?.selectionStart === text.length && kept.startsWith(wanted);
  const padded = /^\d+$/.test(wanted) && kept.includes(wanted) && kept.length <= wanted.length + 3 && /\D/.test(held);
  return (
    !!wanted &&
    (kept === wanted || completed || padded || (/\d/.test(wanted) && digitGroups(held) === digitGroups(text)))
  );
}

/** @param {string} text */
const digitGroups = (text) =>
  folded(text)
    .replace(/\b0+(?=\d)/g, "")
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .trim();
