// Turns each kind of element into a snapshot item: which get a line, which are merged, which are left out.

import { isRepeated, pointerKinds } from "../a11y/interactivity.js";
import { Listens, shadowOf } from "../channel.js";
import { elementAt, encloses, folded, hasWords, parentOf, normalizeSpace } from "../dom/utils.js";
import { isCovered } from "../dom/covers.js";
import { isLegible, hasContrast } from "../dom/contrast.js";
import { everyItem, hasTarget, isIcon, outermostTargets, wordsOf } from "./items.js";
import { authoredName, renderedText, accessibleName } from "../a11y/accessible_name.js";
import { identifyingHint, symbolName, tickState } from "../a11y/icons.js";
import { withoutMarks } from "../dom/typography.js";
import { listNumber } from "../dom/counters.js";
import { editorIn } from "../editors/kinds.js";
import { fallbackItems } from "./canvas.js";
import {
  CELLS,
  CONTROL_SELECTOR,
  FIELDS,
  LANDMARKS,
  PRESSABLE,
  SECTIONS,
  isControl,
  isEditingHost,
  isNativeField,
  labelsOf,
} from "../a11y/roles.js";
import { isUndrawnPdf, pdfAddress } from "../dom/pdfs.js";
import { hasRoomToShow, isVisible, overlaps } from "../dom/visibility.js";
import { embeddedValue, isStruckOut, listed, optionLabels, statesOf, valueOf } from "../a11y/states.js";
import { NESTED_SELECTOR, arrangeGrid } from "./grids.js";
import { tableRow } from "./tables.js";

/** @typedef {import("./items.js").Item} Item @typedef {import("./walk.js").Visit} Visit */

/** More text than this reads better as lines below a control than as its name. */
const MAX_LABEL_CHARS = 200;
const MAX_SIGN_CHARS = 2;
const MAX_ICON_PIXELS = 48;
const MAX_TRIED_SHAPES = 300;
/** The gaps in a menu, which its one handler hears as it does the entries. */
const DIVIDER = "li:is([role=separator],[class*=separator],[class*=divider])";
const OPAQUE = new Set(["img", "iframe", "canvas", "video", "audio", "embed", "progressbar", "meter"]);

/** Whether the walk has nothing to find inside.
 * @param {Element} element @param {string} role */
export function isLeaf(element, role) {
  if (isNativeField(element)) return true;
  if (role === "img")
    return (
      element.localName === "img" ||
      element.localName === "canvas" ||
      !(element.querySelector(CONTROL_SELECTOR) || hasLiveShapes(element))
    );
  if (OPAQUE.has(role) || (role === "textbox" && isEditingHost(element))) return true;
  return (
    PRESSABLE.has(role) &&
    !element.firstElementChild &&
    !shadowOf(element) &&
    (element.textContent ?? "").length <= MAX_LABEL_CHARS
  );
}

/** Whether a picture is a chart or a map with parts that answer to the pointer.
 * @param {Element} picture */
const hasLiveShapes = (picture) =>
  picture.clientWidth > MAX_ICON_PIXELS &&
  [...picture.querySelectorAll("svg *")]
    .slice(0, MAX_TRIED_SHAPES)
    .some((it) => pointerKinds(it) || ownsPointerCursor(it));

/** Whether the element is shown as a unit, so that a walk must not stop inside it.
 * @param {Element} element @param {string} role */
export function isAtomic(element, role) {
  if (role !== "row" && role !== "heading" && (!isControl(role) || role === "treeitem")) return false;
  return (
    element.getElementsByTagName("*").length < 400 &&
    !(role === "row" && element.querySelector(`${NESTED_SELECTOR},h1,h2,h3,form form`))
  );
}

/** A link that is covered, or in the colour of the page with no picture in place of its words.
 * @param {Element} link @param {CSSStyleDeclaration} style */
export const isInvisibleLink = (link, style) =>
  isCovered(link) ||
  (!hasContrast(link, style) &&
    !isLegible(link, style) &&
    style.backgroundImage === "none" &&
    !!link.textContent?.trim() &&
    ["::before", "::after"].every((pseudo) => getComputedStyle(link, pseudo).content === "none"));

