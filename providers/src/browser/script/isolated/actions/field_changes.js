// What the agent has changed in a page's fields, old and new, for the person who is asked.

import { accessibleName, nearbyText } from "../a11y/accessible_name.js";
import { isEditingHost, isNativeField, takesText } from "../a11y/roles.js";
import { isSecret } from "../a11y/secrets.js";
import { checkedState, valueOf } from "../a11y/states.js";
import { closest, encloses } from "../dom/utils.js";
import { EDITOR_INPUT_SELECTOR, editorRootOf } from "../editors/kinds.js";
import { fieldText, hasModel } from "../editors/models.js";
import { rowOf, subjectOf } from "../snapshot/rows.js";

/** @typedef {{name: string, old: string, new: string, secret: boolean, hidden: boolean}} Change */

/** The most of a value that a person is shown. */
export const MAX_SHOWN_VALUE_CHARS = 32_000;
const MAX_CHANGES = 200;

/** What each field held when the agent first came to it or to its form.
 * @type {Map<Element, string>} */
const originalValues = new Map();
/** The same for the options of lists that take several choices. A picker made of two lists moves options into one,
 * and selects them only as its form is sent.
 * @type {WeakMap<Element, string>} */
const originalOptions = new WeakMap();

/** @param {Element} field */
const optionsOf = (field) =>
  field instanceof HTMLSelectElement && field.multiple && field.name
    ? [...field.options].map(({ label }) => label).join(", ")
    : "";

/** The code editor that stands in for a hidden text area. Many write their text into it only as its form is sent.
 * @param {Element} field @returns {Element | undefined} */
export function editorBehind(field) {
  if (!(field instanceof HTMLTextAreaElement) || editorRootOf(field) || field.checkVisibility()) return undefined;
  const beside = [field.nextElementSibling, field.previousElementSibling];
  const editors = beside.flatMap((box) => box?.querySelector(EDITOR_INPUT_SELECTOR) ?? []);
  const copies = [field.value, originalValues.get(field)];
  return editors.find((editor) => hasModel(editor) && copies.includes(originalValues.get(editor)));
}

/** A field's value as a person reads it.
 * @param {Element} field @returns {string} */
export function shownValue(field) {
  const editor = editorBehind(field);
  if (editor) return fieldText(editor);
  if (field instanceof HTMLInputElement && takesText(field)) return field.value;
  return checkedState(field) ?? (isNativeField(field) ? valueOf(field) : fieldText(field));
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
  for (const field of fields.filter((field) => !originalValues.has(field))) {
    originalValues.set(field, shownValue(field));
    originalOptions.set(field, optionsOf(field));
  }
}

/** The change that a click on a tick box or a switch is about to make.
 * @param {Element} toggle @param {string} checked */
export const toggling = (toggle, checked) => [
  { name: fieldLabel(toggle), old: checked, new: String(checked !== "true"), secret: false, hidden: false },
];

/** The changed fields that an input would send: those of its form, or else all but search boxes.
 * @param {Element | null} form @returns {Change[]} */
export function fieldChanges(form) {
  /** @param {Element} field */
  const belongs = (field) =>
    form
      ? /** @type {HTMLInputElement} */ (field).form === form || encloses(form, field)
      : !field.matches("[type=search i],[type=hidden i],[role=searchbox]") && !closest(field, "search,[role=search]");
  return [...changesOf(belongs), ...framedEditorChanges(form)];
}

/** The changes of this document's editors, for the document that frames it. */
export const editorChanges = () => changesOf((field) => isEditingHost(field) || !!editorRootOf(field));

/** TinyMCE and Gutenberg keep their text in a frame, and their buttons outside it.
 * @param {Element | null} form @returns {Change[]} */
function framedEditorChanges(form) {
  const frames = window.length ? [...(form ?? document).querySelectorAll("iframe")] : [];
  // Only a frame of the same origin has a document here, and it shares this isolated world.
  return frames.flatMap(
    (frame) => /** @type {any} */ (frame.contentDocument?.defaultView)?.tabherd?.editorChanges?.() ?? [],
  );
}

/** @param {(field: Element) => boolean} belongs @returns {Change[]} */
function changesOf(belongs) {
  const changed = [...originalValues]
    .filter(([field]) => belongs(field) && !field.matches("[type=radio i]:not(:checked)"))
    .map(([field, old]) => {
      const options = { old: originalOptions.get(field) ?? "", now: optionsOf(field) };
      return options.old === options.now ? { field, old, now: shownValue(field) } : { field, ...options };
    })
    .filter(({ old, now }) => old !== now);
  // An editor often keeps a copy in a text area that it hides, which has the label. That of rich text is its markup.
  const copies = changed.filter(({ field }) => field.matches("textarea") && !field.checkVisibility());
  const kept = changed.filter(({ field, now }) =>
    editorRootOf(field)
      ? !copies.some((copy) => copy.field !== field && copy.now === now)
      : !copies.length || isNativeField(field) || !takesText(field),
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
    const [was, is] = Math.max(old.length, now.length) > MAX_SHOWN_VALUE_CHARS ? differingParts(old, now) : [old, now];
    return { name, old: shown(was), new: shown(is), secret, hidden: field.matches("[type=hidden i]") };
  });
}

/** Two long texts without most of what they share, so that cutting them hides no change.
 * @param {string} old @param {string} now @returns {string[]} */
function differingParts(old, now) {
  const CONTEXT_CHARS = 200;
  const lines = [linesNotIn(old, now), linesNotIn(now, old)];
  const [was, is] = lines[0] === lines[1] ? [old, now] : lines;
  let same = 0;
  while (was[same] === is[same]) same++;
  return [was, is].map((text) => (same > CONTEXT_CHARS ? `…${text.slice(same - CONTEXT_CHARS)}` : text));
}

/** The lines that `other` does not have between the same neighbours, with `…` for each run of the rest.
 * @param {string} text @param {string} other */
function linesNotIn(text, other) {
  /** @type {(line: string, at: number, lines: string[]) => string} */
  const withNeighbours = (line, at, lines) => `${lines[at - 1]}\n${line}\n${lines[at + 1]}`;
  const unmatched = Map.groupBy(other.split("\n").map(withNeighbours), (key) => key);
  const marked = text
    .split("\n")
    .map((line, at, lines) => (unmatched.get(withNeighbours(line, at, lines))?.pop() ? null : line));
  return marked.flatMap((line, at) => line ?? (marked[at - 1] === null ? [] : "…")).join("\n");
}
