// Checks that a field holds what was filled in. One line may have been reformatted, as by a phone mask; several
// lines, code and the text around a passage must be exact.

import { renderedText } from "../a11y/accessible_name.js";
import { takesText } from "../a11y/roles.js";
import { isSecret } from "../a11y/secrets.js";
import { ToolError, focusedElement, folded, isInputOrTextarea, lineage } from "../dom/utils.js";
import { isVisible } from "../dom/visibility.js";
import { editorRootOf, isBlockEditor, wholeField } from "../editors/kinds.js";
import { fieldText, hasModel } from "../editors/models.js";
import { richText } from "../editors/rich_text.js";
import { copiedText } from "../editors/writing.js";
import { describe } from "../snapshot/refs.js";
import { asPicked, currentText, hasPicker, isOpaqueEditor } from "./fill.js";
import { pageChangedSinceBegin } from "./settle.js";

/** A longer line is not quoted, since cutting it here could leave half a secret. */
const MAX_QUOTED_CHARS = 1000;
const DIGIT_GROUPS = /^\d{1,4}([/.-]\d{1,2}[/.-]\d{1,4}|:\d\d|(\.\d{1,3}){3})$/;
const READ_ADVICE = "browser_read with its ref gives what it holds now.";

/** Fails unless the field now holds `text`, and on either side of it what was to be kept.
 * @param {Element} original @param {string} text @param {import("./passage.js").Kept | null} kept */
export function checkValue(original, text, kept) {
  const active = focusedElement();
  // The page may have drawn a new field in place of the old one, or moved on to another page.
  const field = original.isConnected ? original : active && takesText(active) ? active : null;
  if (!field) return;
  const wanted = kept ? kept.before + text + kept.after : text;
  if (isOpaqueEditor(field)) return checkOpaqueEditor(field, wanted);
  const held = currentText(field);
  const mustBeExact = kept || hasModel(field) || (held.trimEnd() + wanted.trimEnd()).includes("\n");
  if (mustBeExact && !(field instanceof HTMLInputElement)) checkLines(field, held, wanted);
  else checkLine(field, held, wanted);
}

/** What the field held before text was typed or pasted at its caret. */
let beforeEntry = { text: "", hadSelection: false };

/** @param {Element} field */
export function noteBeforeEntry(field) {
  const text = takesText(field) && !isOpaqueEditor(field) ? fieldText(wholeField(field)) : "";
  beforeEntry = { text, hadSelection: getSelection()?.type === "Range" };
}

/** Fails if a field has refused what was typed or pasted at its caret.
 * @param {Element} field @param {string} text
 * @returns {boolean} False if it holds what it held, but the page has answered, as a field for tags does. */
export function checkEntered(field, text) {
  if (!text || !field.isConnected || !takesText(field) || isOpaqueEditor(field)) return true;
  const held = fieldText(wholeField(field));
  const isSame = held === beforeEntry.text && !(beforeEntry.hadSelection && held.includes(text));
  /** @param {string} why */
  const refusal = (why) =>
    ToolError.invalid(`${describe(field)} took ${isSame ? "none" : "only a part"} of the text. ${why}`);
  if (isInputOrTextarea(field)) {
    if (field.type === "number") {
      if (/[^\p{Nd}\s.,e+-]/iu.test(text)) throw refusal("It takes a number.");
      // Half a number, such as "-", has no value yet.
      if (!/\d/.test(text) || field.validity.badInput) return true;
    }
    // In a row of boxes, the rest goes into the next ones.
    const isFull = field.maxLength > 1 && held.length >= field.maxLength && focusedElement() === field;
    if (isFull && (isSame || !comparableText(held).includes(comparableText(text))))
      throw refusal(`It takes at most ${field.maxLength} characters.`);
    // A field for tags or a row of boxes moves a part out of itself.
    const typed = comparableText(text);
    const isFiltered =
      !beforeEntry.hadSelection &&
      focusedElement() === field &&
      !/[\s,;]/.test(text) &&
      held.length > beforeEntry.text.length &&
      held.length - beforeEntry.text.length < typed.length &&
      !comparableText(held).includes(typed) &&
      field.maxLength !== 1;
    if (isFiltered) throw refusal("The page left out some characters. Try browser_fill, or another value.");
  } else if (!text.trim()) return true;
  if (isSame && !pageChangedSinceBegin()) throw refusal("The page refused it. Try browser_fill, or another value.");
  return !isSame;
}

/** Fails unless a field holds the lines that were typed into it, as they were.
 * @param {Element} typedInto @param {string} text */
export function checkTyped(typedInto, text) {
  const field = wholeField(typedInto.isConnected ? typedInto : (focusedElement() ?? typedInto));
  if (!field.isConnected || !takesText(field) || isOpaqueEditor(field)) return;
  const held = fieldText(field);
  const [heldLines, typedLines] = [held, text].map((lines) => comparableLines(field, lines).join("\n"));
  if (!heldLines.includes(typedLines)) throw notTaken(field, held, text, "the page changed it", READ_ADVICE);
}