/** @param {Element} element @param {string} role @param {boolean} [struck] @returns {Item | null} */
export function addLeaf(element, role, struck = false) {
  if (isControl(role) || isNativeField(element)) return control(element, role, [], struck);
  const name = accessibleName(element, role);
  const described = element.localName === "canvas" ? fallbackItems(element) : [];
  if (described.length) {
    const value = "the page describes it as below; take a screenshot to see it";
    return { key: element, role: "canvas", name, value, target: element, children: described };
  }
  if (role === "img") {
    const pressable = pointerKinds(element) || ownsPointerCursor(element);
    const areas = imageAreas(element).map((area) => control(area, "link", []));
    if (!pressable) {
      const shown = name || symbolName(element, element.getBoundingClientRect());
      return shown || areas.length ? { key: element, role, name: shown, children: areas } : null;
    }
    return { key: element, role, name, states: name ? [] : [identifyingHint(element)], target: element };
  }
  if (role === "iframe") return addFrame(/** @type {HTMLIFrameElement} */ (element), name);
  if (role === "progressbar" || role === "meter") return { key: element, role, name, value: valueOf(element) };
  const value = role === "canvas" || role === "embed" ? "not readable as text; take a screenshot" : "";
  return { key: element, role, name, value, target: element };
}

/** @param {HTMLIFrameElement} frame @param {string} name @returns {Item | null} */
function addFrame(frame, name) {
  if (!hasRoomToShow(frame) && !isUndrawnPdf(frame)) return null;
  const pdf = pdfAddress(frame);
  // The line changes with its source, so that another PDF in the same place is shown as a change.
  const source = pdf?.startsWith("data:") ? `url=data:…${pdf.length}` : `url=${pdf}`;
  if (pdf) return { key: frame, role: "iframe", name: name || "PDF", states: [source] };
  if (frame.loading === "lazy" && /^http/.test(frame.src) && frame.contentDocument?.URL === "about:blank")
    return { key: frame, role: "unread", name, value: "a frame that loads once in view; hover it", target: frame };
  return { key: frame, role: "iframe", name: name || frame.getAttribute("name") || "" };
}

/** @param {Element} image @returns {Element[]} */
function imageAreas(image) {
  const map = image.getAttribute("usemap")?.slice(1);
  return map ? [...document.querySelectorAll(`map[name="${CSS.escape(map)}"] area[href]`)] : [];
}

/** @param {Element} element */
function ownsPointerCursor(element) {
  const parent = parentOf(element);
  return getComputedStyle(element).cursor === "pointer" && !!parent && getComputedStyle(parent).cursor !== "pointer";
}

/** @param {Element} element @param {string} role @param {Item[]} inside @param {boolean} [struck] @returns {Item} */
function control(element, role, inside, struck = false) {
  let embeds = false;
  const name = accessibleName(element, role, (field) => ((embeds = true), embeddedValue(field)));
  const identity = embeds ? accessibleName(element, role) : undefined;
  const states = statesOf(element, role).filter((state) => state !== `placeholder=${name}`);
  if (isStruckOut(element, struck)) states.push("struck");
  if (name && PRESSABLE.has(role) && !element.matches("[aria-checked],[aria-selected=true]"))
    states.push(tickState(element));
  // A letter or a sign says little of what a control does.
  const title =
    name && name.length <= MAX_SIGN_CHARS && !/\d/.test(name)
      ? normalizeSpace(element.getAttribute("title") ?? "")
      : "";
  if (title && title !== name) states.push(`title=${title}`);
  const all = everyItem(inside);
  const shown = normalizeSpace(
    all
      .filter((item) => !item.target && item.role !== "img")
      .map(wordsOf)
      .join(" "),
  );
  let value = "";
  /** @type {Item[]} */
  let children = outermostTargets(inside, (item) => !isPartOf(item, role, name));
  if (isNativeField(element) || isEditingHost(element) || element.hasAttribute("aria-valuenow")) {
    const face = element.matches("input:is([type=submit],[type=button],[type=reset])") && element.getAttribute("value");
    value = face && normalizeSpace(face) !== name ? face : valueOf(element);
    const options = optionLabels(element);
    if (options.length) children = [{ key: element.firstChild ?? element, role: "options", value: listed(options) }];
  } else if (shown.length > MAX_LABEL_CHARS || (role === "treeitem" && children.length)) {
    children = inside.filter((item) => wordsOf(item) !== name);
  } else {
    const drawn = element.firstElementChild || shadowOf(element) || FIELDS.has(role) ? shown : renderedText(element);
    /** @param {string} words */
    const bare = (words) => folded(withoutMarks(words)).replaceAll(" ", "");
    const fresh = (hasWords(drawn) || !name) && !bare(name).includes(bare(drawn));
    if (fresh) value = drawn;
  }
  if (!name && (!hasWords(value) || FIELDS.has(role))) states.push(identifyingHint(element));
  return { key: element, role, name, identity, states, value, target: element, children };
}

