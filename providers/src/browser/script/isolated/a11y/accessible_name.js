// Accessible names, and what tells a control apart when it has none.

import { childrenOf, hasWords, referenced, normalizeSpace } from "../dom/utils.js";
import { CELLS, CONTROL_SELECTOR, PRESSABLE, isNativeField, labelsOf } from "./roles.js";
import { isTransparent } from "../dom/visibility.js";

/** Names are cut for display after secrets are scrubbed; this only bounds the work. */
const MAX_NAME_CHARS = 2000;
const NO_TEXT_TAGS = new Set(["script", "style", "noscript", "template", "select", "textarea", "datalist", "desc"]);

/** @param {Element} element @param {string} role @returns {string} */
export function accessibleName(element, role) {
  const fromContent = PRESSABLE.has(role) || CELLS.has(role) || /^(heading|clickable|row|listitem)$/.test(role);
  return (
    authoredName(element) ||
    nativeName(element) ||
    (fromContent ? contentText(element) : "") ||
    normalizeSpace(element.getAttribute("title") ?? "") ||
    normalizeSpace(element.getAttribute("placeholder") ?? element.getAttribute("aria-placeholder") ?? "")
  );
}

/** @param {Element} element @returns {string} */
export function authoredName(element) {
  if (element.hasAttribute("aria-labelledby")) {
    const labels = element.ariaLabelledByElements ?? referenced(element, "aria-labelledby");
    // Lists add their choice to their name, which would make them something else with each choice.
    const own = element.role === "combobox" ? labels.filter((label) => !element.contains(label)) : labels;
    const parts = own.map((label) => label.getAttribute("aria-label") || contentText(label, element));
    const name = normalizeSpace(parts.join(" "));
    if (name) return name;
  }
  return normalizeSpace(element.getAttribute("aria-label") ?? "");
}

/** @param {Element} element @returns {string} */
function nativeName(element) {
  if (element instanceof HTMLInputElement && /^(submit|reset|button|image)$/.test(element.type)) {
    const fallback = { submit: "Submit", image: "Submit", reset: "Reset" }[element.type];
    return normalizeSpace(element.alt || element.value || element.title || fallback || "");
  }
  if (isNativeField(element) || /^(button|meter|progress|output)$/.test(element.localName)) {
    // `labels` searches the whole document.
    if (!element.hasAttribute("id") && !element.closest("label")) return "";
    return normalizeSpace(
      labelsOf(element)
        .map((label) => contentText(label, element))
        .join(" "),
    );
  }
  const caption = element instanceof SVGElement ? "title" : { fieldset: "legend", table: "caption" }[element.localName];
  const captionElement = typeof caption === "string" && element.querySelector(`:scope > ${caption}`);
  if (captionElement) return normalizeSpace(captionElement.textContent ?? "");
  return element.matches("img,area") ? normalizeSpace(element.getAttribute("alt") ?? "") : "";
}

/** The words inside an element, as a screen reader would say them.
 * @param {Element} element @param {Element} [except] @param {string} [leftOut] A selector. @returns {string} */
export function contentText(element, except, leftOut = "input,[role=group],[role=menu]") {
  const only = element.firstChild;
  if (only instanceof Text && !only.nextSibling && hasWords(only.data) && !element.localName.includes("-")) {
    return normalizeSpace(only.data);
  }
  const hidden = !element.checkVisibility() && getComputedStyle(element).display !== "contents";
  let text = "";
  /** @param {Element} parent */
  const gather = (parent) => {
    text += generatedText(parent, "::before");
    for (const child of childrenOf(parent)) {
      if (text.length > MAX_NAME_CHARS) return;
      if (child instanceof Text) text += child.data;
      if (!(child instanceof Element) || child === except || NO_TEXT_TAGS.has(child.localName)) continue;
      if (child.getAttribute("aria-hidden") === "true" || child.matches(leftOut)) continue;
      const style = getComputedStyle(child);
      if (!hidden && (style.display === "none" || style.visibility !== "visible" || isTransparent(style))) continue;
      const own = child.getAttribute("aria-label") ?? child.getAttribute("alt");
      const gap = own || child.localName === "br" || !/^(inline|contents)$/.test(style.display) ? " " : "";
      text += gap;
      if (own) text += own;
      else if (child.localName === "svg") text += ` ${child.querySelector("title,text")?.textContent ?? ""} `;
      else gather(child);
      text += gap;
    }
    text += generatedText(parent, "::after");
  };
  gather(element);
  return normalizeSpace(text);
}

/** Text that a style sheet adds, without the private code points of icon fonts.
 * @param {Element} element @param {"::before" | "::after"} pseudo */
export function generatedText(element, pseudo) {
  const style = getComputedStyle(element, pseudo);
  const { content } = style;
  if (content[0] !== '"' || style.display === "none" || style.visibility !== "visible" || isTransparent(style))
    return "";
  return content.slice(1, content.indexOf('"', 1)).replace(/\\[0-9a-f]+ ?|\p{Co}/gu, " ");
}

/** The text that the element draws, whatever it tells a screen reader.
 * @param {Element} element */
export const renderedText = (element) =>
  normalizeSpace(/** @type {HTMLElement} */ (element).innerText ?? element.textContent ?? "");

