// The items of a snapshot's tree, and the joining of loose text into lines.

import { hasWords } from "../dom/utils.js";
import { finishText, spacedText } from "../dom/typography.js";
import { FIELDS } from "../a11y/roles.js";

/**
 * @typedef {object} Item One line of a snapshot, with the lines below it.
 * @property {Node} key What the line is recognised by in the next view.
 * @property {string} role
 * @property {string} [name]
 * @property {string} [identity] The name that its ref stands for, if that is not `name`.
 * @property {string[]} [states]
 * @property {string} [value]
 * @property {Element} [target] The element that gets a ref.
 * @property {Item[]} [children]
 * @property {Item[]} [cells] What a row's one line is made of.
 * @property {boolean} [context] Only says where its children are.
 * @property {boolean} [continues] In the same sentence as the item before it.
 */

/** The children of one item, as the walk meets them. */
export class ItemList {
  /** @param {ItemList} [outer] Where the result will go, to tell whether it starts mid-sentence. */
  constructor(outer) {
    /** @type {Item[]} */
    this.items = [];
    this.words = "";
    /** @type {Node | null} */
    this.key = null;
    this.inSentence = false;
    this.nested = !!outer?.midLine;
  }

  /** @returns {boolean} */
  get midLine() {
    return this.key !== null || this.nested;
  }

  /** @param {Node} node @param {string} text @param {boolean} [keepsSpaces] */
  text(node, text, keepsSpaces = false) {
    this.spaced(node, spacedText(text, keepsSpaces ? "preserve" : "collapse", false));
  }

  /** @param {Node} node @param {string} text As `spacedText` gives it. */
  spaced(node, text) {
    if (/\S/.test(text)) this.key ??= node;
    this.words += text;
  }

  /** @param {Item} item */
  add(item) {
    this.endLine(true);
    const last = this.items.at(-1);
    if (last && isLabelOf(last, item)) this.items.pop();
    if (last && isArrowOf(item, last)) return;
    item.continues = this.inSentence;
    this.inSentence = true;
    this.items.push(item);
  }

  /** @param {boolean} [beforeItem] */
  endLine(beforeItem = false) {
    if (!this.key) return void (this.words = "");
    const words = this.inSentence ? this.words.replace(/^[^\S\n]+/, "") : this.words;
    const value = finishText(words.replace(/\p{Co}/gu, ""));
    // The commas and bars between links say nothing.
    const filler = (beforeItem || this.inSentence) && !hasWords(value) && /^[.,;:|·•»›/()[\]\s–—-]*$/.test(value);
    if (value && !filler) {
      this.items.push({ key: this.key, role: "text", value, continues: this.inSentence });
      this.inSentence = beforeItem;
    }
    [this.key, this.words] = [null, ""];
  }

  endBlock() {
    this.endLine();
    this.inSentence = false;
    this.nested = false;
  }

  /** Takes over the items of an element that needs no line of its own.
   * @param {Item[]} items */
  splice(items) {
    if (items.length === 1 && items[0].role === "text") {
      const [{ key, value = "" }] = items;
      return this.text(key, value, true);
    }
    if (!items.length) return;
    this.endLine(true);
    const last = this.items.at(-1);
    if (last && isLabelOf(last, items[0])) this.items.pop();
    for (const item of items) if (!last || item !== items[0] || !isArrowOf(item, last)) this.items.push(item);
  }

  /** @returns {Item[]} */
  finish() {
    this.endLine();
    return this.items;
  }
}

/** Whether a line only repeats the name of the field after it.
 * @param {Item} label @param {Item} field */
const isLabelOf = (label, field) =>
  FIELDS.has(field.role) &&
  (label.role === "text" || label.role === "clickable") &&
  !label.children?.length &&
  wordsOf(label).replace(/\s*[*:]+$/, "") === field.name?.replace(/\s*[*:]+$/, "");

/** The arrow of a list does what a click on the list does.
 * @param {Item} arrow @param {Item} list */
const isArrowOf = (arrow, list) =>
  list.role === "combobox" &&
  arrow.role === "clickable" &&
  (arrow.name ? arrow.name === "down" : /arrow|caret|chevron/i.test(String(arrow.states)));

/** A picture from an icon set, named for its shape.
 * @param {Item} item */
export const isIcon = ({ role, key, name = "" }) =>
  role === "img" && !(key instanceof HTMLImageElement) && /^[a-z_-]+$/.test(name);

/** @param {Item} item @returns {string} */
export const wordsOf = (item) => [item.name, item.value].filter(Boolean).join(" ");

/** @param {Item[]} items @param {Item[]} [all] @returns {Item[]} */
export function everyItem(items, all = []) {
  for (const item of items) {
    all.push(item);
    if (item.children) everyItem(item.children, all);
  }
  return all;
}

/** The outermost items with a ref that pass a test. Each keeps the lines below it, so none is printed twice.
 * @param {Item[]} items @param {(item: Item) => boolean} [passes] @returns {Item[]} */
export const outermostTargets = (items, passes = () => true) =>
  items.flatMap((item) => (item.target && passes(item) ? item : outermostTargets(item.children ?? [], passes)));

/** @param {Item[]} items @returns {boolean} */
export const hasTarget = (items) => items.some((item) => item.target || hasTarget(item.children ?? []));