/** Whether something with a ref inside a control is just that control again.
 * @param {Item} item @param {string} role @param {string} name */
function isPartOf(item, role, name) {
  if (isLoose(item.role)) {
    const words = wordsOf(item);
    // What follows its label, such as the Close of a tab, does something else.
    return words === name || (hasWords(words) ? name.startsWith(words) : /slider|checkbox|radio|switch/.test(role));
  }
  const isPlain = /^(link|textbox)$/.test(item.role) || (item.role === "button" && !item.states?.some(Boolean));
  return item.name === name && !isNativeField(/** @type {Element} */ (item.target)) && isPlain;
}

/** @param {string} role */
const isLoose = (role) => role === "clickable" || role === "hoverable";

/** What a label does for its control: names it, and stands in for it if it is hidden behind styling.
 * @param {HTMLLabelElement} label @returns {{control: Element, names: boolean, standsIn: boolean} | null} */
export function labelPlan(label) {
  const { control } = label;
  if (!control) return null;
  const authored = authoredName(control);
  const names = !authored || folded(authored).includes(folded(label.textContent ?? ""));
  if (isVisible(control)) return { control, names, standsIn: false };
  if (!control.matches("input:is([type=checkbox],[type=radio],[type=file])")) return null;
  return { control, names, standsIn: labelsOf(control).find(isVisible) === label };
}

/** Whether a field that is not drawn is the working part of a control that is.
 * @param {Element} field @param {DOMRect} box @param {import("../dom/visibility.js").Area} area */
export function isStyledOver(field, box, area) {
  const parent = parentOf(field);
  if (!parent || field.getAttribute("aria-hidden") === "true") return false;
  if (field.matches("[type=checkbox],[type=radio],[type=file]") && labelsOf(field).some(isVisible)) return false;
  const isHeld = () => [parent, parentOf(parent)].some((at) => at && at.clientHeight < 100 && isVisible(at));
  // A slider's field keeps its size, and is clipped away inside the thumb.
  if (field.matches("[type=range]") && isHeld()) return true;
  if (box.width > 4 && box.height > 4) return overlaps(box, area) && getComputedStyle(field).pointerEvents !== "none";
  return field.matches("[type=checkbox],[type=radio],[role=combobox]") && isHeld();
}

/** Adds to `run` what an element with content comes to.
 * @param {Visit} visit @param {import("./items.js").ItemList} inner @param {import("./items.js").ItemList} run */
export function addElement(visit, inner, run) {
  const { element, role } = visit;
  const children = inner.finish();
  if (visit.partial) {
    const name = LANDMARKS.has(role) || SECTIONS.has(role) ? accessibleName(element, role) : "";
    const worthALine = children.length && (LANDMARKS.has(role) || name);
    return worthALine
      ? run.add(arrangeGrid({ key: element, role, name, children, context: true }))
      : run.splice(children);
  }
  const item = isControl(role) ? control(element, role, children, visit.struck) : structure(visit, children);
  if (item?.role === "" && !item.children?.length) return;
  if (item) run.add(arrangeGrid(item));
  else
    run.splice(visit.kinds && wrapsField(children, visit.box) ? children.filter((child) => !isIcon(child)) : children);
}

