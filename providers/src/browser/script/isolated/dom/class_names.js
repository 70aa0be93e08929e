// The class names and ids that a page uses, by which filter lists know its banners.

import { mutations } from "./mutations.js";

const MAX_NAMES = 20_000;
/** @type {Set<string>} */
const reportedNames = new Set();
let countAtLastLook = -1;

/** The class names and ids that have not been reported before. @returns {{classes: string[], ids: string[]}} */
export function newNames() {
  /** @type {{classes: string[], ids: string[]}} */
  const names = { classes: [], ids: [] };
  if (countAtLastLook === mutations.count) return names;
  countAtLastLook = mutations.count;
  /** @type {(list: string[], mark: string, name: string | null) => unknown} */
  const add = (list, mark, name) =>
    name &&
    reportedNames.size < MAX_NAMES &&
    reportedNames.size < reportedNames.add(mark + name).size &&
    list.push(name);
  for (const element of document.querySelectorAll("[class],[id]")) {
    add(names.ids, "#", element.getAttribute("id"));
    for (const name of element.classList) add(names.classes, ".", name);
  }
  return names;
}
