// Selects options: in native lists, and in the popups that component libraries draw.

import {
  ToolError,
  encloses,
  folded,
  lineage,
  nextFrame,
  parentOf,
  queryAllDeep,
  referenced,
  normalizeSpace,
} from "../dom/utils.js";
import { announceChange, currentText } from "./fill.js";
import { everyItem, wordsOf } from "../snapshot/items.js";
import { mutations } from "../dom/mutations.js";
import { renderedText } from "../a11y/accessible_name.js";
import { describe, refFor } from "../snapshot/refs.js";
import { takesText } from "../a11y/roles.js";
import { isVisible, scrollAxes } from "../dom/visibility.js";
import { checkedState, listed, optionLabels } from "../a11y/states.js";
import { Walk, foundHidden } from "../snapshot/walk.js";

/** @typedef {import("../snapshot/items.js").Item} Item */

const LIST_SELECTOR = "[role=listbox],[role=menu],[role=tree],[role=radiogroup]";
const MAX_SCROLLED_SCREENS = 150;
let textBeforeChoice = "";

/** @param {Element} list @param {string} value @param {string[]} labels */
export const noSuchOption = (list, value, labels) =>
  new ToolError(
    "invalid_argument",
    `${describe(list)} has no option "${value}". ${labels.length ? `It has: ${listed(labels, 60)}` : "It shows none."}`,
  );

/** @param {HTMLSelectElement | HTMLInputElement} select A list, or a field with suggestions. @param {string[]} values @returns {HTMLOptionElement[]} */
export function nativeOptions(select, values) {
  if (values.length !== 1 && !select.multiple)
    throw new ToolError("invalid_argument", `${describe(select)} takes exactly one value.`);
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

/** @param {Element} list @param {Element[]} popups @returns {{options: Item[], scroller?: Element}} */
function optionsIn(list, popups) {
  const items = everyItem(new Walk({ budget: 200_000, only: new Set(popups) }).items());
  const targets = items.filter(
    (item) =>
      item.target &&
      item.target !== list &&
      !item.target.matches(LIST_SELECTOR) &&
      !item.states?.includes("scrollable") &&
      !takesText(item.target),
  );
  const proper = targets.filter((item) => /^(option|menuitem.*|treeitem|radio)$/.test(item.role));
  const inner = items.find((item) => item.states?.includes("scrollable"))?.target;
  const scroller =
    inner ??
    [...lineage(popups[0])]
      .slice(0, 3)
      .find((at) => scrollAxes(at, getComputedStyle(at)).y && at !== document.documentElement);
  return { options: proper.length ? proper : targets, scroller };
}

/** @param {Item[]} options @param {string} value @returns {Item | undefined} */
function exactOption(options, value) {
  /** @param {Item} option */
  const spellings = ({ name, target }) => [
    name,
    target?.getAttribute("data-value"),
    target?.getAttribute("value"),
    target?.getAttribute("title"),
  ];
  return (
    options.find((option) => option.name === value) ??
    options.find((option) => spellings(option).some((text) => text && folded(text) === folded(value)))
  );
}

/**
 * Looks for an option, scrolling through a list that draws only what is in view.
 * @param {Element} list @param {string} value @param {boolean} opened
 * @returns {Promise<{open: boolean, ref?: number, label?: string, selected?: boolean, labels: string[], searchBox?: number}>}
 */
export async function findOption(list, value, opened) {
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

  let { options, scroller } = optionsIn(list, popups);
  const labels = new Set(options.map(wordsOf));
  let option = exactOption(options, value);
  for (let screen = 0; !option && scroller && screen < (box ? 8 : MAX_SCROLLED_SCREENS); screen++) {
    const before = scroller.scrollTop;
    scroller.scrollTo({ top: screen && before + scroller.clientHeight, behavior: "instant" });
    if (screen && scroller.scrollTop === before) break;
    await nextFrame();
    await nextFrame();
    const known = labels.size;
    ({ options } = optionsIn(list, popups));
    for (const item of options) labels.add(wordsOf(item));
    option = exactOption(options, value);
    // A list that shows nothing new after several screens has had all of its options drawn.
    if (screen > 3 && labels.size === known) break;
  }
  // An option often carries a flag or a second line beside its label.
  const words = ` ${folded(value)} `;
  const partial = options.filter((item) => ` ${folded(wordsOf(item)).replace(/[,()]/g, " ")} `.includes(words));
  option ??= partial.length === 1 ? partial[0] : undefined;
  if (!option?.target) return { open: options.length > 0 || opened, labels: [...labels], searchBox };
  const selected = option.target.getAttribute("aria-selected") === "true" || checkedState(option.target) === "true";
  // In a list of one choice, `aria-selected` often marks only the highlighted option.
  const several =
    popups.some((popup) => popup.matches("[aria-multiselectable=true]")) || option.role === "menuitemcheckbox";
  return { open: true, ref: refFor(option.target), label: option.name, selected: selected && several, labels: [] };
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
  throw new ToolError("invalid_argument", `${describe(list)} did not take "${label}". The option may be unavailable.`);
}