/** @param {Visit} visit @param {Item[]} children @returns {Item | null} Null if the children speak for it. */
function structure(visit, children) {
  const { element, role, scrolls } = visit;
  const target =
    scrolls || role === "listbox" || role === "radiogroup" || isActionable(visit, children) ? element : undefined;
  const states = target || role === "row" ? statesOf(element, role) : [];
  if (scrolls) states.push("scrollable", visit.rows ? `rows=${visit.rows}` : "");
  if (visit.kinds & Listens.drop) states.push("droppable");
  const item = { key: element, role, states, target, children };

  if (role === "heading") {
    const all = everyItem(children);
    const name = normalizeSpace(all.map((child) => (hasWords(wordsOf(child)) ? wordsOf(child) : "")).join(" "));
    return name ? { ...item, name, states: statesOf(element, role), children: outermostTargets(children) } : null;
  }
  if (role === "row" && isAtomic(element, role)) return tableRow(item);
  if (CELLS.has(role)) return item;
  if (role === "img" && !target) return { ...item, name: accessibleName(element, role) };
  if (role === "row")
    return { ...item, children: children.flatMap((cell) => (CELLS.has(cell.role) ? (cell.children ?? []) : cell)) };
  if (LANDMARKS.has(role) || SECTIONS.has(role) || scrolls) {
    const name = accessibleName(element, role || "region");
    if (element.matches(":modal,[aria-modal=true]") || (role.endsWith("dialog") && hasBackdrop(element)))
      states.push("modal");
    const worthALine =
      scrolls ||
      (children.length && LANDMARKS.has(role)) ||
      (name && (children.length || (visit.box.height > 20 && !element.firstElementChild)));
    // A caption or a legend is already the name.
    const repeats = children[0]?.role === "text" && children[0].value === name;
    if (worthALine) return { ...item, role: role || "region", name, children: repeats ? children.slice(1) : children };
  }
  if (target)
    return customSelect(children, visit.box) ?? (wrapsField(children, visit.box) ? null : clickable(item, visit));
  const number = role === "listitem" && children.length ? listNumber(element, visit.style) : "";
  if (number) {
    const [first, ...rest] = children;
    return first.role === "text"
      ? { ...item, value: `${number} ${first.value}`, children: rest }
      : { ...item, value: number };
  }
  if (role === "listitem") return children.length > 1 || children[0]?.role === "text" ? withHeadLine(item) : null;
  const card = (role === "article" || isRepeated(element)) && children.length > 1 && children.length < 30;
  return card && isCard(children) ? withHeadLine({ ...item, role: role || "group" }) : null;
}

/** Whether a layer behind the dialog takes every click outside it.
 * @param {Element} dialog */
function hasBackdrop(dialog) {
  const layer = elementAt(1, 1);
  if (!layer || (layer.firstElementChild && !encloses(layer, dialog))) return false;
  const { width, height } = layer.getBoundingClientRect();
  return width > innerWidth - 20 && height > innerHeight - 20 && getComputedStyle(layer).position === "fixed";
}

/** Text with a button, in a run of like boxes: the agent must see which button goes with which text.
 * @param {Item[]} children */
const isCard = (children) =>
  children.some(
    (child) =>
      child.role === "button" ||
      (child.role === "clickable" && !(child.continues && hasWords(wordsOf(child)))) ||
      (child.role === "link" && !child.continues),
  ) && children.some((child) => child.role === "text" || child.role === "heading");

/** Gives an item's own line to its first text, or else to the link or heading that it starts with.
 * @param {Item} item @returns {Item} */
function withHeadLine(item) {
  const children = item.children ?? [];
  const [first] = children;
  const text = children[/^(checkbox|radio|img)$/.test(first.role) ? 1 : 0];
  if (text?.role === "text")
    return { ...item, value: text.value, children: children.filter((child) => child !== text) };
  const leads = first.role === "link" || first.role === "heading";
  return leads ? { ...first, children: [...(first.children ?? []), ...children.slice(1)] } : item;
}

