// What text says by the way that it is set: struck out, raised, lowered or indented.

import { isCrossedOut } from "./strike_lines.js";
import { styled } from "./stylesheets.js";

/** Stand-ins that `finishText` resolves once a whole line is known. Both are noncharacters in Unicode. */
const STRIKE = "\ufdd0";
export const CENTS = "\ufdd1";
const MAX_SCRIPT_CHARS = 40;
const MIN_GAP_PIXELS = 4;
const TWO_DIGITS = /^\s*\d\d\s*$/;
const CURRENCY = /\p{Sc}|[円元]|zł|руб|\bkr\b|\b(USD|EUR|GBP|CHF|lei|Kč)/u;

/** Whether a line runs through the element's text. A parent's line stops at boxes that are laid out apart.
 * @param {Element} element @param {CSSStyleDeclaration} style @param {boolean} parentStruck */
export function isStruck(element, style, parentStruck) {
  if (style.textDecorationLine.includes("line-through") || /^(del|s|strike)$/.test(element.localName)) return true;
  const inherits =
    parentStruck &&
    !style.display.startsWith("inline-") &&
    style.float === "none" &&
    !/^(abs|fix)/.test(style.position);
  return inherits || isCrossedOut(element, style);
}

/** Marks each line of a text as struck out.
 * @param {string} text */
export const struckText = (text) => text.replace(/\S(?:.*\S)?/g, `${STRIKE}$&${STRIKE}`);

/** The nearest text on one side of an element, within a few nodes.
 * @param {Element} element @param {"previous" | "next"} side @returns {Text[]} */
function textsBeside(element, side) {
  const walker = document.createTreeWalker(element.parentNode?.parentNode ?? element, NodeFilter.SHOW_TEXT);
  walker.currentNode = element;
  const texts = [];
  for (let steps = 0; texts.length < 4 && steps < 12 && walker[`${side}Node`](); steps++) {
    const text = /** @type {Text} */ (walker.currentNode);
    if (!element.contains(text) && text.data.trim()) texts.push(text);
  }
  return texts;
}

/** Whether an element goes on from a text on the same line, with no more than a space between them.
 * @param {Text} text @param {Element} element */
function adjoins(text, element) {
  const range = new Range();
  range.selectNodeContents(text);
  const [end, box] = [[...range.getClientRects()].at(-1), element.getBoundingClientRect()];
  return !!end && Math.abs(box.left - end.right) < end.height / 3 && box.top < end.bottom && box.bottom > end.top;
}

/** @param {Element} element @param {CSSStyleDeclaration} style @returns {string | undefined} `sup` or `sub`. */
const scriptPosition = (element, style) =>
  /^su[bp]$/.exec(element.localName)?.[0] ?? /^su[bp]/.exec(style.verticalAlign)?.[0];

/** The spaces before and after an inline element that is drawn apart from its neighbours, though the markup has none.
 * @param {Element} element @param {CSSStyleDeclaration} style @param {DOMRect} box @returns {[string, string]} */
export function gapsAround(element, style, box) {
  const { display } = style;
  if (display !== "inline") return display !== "contents" && box.width > 0 ? [" ", " "] : ["", ""];
  const [before, after] = [element.previousSibling, element.nextSibling];
  /** @param {Node | null} node @param {RegExp} joins @param {"Left" | "Right"} side */
  const gap = (node, joins, side) =>
    (node instanceof Text && node.data ? joins.test(side === "Left" ? node.data.slice(-2) : node.data) : node) &&
    element.localName !== "mark" &&
    (parseFloat(style[`margin${side}`]) + parseFloat(style[`padding${side}`]) >= MIN_GAP_PIXELS ||
      (side === "Left" && !!styled.parted && element.matches(styled.parted)))
      ? " "
      : "";
  return [gap(before, /[\p{L}\p{N}]$/u, "Left"), gap(after, /^([\p{L}\p{N}\p{Sc}]|\s\s|\t)/u, "Right")];
}

/** What goes before and after a superscript, a subscript or a price's small cents, which would otherwise run into the
 * text before them: `m^2`, `H_(2)O`, `$19.99`.
 * @param {Element} element @param {CSSStyleDeclaration} style @returns {[string, string] | null} */