const ICON_CLASS = /(?:^|\s)(?:fa|bi|mdi|ti|ri|pi|lucide|glyphicon|anticon|octicon|[\w-]*icons?)[-_]+([a-z][\w-]*)/gi;
const ICON_STYLES =
  /^(solid|regular|light|brands|fw|xs|sm|md|lg|xl|\dx|button|btn|only|root|wrapper|small|large|size.*)$/i;

/** The word that an icon font draws as a picture, such as `delete`.
 * @param {Element} element @returns {string | null} */
function ligatureOf(element) {
  const word = element.childElementCount ? "" : (element.textContent?.trim() ?? "");
  return /^[a-z][a-z\d_]+$/.test(word) && /icon|material symbols/i.test(getComputedStyle(element).fontFamily)
    ? word
    : null;
}

/** What an icon's markup calls it.
 * @param {Element} element @returns {string} */
export function iconName(element) {
  for (const at of [element, ...[...element.querySelectorAll("svg,use,i,img,span,[icon],[name]")].slice(0, 8)]) {
    const file =
      at.matches("use,img") && (at.getAttribute("href") ?? at.getAttribute("xlink:href") ?? at.getAttribute("src"));
    const classes = [...(at.getAttribute("class") ?? "").matchAll(ICON_CLASS)].map((match) => match[1]);
    const name =
      at.getAttribute("data-icon") ??
      at.getAttribute("icon") ??
      (at.localName.includes("icon") ? at.getAttribute("name") : null) ??
      (at.localName === "svg" ? at.getAttribute("data-testid") : null) ??
      (at !== element ? (at.getAttribute("aria-label") ?? at.getAttribute("title")) : null) ??
      ligatureOf(at) ??
      classes.find((word) => !ICON_STYLES.test(word)) ??
      (file ? fileStem(file) : "");
    if (name) return name;
  }
  const style = getComputedStyle(element);
  return fileStem(/url\("(.*?)"\)/.exec(`${style.content} ${style.backgroundImage} ${style.maskImage}`)?.[1] ?? "");
}

const MAX_SYMBOL_PIXELS = 40;

/** What a small picture with no text stands for: a dot with a title, or the tick that is all of a table's cell.
 * @param {Element} element @param {DOMRect} box @returns {string} */
export function symbolName(element, { width, height }) {
  if (Math.min(width, height) < 4 || Math.max(width, height) > MAX_SYMBOL_PIXELS) return "";
  if (element instanceof SVGElement && element.localName !== "svg") return "";
  if (element.closest(`${CONTROL_SELECTOR},label,h1,h2,h3,h4,h5,h6`)) return "";
  const cell = element.closest("td,[role=cell],[role=gridcell]");
  return accessibleName(element, "") || (cell && !cell.textContent?.trim() ? iconName(element) : "");
}

/** @param {string} address */
const fileStem = (address) =>
  /^(data|blob):/.test(address) ? "" : (address.split("?")[0].split(/[/#]/).pop() ?? "").replace(/\.\w+$/, "");

/** The words beside a field that has no label: after a tick box, before anything else.
 * @param {Element} field @returns {string} */
export function nearbyText(field) {
  const step = field.matches("[type=checkbox],[type=radio]") ? "nextSibling" : "previousSibling";
  /** @type {Node | null} */
  let from = field;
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
        node instanceof Text ? normalizeSpace(node.data) : shown ? renderedText(/** @type {Element} */ (node)) : "";
      if (text) return text.length <= 60 ? text : "";
    }
  }
  return "";
}

/** @param {Element} field @returns {string} */
function columnTitle(field) {
  const cell = field.closest("td");
  const titles = cell?.closest("table")?.rows[0]?.cells;
  const title = cell && titles?.length === cell.parentElement?.childElementCount ? titles?.[cell.cellIndex] : null;
  return title?.localName === "th" ? renderedText(title) : "";
}

/** Ids and class names that a library made up. */
const GENERATED = /^css-[a-z\d]+$|^sc-|\d{3}|^[:«_]r/;

/** What tells apart a control that has no name, as a state such as `icon=trash`.
 * @param {Element} element @returns {string} */
export function identifyingHint(element) {
  if (isNativeField(element) || /^(combobox|slider)$/.test(element.role ?? "")) {
    const column = columnTitle(element);
    if (column) return `column=${column}`;
    const near = nearbyText(element);
    if (near) return `near=${near}`;
    if (element.getAttribute("name")) return `name=${element.getAttribute("name")}`;
  }
  const icon = iconName(element);
  if (icon) return `icon=${icon}`;
  const style = getComputedStyle(element);
  if (element.getAttribute("style")?.includes("background") && style.backgroundImage === "none")
    return `color=${style.backgroundColor}`;
  for (const attribute of ["href", "data-placeholder", "data-testid", "id"]) {
    const value = element.getAttribute(attribute);
    if (value && value !== "#" && !(attribute === "id" && GENERATED.test(value)))
      return `${attribute.replace("data-", "")}=${value}`;
  }
  if (element instanceof SVGGeometryElement)
    return `shape=${element.localName} ${element.getAttribute("fill") ?? style.fill}`;
  const classes = [...element.classList].filter((name) => !GENERATED.test(name)).slice(0, 3);
  return classes.length ? `class=${classes.join(" ")}` : "";
}