/** The item for a custom select, which keeps its input empty and shows the choice beside it.
 * @param {Item[]} children @param {DOMRect} box @returns {Item | null} */
function customSelect(children, box) {
  const lists = children.filter((child) => child.role === "combobox");
  const [list] = lists;
  if (lists.length !== 1 || box.height > 150 || !(list.target instanceof HTMLInputElement)) return null;
  const rest = children.filter((child) => child !== list && !isIcon(child));
  const texts = rest.filter((child) => child.role === "text");
  const value = [...texts.map(wordsOf), list.value].filter(Boolean).join(", ");
  return { ...list, value, children: [...(list.children ?? []), ...rest.filter((child) => child.role !== "text")] };
}

/** @param {Visit} visit @param {Item[]} children */
function isActionable({ element, role, kinds, invites, box, style }, children) {
  if (!kinds && !invites) return false;
  // An editor listens on the box that it was put into.
  if (element.firstElementChild && editorIn(element.firstElementChild)) return false;
  if (kinds & Listens.drop) return box.height < innerHeight * 2 && !(kinds & Listens.hover && kinds & Listens.press);
  if (kinds === Listens.hover && !invites && CELLS.has(role)) return false;
  if (!children.length)
    return style.pointerEvents !== "none" && !style.cursor.endsWith("resize") && (invites || !element.matches(DIVIDER));
  if (role === "row" || role === "columnheader") return true;
  if ((hasTarget(children) || children.every((child) => LANDMARKS.has(child.role))) && !hasLooseText(children))
    return element.getAttribute("draggable") === "true";
  if (invites || role === "listitem") return true;
  if (everyItem(children).filter((child) => child.target).length > 3) return false;
  // A handler on a whole panel is there to catch events from what is inside.
  const panel = box.width * box.height > (innerWidth * innerHeight) / 3 || everyItem(children).length > 12;
  return !(panel && children.length > 1) && !LANDMARKS.has(role);
}

/** Whether there is text that belongs to no control, and to no region of the page.
 * @param {Item[]} items @returns {boolean} */
const hasLooseText = (items) =>
  items.some(
    (item) =>
      !item.target &&
      !LANDMARKS.has(item.role) &&
      (item.children?.length ? item.value || hasLooseText(item.children) : wordsOf(item)),
  );

/** Whether an element only wraps a field, and passes clicks on to it.
 * @param {Item[]} children @param {DOMRect} box */
function wrapsField(children, box) {
  const rest = children.filter((child) => !isIcon(child));
  return rest.length === 1 && FIELDS.has(rest[0].role) && box.height < 150;
}

/** @param {Item} item @param {Visit} visit @returns {Item} */
function clickable(item, { kinds, invites }) {
  const element = /** @type {Element} */ (item.target);
  const children = item.children ?? [];
  const role = item.role === "listitem" ? item.role : kinds === Listens.hover && !invites ? "hoverable" : "clickable";
  const leaves = children.filter((child) => !child.target && !child.children?.length);
  const plain = leaves.every(isIcon) ? leaves : leaves.filter((child) => !isIcon(child));
  const all = plain.map(wordsOf).join(" ");
  const named =
    all.length <= MAX_LABEL_CHARS
      ? plain
      : plain.slice(0, 1).filter((child) => wordsOf(child).length <= MAX_LABEL_CHARS);
  const words = normalizeSpace(named.map(wordsOf).join(" "));
  const label =
    authoredName(element) ||
    (element instanceof SVGElement ? accessibleName(element, "") : "") ||
    (hasWords(words) ? "" : normalizeSpace(element.getAttribute("title") ?? ""));
  const states = [...(item.states ?? []), label || hasWords(words) ? tickState(element) : identifyingHint(element)];
  const value = label && !label.includes(words) ? words : "";
  return {
    ...item,
    role,
    name: label || words,
    states,
    value,
    children: children.filter((child) => !named.includes(child) && !(isIcon(child) && !child.target)),
  };
}
