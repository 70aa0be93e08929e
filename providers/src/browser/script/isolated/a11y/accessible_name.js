// Accessible names, as the accname specification has them, but without text that is transparent or illegible. Text
// that is moved out of sight for a screen reader stays.

import { childrenOf, folded, hasWords, referenced, normalizeSpace } from "../dom/utils.js";
import { shadowOf } from "../channel.js";
import { CELLS, FIELDS, PRESSABLE, isNativeField, labelsOf, roleOf } from "./roles.js";
import { generatedText, hasGeneratedWords } from "../dom/generated_content.js";
import { finishText, isStruck, scriptMarks, struckText } from "../dom/typography.js";
import { editorRootOf, isBlockEditor } from "../editors/kinds.js";
import { standsOut } from "../dom/contrast.js";
import { isTransparent } from "../dom/visibility.js";

/** Names are cut for display after secrets are scrubbed; this only bounds the work. */
const MAX_NAME_CHARS = 2000;
const MAX_NEARBY_CHARS = 60;
const NO_TEXT_TAGS = new Set(["script", "style", "noscript", "template", "datalist", "desc"]);

/**
 * @typedef {(field: Element) => string} Embed Gives the value of a field that stands in another control's label.
 *   Without it such fields are left out, so that a name holds nothing typed and stays the same while they change.
 *
 * @typedef {object} Traversal
 * @property {Element} named The element whose name is sought.
 * @property {Embed} [embed]
 * @property {boolean} [referenced] Inside a target of `aria-labelledby`, from where no further one is followed.
 * @property {string} [leftOut] A selector.
 */

/** @param {Element} element @param {string} role @param {Embed} [embed] @returns {string} */
export function accessibleName(element, role, embed) {
  if (role === "textbox" && editorRootOf(element)) return editorName(element);
  if (role === "textbox" && isBlockEditor(element)) return authoredName(element) || "Content";
  const fromContent = PRESSABLE.has(role) || CELLS.has(role) || /^(heading|clickable|row|listitem)$/.test(role);
  const traversal = { named: element, embed };
  return (
    ariaName(element, traversal) ||
    nativeName(element, traversal) ||
    (fromContent ? textInside(element, traversal) : "") ||
    attributeText(element, "title") ||
    attributeText(element, "placeholder") ||
    attributeText(element, "aria-placeholder")
  );
}

/** What editors and terminals add to their names for screen readers. Some of it changes as the caret moves. */
const SCREEN_READER_HELP = /[,;]? ?(Cursor at row|(Press|Use) \S+F1|The editor is not accessible|Run the command:).*/;

/** An editor's own name, or else that of the text area that it has replaced, or of its file.
 * @param {Element} input @returns {string} */
function editorName(input) {
  const root = editorRootOf(input);
  const replaced = root?.parentElement?.querySelector(":scope > textarea:only-of-type");
  return (
    authoredName(input).replace(SCREEN_READER_HELP, "") ||
    (replaced && !replaced.checkVisibility() ? accessibleName(replaced, "textbox") : "") ||
    (/[^/]+\.\w+$/.exec(root?.getAttribute("data-uri") ?? "")?.[0] ?? "")
  );
}

/** @param {Element} element */
export const authoredName = (element) => ariaName(element, { named: element });

/** The words inside an element, as a screen reader would say them.
 * @param {Element} element @param {string} [leftOut] A selector. */
export const contentText = (element, leftOut) => textInside(element, { named: element, leftOut });

/** @param {Element} element @param {string} attribute */
const attributeText = (element, attribute) => normalizeSpace(element.getAttribute(attribute) ?? "");

/** @param {Element} element @param {Traversal} traversal @returns {string} */
function ariaName(element, traversal) {
  // Browsers accept the American spelling too.
  const attribute = ["aria-labelledby", "aria-labeledby"].find((name) => element.hasAttribute(name));
  if (!traversal.referenced && attribute) {
    const labels = element.ariaLabelledByElements ?? referenced(element, attribute);
    // Lists add their choice to their name, which would make them something else with each choice.
    // Nor are a control's words said again for a part of it that they label.
    const { named } = traversal;
    const own = element.role === "combobox" || element !== named ? labels.filter((it) => !named.contains(it)) : labels;
    const name = normalizeSpace(own.map((label) => labelText(label, { ...traversal, referenced: true })).join(" "));
    if (name) return name;
  }
  return attributeText(element, "aria-label");
}

