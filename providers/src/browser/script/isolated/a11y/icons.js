// Icons, and what else tells apart a control that has no name.

import { hasContrast } from "../dom/contrast.js";
import { isVisible } from "../dom/visibility.js";
import { accessibleName, nearbyText, renderedText } from "./accessible_name.js";
import { CONTROL_SELECTOR, isNativeField } from "./roles.js";

const ICON_CLASS = /(?:^|\s)(?:fa|bi|mdi|ti|ri|pi|lucide|glyphicon|anticon|octicon|[\w-]*icons?)[-_]+([a-z][\w-]*)/gi;
const ICON_STYLES =
  /^(solid|regular|light|brands|fw|xs|sm|md|lg|xl|\dx|button|btn|only|root|wrapper|small|large|size.*)$/i;

/** The word that an icon font draws as a picture, such as `delete`.
 * @param {Element} element @returns {string | null} */
export function ligatureOf(element) {
  const text = element.firstChild;
  const word = text instanceof Text && text.length < 80 && !text.nextSibling ? text.data.trim() : "";
  if (!/^[a-z][a-z\d_]+$/.test(word)) return null;
  const isIconFont = /^[^,]*(icon|material symbols)/i.test(getComputedStyle(element).fontFamily);
  return isIconFont || element.closest("[class*=material-icons],[class*=material-symbols]") ? word : null;
}

/** What an icon's markup calls it.
 * @param {Element} element @returns {string} */
export function iconName(element) {
  for (const at of [
    element,
    ...[...element.querySelectorAll("svg,use,i,img,span,[icon],[name],[class*=material-] > *")].slice(0, 8),
  ]) {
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

/** @param {string} address */
const fileStem = (address) =>
  /^(data|blob):/.test(address) ? "" : (address.split("?")[0].split(/[/#]/).pop() ?? "").replace(/\.\w+$/, "");

const MAX_SYMBOL_PIXELS = 40;
const TICK = /(^|[-_])(check(mark|ed|box|Icon)?|tick|done)($|[-_])|^Check[A-Z]/;
const CROSS = /^(times|x|xmark|cross|close)($|[-_](circle|lg))/;

/** Whether an icon of that name says yes or no.
 * @param {string} name */
export const isVerdictIcon = (name) => TICK.test(name) || CROSS.test(name);

/** What a small picture with no text stands for: a dot with a title, a tick, or all that a table's cell holds.
 * @param {Element} element @param {DOMRect} box @returns {string} */
export function symbolName(element, { width, height }) {
  if (element instanceof SVGElement && element.localName !== "svg") return accessibleName(element, "");
  if (Math.min(width, height) < 4 || Math.max(width, height) > MAX_SYMBOL_PIXELS) return "";
  if (element.closest(`${CONTROL_SELECTOR},label,h1,h2,h3,h4,h5,h6`)) return "";
  const name = accessibleName(element, "");
  if (name) return name;
  const [icon, cell] = [iconName(element), element.closest("td,[role=cell],[role=gridcell]")];
  const tells = TICK.test(icon) || (CROSS.test(icon) && (cell || element.closest("li")));
  return tells || (cell && !cell.textContent?.trim()) ? icon : "";
}

/** The state of a control that shows a tick, which is how many menus mark what is chosen.
 * @param {Element} control @returns {string} */
export function tickState(control) {
  if (!control.firstElementChild) return "";
  for (const icon of [...control.querySelectorAll("svg,i,img,span,[icon]")].slice(0, 8)) {
    const isPicture = icon.localName === "svg" || !icon.firstChild || ligatureOf(icon);
    const name = isPicture && /check|tick|done/i.test(icon.outerHTML) ? iconName(icon) : "";
    if (!TICK.test(name) || icon.closest(CONTROL_SELECTOR)?.contains(control) === false) continue;
    if (isVisible(icon) && hasContrast(icon, getComputedStyle(icon))) return `icon=${name}`;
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
  if (element instanceof SVGElement && element.localName !== "svg") {
    const data = element.getAttributeNames().find((name) => name.startsWith("data-") && element.getAttribute(name));
    if (data) return `${data}=${element.getAttribute(data)}`;
    const paint = style.fill === "none" || element.localName === "line" ? "stroke" : "fill";
    return `shape=${element.localName} ${element.getAttribute(paint) ?? style[paint]}`;
  }
  const classes = [...element.classList].filter((name) => !GENERATED.test(name)).slice(0, 3);
  return classes.length ? `class=${classes.join(" ")}` : "";
}
