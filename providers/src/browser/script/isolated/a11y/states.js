// A control's states and value.

import { closest, lineage, referenced, normalizeSpace } from "../dom/utils.js";
import { isStruck } from "../dom/typography.js";
import { editorRootOf } from "../editors/kinds.js";
import { askModel, fieldText } from "../editors/models.js";
import { renderedText } from "./accessible_name.js";
import { isEditingHost, isNativeField, labelsOf } from "./roles.js";
import { MASK, isSecret } from "./secrets.js";

const MAX_LISTED_OPTIONS = 25;
const CHOSEN_CLASS = /(?<!\b(?:not|non|in|un)-)(?<=^|[\s_-])(active|selected|checked)(?:\s|$)/;
/** Input types whose value has a form that the agent needs to know. */
const SPECIAL_TYPES = /^(date|time|datetime-local|month|week|color|file|password)$/;

/** @param {Element} element */
export const isDisabled = (element) => element.matches(":disabled") || !!closest(element, "[aria-disabled=true]");

/** @param {Element} element */
export const isReadOnly = (element) =>
  askModel(element, "isReadOnly") ??
  ((isNativeField(element) && element.hasAttribute("readonly")) || element.getAttribute("aria-readonly") === "true");

/** @param {Element} element @returns {string | null} "true", "false" or "mixed"; null if it cannot be ticked. */
export function checkedState(element) {
  if (!(element instanceof HTMLInputElement) || !/^(checkbox|radio)$/.test(element.type)) {
    return element.getAttribute("aria-checked");
  }
  // A switch that cancels its clicks says its state to screen readers only.
  if (element.role === "switch" && element.ariaChecked) return element.ariaChecked;
  return element.indeterminate ? "mixed" : String(element.checked);
}

/** How a column is sorted, by its heading's markup.
 * @param {Element} heading @returns {string} */
export function sortState(heading) {
  const [, asc, desc] =
    /(?:^|\s|sort\w*[_-])(?:(asc)|(desc))(?:ending)?(?:\s|$)/.exec(heading.getAttribute("class") ?? "") ?? [];
  // `desc` is also short for a description.
  const order =
    heading.ariaSort ??
    (asc ? "ascending" : desc && !/^\s*desc/i.test(heading.textContent ?? "") ? "descending" : "none");
  return order === "none" ? "" : `sorted=${order}`;
}

/** The class that marks a control as the chosen one. A menu puts it on the item around the link.
 * @param {Element} element @param {string} role */
function chosenClass(element, role) {
  const item = role === "link" && !element.previousElementSibling ? element.parentElement : null;
  const classes = `${element.getAttribute("class")} ${item?.localName === "li" ? item.getAttribute("class") : ""}`;
  return CHOSEN_CLASS.exec(classes)?.[1];
}

/** @param {Element} element @param {string} role @returns {string[]} */
export function statesOf(element, role) {
  /** @type {string[]} */
  const states = [];
  /** @type {(state: string, holds: unknown) => unknown} */
  const add = (state, holds) => holds && states.push(state);
  const hasAria = element.getAttributeNames().some((name) => name.startsWith("aria-"));
  /** @param {string} name */
  const aria = (name) => (hasAria ? element.getAttribute(`aria-${name}`) : null);

  if (role === "heading") return [`level=${aria("level") ?? /\d/.exec(element.localName)?.[0] ?? 2}`];
  const checked = checkedState(element);
  add("checked", checked === "true");
  add("checked=mixed", checked === "mixed");
  const expanded =
    element.localName === "summary" ? String(element.parentElement?.hasAttribute("open")) : aria("expanded");
  add("expanded", expanded === "true");
  add("collapsed", expanded === "false" && role !== "combobox");
  add("pressed", aria("pressed") === "true");
  add("selected", aria("selected") === "true");
  add("current", aria("current") && aria("current") !== "false");
  if (aria("sort") || role === "columnheader") add(sortState(element), sortState(element));
  // Many pages mark the chosen tab or tile by a class alone.
  const marked = !states.length && !isNativeField(element) && chosenClass(element, role);
  if (marked && !aria("selected") && !aria("pressed") && checked === null) states.push(marked);
  add("busy", aria("busy") === "true");
  add("disabled", element.matches(":disabled") || element.closest("[aria-disabled=true]"));
  add("readonly", isReadOnly(element) && role !== "combobox");
  add("required", aria("required") === "true" || (isNativeField(element) && element.required));
  add("invalid", aria("invalid") === "true" || (isNativeField(element) && element.matches(":user-invalid")));
  add("multiple", aria("multiselectable") === "true" || (isNativeField(element) && element.hasAttribute("multiple")));
  add("draggable", element.getAttribute("draggable") === "true");
  if (element instanceof HTMLInputElement) {
    add(`type=${element.type}`, SPECIAL_TYPES.test(element.type));
    const named = labelsOf(element).length || element.matches("[aria-label],[aria-labelledby],[title]");
    add(`placeholder=${element.placeholder}`, named && element.placeholder && !element.value);
  }
  add(`position=${aria("posinset")}`, role === "radio" && aria("posinset"));
  if (role === "slider") {
    const min = aria("valuemin") ?? element.getAttribute("min") ?? 0;
    add(`range=${min}..${aria("valuemax") ?? element.getAttribute("max") ?? 100}`, true);
  }
  return states;
}

