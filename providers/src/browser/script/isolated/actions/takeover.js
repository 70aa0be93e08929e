// Takeover: what the daemon needs to know of a page while a person controls it.

import { reported } from "../channel.js";
import { focusedElement, queryAllDeep } from "../dom/utils.js";
import { elementFor } from "../snapshot/refs.js";
import { isSecret } from "../a11y/secrets.js";
import { takesText } from "../a11y/roles.js";
import { announceChange } from "./fill.js";
import { signInFields } from "./login_fields.js";

const MAX_TAKEOVER_OPTIONS = 1000;
/** The daemon masks each for as long as it runs, so a page must not be able to hand it many. */
const MAX_TYPED_SECRETS = 12;
const MAX_TYPED_SECRET_CHARS = 1024;

/** The keyboards for the types of input that have their own.
 * @type {Record<string, string>} */
const KEYBOARDS = { email: "email", number: "decimal", search: "search", tel: "tel", url: "url" };

const PICKER_FIELDS =
  "select,input:is([type^=date],[type=time],[type=month],[type=week]):read-write,input[type=color]:enabled";

/** The field whose popup the console draws.
 * @type {HTMLSelectElement | HTMLInputElement | null} */
let takenField = null;

export function heldCredentials() {
  const { username, password } = signInFields();
  /** @param {number | undefined} ref */
  const valueOf = (ref) => (ref && /** @type {HTMLInputElement} */ (elementFor(ref)).value) || undefined;
  const inputs = /** @type {HTMLInputElement[]} */ (queryAllDeep("input"));
  const values = inputs.filter((input) => input.value && isSecret(input)).map((input) => input.value);
  const secrets = values.filter((value) => value.length <= MAX_TYPED_SECRET_CHARS).slice(0, MAX_TYPED_SECRETS);
  return { username: valueOf(username), password: valueOf(password), secrets };
}

export function takeFocusedField() {
  const field = /** @type {HTMLSelectElement | HTMLInputElement | null} */ (focusedElement());
  // A page's own button opens the picker of a field that need not have the focus.
  const shown = reported.picker ?? (CSS.supports("selector(:open)") && field?.matches(":open") ? field : null);
  [takenField, reported.picker] = [shown?.matches(PICKER_FIELDS) ? shown : null, null];
  if (!takenField) {
    if (!field || !takesText(field) || !document.hasFocus()) return null;
    return { keyboard: field.inputMode || KEYBOARDS[field.type] || "text" };
  }
  takenField.focus();
  takenField.blur();
  takenField.focus();
  if (takenField instanceof HTMLInputElement) {
    const { type, value, min, max, step } = takenField;
    return { picker: { type, value, min, max, step } };
  }
  const options = [...takenField.options].slice(0, MAX_TAKEOVER_OPTIONS).map((option) => ({
    label: option.label.slice(0, 200),
    selected: option.selected,
    disabled: option.matches(":disabled"),
  }));
  return { list: { options } };
}

/** @param {{index: number}} request */
export function chooseInFocusedList({ index }) {
  if (!(takenField instanceof HTMLSelectElement) || !takenField.options[index] || takenField.selectedIndex === index)
    return;
  takenField.selectedIndex = index;
  announceChange(takenField);
}

/** @param {{value: string}} request */
export function pickInFocusedField({ value }) {
  if (!(takenField instanceof HTMLInputElement) || takenField.value === value) return;
  takenField.value = value;
  announceChange(takenField);
}
