// Elements that are no controls by their markup, yet answer to the pointer.

import { Listens, allRoots, listenersOf, reported, tellHook } from "./channel.js";

const PRESS_ATTRIBUTES =
  /^(on(click|dblclick|mousedown|mouseup|pointerdown|pointerup|contextmenu)|ng-click|(data-)?hx-(get|post|put|patch|delete)|phx-click|wire:click|data-(bs-)?toggle)$/;
const REVEALING = ["display", "visibility", "opacity", "max-height", "height", "left", "transform", "clip"];

/** @type {WeakMap<CSSStyleSheet, {rules: number, selectors: string[]}>} */
const sheetHovers = new WeakMap();
/** Matches the elements that show something else while the pointer is on them. */
let hoverSelector = "";

/** Brings what is known of the page's handlers and hover rules up to date. Call before a walk. */
export function surveyAffordances() {
  tellHook("delegates");
  const sheets = new Set(allRoots().flatMap((root) => [...root.styleSheets, ...root.adoptedStyleSheets]));
  hoverSelector = [...new Set([...sheets].flatMap(hoverSelectorsOf))].join();
}

/** @param {CSSStyleSheet} sheet @returns {string[]} */
function hoverSelectorsOf(sheet) {
  try {
    const known = sheetHovers.get(sheet);
    if (known?.rules === sheet.cssRules.length) return known.selectors;
    const selectors = hoverSelectorsIn(sheet.cssRules);
    sheetHovers.set(sheet, { rules: sheet.cssRules.length, selectors });
    return selectors;
  } catch {
    // Another origin's sheet cannot be read.
    return [];
  }
}

/** @param {CSSRuleList} rules @returns {string[]} */
function hoverSelectorsIn(rules) {
  return [...rules].flatMap((rule) => {
    if (rule instanceof CSSImportRule) return rule.styleSheet ? hoverSelectorsOf(rule.styleSheet) : [];
    if (!(rule instanceof CSSStyleRule)) return rule instanceof CSSGroupingRule ? hoverSelectorsIn(rule.cssRules) : [];
    if (!rule.selectorText.includes(":hover") || !REVEALING.some((name) => rule.style.getPropertyValue(name)))
      return [];
    const owners = rule.selectorText
      .split(",")
      .map((selector) => /^(.*[^\s>+~]):hover\s*[\s>+~]\s*\S/.exec(selector)?.[1]);
    return owners.flatMap((owner) => (owner && CSS.supports(`selector(${owner})`) ? owner.trim() : []));
  });
}

/** The ways in which the element answers to the pointer, as bits of `Listens`.
 * @param {Element} element @returns {number} */
export function pointerKinds(element) {
  if (reported.hasFramework) tellHook("props", element);
  let kinds = listenersOf(element) & (Listens.press | Listens.hover | Listens.drop);
  if (element.hasAttributes()) {
    for (const name of element.getAttributeNames()) {
      if (PRESS_ATTRIBUTES.test(name)) kinds |= Listens.press;
      else if (name === "onmouseover" || name === "onmouseenter") kinds |= Listens.hover;
      else if (name === "ondrop" || name === "ondragover") kinds |= Listens.drop;
    }
    if (
      element.matches(
        "[draggable=true],[aria-haspopup]:not([aria-haspopup=false]),[aria-expanded],[aria-sort],.ui-draggable-handle,.ui-sortable-handle",
      )
    )
      kinds |= Listens.press;
    if (element.matches(".ui-droppable")) kinds |= Listens.drop;
  }
  return hoverSelector && element.matches(hoverSelector) ? kinds | Listens.hover : kinds;
}

/** @param {string} cursor */
export const invitesPointer = (cursor) => /(pointer|grab|move|zoom-in)$/.test(cursor);

/** Whether an element is one of a run of like siblings: a card, a tile, a row made of boxes.
 * @param {Element} element */
export function isRepeated(element) {
  const kind = element.classList[0];
  /** @param {Element | null} other */
  const alike = (other) => other?.localName === element.localName && other.classList[0] === kind;
  return alike(element.previousElementSibling) || alike(element.nextElementSibling);
}

/** Whether a handler on the element is there for its items, each of which means something else.
 * @param {Element} element */
export function servesItsItems(element) {
  if (/^(ul|ol|table|tbody|thead|menu)$/.test(element.localName)) return true;
  const items = element.childElementCount > 1 ? [...element.querySelectorAll(":scope > *")].slice(0, 4) : [];
  if (!items.length || !items.every(isRepeated)) return false;
  return items.every(
    (item) => item.classList.length > 0 || item.getAttributeNames().some((name) => name.startsWith("data-")),
  );
}