/** @param {Element} field @param {string} held @param {string} wanted */
function checkLines(field, held, wanted) {
  const [heldLines, wantedLines] = [held, wanted].map((text) => comparableLines(field, text));
  const at = [...wantedLines, undefined].findIndex((line, index) => line !== heldLines[index]);
  if (at < 0) return;
  /** @param {string | undefined} line */
  const quoted = (line) =>
    line === undefined
      ? "nothing"
      : line.length > MAX_QUOTED_CHARS
        ? "a long line"
        : `"${line.replaceAll("\t", "\\t")}"`;
  const fact = held
    ? `the page changed it, and line ${at + 1} holds ${quoted(heldLines[at])} in place of ${quoted(wantedLines[at])}`
    : "it stayed empty";
  throw notTaken(field, held, wanted, fact, READ_ADVICE);
}

/** A text's lines, without what the field has no way to keep.
 * @param {Element} field @param {string} text @returns {string[]} */
function comparableLines(field, text) {
  const plain = text.replace(/\r\n?/g, "\n");
  if (field instanceof HTMLTextAreaElement || editorRootOf(field)) return plain.split("\n");
  const lines = plain
    .replaceAll("\u00a0", " ")
    .replace(/[\u200b\ufeff]/g, "")
    .trimEnd()
    .split("\n");
  // An empty line may have become the gap between two paragraphs.
  const paragraph = field.querySelector("p + p");
  const hasGaps = isBlockEditor(field) || (!!paragraph && parseFloat(getComputedStyle(paragraph).marginBottom) > 0);
  return lines.map((line) => line.trimEnd()).filter((line) => line || !hasGaps);
}

/** Goes by what the editor copies, or else by what is drawn around it.
 * @param {Element} field @param {string} text */
function checkOpaqueEditor(field, text) {
  if (!editorRootOf(field) && fieldText(field) === text) return;
  const copied = copiedText(field);
  if (copied) return checkLines(field, copied, text);
  const drawn = editorRootOf(field) ? [fieldText(field)] : boxesAround(field, 3).map((box) => richText(box).text);
  const lines = text.trimEnd();
  if (drawn.some((shown) => (lines.includes("\n") ? `${shown}\n`.includes(`${lines}\n`) : shown.includes(lines))))
    return;
  if (!lines.includes("\n") && !editorRootOf(field)) return checkLine(field, fieldText(field), text);
  throw ToolError.invalid(
    `${describe(field)} was sent the text, but does not show it as it was sent. Take a screenshot to see what it holds.`,
  );
}

/** @param {Element} field @param {number} levels */
const boxesAround = (field, levels) => [...lineage(field)].slice(1, levels + 1);

/** @param {Element} field @param {string} held @param {string} text */
function checkLine(field, held, text) {
  if (holds(held, text) || (hasPicker(field) && held === asPicked(field, text).value)) return;
  // A page may take keys through a field that nobody sees, and draw them itself.
  const isDrawn = () => comparableText(renderedText(document.body)).includes(comparableText(text));
  if (!isVisible(field) && pageChangedSinceBegin() && isDrawn()) return;
  // A code may be spread over one box for each character.
  const boxes = boxesAround(field, 3).map((at) => [...at.querySelectorAll("input")].map((box) => box.value));
  if (held.length === 1 && boxes.some((values) => values.length > 1 && holds(values.join(""), text))) return;
  // A field for tags moves each one out of itself.
  const nearby = boxesAround(field, 2).filter((at) => at.clientHeight < 200 && at instanceof HTMLElement);
  const around = nearby.map((at) => comparableText(renderedText(at) + held));
  const tags = text.split(/[,;]/).map(comparableText);
  const hasMovedOut = tags.length > 1 && tags[0] && !comparableText(held).startsWith(tags[0] + tags[1]);
  if (hasMovedOut && around.some((words) => tags.every((tag) => words.includes(tag)))) return;
  const isQuotable = !isSecret(field) && held.length <= MAX_QUOTED_CHARS;
  const fact = !held ? "it stayed empty" : isQuotable ? `it kept "${held}"` : "it kept something else";
  throw notTaken(field, held, text, fact, "Try another value or format.");
}

/** @param {Element} field @param {string} held @param {string} text @param {string} fact @param {string} advice */
function notTaken(field, held, text, fact, advice) {
  const limit = field.getAttribute("maxlength");
  const why = limit && text.length > Number(limit) ? `It takes at most ${limit} characters.` : advice;
  const details = held ? ["other_value_kept"] : [];
  return ToolError.invalid(`${describe(field)} did not take the text: ${fact}. ${why}`, details);
}

/** @param {string} text */
const comparableText = (text) => folded(text.normalize("NFKC")).replace(/[^\p{L}\p{N}\p{Extended_Pictographic}]/gu, "");

/** Whether a line is the text, give or take the formatting that masks and suggestions do.
 * @param {string} held @param {string} text */
