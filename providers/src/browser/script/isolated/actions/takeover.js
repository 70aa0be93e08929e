// Takeover: what the daemon needs to know of a page while a person controls it.

import { focusedElement, queryAllDeep } from "../dom/utils.js";
import { elementFor } from "../snapshot/refs.js";
import { isSecret } from "../a11y/secrets.js";
import { signInFields } from "./login_fields.js";

const MAX_TAKEOVER_OPTIONS = 1000;
/** The daemon masks each for as long as it runs, so a page must not be able to hand it many. */
const MAX_TYPED_SECRETS = 12;
const MAX_TYPED_SECRET_CHARS = 1024;

/** The list whose popup the console draws.
 * @type {HTMLSelectElement | null} */
let takenList = null;

export function heldCredentials() {
  const { username, password } = signInFields();
  /** @param {number | undefined} ref */
  const valueOf = (ref) => (ref && /** @type {HTMLInputElement} */ (elementFor(ref)).value) || undefined;
  const inputs = /** @type {HTMLInputElement[]} */ (queryAllDeep("input"));
  const values = inputs.filter((input) => input.value && isSecret(input)).map((input) => input.value);
  const secrets = values.filter((value) => value.length <= MAX_TYPED_SECRET_CHARS).slice(0, MAX_TYPED_SECRETS);
  return { username: valueOf(username), password: valueOf(password), secrets };
}

export function takeOpenList() {
  const list = focusedElement();
  takenList =
    list instanceof HTMLSelectElement && CSS.supports("selector(:open)") && list.matches(":open") ? list : null;
  if (!takenList) return null;
  takenList.blur();
  takenList.focus();
  const options = [...takenList.options].slice(0, MAX_TAKEOVER_OPTIONS);
  return {
    options: options.map((option) => ({
      label: option.label.slice(0, 200),
      selected: option.selected,
      disabled: option.matches(":disabled"),
    })),
  };
}

/** @param {{index: number}} request */
export function chooseInFocusedList({ index }) {
  if (!takenList?.options[index] || takenList.selectedIndex === index) return;
  takenList.selectedIndex = index;
  for (const type of ["input", "change"]) takenList.dispatchEvent(new Event(type, { bubbles: true }));
}
