// Acts out copying and pasting, with the events that a page expects, but without the browser's own clipboard.

import { sendToHook } from "../channel.js";
import { takesText } from "../a11y/roles.js";
import { isSecret, withoutSecrets } from "../a11y/secrets.js";
import { ToolError, focusedElement, isInputOrTextarea, nextTask } from "../dom/utils.js";
import { describe } from "../snapshot/refs.js";
import { requestOfDaemon } from "./browser_ui.js";
import { noteBeforeEntry } from "./fill_check.js";
import { armGuard, disarmGuard } from "./input_guard.js";
import { action } from "./target.js";

/** @typedef {Record<string, string>} Formats What was copied, by media type. */

const MAX_CLIPBOARD_CHARS = 2_000_000;
const LIKE_INPUT = { bubbles: true, cancelable: true, composed: true };
let isPressingKey = false;

const keyTarget = () => focusedElement() ?? document.documentElement;

/** Empty in a secret field. */
export function selectedText() {
  const field = focusedElement();
  // A field can keep its selection after it has lost the focus.
  const { anchorNode, anchorOffset = 0, isCollapsed } = getSelection() ?? {};
  const holder = isCollapsed && anchorNode?.childNodes[anchorOffset];
  if (holder instanceof Element && isSecret(holder)) return "";
  if (!isInputOrTextarea(field)) return String(getSelection());
  if (isSecret(field)) return "";
  return field.value.slice(field.selectionStart ?? 0, field.selectionEnd ?? undefined) || String(getSelection());
}

/** @param {Formats} formats */
export function copyFormats(formats) {
  // A page or frame that has had no input, such as an advertisement, may not replace what was copied.
  if (!isPressingKey && !navigator.userActivation.hasBeenActive) return;
  const all = Object.entries(formats).filter(([, content]) => content);
  const fits = all.reduce((sum, [, content]) => sum + content.length, 0) <= MAX_CLIPBOARD_CHARS;
  requestOfDaemon(
    "tabherdCopy",
    Object.fromEntries(fits ? all.map(([type, text]) => [type, withoutSecrets(text)]) : []),
  );
}

/** @param {"copy" | "cut"} command */
export function copySelection(command) {
  const clipboardData = new DataTransfer();
  // `execCommand` is often called for a selection away from the focus, and its listener sits there.
  const selected = getSelection()?.type === "Range" && !takesText(keyTarget()) ? getSelection()?.anchorNode : null;
  if ((selected ?? keyTarget()).dispatchEvent(new ClipboardEvent(command, { clipboardData, ...LIKE_INPUT }))) {
    const text = selectedText();
    if (!text) return;
    copyFormats({ "text/plain": text });
    if (command === "cut") document.execCommand("delete");
  } else if (clipboardData.types.length) {
    copyFormats(Object.fromEntries(clipboardData.types.map((type) => [type, clipboardData.getData(type)])));
  }
}

/** @param {Formats} formats @returns {"handled" | "inserted" | "ignored"} The daemon inserts the text. */
function pasteFormats(formats) {
  const clipboardData = new DataTransfer();
  for (const [type, content] of Object.entries(formats)) clipboardData.setData(type, content);
  const field = keyTarget();
  // The page has moved the focus since the key was judged.
  if (field !== action.target && isSecret(field)) return "ignored";
  if (!field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, ...LIKE_INPUT }))) return "handled";
  if (!takesText(keyTarget()) || keyTarget().matches("[readonly]")) return "ignored";
  armGuard("text", field, () => true);
  return "inserted";
}

/** @param {{key: string, code: string, keyCode: number, modifiers: number, command: "copy" | "cut" | "paste", formats?: Formats}} request */
export async function pressClipboardKey({ key, code, keyCode, modifiers, command, formats = {} }) {
  disarmGuard();
  if (keyTarget() !== action.target)
    throw ToolError.stale(`The focus left ${describe(action.target)} just before the key, which was not pressed.`);
  const [altKey, ctrlKey, metaKey, shiftKey] = [1, 2, 4, 8].map((bit) => !!(modifiers & bit));
  const init = { key, code, keyCode, which: keyCode, altKey, ctrlKey, metaKey, shiftKey, view: window, ...LIKE_INPUT };
  if (command === "paste") noteBeforeEntry(action.field);
  isPressingKey = true;
  sendToHook("pasting", command === "paste" ? formats : null);
  let outcome = "handled";
  if (keyTarget().dispatchEvent(new KeyboardEvent("keydown", init))) {
    if (command === "paste") outcome = pasteFormats(formats);
    else copySelection(command);
  }
  keyTarget().dispatchEvent(new KeyboardEvent("keyup", init));
  await nextTask();
  sendToHook("pasting", null);
  isPressingKey = false;
  return outcome;
}
