// Finds drop targets. A page that drags by following the pointer has no handler on them, so once it shows something
// to drag, whatever marks out an area gets a ref.

import { Listens } from "../channel.js";
import { parentOf } from "../dom/utils.js";
import { everyItem } from "./items.js";

const dragging = { possible: false };

/** @param {Element} element @param {CSSStyleDeclaration} style @param {number} kinds Bits of `Listens`. */
export function noteIfDraggable(element, style, kinds) {
  dragging.possible ||=
    /(grab|move)$/.test(style.cursor) ||
    element.matches("[draggable=true],[aria-roledescription$=able],[data-rfd-draggable-id],[data-rbd-draggable-id]") ||
    (!!(kinds & Listens.down) &&
      !(kinds & Listens.click) &&
      (style.touchAction === "none" || style.userSelect === "none"));
}

/** @param {import("./items.js").Item[]} items */
export function offerDropPlaces(items) {
  if (!dragging.possible) return;
  for (const item of everyItem(items)) {
    const { key, role, name, value = "" } = item;
    if (item.target || item.context) continue;
    if (role === "heading" || (name && /^(region|list|group)$/.test(role))) item.target = /** @type {Element} */ (key);
    else if (role === "text" && value.length < 60 && /\bdrop\b/i.test(value)) item.target = parentOf(key) ?? undefined;
  }
}
