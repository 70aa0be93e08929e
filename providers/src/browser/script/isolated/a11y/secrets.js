// Fields whose value must never be shown, even after the page reveals it.

import { focusedElement, lineage, queryAllDeep } from "../dom/utils.js";
import { accessibleName, nearbyText } from "./accessible_name.js";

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

const CODE_WORDS = new RegExp(
  String.raw`(?:verification|authenticat\w+|one.?time|two.?(?:factor|step)|sms|log.?in|sign.?in|backup|recovery|\d.digit) (?:pass)?code|` +
    String.raw`\b(?:passcode|t?otp|2fa|mfa)\b|one.?time (?:password|pin)|code (?:from|in) your|code (?:we|that we) |` +
    "c[oó]digo de (?:verifica|autentica|un solo uso)|(?:bestätigungs|verifizierungs|einmal|verificatie)-?code|" +
    "code (?:de vérification|d.authentification|à usage unique)|codice di verifica|kod (?:weryfikacyjny|jednorazowy)|" +
    "код подтверждения|одноразовый (?:код|пароль)|確認コード|認証コード|ワンタイム|验证码|驗證碼",
  "i",
);
const OTHER_CODE_WORDS = /\b(post(al|code)|zip|site|domain|search|card)\b/i;
const MAX_CODE_BOXES = 8;
const MIN_CODE_BOXES = 4;
const MAX_CODE_PROMPT_CHARS = 500;
const MAX_CODE_BOX_PIXELS = 72;

/** @param {string} text */
const speaksOfCode = (text) => CODE_WORDS.test(text) && !OTHER_CODE_WORDS.test(text);

/** The row of boxes for one character each that it is in, if any.
 * @param {HTMLInputElement} input @returns {HTMLInputElement[]} */
function rowOfBoxes(input) {
  /** @param {HTMLInputElement} box */
  const isBox = (box) => box.maxLength === 1 || (box.clientWidth > 0 && box.clientWidth < MAX_CODE_BOX_PIXELS);
  if (!isBox(input)) return [];
  const row = [...lineage(input)].slice(1, 4).find((at) => at.getElementsByTagName("input")[MIN_CODE_BOXES - 1]);
  const inputs = row?.getElementsByTagName("input");
  if (!inputs || inputs[MAX_CODE_BOXES + 2]) return [];
  const boxes = [...inputs].filter((box) => box.type === input.type && isBox(box));
  return boxes.length < MIN_CODE_BOXES || boxes.length > MAX_CODE_BOXES ? [] : boxes;
}

/** Whether it is one of a row of boxes that take one character of a code each.
 * @param {HTMLInputElement} input */
function isCodeBox(input) {
  if (!rowOfBoxes(input).length) return false;
  const around = [...lineage(input)].slice(1, 6);
  let words = "";
  // A table of narrow fields would be read once for each of them.
  for (const at of around) {
    if (at.getElementsByTagName("input")[2 * MAX_CODE_BOXES]) break;
    const text = /** @type {HTMLElement} */ (at).innerText ?? "";
    if (text.length > MAX_CODE_PROMPT_CHARS) break;
    words = text;
  }
  const isNumeric = /^(numeric|tel)$/.test(input.inputMode) || input.type !== "text" || !!input.pattern;
  return CODE_WORDS.test(words) || (input.maxLength === 1 && isNumeric && !OTHER_CODE_WORDS.test(words));
}

/** @param {HTMLInputElement} element */
export function isOneTimeCode(element) {
  if (/one-time-code/i.test(element.getAttribute("autocomplete") ?? "")) return true;
  const naming = `${element.getAttribute("name")} ${element.getAttribute("id")}`;
  if (/(^|[^a-z])(t?otp|2fa|mfa)([^a-z]|code|token|$)|one.?time.?(code|pass)/i.test(naming)) return true;
  if (!/^(password|text|tel|number)$/.test(element.type)) return false;
  const label = accessibleName(element, "textbox") || nearbyText(element);
  return speaksOfCode(`${label} ${element.placeholder}`) || isCodeBox(element);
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
  // One box of a code holds a digit, which any other field may hold too.
  if (value.length > 1 && secretValues.size < 100) secretValues.set(element, value);
  return true;
}

/** Tells the daemon what is typed into a secret field, to be masked in the requests that it lists.
 * @param {Event} event */
export function reportSecretInput(event) {
  const field = focusedElement();
  if (!event.isTrusted || !(field instanceof HTMLInputElement)) return;
  if (!secretFields.has(field) && field.type !== "password") return;
  const boxes = field.value.length > 1 ? [] : rowOfBoxes(field);
  const report = () => {
    const typed = boxes.length ? boxes.map((box) => box.value).join("") : field.value;
    if (typed)
      /** @type {any} */ (globalThis).tabherdSecretTyped?.(JSON.stringify(typed.slice(0, 1024).toWellFormed()));
  };
  if (event.type === "input") report();
  // A row of boxes may take the key itself, and then there is no input event.
  else if (boxes.length) setTimeout(report);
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
