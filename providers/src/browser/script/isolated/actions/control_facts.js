// What the policy needs to know about the live element, and what a person is shown when asked.

import { closest, normalizeSpace } from "../dom/utils.js";
import { contentText, renderedText, accessibleName } from "../a11y/accessible_name.js";
import { iconName } from "../a11y/icons.js";
import { CONTROL_SELECTOR, isNativeField, roleOf, takesText } from "../a11y/roles.js";
import { steadyName } from "../a11y/tooltips.js";
import { withoutTimes } from "../dom/times.js";
import { wholeField } from "../editors/kinds.js";
import { MAX_SHOWN_VALUE_CHARS, editorBehind, fieldLabel, shownValue } from "./field_changes.js";
import { showsTotal } from "./prices.js";
import { DIALOG_SELECTOR, dialogText, questionText } from "./surroundings.js";
import { actsOnKeys, isTerminal } from "./terminal.js";
import { rowOf, subjectOf } from "../snapshot/rows.js";
import { isSecret } from "../a11y/secrets.js";
import { checkedState, valueOf } from "../a11y/states.js";

const FORGERY_TOKEN_SELECTOR =
  "meta[name*=csrf i],input[type=hidden]:is([name*=csrf i],[name*=xsrf i],[name*=token i],[name*=nonce i])";

const MAX_FORM_FIELDS = 200;
const MAX_FORM_BUTTONS = 20;
const MAX_ENCODED_FIELDS = 500;
const MAX_ENCODED_CHARS = 1000;
/** A longer name is no Yes or OK. */
const MAX_ANSWER_CHARS = 40;
const SUBMIT_SELECTOR = "button:not([type=button i],[type=reset i]),input[type=submit i],input[type=image i]";

/** A form's fields can shadow its properties, so they are read through the prototype.
 * @param {HTMLFormElement} form @returns {Element[]} */
const elementsOf = (form) => [...Reflect.get(HTMLFormElement.prototype, "elements", form)];

/** The control that a click on `element` works: a label passes it on, and so does a button's icon.
 * @param {Element} element @returns {Element} */
export function activatedBy(element) {
  const owner = closest(element, `${CONTROL_SELECTOR},label`);
  return (owner instanceof HTMLLabelElement ? owner.control : owner) ?? element;
}

/** @param {Element} element */
export function factsOf(element) {
  const control = activatedBy(element);
  const role = roleOf(control) || "clickable";
  const page = control === document.body || control === document.documentElement;
  // A web component's button submits the form around its host.
  const submitter = closest(control, `${SUBMIT_SELECTOR},[type=submit i]`);
  const owned = /** @type {HTMLInputElement} */ (submitter ?? control).form;
  const form =
    (owned instanceof HTMLFormElement ? owned : null) ??
    (submitter?.matches("[type=submit i]") ? formAround(submitter) : null);
  const name = page ? "" : accessibleName(control, role);
  const typed = takesText(control);
  const isAnswer = /^(button|link|clickable)$/.test(role) && !page && name.length <= MAX_ANSWER_CHARS;
  const href = destinationOf(control);
  const box = form ?? closest(control, DIALOG_SELECTOR);
  return {
    role: page ? "document" : role,
    name,
    hints: page
      ? []
      : [...new Set([...hintsOf(control, typed), ...(element === control ? [] : hintsOf(element, false))])].filter(
          (hint) => hint && hint !== name,
        ),
    href,
    unguarded: !!href && !document.querySelector(FORGERY_TOKEN_SELECTOR),
    textEntry: typed,
    multiline: typed && !(control instanceof HTMLInputElement),
    secret: isSecret(control),
    submits: !!form && !!submitter,
    enterSubmits:
      !!form &&
      !submitter &&
      control.matches("input:not([type=button],[type=reset],[type=file]),select[multiple],select[size]"),
    form: form ? formFacts(form, submitter) : null,
    dialog: dialogText(control),
    question: isAnswer || isSecret(control) ? questionText(control) : null,
    terminal: isTerminal(control),
    actsOnKeys: isTerminal(control) && actsOnKeys(control),
    opens:
      control.matches("[aria-haspopup]:not([aria-haspopup=false]),[aria-expanded],summary") || /(…|\.{3})$/.test(name),
    isShape: role === "clickable" && control instanceof SVGElement && !!control.ownerSVGElement && /\p{L}/u.test(name),
    nearTotal: !!box && showsTotal(box),
  };
}

/** @param {Element} element */
const formAround = (element) => /** @type {HTMLFormElement | null} */ (closest(element, "form"));

/** @param {Element} control @param {boolean} typed @returns {string[]} */
function hintsOf(control, typed) {
  const attributes = ["title", "placeholder", "data-turbo-method", "data-method"].map(
    (name) => control.getAttribute(name) ?? "",
  );
  if (typed || control instanceof HTMLSelectElement) return attributes;
  const value = control.matches("input:is([type=submit i],[type=button i])") && control.getAttribute("value");
  const drawn = (value || renderedText(control)).slice(0, 200);
  const wordless = !/\p{L}/u.test(drawn + contentText(control));
  const markup = wordless
    ? [iconName(control), control.getAttribute("id") ?? "", control.getAttribute("class") ?? ""]
    : [];
  return [drawn, ...attributes, ...markup];
}

