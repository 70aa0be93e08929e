// Roles: what kind of thing an element is.

import { holdsDocument } from "../dom/pdfs.js";
import { isBlockEditor } from "../editors/kinds.js";
import { isInputOrTextarea } from "../dom/utils.js";

/** @param {string} words */
const setOf = (words) => new Set(words.split(" "));

/** Controls that are named by what they contain. */
export const PRESSABLE = setOf(
  "button link checkbox radio switch tab menuitem menuitemcheckbox menuitemradio option treeitem",
);
/** Controls that hold a value. */
export const FIELDS = setOf("textbox searchbox combobox spinbutton slider");
/** Containers that are worth a line of their own. */
export const LANDMARKS = setOf(
  "dialog alertdialog alert status log tooltip navigation main banner contentinfo complementary search " +
    "table grid treegrid tablist tabpanel menu menubar listbox radiogroup tree toolbar blockquote",
);
/** Containers that are worth a line if they have a name. */
export const SECTIONS = setOf("form region group list article figure");
export const CELLS = setOf("cell gridcell columnheader rowheader");
const OTHER_ROLES = setOf("heading img row listitem progressbar meter separator");

export const CONTROL_SELECTOR =
  "a[href],button,input:not([type=hidden]),select,textarea,summary,[contenteditable=''],[contenteditable=true]," +
  [...PRESSABLE, ...FIELDS].map((role) => `[role=${role}]`).join();

/** @type {Record<string, string>} */
const TAG_ROLES = {
  ...{ button: "button", summary: "button", textarea: "textbox", option: "option", img: "img", dialog: "dialog" },
  ...{ h1: "heading", h2: "heading", h3: "heading", h4: "heading", h5: "heading", h6: "heading" },
  ...{ nav: "navigation", main: "main", aside: "complementary", search: "search", form: "form", section: "region" },
  ...{ ul: "list", ol: "list", menu: "list", li: "listitem", article: "article", figure: "figure" },
  ...{ table: "table", tr: "row", td: "cell", th: "columnheader", fieldset: "group", output: "status" },
  ...{ progress: "progressbar", meter: "meter", blockquote: "blockquote", iframe: "iframe", frame: "iframe" },
  ...{ canvas: "canvas", video: "video", audio: "audio" },
};

/** @type {Record<string, string>} */
const INPUT_ROLES = {
  ...{ button: "button", submit: "button", reset: "button", image: "button", file: "button" },
  ...{ checkbox: "checkbox", radio: "radio", range: "slider", number: "spinbutton", search: "searchbox" },
};

/** The role, or "" for an element that only wraps or styles.
 * @param {Element} element @returns {string} */
export function roleOf(element) {
  const declared = element.getAttribute("role");
  const implicit = implicitRole(element);
  if (!declared || implicit === "iframe") return implicit;
  for (const role of declared.toLowerCase().split(/\s+/)) {
    if (role === "image") return "img";
    if (role === "presentation" || role === "none") return isControl(implicit) ? implicit : "";
    if ([PRESSABLE, FIELDS, LANDMARKS, SECTIONS, CELLS, OTHER_ROLES].some((roles) => roles.has(role))) return role;
  }
  return implicit;
}

/** @param {Element} element @returns {string} */
function implicitRole(element) {
  const tag = element.localName;
  switch (tag) {
    case "a":
    case "area":
      return element.hasAttribute("href") || element.hasAttribute("xlink:href") ? "link" : "";
    case "input": {
      const input = /** @type {HTMLInputElement} */ (element);
      return INPUT_ROLES[input.type] ?? (input.list ? "combobox" : "textbox");
    }
    case "select": {
      const select = /** @type {HTMLSelectElement} */ (element);
      return select.multiple || select.size > 1 ? "listbox" : "combobox";
    }
    case "header":
    case "footer":
      if (element.parentElement?.closest("article,aside,main,nav,section,dialog,[role]")) return "";
      return tag === "header" ? "banner" : "contentinfo";
    case "embed":
    case "object":
      return holdsDocument(element) ? "iframe" : "embed";
    default:
      return isEditingHost(element) ? "textbox" : Object.hasOwn(TAG_ROLES, tag) ? TAG_ROLES[tag] : "";
  }
}

/** @param {string} role */
export const isControl = (role) => PRESSABLE.has(role) || FIELDS.has(role);

/** The outermost element of a rich-text editor.
 * @param {Element} element */
export function isEditingHost(element) {
  if (!element.hasAttribute("contenteditable") && element.localName !== "body") return isBlockEditor(element);
  const host = /** @type {HTMLElement} */ (element);
  return host.isContentEditable && (host.localName === "body" || !host.parentElement?.isContentEditable);
}

/** @param {Element} element @returns {element is HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} */
export const isNativeField = (element) => isInputOrTextarea(element) || element instanceof HTMLSelectElement;

/** Whether keys put text into the element.
 * @param {Element} element */
export function takesText(element) {
  if (element instanceof HTMLInputElement) return /^(text|search|email|url|tel|password|number)$/.test(element.type);
  if (element instanceof HTMLFormElement) return false;
  const { isContentEditable, editContext } = /** @type {HTMLElement & {editContext?: object}} */ (element);
  return (
    element instanceof HTMLTextAreaElement || isContentEditable === true || !!editContext || isBlockEditor(element)
  );
}

/** Each root's labels by their control, kept until the running script yields.
 * @type {Map<Node, Map<Element | null, HTMLLabelElement[]>>} */
const labelsByRoot = new Map();

/** A control's `labels`. The browser's own list searches the whole document for each control.
 * @param {Element} element @returns {HTMLLabelElement[]} */
export function labelsOf(element) {
  if (!("labels" in element)) return [];
  const root = /** @type {ParentNode} */ (element.getRootNode());
  let labels = labelsByRoot.get(root);
  if (!labels) {
    labels = Map.groupBy(root.querySelectorAll("label"), (label) => label.control);
    labelsByRoot.set(root, labels);
    Promise.resolve().then(() => labelsByRoot.delete(root));
  }
  return labels.get(element) ?? [];
}