export function scriptMarks(element, style) {
  const [localName, firstChild] = [element.localName, element.firstChild];
  if (!firstChild || (firstChild !== element.lastChild && !/^su[bp]$/.test(localName))) return null;
  const align = scriptPosition(element, style);
  const mayBeCents = firstChild instanceof Text && firstChild.length < 40 && TWO_DIGITS.test(firstChild.data);
  if (!align && (!mayBeCents || style.display === "table-cell")) return null;
  const [text, parent] = [element.textContent?.trim() ?? "", element.parentElement];
  if (text.length > MAX_SCRIPT_CHARS || !/^[\p{L}\p{N}+−-]/u.test(text)) return null;
  if (parent?.firstChild === element && scriptPosition(parent, getComputedStyle(parent))) return null;
  const isLink = localName === "a" || !!element.querySelector("a");
  const earlier = textsBeside(element, "previous");
  const before = earlier.reduce((words, { data }) => data.slice(-20).trim() + words, "");
  if (!(align ? before : /\d[.,]?$/.test(before)) || !adjoins(earlier[0], element)) return null;
  const after = textsBeside(element, "next")[0]?.data ?? "";
  if (TWO_DIGITS.test(text) && /\d[.,]?$/.test(before)) {
    const size = parseFloat(getComputedStyle(earlier[0].parentElement ?? element).fontSize);
    if (!align && parseFloat(style.fontSize) >= size && !(parseFloat(style.top) < 0)) return null;
    const [, unit] = /(\D{0,4})[\d.,\s]*$/.exec(before) ?? [];
    if (!isLink && CURRENCY.test(`${unit} ${after.trim().slice(0, 3)}`)) return [CENTS, ""];
    if (!align) return /\d$/.test(before) ? [" ", ""] : null;
  }
  const isOrdinal = /\d$/.test(before) && /^(st|nd|rd|th|er?|re|ème|[oaºª])$/.test(text);
  if (isOrdinal) return null;
  const mark = align === "sup" ? "^" : "_";
  const runsOn = element.nextSibling instanceof Text && /^[\p{L}\p{N}]/u.test(element.nextSibling.data);
  return !isLink && (runsOn || /.[^\p{L}\p{N}]/u.test(text)) ? [`${mark}(`, ")"] : [mark, ""];
}

/** @param {string} blank */
const hardSpaces = (blank) => blank.replaceAll("\t", "    ").replaceAll(" ", "\u00a0");

/** A text node's white space as it is drawn. Spaces that count become no-break ones until `finishText`.
 * @param {string} text @param {string} collapse Its `white-space-collapse`. @param {boolean} startsLine
 * @returns {string} */
export function spacedText(text, collapse, startsLine) {
  if (collapse === "preserve" || collapse === "break-spaces")
    return text.replace(/^[ \t]+| *\t[ \t]*| {2,}/gm, hardSpaces);
  const indent = startsLine && /^[ \t\n]*(\u00a0[ \u00a0]+)/.exec(text);
  if (indent) return hardSpaces(indent[1]) + spacedText(text.slice(indent[0].length), collapse, false);
  return text.replace(collapse === "collapse" ? /\s+/g : /[^\S\n]+/g, " ");
}

/** Joined pieces of text as they are shown: with their marks written out, and no space but what counts.
 * @param {string} text */
export function finishText(text) {
  let words = text.replace(/[\u00ad\u200b\ufeff]/g, "").replace(/ {2,}/g, " ");
  if (/[\ufdd0\ufdd1]/.test(words)) {
    words = words
      .replace(/\ufdd0( ?)\ufdd0/g, "$1")
      .replace(/(\.\d{3})?([.,]?) ?\ufdd1 ?/g, (_, group = "", point) => group + (point || (group ? "," : ".")))
      .replaceAll(STRIKE, "~~");
  }
  return words
    .trimEnd()
    .replace(/^\s*\n/, "")
    .replace(/^ /gm, "")
    .replaceAll("\u00a0", " ");
}

/** Text without the marks that this module adds, for comparing.
 * @param {string} text */
export const withoutMarks = (text) => text.replace(/~~|[\^_]\((.*?)\)|[\^_]/g, "$1");