function holds(held, text) {
  if (folded(held) === folded(text)) return true;
  const withUnit = /\d$/.test(text) && held.startsWith(text) && /^ ?\p{L}{1,3}$/u.test(held.slice(text.length));
  if (withUnit || held.replace(/^https?:\/\//, "") === text) return true;
  if (!text.trim()) return isEmptyMask(held);
  const [heldAmounts, amounts] = [amountsIn(held), /^-?\d+\.\d+$/.test(text) ? [Number(text)] : amountsIn(text)];
  // Zeros before a long number are those of a postcode or an account.
  const keepsUnit = comparableText(held).includes(comparableText(text.replace(/\d/g, "")));
  if (heldAmounts.length && amounts.length && !/^0\d{3}|\d{16}/.test(text))
    return keepsUnit && amounts.some((amount) => heldAmounts.includes(amount));
  // A mask that cuts a date, a time or an address anew makes another of it.
  if (DIGIT_GROUPS.test(text) && /\d\D+\d/.test(held)) return digitGroups(held) === digitGroups(text);
  if (/^-\d/.test(text) && !/[-−(]/.test(held)) return false;
  const [kept, wanted] = [comparableText(held), comparableText(text)];
  // A suggestion may complete the text.
  const active = /** @type {HTMLInputElement | null} */ (focusedElement());
  const completed =
    active?.selectionStart === text.length && active.selectionEnd === held.length && kept.startsWith(wanted);
  if (!keepsSigns(completed ? held.slice(0, text.length) : held, text)) return false;
  // A mask may add a dialling code or leading zeros.
  const added = /^\d+$/.test(wanted) && kept.endsWith(wanted) && /\D/.test(held) && kept.slice(0, -wanted.length);
  const padded = !!added && (wanted.length > 6 ? /^\d{1,3}$/ : /^0+$/).test(added);
  const isRespelt = /\d\D+\d|\p{L}.*\d|\d.*\p{L}/u.test(text) && digitGroups(held) === digitGroups(text);
  return !!wanted && (kept === wanted || completed || padded || isRespelt);
}

/** Whether a field shows only what its mask does when it is empty, such as `DD/MM/YYYY`, `+49` or `0.00 EUR`.
 * @param {string} held */
const isEmptyMask = (held) =>
  !comparableText(held.replace(/^\W*\+\d{1,3}|(\p{Lu}{3}\s?)?\b0+([.,]0+)?\b(\s?\p{L}{1,3})?/gu, "")) ||
  (/[/.:_-]/.test(held) && !comparableText(held.replace(/(\p{L})\1+/gu, "")));

/** The numbers that a text may mean if it is an amount. `1,250` is two, since countries differ.
 * @param {string} text @returns {number[]} */
function amountsIn(text) {
  const [, before, digits] =
    /^(-?(?:\p{Sc}|\p{Lu}{1,2}\p{Sc}|\p{Lu}{3})?\s?[-−]?)([.,]?\d[\d.,'\s]*)(?:[%\p{Sc}]|\p{L}{2,3})?$/u.exec(
      text.trim(),
    ) ?? [];
  return [
    /^(\d*|\d{1,3}(?:[,'\s]\d{2})*(?:[,'\s]\d{3})+)(?:\.(\d*))?$/,
    /^(\d*|\d{1,3}(?:[.'\s]\d{3})+)(?:,(\d*))?$/,
  ].flatMap((form) => {
    const [, whole, part = ""] = form.exec(digits?.trim() ?? "x") ?? [];
    return whole === undefined ? [] : Number(`${/[-−]/.test(before) ? "-" : ""}0${whole.replace(/\D/g, "")}.${part}`);
  });
}

/** @param {string} text */
const digitGroups = (text) =>
  folded(text)
    .replace(/\b0+(?=\d)/g, "")
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .trim();

/** Whether the signs that carry meaning are the same. A mask may respell the separators of a number or a code, but
 * in words no sign or space may go, and no bracket or quote may be added anywhere.
 * @param {string} held @param {string} text */
function keepsSigns(held, text) {
  const [now, was] = [held, text].map((line) => line.normalize("NFKC").replace(/[‘’]/g, "'").replace(/[“”]/g, '"'));
  /** @type {(line: string, sign: string) => number} */
  const count = (line, sign) => line.split(sign).length - 1;
  const isWords = /\p{L}{2}/u.test(was);
  const signs = new Set(was.match(isWords ? /[^\p{L}\p{N}\s-]/gu : /[@#&*_=!?<>{}[\]]/g));
  const pairs = /\p{L}/u.test(was) ? "{}[]<>\"'`()" : '{}[]<>"`';
  const wordCount = (/** @type {string} */ line) => line.match(/[\p{L}\p{N}]+/gu)?.length ?? 0;
  return (
    [...signs].every((sign) => count(now, sign) >= count(was, sign)) &&
    [...pairs].every((sign) => count(now, sign) <= count(was, sign)) &&
    (/\d/.test(was) || wordCount(now) >= wordCount(was))
  );
}
