// Selecting and replacing text in editors, in ways that do not set off their indenting, completing and Enter keys.

import { takesText } from "../a11y/roles.js";
import { encloses, focusedElement, isInputOrTextarea, pause, twoFrames } from "../dom/utils.js";
import { editorRootOf, isBlockEditor, wholeField } from "./kinds.js";
import { askModel, fieldText, hasModel } from "./models.js";
import { richText } from "./rich_text.js";

/** @typedef {import("../actions/passage.js").Kept} Kept */

const EDITABLE_SELECTOR = "[contenteditable]:not([contenteditable=false])";
/** Spacing that HTML does not keep by itself. */
const SIGNIFICANT_SPACE = /^ | {2}|\t| $/m;
const MAX_TYPED_PARAGRAPHS = 12;
/** Some editors, such as Slate, look at the selection no more often than this. */
const SELECTION_THROTTLE = 110;

/** Selects all of a focused field's text but what is to be kept.
 * @param {Element} field @param {Kept} kept */
export async function selectBetween(field, { before, after }) {
  const text = fieldText(field);
  const [from, until] = [before.length, text.length - after.length];
  if (hasModel(field)) return void askModel(field, "select", placeOf(text, from), placeOf(text, until));
  if (isInputOrTextarea(field)) {
    if (field.selectionStart !== null) return field.setSelectionRange(from, until);
    // Fields for numbers and mail addresses have a selection, but no interface for it.
    getSelection()?.modify("move", "backward", "documentboundary");
    for (let at = 0; at < until; at++) getSelection()?.modify(at < from ? "move" : "extend", "forward", "character");
    return;
  }
  const range = richText(field).rangeOf(from, until);
  if (!range) return;
  const { startContainer, startOffset, endContainer, endOffset } = range;
  const start = startContainer instanceof Element ? startContainer : startContainer.parentElement;
  /** @type {HTMLElement | null | undefined} */ (start?.closest(EDITABLE_SELECTOR))?.focus();
  await editorHasCaughtUp();
  getSelection()?.setBaseAndExtent(startContainer, startOffset, endContainer, endOffset);
  await editorHasCaughtUp();
}

/** Moves the caret to the end, if it stands at the start only because the field has just got the focus.
 * @param {Element} field */
export async function leaveStartOfText(field) {
  if (editorRootOf(field) || !takesText(field)) return;
  const isNative = isInputOrTextarea(field);
  const selection = getSelection();
  const before = new Range();
  before.setStart(field, 0);
  if (!isNative && selection?.focusNode) before.setEnd(selection.focusNode, selection.focusOffset);
  if (isNative ? field.selectionEnd : String(before)) return;
  await selectBetween(field, { before: fieldText(field), after: "" });
}

/** The focused element, if keys for it reach this editor. The input guard sees only real input, and not what is
 * made here.
 * @param {Element} editor */
export function focusIn(editor) {
  const focused = focusedElement();
  return focused && (encloses(editor, focused) || (takesText(focused) && encloses(focused, editor))) ? focused : null;
}

/** @param {Element} editor @param {string} text */
export function insertText(editor, text) {
  if (focusIn(editor)) document.execCommand("insertText", false, text);
}

/** Editors learn of a selection from an event, and some only draw it in the frame after that. */
async function editorHasCaughtUp() {
  await twoFrames();
}

/** @param {string} text @param {number} offset @returns {[line: number, column: number]} */
function placeOf(text, offset) {
  const lines = text.slice(0, offset).split("\n");
  return [lines.length - 1, lines[lines.length - 1].length];
}

/** Puts the focus in a block editor's last paragraph. An empty editor shows a prompt, which turns into one.
 * @param {Element} editor */
export async function focusBlocks(editor) {
  const paragraphs = [...editor.querySelectorAll(EDITABLE_SELECTOR)];
  const last = paragraphs.at(-1) ?? editor.querySelector("[role=button][tabindex]");
  /** @type {HTMLElement | null} */ (last)?.focus();
  await editorHasCaughtUp();
}

/** Empties a block editor, or selects the text of its only paragraph. Each press of the shortcut takes in more: the
 * text, its block, the blocks around that.
 * @param {Element} editor */
export async function clearBlocks(editor) {
  const MAX_PRESSES = 5;
  if (!fieldText(editor) && editor.childElementCount < 2) return;
  for (let press = 0; press < MAX_PRESSES; press++) {
    const focused = focusIn(editor);
    if (focused && pressSelectAll(focused) && press === 0) getSelection()?.selectAllChildren(focused);
    await editorHasCaughtUp();
  }
  if (isWithinOneParagraph()) return;
  pressKey(focusIn(editor) ?? editor, { key: "Backspace", code: "Backspace", keyCode: 8 });
  await editorHasCaughtUp();
  await focusBlocks(editor);
}

/** @param {Element} target @returns {boolean} False if the page has handled it. */
function pressSelectAll(target) {
  const command = /^Mac/.test(navigator.platform) ? "metaKey" : "ctrlKey";
  return pressKey(target, { key: "a", code: "KeyA", keyCode: 65, [command]: true });
}