/** @param {Element} control @returns {string | null} */
function destinationOf(control) {
  const address = closest(control, "a[href],area[href]") === control ? control.getAttribute("href")?.trim() : null;
  if (!address || /^#!?$/.test(address) || control.matches("[data-method],[data-turbo-method]")) return null;
  const url = URL.parse(address, document.baseURI);
  return url && url.protocol !== "javascript:" ? url.href : null;
}

/** @param {HTMLFormElement} form @param {Element | null} submitter */
function formFacts(form, submitter) {
  const elements = elementsOf(form);
  const button = submitter ?? elements.find((element) => element.matches(SUBMIT_SELECTOR));
  const doubles = new Set(elements.map(editorBehind));
  const fields = elements
    .filter(isNativeField)
    .filter((field) => !doubles.has(field))
    .filter(
      (field) =>
        !field.matches(":disabled,[type=submit],[type=button],[type=reset],[type=image],[type=radio]:not(:checked)"),
    );
  const sent = [...(button ? [/** @type {HTMLInputElement} */ (button)] : []), ...fields]
    .filter((field) => field.name && !field.matches("[type=checkbox]:not(:checked)"))
    .slice(0, MAX_ENCODED_FIELDS)
    .map((field) => [field.name, isSecret(field) ? "" : sentValue(field).slice(0, MAX_ENCODED_CHARS)]);
  /** @param {Element} field */
  const rank = (field) => (field.matches("[type=checkbox]:not(:checked)") ? 2 : Number(field.matches("[type=hidden]")));
  return {
    method: (button?.getAttribute("formmethod") ?? form.getAttribute("method") ?? "get").toLowerCase(),
    action:
      URL.parse(button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "", document.baseURI)?.href ?? "",
    submitName: button ? accessibleName(button, "button") : "",
    buttons: elements
      .filter((element) => element.matches(SUBMIT_SELECTOR) && element.hasAttribute("name"))
      .slice(0, MAX_FORM_BUTTONS)
      .map((named) => ({ label: accessibleName(named, "button"), name: named.getAttribute("name") })),
    encoded: String(new URLSearchParams(sent)),
    fields: fields
      .sort((a, b) => rank(a) - rank(b))
      .slice(0, MAX_FORM_FIELDS)
      .map((field) => {
        const secret = isSecret(field);
        return {
          label: fieldLabel(field),
          name: `${field.name} ${field.getAttribute("autocomplete") ?? ""}`.trim(),
          kind: field instanceof HTMLInputElement ? field.type : field.localName,
          value: secret ? "" : shownValue(field).slice(0, MAX_SHOWN_VALUE_CHARS + 1),
          secret,
          hidden: field.type === "hidden",
        };
      }),
  };
}

/** @param {{value: string} & Element} field */
const sentValue = (field) => (field instanceof HTMLTextAreaElement ? shownValue(field) : String(field.value));

/** The fields that input on `element` may change or send, and their form.
 * @param {Element} element @returns {{form: HTMLFormElement | null, fields: Element[]}} */
export function fieldsAround(element) {
  const control = activatedBy(element);
  const owner = /** @type {HTMLInputElement} */ (control).form ?? formAround(control);
  const form = owner instanceof HTMLFormElement ? owner : null;
  const isField = isNativeField(control) || takesText(control) || checkedState(control) !== null;
  const fields = [...(form ? elementsOf(form).filter(isNativeField) : []), ...(isField ? [wholeField(control)] : [])];
  return { form, fields: fields.filter((field) => !field.matches("[type=submit i],[type=button i]")) };
}

/** A digest of the values that the action would send, secret and hidden ones included.
 * @param {Element} element @returns {number} */
export function valuesDigest(element) {
  const { form } = fieldsAround(element);
  // A page may still be setting up the fields of its closed dialogs, which the person cannot have seen.
  const isOnShow = (/** @type {Element} */ field) => field.checkVisibility() || field.parentElement?.checkVisibility();
  const all = form
    ? elementsOf(form)
    : [...document.querySelectorAll("input:not([type=hidden]),select,textarea")].filter(isOnShow);
  return digestOf(
    all
      .filter(isNativeField)
      .flatMap((field) => [
        field.name,
        field.value,
        String(checkedState(field)),
        field instanceof HTMLSelectElement ? valueOf(field) : "",
      ]),
  );
}

/** A digest of what the control, its row and its dialog say, which no tooltip or ticking time changes.
 * @param {Element} element @param {string | null} prompt @returns {number} */
export function wordsDigest(element, prompt) {
  const control = activatedBy(element);
  if (control === document.body || control === document.documentElement) return 0;
  const isButton = !takesText(control) && !isNativeField(control) && control.matches(CONTROL_SELECTOR);
  const tooltip = control.querySelector("[role=tooltip]")?.textContent ?? "";
  const drawn = isButton ? normalizeSpace((control.textContent ?? "").replace(tooltip, "")) : "";
  const name = steadyName(control, accessibleName(control, roleOf(control) || "clickable"));
  const icon = name || drawn ? "" : iconName(control);
  const method = control.getAttribute("data-method") ?? control.getAttribute("data-turbo-method") ?? "";
  return digestOf([name, drawn, icon, method, subjectOf(rowOf(element)), prompt ?? ""].map(withoutTimes));
}

/** @param {string[]} texts @returns {number} */
function digestOf(texts) {
  const text = texts.join("\0");
  let digest = 0;
  for (let at = 0; at < text.length; at++)
    digest = (Math.imul(digest ^ text.charCodeAt(at), DIGEST_FACTOR) + (digest >>> 15)) | 0;
  return digest;
}

/** Random, so that a page cannot prepare two values with the same digest. */
const DIGEST_FACTOR = Math.floor(Math.random() * 2 ** 31) | 0x10001;