/** @param {Element} element @param {Traversal} traversal @returns {string} */
function nativeName(element, traversal) {
  const isLabelable = isNativeField(element) || /^(button|meter|progress|output)$/.test(element.localName);
  const isAsked = element === traversal.named || (traversal.referenced && isNativeField(element));
  if (isLabelable && isAsked && (element.hasAttribute("id") || element.closest("label"))) {
    const labels = labelsOf(element)
      .filter((label) => !saysOnlyButtons(label, element))
      .map((label) => labelText(label, { ...traversal, named: element }));
    if (labels.some(Boolean)) return normalizeSpace([...new Set(labels)].join(" "));
  }
  if (element instanceof HTMLInputElement && /^(submit|reset|button|image)$/.test(element.type)) {
    const fallback = { submit: "Submit", image: "Submit", reset: "Reset" }[element.type];
    return normalizeSpace(element.alt || element.value || element.title || fallback || "");
  }
  const caption = element instanceof SVGElement ? "title" : { fieldset: "legend", table: "caption" }[element.localName];
  const captionElement = typeof caption === "string" && element.querySelector(`:scope > ${caption}`);
  if (captionElement) return labelText(captionElement, traversal);
  if (element instanceof SVGElement) return attributeText(element, "xlink:title");
  return /^(img|area)$/.test(element.localName) ? attributeText(element, "alt") : "";
}

/** Whether a label around a field has no words but those of the buttons beside it. The placeholder then says more.
 * @param {Element} label @param {Element} field */
const saysOnlyButtons = (label, field) =>
  field.hasAttribute("placeholder") &&
  label.contains(field) &&
  !!label.querySelector("button") &&
  !textInside(label, { named: field, leftOut: "button" });

/** What an element says as the label of another, or of itself.
 * @param {Element} label @param {Traversal} traversal @returns {string} */
const labelText = (label, traversal) =>
  textInPlaceOf(label, traversal) ?? (textInside(label, traversal) || attributeText(label, "title"));

/** What stands for an element within a name, or null if its content does.
 * @param {Element} element @param {Traversal} traversal @returns {string | null} */
function textInPlaceOf(element, traversal) {
  const role = element.matches("[role],input,select,textarea,meter,progress") ? roleOf(element) : undefined;
  if (element !== traversal.named && role && (FIELDS.has(role) || /^(listbox|meter|progressbar)$/.test(role))) {
    if (!traversal.embed) return "";
    return traversal.embed(element) || attributeText(element, "aria-label") || attributeText(element, "placeholder");
  }
  if (element.localName === "slot") return null;
  if (role === "" && element.localName === "img" && /^(none|presentation)$/.test(element.role ?? "")) return null;
  return ariaName(element, traversal) || nativeName(element, traversal) || (isNativeField(element) ? "" : null);
}

/** @param {Element} element @param {Traversal} traversal @returns {string} */
function textInside(element, traversal) {
  const only = element.firstChild;
  const isPlain = only instanceof Text && !only.nextSibling && hasWords(only.data) && !shadowOf(element);
  if (isPlain && !hasGeneratedWords(element) && !element.hasAttribute("aria-owns")) return normalizeSpace(only.data);
  const { named, leftOut = "[role=group],[role=menu],input:is([type=checkbox],[type=radio],[type=file])" } = traversal;
  const { display, visibility } = getComputedStyle(element);
  // A label that is hidden as a whole still names its control, with all that is in it.
  const hidden = (!element.checkVisibility() && display !== "contents") || visibility !== "visible";
  let text = "";
  /** Where the words of each picture are in `text`.
   * @type {[number, number][]} */
  const pictures = [];
  /** Where each text with words is in `text`, and its element.
   * @type {[number, number, Element][]} */
  const pieces = [];
  /** @param {Element} parent @param {boolean} visible @param {boolean} struck */
  const gather = (parent, visible, struck) => {
    text += generatedText(parent, "::before", true);
    const owned = parent === element && PRESSABLE.has(parent.role ?? "") ? referenced(parent, "aria-owns") : [];
    for (const child of [...childrenOf(parent), ...owned.filter((other) => !other.role && !parent.contains(other))]) {
      if (text.length > MAX_NAME_CHARS) return;
      if (child instanceof Text && visible) {
        const start = text.length;
        text += struck ? struckText(child.data) : child.data;
        if (!hidden && hasWords(child.data)) pieces.push([start, text.length, parent]);
      }
      if (!(child instanceof Element) || child === named || NO_TEXT_TAGS.has(child.localName)) continue;
      if (
        (child.ariaHidden === "true" && !hidden && !(traversal.referenced && element.ariaHidden === "true")) ||
        child.matches(leftOut)
      )
        continue;
      const style = getComputedStyle(child);
      if (!hidden && (style.display === "none" || isTransparent(style))) continue;
      if (!hidden && style.display !== "inline" && style.contentVisibility === "hidden") continue;
      const shows = hidden || style.visibility === "visible";
      const own = shows ? textInPlaceOf(child, traversal) : null;
      const gap =
        own !== null || child.localName === "br" || owned.includes(child) || !/^(inline|contents)$/.test(style.display)
          ? " "
          : "";
      const [before, after] = child.localName === "wbr" ? ["", ""] : (scriptMarks(child, style) ?? [gap, gap]);
      text += before;
      const length = text.length;
      if (own === null) gather(child, shows, isStruck(child, style, struck));
      else text += own;
      if (shows && text.length === length && child.matches("[title]:is(img:not([alt]),svg,a,[role=img])"))
        text += ` ${child.getAttribute("title")} `;
      if (text.length > length && child.matches("img,svg,[role=img]")) pictures.push([length, text.length]);
      text += after;
    }
    text += generatedText(parent, "::after", true);
  };
  gather(element, true, false);
  const name = normalizeSpace(finishText(withoutEchoes(withoutIllegible(text, pieces), pictures).replace(/\s+/g, " ")));
  // A name that is struck out as a whole is told by a state, so that ticking off a task does not rename it.
  return /^~~[^~]*~~$/.test(name) ? name.slice(2, -2) : name;
}