/** @param {Element} target @param {KeyboardEventInit} key @returns {boolean} False if the page has handled it. */
function pressKey(target, key) {
  const init = { ...key, which: key.keyCode, bubbles: true, cancelable: true, composed: true };
  const isUnhandled = target.dispatchEvent(new KeyboardEvent("keydown", init));
  target.dispatchEvent(new KeyboardEvent("keyup", init));
  return isUnhandled;
}

/** What an editor of an unknown make hands over when all of it is copied. Leaves the caret at the end.
 * @param {Element} input @returns {string} Empty if it does not handle copying itself. */
export function copiedText(input) {
  if (pressSelectAll(input)) return "";
  const clipboardData = new DataTransfer();
  input.dispatchEvent(new ClipboardEvent("copy", { clipboardData, bubbles: true, cancelable: true, composed: true }));
  const selected = input instanceof HTMLTextAreaElement ? input.value : "";
  pressKey(input, { key: "ArrowRight", code: "ArrowRight", keyCode: 39 });
  return (clipboardData.getData("text/plain") || selected).replaceAll("\r\n", "\n");
}

/** Puts `text` in place of an editor's selection.
 * @param {Element} editor @param {string} text @param {boolean} [isPart] Other text stays around it.
 * @returns {Promise<boolean>} False if it must be sent as real input. */
export async function writeInEditor(editor, text, isPart) {
  if (hasModel(editor)) return askModel(editor, "insert", text) !== undefined;
  const hasBlocks = isBlockEditor(wholeField(editor));
  const isRich = hasBlocks || (editor instanceof HTMLElement && editor.isContentEditable);
  // A rich editor takes one line best as typing.
  if (!text || (isRich && !text.includes("\n"))) return false;
  const lines = text.split(/\n+/);
  if (hasBlocks && isPart && lines.length <= MAX_TYPED_PARAGRAPHS) return typeParagraphs(wholeField(editor), lines);
  return paste(editor, text, isRich && pastesBestAsHtml(text));
}

/** HTML keeps empty lines and is not read as Markdown. Plain text keeps spacing.
 * @param {string} text */
const pastesBestAsHtml = (text) => text.includes("\n\n") || (text.includes("\n") && !SIGNIFICANT_SPACE.test(text));

/** Types into a block editor, which would make a block of its own of each pasted line, the first and last too.
 * @param {Element} editor @param {string[]} lines */
async function typeParagraphs(editor, lines) {
  for (const [index, line] of lines.entries()) {
    if (index) pressKey(focusIn(editor) ?? editor, { key: "Enter", code: "Enter", keyCode: 13 });
    await editorHasCaughtUp();
    if (line || !getSelection()?.isCollapsed) insertText(editor, line);
    await editorHasCaughtUp();
  }
  return true;
}

function isWithinOneParagraph() {
  const focused = focusedElement();
  return (
    !!getSelection()?.rangeCount && !!focused?.matches(EDITABLE_SELECTOR) && !focused.querySelector(EDITABLE_SELECTOR)
  );
}

/** The second try at a rich editor: a paste, in the form that `writeInEditor` did not use.
 * @param {Element} editor @param {string} text @param {Kept} kept */
export async function pasteAgain(editor, text, kept) {
  const held = fieldText(editor);
  const isIntact =
    held.length >= kept.before.length + kept.after.length && held.startsWith(kept.before) && held.endsWith(kept.after);
  if (!text || !isIntact || hasModel(editor) || !(/** @type {HTMLElement} */ (editor).isContentEditable)) return;
  await selectBetween(editor, kept);
  if (!(await paste(editor, text, !pastesBestAsHtml(text)))) insertText(editor, text);
}

/** Offers the editor a paste, without the clipboard.
 * @param {Element} editor @param {string} text @param {boolean} asHtml
 * @returns {Promise<boolean>} Whether it took it. */
async function paste(editor, text, asHtml) {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  if (asHtml) clipboardData.setData("text/html", paragraphsOf(text, editor));
  await pause(SELECTION_THROTTLE);
  const before = fieldText(editor);
  const event = new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true, composed: true });
  (focusIn(editor) ?? editor).dispatchEvent(event);
  // Older editors lend the focus to a hidden box for the browser to paste into, and only lose their selection.
  await editorHasCaughtUp();
  const now = fieldText(editor);
  return event.defaultPrevented || (now !== before && now.includes(text.trim()));
}

/** @param {string} text @param {Element} editor @returns {string} */
function paragraphsOf(text, editor) {
  const keepsSpaces = getComputedStyle(editor).whiteSpaceCollapse !== "collapse";
  const start = keepsSpaces && SIGNIFICANT_SPACE.test(text) ? '<p style="white-space:pre-wrap">' : "<p>";
  const escaped = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return (keepsSpaces ? escaped : escaped.replace(/(?<=^| ) /gm, "&nbsp;"))
    .split("\n")
    .map((line) => `${start}${line || "<br>"}</p>`)
    .join("");
}
