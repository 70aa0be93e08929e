// A canvas's fallback content, in which charts and drawn grids describe what they show. None of it is laid out.

import { hasWords, normalizeSpace } from "../dom/utils.js";
import { ItemList } from "./items.js";

const MAX_FALLBACK_LINES = 200;
/** What pages leave there for browsers without a canvas. */
const APOLOGY = /browser.*(support|canvas)|canvas.*support/i;

/** @param {Element} canvas @returns {import("./items.js").Item[]} */
export function fallbackItems(canvas) {
  const run = new ItemList();
  /** @param {Element} element */
  const isShown = (element) =>
    !element.matches("script,style,template,[hidden],[aria-hidden=true]") &&
    getComputedStyle(element).display !== "none";
  /** @param {Element} parent */
  const gather = (parent) => {
    for (const child of parent.childNodes) {
      if (run.items.length > MAX_FALLBACK_LINES) return;
      if (child instanceof Text) run.text(child, child.data);
      if (!(child instanceof Element) || !isShown(child)) continue;
      const isBlock = getComputedStyle(child).display !== "inline" || child.localName === "br";
      if (isBlock) run.endBlock();
      if (child.matches("tr,[role=row]")) {
        const cells = [...child.children].filter(isShown).map((cell) => normalizeSpace(cell.textContent ?? ""));
        run.add({ key: child, role: "row", value: cells.join(" | ") });
      } else gather(child);
      if (isBlock) run.endBlock();
    }
  };
  gather(canvas);
  const items = run.finish().filter(({ value = "" }) => hasWords(value) && !APOLOGY.test(value));
  const rest = items[MAX_FALLBACK_LINES];
  return rest
    ? [...items.slice(0, MAX_FALLBACK_LINES), { key: rest.key, role: "unread", value: "the description goes on" }]
    : items;
}
