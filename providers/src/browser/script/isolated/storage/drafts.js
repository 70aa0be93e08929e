// Input that has been typed into a page and not sent. It is read before parking, and put back after.

import { rememberValues } from "../actions/field_changes.js";
import { focusedElement, isInputOrTextarea, nextTask, queryAllDeep } from "../dom/utils.js";
import { editorBehind } from "../actions/field_changes.js";
import { announceChange, fieldKind, isOpaqueEditor } from "../actions/fill.js";
import { NOTHING_KEPT } from "../actions/passage.js";
import { isTerminal } from "../actions/terminal.js";
import { isNativeField } from "../a11y/roles.js";
import {
  BLOCK_EDITOR_SELECTOR,
  EDITOR_INPUT_SELECTOR,
  editorRootOf,
  isBlockEditor,
  wholeField,
} from "../editors/kinds.js";
import { fieldText, hasModel } from "../editors/models.js";
import { insertText, selectBetween, writeInEditor } from "../editors/writing.js";
import { mutations } from "../dom/mutations.js";
import { accessibleName, nearbyText } from "../a11y/accessible_name.js";
import { rowOf, subjectOf } from "../snapshot/rows.js";
import { isSecret } from "../a11y/secrets.js";

/**
 * @typedef {object} Draft
 * @property {string} key What the field is, by its kind and its name.
 * @property {{row: string, index: number, count: number}} among Where it stands among the fields with that key.
 * @property {string} label
 * @property {string | null} value Null if it must not be kept, or could not be put back as it is.
 * @property {number} [base] A digest of the text that a code editor started from. It goes back only over that text.
 * @property {boolean} edited False if a script of the page set it, as a date picker does.
 */

const DRAFT_FIELDS =
  `textarea,select,[contenteditable]:not([contenteditable=false]),${EDITOR_INPUT_SELECTOR},${BLOCK_EDITOR_SELECTOR},` +
  "input:not([type=hidden i],[type=submit i],[type=button i],[type=reset i],[type=image i])";
const MAX_DRAFT_CHARACTERS = 500_000;

/** Each field that has had input, with what it held before if that is known.
 * @type {Map<Element, string | undefined>} */
const editedFields = new Map();

export function watchEdits() {
  for (const type of ["keydown", "paste", "beforeinput", "input"]) addEventListener(type, noteEdit, true);
}

/** @param {Event} event */
function noteEdit(event) {
  if (!event.isTrusted && !mutations.acting) return;
  const field = [event.composedPath()[0], focusedElement()].find(
    (at) => at instanceof Element && at.matches(DRAFT_FIELDS),
  );
  if (!(field instanceof Element)) return;
  // Editors act on keys and pastes themselves, and then there is no input event.
  if (event.type !== "input" || wholeField(field) !== field || editorRootOf(field)) return noteField(field);
  if (!editedFields.has(field)) editedFields.set(field, isToggle(field) ? String(!field.checked) : undefined);
}

/** Notes what a field holds before input reaches it. A terminal's line is no draft: it has been sent.
 * @param {Element} field */
export function noteField(field) {
  const whole = wholeField(field);
  if (!editedFields.has(whole) && !isTerminal(whole)) editedFields.set(whole, draftValue(whole));
}

/** @param {Element} field @returns {field is HTMLInputElement} */
const isToggle = (field) => field instanceof HTMLInputElement && /^(checkbox|radio)$/.test(field.type);

/** @param {HTMLOptionElement} option */
const optionKey = (option) => `${option.value}\t${option.label}`;

/** @param {Element} field @returns {string} */
function draftValue(field) {
  if (isToggle(field)) return String(field.checked);
  if (field instanceof HTMLSelectElement) return JSON.stringify([...field.selectedOptions].map(optionKey));
  const isRich = !isNativeField(field) && !editorRootOf(field);
  return isRich ? fieldText(field).trimEnd() : fieldText(field);
}

/** Whether it holds what its markup gives it.
 * @param {Element} field */
function isPristine(field) {
  if (isToggle(field)) return field.checked === field.defaultChecked;
  if (field instanceof HTMLSelectElement)
    return draftValue(field) === draftValue(/** @type {Element} */ (field.cloneNode(true)));
  if (isInputOrTextarea(field)) return field.value === field.defaultValue;
  return !draftValue(field);
}

/** @returns {Element[]} */
function changedFields() {
  for (const field of editedFields.keys()) if (!field.isConnected) editedFields.delete(field);
  return [...editedFields].filter(([field, before]) => draftValue(field) !== before).map(([field]) => field);
}

export const hasUnsentInput = () => changedFields().length > 0;

/** @param {Element} field */
const draftLabel = (field) =>
  (accessibleName(field, "textbox") || nearbyText(field) || field.getAttribute("name") || "").slice(0, 60);

/** The page's fields by what they are. Ids are left out, since many pages number them anew at each load.
 * @returns {Map<string, Element[]>} */
const fieldsByKey = () =>
  Map.groupBy(queryAllDeep(DRAFT_FIELDS), (field) => {
    const name = field.getAttribute("name");
    const choice = isToggle(field) ? (field.getAttribute("value") ?? draftLabel(field)) : "";
    return JSON.stringify([field.localName, field.getAttribute("type"), name || draftLabel(field), choice]);
  });

