// Fields whose value must never be shown, even after the page reveals it.

import { queryAllDeep } from "../dom/utils.js";

export const MASK = "••••••••";
/** Shorter values, such as "admin", are ordinary words too often to be blanked out of a page. */
const MIN_MASKED_CHARS = 7;

/** @type {WeakSet<Element>} */
const secretFields = new WeakSet();
/** The last value of each secret field, kept for when the page swaps the field for a plain one.
 * @type {Map<Element, string>} */
const secretValues = new Map();

/** @param {Element} field */
export const markSecret = (field) => void secretFields.add(field);

/** @param {Element} element */
export function isOneTimeCode(element) {
  if (/one-time-code/i.test(element.getAttribute("autocomplete") ?? "")) return true;
  const naming = `${element.getAttribute("name")} ${element.getAttribute("id")}`;
  return /(^|[^a-z])(t?otp|2fa|mfa)([^a-z]|code|token|$)|one.?time.?(code|pass)/i.test(naming);
}

/** @param {Element} element */
export function isSecret(element) {
  if (!(element instanceof HTMLInputElement) || !/^(password|text|tel|number|search)$/.test(element.type)) return false;
  const { value } = element;
  const secret =
    secretFields.has(element) ||
    element.type === "password" ||
    /password/i.test(element.getAttribute("autocomplete") ?? "") ||
    /^(password|passwd|pwd)$/i.test(element.name) ||
    isOneTimeCode(element) ||
    /^(disc|circle|square)$/.test(getComputedStyle(element).getPropertyValue("-webkit-text-security")) ||
    [...secretValues].some(
      ([field, known]) => known === value && (!field.isConnected || known.length >= MIN_MASKED_CHARS),
    );
  if (!secret) return false;
  secretFields.add(element);
  if (value && secretValues.size < 100) secretValues.set(element, value);
  return true;
}

/** @param {string} text */
export function withoutSecrets(text) {
  for (const value of secretValues.values()) if (value.length >= MIN_MASKED_CHARS) text = text.replaceAll(value, MASK);
  return text;
}

/** @type {Animation[]} */
let covers = [];

/** Blacks out secret fields for a screenshot. An animation does that without touching the DOM.
 * @returns {number} How many there are. */
export function coverSecrets() {
  const inputs = /** @type {HTMLInputElement[]} */ (queryAllDeep("input"));
  const black = { filter: "brightness(0)", backgroundColor: "#000" };
  const fields = inputs.filter((input) => input.value && isSecret(input));
  covers.push(...fields.map((field) => field.animate([black, black], { duration: 60_000 })));
  return fields.length;
}

/** Outlines the element that a person is asked about, until `uncover`.
 * @param {Element} element */
export function outline(element) {
  const ring = { outline: "4px solid #e5004c", outlineOffset: "3px" };
  covers.push(element.animate([ring, ring], { duration: 60_000 }));
}

export function uncover() {
  for (const cover of covers) cover.cancel();
  covers = [];
}
