// Detects elements that are no controls by their markup, yet respond to the pointer.

import { Listens, listenersOf, reported, tellHook } from "../channel.js";
import { styled, scanStylesheets } from "../dom/stylesheets.js";

const PRESS_ATTRIBUTES =
  /^(on(click|dblclick|mousedown|mouseup|pointerdown|pointerup|contextmenu)|ng-click|(data-)?hx-(get|post|put|patch|delete)|phx-click|wire:click|data-(bs-)?toggle|data-(action|click|href)|(@|x-on:)click.*)$/;
/** Markup that is there to be clicked, though its handler may be anywhere above it. */
const PRESS_MARKUP =
  "[draggable=true],[aria-haspopup]:not([aria-haspopup=false]),[aria-expanded],[aria-sort],.ui-draggable-handle," +
  ".ui-sortable-handle,.btn,.button,[tabindex='0']:not([role],pre,code,table,main,section,article)";
/** How a handler further up tells one item from another. */
const ITEM_KEY = /^data-(.*-)?(id|key|index|value)$/;

/** Brings what is known of the page's handlers and hover rules up to date. Call before a walk. */
export function refreshInteractivity() {
  tellHook("delegates");
  scanStylesheets();
}

/** The ways in which the element answers to the pointer, as bits of `Listens`.
 * @param {Element} element @param {boolean} [overheard] A handler further up hears its clicks. @returns {number} */
export function pointerKinds(element, overheard) {
  if (reported.hasFramework) tellHook("props", element);
  let kinds = listenersOf(element) & ~(Listens.keys | Listens.wheel);
  if (element.hasAttributes()) {
    for (const name of element.getAttributeNames()) {
      if (PRESS_ATTRIBUTES.test(name) || (overheard && ITEM_KEY.test(name))) kinds |= Listens.press;
      else if (name === "onmouseover" || name === "onmouseenter") kinds |= Listens.hover;
      else if (name === "ondrop" || name === "ondragover") kinds |= Listens.drop;
    }
    if (element.matches(PRESS_MARKUP)) kinds |= Listens.press;
    if (element.matches(".ui-droppable")) kinds |= Listens.drop;
  }
  // The rule that opens a submenu may be in a sheet that cannot be read.
  const last = element.localName === "li" ? element.lastElementChild : null;
  const opens =
    (last?.localName === "ul" && !last.checkVisibility()) || (styled.hover && element.matches(styled.hover));
  return opens ? kinds | Listens.hover : kinds;
}

/** @param {string} cursor */
export const isInteractiveCursor = (cursor) => /(pointer|grab|move|zoom-in)$/.test(cursor);

/** Whether an element is one of a run of like siblings: a card, a tile, a row made of boxes.
 * @param {Element} element */
export function isRepeated(element) {
  const kind = element.classList[0];
  /** @param {Element | null} other */
  const alike = (other) =>
    other?.localName === element.localName &&
    other.classList[0] === kind &&
    // Without a class, only their build shows that two boxes are of a kind.
    (!!kind ||
      (other.firstElementChild?.localName === element.firstElementChild?.localName &&
        other.lastElementChild?.localName === element.lastElementChild?.localName));
  return alike(element.previousElementSibling) || alike(element.nextElementSibling);
}

/** Whether a handler on the element is there for its items, each of which means something else.
 * @param {Element} element */
export function delegatesToItems(element) {
  if (/^(ul|ol|table|tbody|thead|menu)$/.test(element.localName)) return true;
  const items = element.childElementCount > 1 ? [...element.querySelectorAll(":scope > *")].slice(0, 4) : [];
  if (!items.length || !items.every(isRepeated)) return false;
  return items.every(
    (item) => item.classList.length > 0 || item.getAttributeNames().some((name) => name.startsWith("data-")),
  );
}
