// What the daemon needs to know of a page while a person works it by hand.

import { focusedElement, queryEverywhere } from "../dom/utils.js";
import { elementFor } from "../snapshot/refs.js";
import { isSecret } from "../a11y/secrets.js";
import { signInFields } from "./login_fields.js";

const MOST_OPTIONS_FOR_A_PERSON = 1000;
/** The daemon masks each for as long as it runs, so a page must not be able to hand it many. */
const MOST_TYPED_SECRETS = 12;
const LONGEST_TYPED_SECRET = 1024;

/** The list whose popup the console draws.
 * @type {HTMLSelectElement | null} */
let listInHand = null;

export function heldCredentials() {
  const { username, password } = signInFields();
  /** @param {number | undefined} ref */
  const valueOf = (ref) => (ref && /** @type {HTMLInputElement} */ (elementFor(ref)).value) || undefined;
  const inputs = /** @type {HTMLInputElement[]} */ (queryEverywhere("input"));
  const values = inputs.filter((input) => input.value && isSecret(input)).map((input) => input.value);
  const secrets = values.filter((value) => value.length <= LONGEST_TYPED_SECRET).slice(0, MOST_TYPED_SECRETS);
  return { username: valueOf(username), password: valueOf(password), secrets };
}

export function takeOpenList() {
  const list = focusedElement();
  listInHand =
    list instanceof HTMLSelectElement && CSS.supports("selector(:open)") && list.matches(":open") ? list : null;
  if (!listInHand) return null;
  listInHand.blur();
  listInHand.focus();
  const options = [...listInHand.options].slice(0, MOST_OPTIONS_FOR_A_PERSON);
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
  if (!listInHand?.options[index] || listInHand.selectedIndex === index) return;
  listInHand.selectedIndex = index;
  for (const type of ["input", "change"]) listInHand.dispatchEvent(new Event(type, { bubbles: true }));
}
