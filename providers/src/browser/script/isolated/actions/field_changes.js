// What the agent has changed in a page's fields, old and new, for the person who is asked.

import { accessibleName, nearbyText } from "../a11y/accessible_name.js";
import { isNativeField, takesText } from "../a11y/roles.js";
import { isSecret } from "../a11y/secrets.js";
import { checkedState, editorText, valueOf } from "../a11y/states.js";
import { closest, encloses } from "../dom/utils.js";
import { rowOf, subjectOf } from "../snapshot/rows.js";

/** The most of a value that a person is shown. */
export const MAX_SHOWN_VALUE_CHARS = 32_000;
const MAX_CHANGES = 200;
const CODE_EDITOR_SELECTOR = ".CodeMirror,.monaco-editor,.ace_editor";

/** What each field held when the agent first came to it or to its form.
 * @type {Map<Element, string>} */
const originalValues = new Map();

/** The code editor that takes its keys through this text area.
 * @param {Element} field */
export const codeEditorOf = (field) =>
  field instanceof HTMLTextAreaElement ? field.closest(CODE_EDITOR_SELECTOR) : null;

/** A field's value as a person reads it. Of a code editor, the lines that it has drawn.
 * @param {Element} field @returns {string} */
export function shownValue(field) {
  const lines = codeEditorOf(field)?.querySelectorAll(".CodeMirror-line,.view-line,.ace_line");
  if (lines) {
    const top = (/** @type {Element} */ line) => line.getBoundingClientRect().top;
    const texts = [...lines].sort((a, b) => top(a) - top(b)).map((line) => line.textContent);
    return texts.join("\n").replaceAll("\u00a0", " ").replaceAll("\u200b", "");
  }
  if (field instanceof HTMLInputElement && takesText(field)) return field.value;
  return checkedState(field) ?? (isNativeField(field) ? valueOf(field) : editorText(field));
}

/** @param {Element} field */
export function fieldLabel(field) {
  const near = field.matches("[type=hidden i]") ? "" : nearbyText(field);
  return accessibleName(field, "textbox") || near || (field.getAttribute("name") ?? "");
}

/** Notes what the fields hold before any input reaches them.
 * @param {Element[]} fields */
export function rememberValues(fields) {
  for (const field of originalValues.keys()) if (!field.isConnected) originalValues.delete(field);
  for (const field of fields) if (!originalValues.has(field)) originalValues.set(field, shownValue(field));
}

/** The change that a click on a tick box or a switch is about to make.
 * @param {Element} toggle @param {string} checked */
export const toggling = (toggle, checked) => [
  { name: fieldLabel(toggle), old: checked, new: String(checked !== "true"), secret: false, hidden: false },
];

/** The changed fields that an input would send: those of its form, or else all but search boxes.
 * @param {Element | null} form @returns {{name: string, old: string, new: string, secret: boolean, hidden: boolean}[]} */
export function fieldChanges(form) {
  /** @param {Element} field */
  const belongs = (field) =>
    form
      ? /** @type {HTMLInputElement} */ (field).form === form || encloses(form, field)
      : !field.matches("[type=search i],[type=hidden i],[role=searchbox]") && !closest(field, "search,[role=search]");
  const changed = [...originalValues]
    .filter(([field]) => belongs(field) && !field.matches("[type=radio i]:not(:checked)"))
    .map(([field, old]) => ({ field, old, now: shownValue(field) }))
    .filter(({ old, now }) => old !== now);
  // An editor draws only a part of its text, and often keeps the whole in a text area that it hides.
  const hasCopy = changed.some(({ field }) => field.matches("textarea") && !field.checkVisibility());
  const kept = changed.filter(
    ({ field }) => !(hasCopy && (codeEditorOf(field) || (!isNativeField(field) && takesText(field)))),
  );
  return kept.slice(0, MAX_CHANGES).map(({ field, old, now }) => {
    const secret = isSecret(field);
    const shown = (/** @type {string} */ value) => (secret ? "" : value.slice(0, MAX_SHOWN_VALUE_CHARS));
    const label = fieldLabel(field);
    // The fields of a table all have their column's name.
    const isUnlabelled = !label || label === field.getAttribute("name");
    const row = field.matches(isUnlabelled ? "tr *" : "tr [type=checkbox i]") ? subjectOf(rowOf(field)) : "";
    const name =
      !row || label.includes(row) ? label : isUnlabelled && takesText(field) ? row : `${label} (${row})`.trim();
    // A cut must not hide a change far into a long text.
    let same = 0;
    if (Math.max(old.length, now.length) > MAX_SHOWN_VALUE_CHARS) while (old[same] === now[same]) same++;
    const from = (/** @type {string} */ value) => (same > 200 ? `…${value.slice(same - 200)}` : value);
    return { name, old: shown(from(old)), new: shown(from(now)), secret, hidden: field.matches("[type=hidden i]") };
  });
}
