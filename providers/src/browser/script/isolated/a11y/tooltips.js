// Tells a name that a tooltip or a ticking time has changed from one that has come to mean something else.

import { normalizeSpace, referenced } from "../dom/utils.js";
import { withoutTimes } from "../dom/times.js";

const MAX_TOOLTIP_CANDIDATES = 12;

/** The texts that hovering may add to the element's name, or take from it. Libraries move a title to
 * another attribute while they show it.
 * @param {Element} element @returns {string[]} */
function tooltipsOf(element) {
  /** @param {Element} at @param {string} [pseudo] */
  const floats = (at, pseudo) => /^(absolute|fixed)$/.test(getComputedStyle(at, pseudo).position);
  const inside = [...element.querySelectorAll("*")].slice(0, MAX_TOOLTIP_CANDIDATES);
  const boxes = [
    ...referenced(element, "aria-describedby"),
    ...inside.filter((at) => at.role === "tooltip" || floats(at)),
  ];
  return [
    ...[...element.attributes].filter(({ name }) => /title|tip|hint/.test(name)).map(({ value }) => value),
    ...boxes.map((box) => box.textContent ?? ""),
    ...["::before", "::after"]
      .filter((pseudo) => floats(element, pseudo))
      .map((pseudo) => getComputedStyle(element, pseudo).content.slice(1, -1)),
  ].map(normalizeSpace);
}

/** @param {Element} element @param {string} before @param {string} now */
export function isSameName(element, before, now) {
  if (
    before.replaceAll("~~", "") === now.replaceAll("~~", "") ||
    (withoutTimes(now) && withoutTimes(before) === withoutTimes(now))
  )
    return true;
  const [short, long] = before.length < now.length ? [before, now] : [now, before];
  if (!long.includes(short)) return false;
  const tooltips = tooltipsOf(element);
  // An icon is named by its title until hovering brings out its label.
  const isLabelShown = !!short && tooltips.includes(long) && normalizeSpace(element.textContent ?? "") === short;
  return isLabelShown || tooltips.includes(long.replace(short, "").trim());
}

/** The names that an element has with the pointer on it and off it.
 * @type {WeakMap<Element, Set<string>>} */
const hoverNames = new WeakMap();

/** @param {Element} element @param {string} before @param {string} now */
export function noteHoverName(element, before, now) {
  if (before !== now) hoverNames.set(element, new Set([before, now]));
}

/** As `isSameName`, and also if only our own pointer has changed the name.
 * @param {Element} element @param {string} before @param {string} now */
export const isKeptName = (element, before, now) =>
  isSameName(element, before, now) || [before, now].every((name) => hoverNames.get(element)?.has(name));

/** @type {WeakMap<Element, string>} */
const steadyNames = new WeakMap();

/** The name that the element had when this was last asked, if that still stands for `name`.
 * @param {Element} element @param {string} name @returns {string} */
export function steadyName(element, name) {
  const before = steadyNames.get(element);
  if (before !== undefined && isKeptName(element, before, name)) return before;
  steadyNames.set(element, name);
  return name;
}