/** @param {Element} field */
function isRestorable(field) {
  if (field instanceof HTMLInputElement) {
    const naming = `${field.getAttribute("autocomplete")} ${field.name} ${draftLabel(field)}`;
    const isCard = /\bcc-(number|csc)|card.?(number|no\b)|\b(cv[cv]2?|csc)\b|security.code/i.test(naming);
    return field.type !== "file" && !isSecret(field) && !isCard;
  }
  if (hasModel(field)) return true;
  if (isBlockEditor(field) || isOpaqueEditor(field)) return false;
  if (fieldKind(field) !== "editor") return true;
  // Only plain text can be typed again.
  const isPlain = !field.querySelector(":not(p,div,br,span),[contenteditable=false]");
  return isPlain && editedFields.get(field) === "";
}

/** Reads the drafts in the page's order, in which one field may bring out the next.
 * @returns {Draft[] | null} */
export function readDrafts() {
  const changed = new Set(changedFields());
  if (!changed.size) return null;
  /** @param {Element} field */
  const formOf = (field) => /** @type {HTMLInputElement} */ (field).form;
  const forms = new Set([...changed].map(formOf).filter(Boolean));
  /** @type {Map<Element, Draft>} */
  const drafts = new Map();
  let room = MAX_DRAFT_CHARACTERS;
  for (const [key, fields] of fieldsByKey()) {
    for (const [index, field] of fields.entries()) {
      const edited = changed.has(field);
      if (!edited && (!forms.has(formOf(field)) || isPristine(field))) continue;
      // The text area that an editor stands in for is written by that editor.
      if (field.matches("[type=radio i]:not(:checked)") || (!edited && isPartOfEditor(field))) continue;
      const value = draftValue(field);
      const kept = value.length <= room && isRestorable(field);
      if (kept) room -= value.length;
      const among = { row: subjectOf(rowOf(field)), index, count: fields.length };
      const base = editorRootOf(field) ? textDigest(editedFields.get(field) ?? "") : undefined;
      drafts.set(field, { key, among, label: draftLabel(field), value: kept ? value : null, base, edited });
    }
  }
  return queryAllDeep(DRAFT_FIELDS).flatMap((field) => drafts.get(field) ?? []);
}

/** @param {Element} field */
const isPartOfEditor = (field) => !!editorRootOf(field) || !!editorBehind(field);

/** The same in every document, unlike the digests that a gate compares.
 * @param {string} text */
function textDigest(text) {
  let digest = 0;
  for (let at = 0; at < text.length; at++) digest = Math.imul(digest ^ text.charCodeAt(at), 16777619);
  return digest;
}

/** The field that a draft belongs to. In doubt there is none: text in another row's field would be worse.
 * @param {Draft} draft @param {Element[]} fields Those with its key. @returns {Element | undefined} */
function fieldOfDraft({ among: { row, index, count } }, fields) {
  if (count === 1 && fields.length === 1) return fields[0];
  const inRow = fields.filter((field) => subjectOf(rowOf(field)) === row);
  if (row && inRow.length === 1) return inRow[0];
  return fields.length === count && inRow.includes(fields[index]) ? fields[index] : undefined;
}

/** Sets a field's value with the events of real input, so that the page's scripts learn of it.
 * @param {Element} field @param {string} value */
async function setDraftValue(field, value) {
  editedFields.set(field, editedFields.get(field) ?? draftValue(field));
  // A person who is asked must see it as the agent's change.
  rememberValues([field]);
  if (isToggle(field)) return field.click();
  if (hasModel(field)) {
    await selectBetween(field, NOTHING_KEPT);
    return void (await writeInEditor(field, value));
  }
  if (field instanceof HTMLSelectElement) {
    const chosen = new Set(JSON.parse(value));
    if ([...field.options].filter((option) => chosen.has(optionKey(option))).length < chosen.size) return;
    for (const option of field.options) option.selected = chosen.has(optionKey(option));
  } else if (isInputOrTextarea(field)) {
    field.value = value;
  } else {
    if (draftValue(field)) return;
    /** @type {HTMLElement} */ (field).focus({ preventScroll: true });
    return void ((await writeInEditor(field, value)) || insertText(field, value));
  }
  announceChange(field);
}

/** Restores drafts, and gives the labels of those that are not back.
 * @param {Draft[]} drafts @param {boolean} write Without it, it only looks. @returns {Promise<string[]>} */
export async function restoreDrafts(drafts, write) {
  const missing = [];
  let [fields, countAtLook] = [fieldsByKey(), mutations.count];
  for (const draft of drafts) {
    if (!fields.has(draft.key) && mutations.count !== countAtLook)
      [fields, countAtLook] = [fieldsByKey(), mutations.count];
    const field = fieldOfDraft(draft, fields.get(draft.key) ?? []);
    // The page has filled this one in itself, and knows better.
    if (!draft.edited && field && !isPristine(field)) continue;
    const { value } = draft;
    if (
      write &&
      field &&
      value !== null &&
      draftValue(field) !== value &&
      (!editorRootOf(field) || (hasModel(field) && textDigest(draftValue(field)) === draft.base)) &&
      !isSecret(field) &&
      !field.matches(":disabled")
    ) {
      await setDraftValue(field, value);
      await nextTask();
    }
    if (!field?.isConnected || draftValue(field) !== value) missing.push(draft.label);
  }
  return missing;
}