/** @param {Element} element @returns {string} */
export function valueOf(element) {
  if (element instanceof HTMLSelectElement)
    return [...element.selectedOptions].map((option) => normalizeSpace(option.label)).join(", ");
  if (element instanceof HTMLInputElement) {
    if (element.type === "file") return [...(element.files ?? [])].map((file) => file.name).join(", ");
    if (/^(checkbox|radio|submit|reset|button|image)$/.test(element.type)) return "";
    return isSecret(element) ? element.value && MASK : element.value;
  }
  if (element instanceof HTMLTextAreaElement || isEditingHost(element) || editorRootOf(element))
    return fieldText(element);
  if (element instanceof HTMLProgressElement || element instanceof HTMLMeterElement) {
    return element.hasAttribute("value") ? `${element.value} of ${element.max}` : "";
  }
  return element.getAttribute("aria-valuetext") ?? element.getAttribute("aria-valuenow") ?? renderedText(element);
}

/** The value of a field as part of another control's name, as in "Repeat 3 times". A secret is no part of one.
 * @param {Element} field @returns {string} */
export function embeddedValue(field) {
  if (isSecret(field)) return "";
  if (field instanceof HTMLProgressElement || field instanceof HTMLMeterElement) return String(field.value);
  if (field.role !== "listbox") return field.getAttribute("aria-valuetext") ?? valueOf(field);
  return [...field.querySelectorAll("[aria-selected=true]")].map(renderedText).join(" ");
}

/** Whether all the words of a control, or of its label, are struck out.
 * @param {Element} control @param {boolean} struck Its own box is. */
export function isStruckOut(control, struck) {
  const isTickBox = control.matches("input[type=checkbox],input[type=radio]");
  const holder = isTickBox && (control.id || control.closest("label")) ? labelsOf(control)[0] : control;
  if (!holder || struck || (holder === control && !holder.firstElementChild)) return struck;
  const texts = document.createTreeWalker(holder, NodeFilter.SHOW_TEXT);
  let found = false;
  while (texts.nextNode()) {
    if (!texts.currentNode.nodeValue?.trim()) continue;
    found = false;
    for (const at of lineage(texts.currentNode)) {
      found = isStruck(at, getComputedStyle(at), false);
      if (found || at === holder) break;
    }
    if (!found) break;
  }
  return found;
}

/** The choices of a native list, for the line below it.
 * @param {Element} element @returns {string[]} */
export function optionLabels(element) {
  const list = element instanceof HTMLSelectElement ? element : referenced(element, "list")[0];
  const options = /** @type {HTMLSelectElement | undefined} */ (list)?.options ?? [];
  return [...options]
    .filter((option) => !option.hidden)
    .map((option) => normalizeSpace(option.label || option.value))
    .filter(Boolean);
}

/** @param {string[]} labels @param {number} [most] */
export function listed(labels, most = MAX_LISTED_OPTIONS) {
  const rest = labels.length - most;
  const quoted = labels.slice(0, most).map((label) => (label.includes("|") ? `"${label}"` : label));
  return quoted.join(" | ") + (rest > 0 ? ` | and ${rest} more` : "");
}
