// The text of a rich-text editor, with a line for each paragraph, and the way back from that text to the DOM.

import { isBlockEditor } from "./kinds.js";

/** @typedef {{at: number, length: number, node: Node, offset: number}} Stretch Where some of the text is in the DOM. */

/** Editors keep the caret in an empty line with characters of no width, which these leave out. */
const PRESERVED_RUNS = /\n|[^\n\u200b\ufeff]+|[\u200b\ufeff]/g;
const COLLAPSED_RUNS = /[ \t\r\n]+|[^ \t\r\n\u200b\ufeff]+(?: [^ \t\r\n\u200b\ufeff]+)*|[\u200b\ufeff]/g;
const NOT_TEXT_SELECTOR = "[aria-hidden=true],[data-slate-placeholder],script,style,select,textarea";

class RichText {
  text = "";
  /** @type {Stretch[]} */
  stretches = [];
  /** A line ends with a break only once something follows it. */
  breakIsDue = false;
  isMidLine = false;
  /** @type {{node: Node, offset: number} | null} */
  dueSpace = null;

  /** @param {string} run @param {Node} node @param {number} offset */
  add(run, node, offset) {
    const space = this.dueSpace;
    this.dueSpace = null;
    if (space && run) this.add(" ", space.node, space.offset);
    if (this.breakIsDue) this.text += "\n";
    this.stretches.push({ at: this.text.length, length: run.length, node, offset });
    this.text += run.replaceAll("\u00a0", " ");
    [this.breakIsDue, this.isMidLine] = [false, true];
  }

  endLine() {
    this.breakIsDue ||= this.isMidLine;
    [this.isMidLine, this.dueSpace] = [false, null];
  }

  /** @param {Element} element @param {boolean} editable Whether it is inside something that can be edited. */
  addElement(element, editable) {
    const { display, visibility, whiteSpaceCollapse } = getComputedStyle(element);
    if (display === "none" || visibility === "hidden") return;
    editable ||= /** @type {HTMLElement} */ (element).isContentEditable;
    const isBlock = !/^(inline|contents|ruby)/.test(display);
    if (isBlock) this.endLine();
    for (const [index, child] of element.childNodes.entries()) {
      if (child instanceof HTMLBRElement && editable) this.addBreak(element, index);
      else if (child instanceof Text && editable) this.addText(child, whiteSpaceCollapse !== "collapse");
      else if (child instanceof Element && !child.matches(NOT_TEXT_SELECTOR)) this.addElement(child, editable);
    }
    if (isBlock) this.endLine();
  }

  /** @param {Node} node @param {number} offset */
  addBreak(node, offset) {
    this.add("", node, offset);
    this.endLine();
  }

  /** @param {Text} node @param {boolean} preserved */
  addText(node, preserved) {
    for (const { 0: run, index } of node.data.matchAll(preserved ? PRESERVED_RUNS : COLLAPSED_RUNS)) {
      if (preserved && run === "\n") this.addBreak(node, index);
      else if (preserved || !/^[ \t\r\n]/.test(run)) this.add(/^[\u200b\ufeff]/.test(run) ? "" : run, node, index);
      else if (this.isMidLine) this.dueSpace ??= { node, offset: index };
    }
  }

  /** @param {number} from @param {number} until @returns {Range | null} Null if there is no text at all. */
  rangeOf(from, until) {
    const first = this.stretches.findLast(({ at }) => at <= from);
    const last = from === until ? first : this.stretches.find(({ at, length }) => at + length >= until);
    if (!first || !last) return null;
    const range = new Range();
    range.setStart(first.node, first.offset + from - first.at);
    range.setEnd(last.node, last.offset + until - last.at);
    return range;
  }
}

/** @param {Element} editor */
export function richText(editor) {
  const text = new RichText();
  // Between its paragraphs, a block editor has only prompts and buttons.
  text.addElement(editor, !isBlockEditor(editor));
  return text;
}
