// Terminals, which take keys through a field that nobody sees and draw the line themselves.

import { closest, focusedElement, lineage, pause } from "../dom/utils.js";
import { editorRootOf } from "../editors/kinds.js";
import { askModel, fieldText } from "../editors/models.js";

/** How long a terminal gets to echo what was typed. */
const ECHO_TIMEOUT = 600;
const ECHO_POLL_MS = 60;
const QUESTION = /([[(]\w+( ?[/,] ?[\w?]+)+[\])][?:]?|\?|any key.*)$/i;

/** What has been typed into each terminal since its last line ended.
 * @type {WeakMap<Element, string>} */
const typedLines = new WeakMap();
let keyIsDown = false;

/** @param {Element} field */
export function isTerminal(field) {
  if (!(field instanceof HTMLTextAreaElement)) return false;
  if (closest(field, ".xterm")) return true;
  const { width, height } = field.getBoundingClientRect();
  const isUnseen = width < 12 || height < 4 || getComputedStyle(field).opacity === "0";
  const naming = [field.ariaLabel, ...[...lineage(field)].slice(0, 3).map((at) => at.getAttribute("class"))];
  return isUnseen && /\bterminal\b/i.test(naming.join(" "));
}

/** Starts to record the keys that a terminal gets, since it may draw on a canvas or not echo them.
 * @param {Element} terminal */
export function watchTerminal(terminal) {
  if (!typedLines.has(terminal)) typedLines.set(terminal, "");
  for (const type of ["keydown", "keyup", "beforeinput"]) addEventListener(type, recordKey, true);
}

/** @param {Event} event */
function recordKey(event) {
  const terminal = focusedElement();
  const typed = terminal && typedLines.get(terminal);
  if (!terminal || typeof typed !== "string" || !event.isTrusted) return;
  if (event instanceof KeyboardEvent) {
    keyIsDown = event.type === "keydown";
    if (keyIsDown) typedLines.set(terminal, afterKey(typed, event));
  } else if (event instanceof InputEvent && !keyIsDown) {
    typedLines.set(terminal, typed + (event.data ?? ""));
  }
}

/** Keys that are no characters are written as `‹ArrowUp›`.
 * @param {string} typed @param {KeyboardEvent} event */
function afterKey(typed, { key, ctrlKey, altKey }) {
  const name = `${ctrlKey ? "Control+" : ""}${altKey ? "Alt+" : ""}${key}`;
  if (/^(Enter|Control\+[cjmo])$/.test(name) || (name === "Control+u" && typed.endsWith("‹End›"))) return "";
  if (name === "Backspace" && /^[^‹]+$/.test(typed)) return typed.slice(0, -1);
  return typed + ([...name].length === 1 ? name : `‹${name}›`);
}

/** @param {Element} terminal */
export const typedLine = (terminal) => typedLines.get(terminal) ?? "";

/** The line that the cursor is in, with the rows that it wraps over. Empty if that cannot be told.
 * @param {Element} terminal @returns {string} */
export function shownLine(terminal) {
  const line = askModel(terminal, "line") ?? (editorRootOf(terminal) ? fieldText(terminal).split("\n").at(-1) : "");
  return line.trim();
}

/** Whether a key may act without Enter: in a program that has the whole screen, or at a question such as `[y/N]`.
 * @param {Element} terminal */
export function actsOnKeys(terminal) {
  const [line, typed] = [shownLine(terminal), typedLine(terminal).trim()];
  return askModel(terminal, "isFullScreen") === true || (QUESTION.test(line) && !(typed && line.endsWith(typed)));
}

/** Waits until the terminal shows what was typed, or has had time to answer keys such as ArrowUp.
 * @param {Element} terminal */
export async function untilEchoed(terminal) {
  const typed = typedLine(terminal).trim();
  for (let waited = 0; typed && waited < ECHO_TIMEOUT; waited += ECHO_POLL_MS) {
    const line = shownLine(terminal);
    if (!line || line.endsWith(typed)) return;
    await pause(ECHO_POLL_MS);
    if (typed.includes("‹") && waited > ECHO_POLL_MS && shownLine(terminal) === line) return;
  }
}
