// Selects options: in native lists, and in the popups that component libraries draw.

import {
  ToolError,
  encloses,
  folded,
  lineage,
  parentOf,
  queryAllDeep,
  referenced,
  normalizeSpace,
} from "../dom/utils.js";
import { announceChange, currentText } from "./fill.js";
import { LIST_SELECTOR, OptionSearch } from "./option_search.js";
import { mutations } from "../dom/mutations.js";
import { renderedText } from "../a11y/accessible_name.js";
import { describe, refFor } from "../snapshot/refs.js";
import { takesText } from "../a11y/roles.js";
import { isVisible } from "../dom/visibility.js";
import { listed, optionLabels } from "../a11y/states.js";
import { foundHidden } from "../snapshot/walk.js";

/** @type {OptionSearch | null} */
let optionSearch = null;
let textBeforeChoice = "";

/** @param {Element} list @param {string} value @param {string[]} labels */
export function noSuchOption(list, value, labels) {
  const offered = labels.length ? `It has: ${listed(labels, 60)}` : "It shows none.";
  const covered = optionSearch?.list === list && optionSearch.sweep?.coverage("searched");
  const how = covered ? ` (${covered})` : "";
  return ToolError.invalid(`${describe(list)} has no option "${value}"${how}. ${offered}`);
}

/** @param {HTMLSelectElement | HTMLInputElement} select A list, or a field with suggestions. @param {string[]} values @returns {HTMLOptionElement[]} */
export function nativeOptions(select, values) {
  if (values.length !== 1 && !select.multiple) throw ToolError.invalid(`${describe(select)} takes exactly one value.`);
  const options = [...((select instanceof HTMLInputElement ? select.list : select)?.options ?? [])];
  return values.map((value) => {
    const option =
      options.find(({ label }) => normalizeSpace(label) === normalizeSpace(value)) ??
      options.find((candidate) => candidate.value === value) ??
      options.find(({ label }) => folded(label) === folded(value));
    if (!option) throw noSuchOption(select, value, optionLabels(select));
    if (option.matches(":disabled"))
      throw new ToolError("disabled", `Option "${option.label}" is disabled. Choose another.`);
    return option;
  });
}

/** @param {HTMLSelectElement | HTMLInputElement} select @param {string[]} values */
export function chooseNative(select, values) {
  const chosen = nativeOptions(select, values);
  select.focus({ preventScroll: true });
  if (select instanceof HTMLInputElement) select.value = chosen.map((option) => option.value).join();
  else if (select.multiple) for (const option of select.options) option.selected = chosen.includes(option);
  else chosen[0].selected = true;
  announceChange(select);
}

/** Where the list's options are drawn, if it is open.
 * @param {Element} list @param {boolean} opened Whether a click on it has just been made. @returns {Element[]} */
function popupsOf(list, opened) {
  if (list.matches(LIST_SELECTOR) && list.querySelector("[role],input")) return [list];
  const parts = [list, ...list.querySelectorAll("input"), ...[...lineage(list)].slice(1, 3)];
  const named = parts.flatMap((part) => [...referenced(part, "aria-controls"), ...referenced(part, "aria-owns")]);
  // Some libraries name a list that only screen readers get, beside the one that is drawn.
  const drawn = named.flatMap((popup) =>
    isVisible(popup) ? popup : popup.checkVisibility() ? (parentOf(popup) ?? []) : [],
  );
  if (drawn.length) return drawn;
  if (!opened && !parts.some((part) => part.getAttribute("aria-expanded") === "true")) return [];
  const appeared = [...mutations.fresh, ...foundHidden].filter(
    (node) => node instanceof Element && node.isConnected && isVisible(node),
  );
  const lists = queryAllDeep(LIST_SELECTOR).filter(isVisible);
  const fresh = lists.filter((popup) => appeared.some((node) => node.contains(popup)));
  return fresh.length ? fresh : appeared.length && opened ? /** @type {Element[]} */ (appeared) : lists;
}

/**
 * Looks for an option. A long list takes several calls, of which all but the first `resume`.
 * @param {Element} list @param {string} value @param {boolean} opened @param {boolean} resume
 */
export async function findOption(list, value, opened, resume) {
  textBeforeChoice = currentText(list);
  const popups = popupsOf(list, opened);
  const boxes = [
    list,
    ...list.querySelectorAll("input"),
    ...popups.flatMap((popup) => [...(parentOf(popup) ?? popup).querySelectorAll("input:focus")]),
  ];
  const box = boxes.find((element) => takesText(element) && !element.hasAttribute("readonly"));
  const searchBox = box && refFor(box);
  if (!popups.length) return { open: false, labels: [], searchBox };

  if (!resume || !optionSearch) optionSearch = new OptionSearch(list, popups, value);
  if (!optionSearch.finished) await optionSearch.goOn();
  const { option, labels, finished } = optionSearch;
  return { open: labels.size > 0 || opened, ...option, labels: [...labels], searchBox, unfinished: !finished };
}

/** Whether the list's popup is drawn over the page.
 * @param {Element} list */
export const isListOpen = (list) => list.isConnected && popupsOf(list, false).some((popup) => !encloses(list, popup));

/** Fails unless the list shows some sign of the choice.
 * @param {Element} list @param {Element | undefined} option @param {string} label @param {boolean} pageChanged */
export function checkChoice(list, option, label, pageChanged) {
  if (!list.isConnected || option?.matches("[aria-selected=true],[aria-checked=true],:checked")) return;
  const shown = [currentText(list), ...[...lineage(list)].slice(0, 4).map(renderedText)];
  const stillOffered = !!option && isVisible(option);
  // That its popup has closed says nothing of a combobox. It may show the choice in other words, or elsewhere.
  const answered = () =>
    currentText(list) !== textBeforeChoice ||
    [...mutations.fresh].some(
      (node) => node.parentElement && isVisible(node instanceof Element ? node : node.parentElement),
    );
  const changed = list.role === "combobox" && !stillOffered ? answered() : pageChanged;
  if (changed || (!stillOffered && shown.some((text) => folded(text).includes(folded(label))))) return;
  throw ToolError.invalid(`${describe(list)} did not take "${label}". The option may be unavailable.`);
}
