// What the policy needs to know about the live element, and what a person is shown when asked.

import { closest, normalizeSpace } from "../dom/utils.js";
import { contentText, renderedText, iconName, accessibleName, nearbyText } from "../a11y/accessible_name.js";
import { CONTROL_SELECTOR, isNativeField, roleOf, takesText } from "../a11y/roles.js";
import { rowOf } from "../snapshot/rows.js";
import { isSecret } from "../a11y/secrets.js";
import { checkedState, valueOf } from "../a11y/states.js";

const MAX_FORM_FIELDS = 80;
const MAX_SHOWN_VALUE_CHARS = 4000;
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
  return {
    role: page ? "document" : role,
    name,
    hints: page
      ? []
      : [...new Set([...hintsOf(control, typed), ...(element === control ? [] : hintsOf(element, false))])].filter(
          (hint) => hint && hint !== name,
        ),
    href: destinationOf(control),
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
  const drawn = renderedText(control).slice(0, 200);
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
  const fields = elements
    .filter(isNativeField)
    .filter(
      (field) =>
        !field.matches(":disabled,[type=submit],[type=button],[type=reset],[type=image],[type=radio]:not(:checked)"),
    );
  const visibleFirst = fields.sort((a, b) => Number(a.type === "hidden") - Number(b.type === "hidden"));
  return {
    method: (button?.getAttribute("formmethod") ?? form.getAttribute("method") ?? "get").toLowerCase(),
    action:
      URL.parse(button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "", document.baseURI)?.href ?? "",
    submitName: button ? accessibleName(button, "button") : "",
    fields: visibleFirst.slice(0, MAX_FORM_FIELDS).map((field) => {
      const secret = isSecret(field);
      const label =
        accessibleName(field, "textbox") || (field.type === "hidden" ? "" : nearbyText(field)) || field.name;
      const value = secret ? "" : (checkedState(field) ?? valueOf(field));
      const kind = field instanceof HTMLInputElement ? field.type : field.localName;
      return {
        label,
        kind,
        value: value.length > MAX_SHOWN_VALUE_CHARS ? `(${value.length} characters)` : value,
        secret,
        hidden: field.type === "hidden",
      };
    }),
  };
}

/** The words of the row that the element is in, which tell a person what "Delete" would delete.
 * @param {Element} element */
export const rowText = (element) => normalizeSpace(rowOf(element)?.pieces.join(" | ") ?? "");

/** A digest of the values that the action would send, secret and hidden ones included.
 * @param {Element} element @returns {number} */
export function valuesDigest(element) {
  const control = activatedBy(element);
  const form = /** @type {HTMLInputElement} */ (control).form ?? formAround(control);
  const fields = (
    form instanceof HTMLFormElement
      ? elementsOf(form)
      : [...document.querySelectorAll("input:not([type=hidden]),select,textarea")]
  ).filter(isNativeField);
  let digest = 0;
  for (const field of fields) {
    const text = `${field.name}\0${field.value}\0${checkedState(field)}\0${field instanceof HTMLSelectElement ? valueOf(field) : ""}`;
    for (let at = 0; at < text.length; at++)
      digest = (Math.imul(digest ^ text.charCodeAt(at), DIGEST_FACTOR) + (digest >>> 15)) | 0;
  }
  return digest;
}

/** Random, so that a page cannot prepare two values with the same digest. */
const DIGEST_FACTOR = Math.floor(Math.random() * 2 ** 31) | 0x10001;

export const DIALOG_SELECTOR = "dialog[open],[role=dialog],[role=alertdialog],[aria-modal=true]";
const MAX_DIALOG_CHARACTERS = 600;

/** @param {Element} control @returns {string | null} */
function dialogText(control) {
  const dialog = /** @type {HTMLElement | null} */ (closest(control, DIALOG_SELECTOR));
  return dialog && normalizeSpace(dialog.innerText).slice(0, MAX_DIALOG_CHARACTERS);
}