/** Blanks out the words that nobody can read beside those that show. If none show, they stand for an icon, and stay.
 * @param {string} text @param {[number, number, Element][]} pieces */
function withoutIllegible(text, pieces) {
  if (pieces.every(([, , parent]) => parent === pieces[0][2])) return text;
  const illegible = pieces.filter(
    ([, , parent]) => !standsOut(parent, getComputedStyle(parent)) && !isForScreenReaders(parent),
  );
  for (const [start, end] of illegible.length < pieces.length ? illegible : [])
    text = text.slice(0, start) + " ".repeat(end - start) + text.slice(end);
  return text;
}

/** Such text has whatever colour it inherits. @param {Element} element */
const isForScreenReaders = (element) =>
  [element, element.parentElement].some((at) => at && at.clientWidth === 1 && at.clientHeight <= 1);

/** Blanks out the words of each picture that only says the words before or after it again, as an icon's often do.
 * @param {string} text @param {[number, number][]} pictures */
function withoutEchoes(text, pictures) {
  for (const [start, end] of pictures) {
    const [before, words, after] = [text.slice(0, start), text.slice(start, end), text.slice(end)];
    const isEcho =
      ` ${folded(before)}`.endsWith(` ${folded(words)}`) || `${folded(after)} `.startsWith(`${folded(words)} `);
    // Pictures that are alike, such as a rating's stars, are there to be counted.
    const hasTwin = pictures.some(([from, to]) => from !== start && text.slice(from, to) === words);
    if (isEcho && !hasTwin) text = before + " ".repeat(words.length) + after;
  }
  return text;
}

/** The text that the element draws, whatever it tells a screen reader.
 * @param {Element} element */
export const renderedText = (element) =>
  normalizeSpace(/** @type {HTMLElement} */ (element).innerText ?? element.textContent ?? "");

/** @param {Element} element @returns {string} Its rendered text, without the parts that nobody can read. */
function legibleText(element) {
  let text = renderedText(element);
  if (text.length > MAX_NEARBY_CHARS) return text;
  for (const part of [element, ...element.querySelectorAll("*")].filter((it) => !it.firstElementChild))
    if (part.firstChild && part.checkVisibility() && !standsOut(part, getComputedStyle(part)))
      text = text.replace(renderedText(part), "");
  return normalizeSpace(text);
}

/** The words beside a field that has no label: after a tick box, before anything else.
 * @param {Element} field @returns {string} */
export function nearbyText(field) {
  const step = field.matches("[type=checkbox],[type=radio]") ? "nextSibling" : "previousSibling";
  // Within an editor, its line numbers come first.
  /** @type {Node | null} */
  let from = editorRootOf(field) ?? field;
  for (let level = 0; from && level < 3 && !(from instanceof HTMLTableRowElement); level++, from = from.parentNode) {
    for (let node = from[step]; node; node = node[step]) {
      // A library hides the native list that it stands in for.
      if (node instanceof HTMLSelectElement && (node.ariaHidden || !node.checkVisibility())) continue;
      if (
        node instanceof Element &&
        (node.matches("input,select,textarea,button") || node.querySelector("input,select,textarea,button"))
      )
        return "";
      const shown =
        node instanceof Element && node.checkVisibility({ opacityProperty: true, visibilityProperty: true });
      const text =
        node instanceof Text ? normalizeSpace(node.data) : shown ? legibleText(/** @type {Element} */ (node)) : "";
      if (text) return text.length <= MAX_NEARBY_CHARS ? text : "";
    }
  }
  return "";
}
