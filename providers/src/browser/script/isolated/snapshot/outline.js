// The outline that checks read: every element that is drawn, with its exact text. A snapshot merges and shortens
// for a model's sake, so nothing can be counted in it. Controls are named as the snapshot names them.

import { accessibleName, authoredName } from "../a11y/accessible_name.js";
import { isRepeated } from "../a11y/interactivity.js";
import { CELLS, FIELDS, isControl, isNativeField, roleOf } from "../a11y/roles.js";
import { MASK, isSecret, withoutSecrets } from "../a11y/secrets.js";
import { checkedState, isDisabled, statesOf } from "../a11y/states.js";
import { isBlank, looksFinished } from "../actions/completeness.js";
import { reported, shadowOf, tellHook } from "../channel.js";
import { isLegible } from "../dom/contrast.js";
import { generatedText, hasGeneratedWords } from "../dom/generated_content.js";
import { CENTS, gapsAround, isStruck, scriptMarks } from "../dom/typography.js";
import {
  ToolError,
  childrenOf,
  closest,
  focusedElement,
  isInputOrTextarea,
  parentOf,
  queryAllDeep,
  wellFormedJson,
} from "../dom/utils.js";
import {
  NEVER_RENDERED,
  clipsOf,
  documentClips,
  isBackfaceHidden,
  isRendered,
  isTransparent,
  isVisible,
  overlaps,
  paintedBox,
  surrounds,
  textReaches,
  viewportArea,
} from "../dom/visibility.js";
import { cellsOfRow, gridAround, gridRows } from "./grids.js";
import { everyItem } from "./items.js";
import { frameNumbers } from "./lines.js";
import { refFor } from "./refs.js";
import { Walk } from "./walk.js";

/**
 * @typedef {import("../dom/visibility.js").Clips} Clips
 * @typedef {{element: Element, role: string, inside: Branch[]} | string} Branch An element, or a piece of text.
 */

const MAX_OUTLINE_NODES = 100_000;
const MAX_OUTLINE_DEPTH = 600;
const TEST_ID_ATTRIBUTES = ["data-testid", "data-test-id", "data-test", "data-cy"];
/** Roles that a snapshot has no use for.
 * @type {Record<string, string | undefined>} */
const FURTHER_ROLES = { p: "paragraph", hr: "separator", dt: "term", dd: "definition" };
/** Live regions stand empty until there is something to say. */
const LIVE_ROLES = /^(alert|status|log|tooltip)$/;
const SPINNER_SELECTOR =
  "[role=progressbar],[class*=spin i],[class*=skeleton i],[class*=shimmer i],[class*=loader i],[class*=loading i]";
const LOADING_WORDS = /^\s*(loading|please wait|one moment)\b([^.…]{0,30}(…|\.{3}))?\s*$/i;
const MOUNT_SELECTOR = "main,[role=main],#root,#app,#__next,app-root";
/** What an app has drawn even if it has no words, such as a list that is empty. */
const DRAWN_SELECTOR = "ul,ol,table,svg,video,audio,object,embed,button,select,[role],[contenteditable]";

/** The elements of the last outline, by their place in it.
 * @type {(WeakRef<Element> | null)[]} */
let outlinedElements = [];

/** @returns {Map<Node, import("./items.js").Item>} The snapshot's item for each element that has one. */
function itemsByElement() {
  const items = new Map();
  /** @type {Node | null} */
  let from = null;
  do {
    /** @type {Walk} */
    const walk = new Walk({ budget: Infinity, from });
    for (const item of everyItem(walk.items()))
      if (!/^(text|options|)$/.test(item.role)) items.set(item.target ?? item.key, item);
    from = walk.stop;
  } while (from);
  return items;
}

/** @returns {Set<Element>} What says that content is on its way. */
function loadingSigns() {
  const spinning = document.getAnimations().flatMap(({ effect }) => {
    const target = effect instanceof KeyframeEffect && effect.getTiming().iterations === Infinity && effect.target;
    return (target && isVisible(target) && closest(target, SPINNER_SELECTOR)) || [];
  });
  return new Set([...spinning, ...queryAllDeep("[aria-busy=true],progress:indeterminate")]);
}

/** @param {Element} element */
const testIdOf = (element) => TEST_ID_ATTRIBUTES.map((name) => element.getAttribute(name)).find(Boolean) ?? undefined;

/** @param {string} selector @returns {Set<Element>} */
function selectedBy(selector) {
  // Frameworks copy what is typed into the attribute, where a short code could be found by trying each value.
  const comparesValue = /\[[^\]=]*(value|\\)/i.test(selector);
  if (comparesValue && queryAllDeep("input[value]:not([value=''])").some(isSecret))
    throw ToolError.invalid("No CSS selector may compare `value` while a field holds a secret.");
  try {
    return new Set(queryAllDeep(selector));
  } catch {
    throw ToolError.invalid(`"${selector}" is not a CSS selector.`);
  }
}

/** What a field holds that a snapshot leaves out. @param {Element} element */
function unlistedValue(element) {
  const value = isInputOrTextarea(element) ? element.value : "";
  return value && isSecret(element) ? MASK : value;
}

class Outliner {
  /** @param {string[]} selectors */
  constructor(selectors) {
    this.items = itemsByElement();
    this.selections = selectors.map(selectedBy);
    this.loading = loadingSigns();
    /** Rows of grids, which are listed in the order in which they are drawn.
     * @type {Set<Element>} */
    this.arranged = new Set();
    /** @type {Set<Element | null>} */
    this.struck = new Set();
    /** What parts the next text from the last: nothing, a space or a line break. */
    this.gap = "\n";
    this.lastText = "";
  }

  /** @param {string} gap */
  part(gap) {
    if (gap && this.gap !== "\n") this.gap = gap;
  }

  /** @param {string} text @param {Branch[]} into */
  say(text, into) {
    // A space that groups a number's digits stays apart from one between two numbers.
    const spaced = text
      .replace(/[\u00ad\u200b\ufeff\p{Co}]/gu, "")
      .replace(/(?<=\d)[\u00a0\u2009\u202f](?=\d{3})|(\s+)/g, (_, blank) => (blank ? " " : "\u202f"));
    const words = spaced.trim();
    if (spaced.startsWith(" ")) this.part(" ");
    if (!words) return;
    const last = into.at(-1);
    into.push((typeof last === "string" ? into.pop() : "") + this.gap + words);
    [this.gap, this.lastText] = [spaced.endsWith(" ") ? " " : "", words];
  }

  /** @param {Element} element @returns {string} */
  roleFor(element) {
    const role = roleOf(element);
    const headsRow = element.localName === "th" && !element.role && element.nextElementSibling?.localName === "td";
    if (headsRow && element.getAttribute("scope") !== "col") return "rowheader";
    const listed = this.items.get(element)?.role;
    return role || (listed !== "unread" && listed) || (FURTHER_ROLES[element.localName] ?? "");
  }

  /** @param {Element} element @param {Branch[]} into @param {Clips} clips @param {number} depth */
  visit(element, into, clips, depth) {
    if (NEVER_RENDERED.has(element.localName) || this.arranged.has(element)) return;
    if (depth > MAX_OUTLINE_DEPTH) throw new ToolError("unsupported", "The page is nested too deeply to be checked.");
    const [style, item] = [getComputedStyle(element), this.items.get(element)];
    const { display } = style;
    if (display === "none" || isTransparent(style) || (display !== "inline" && isBackfaceHidden(element, style))) {
      // A field that is styled over is the working part of a control that is drawn.
      const field = [element, element.firstElementChild].find((it) => it && isNativeField(it) && this.items.has(it));
      if (field) into.push({ element: field, role: this.roleFor(field), inside: [] });
      return;
    }
    if (element.localName === "br") return this.part("\n");
    if (isStruck(element, style, this.struck.has(parentOf(element)))) this.struck.add(element);
    const [role, box] = [this.roleFor(element), paintedBox(element, style)];
    const { own, inner } = clipsOf(element, style, box, clips);
    const drawn = style.visibility === "visible" && overlaps(box, own);
    const isInline = display.startsWith("inline") || display === "contents";
    const marks = drawn ? scriptMarks(element, style) : null;
    const gaps = CELLS.has(role) ? [" ", " "] : isInline ? gapsAround(element, style, box) : ["\n", "\n"];
    if (marks?.[0] === CENTS) this.say(/[.,]$/.test(this.lastText) ? "" : ".", into);
    else if (marks) this.say(marks[0], into);
    else this.part(gaps[0]);

    /** @type {Branch[]} */
    const inside = [];
    if (element instanceof HTMLSelectElement) {
      const options = item ? [...element.options].filter((option) => !option.hidden) : [];
      for (const option of options) inside.push({ element: option, role: "option", inside: [] });
    } else if (!isNativeField(element) && !/^(textbox|iframe|video|audio|canvas)$/.test(role)) {
      if (drawn && /grid$|^table$/.test(role) && gridAround(element) === element) this.rows(element, inside, depth);
      this.contents(element, style, box, inside, inner, depth);
    }
    this.part(gaps[1]);

    const isNamed = !!(role || testIdOf(element)) || this.selections.some((all) => all.has(element));
    const shows = inside.length > 0 || !!item || (drawn && !LIVE_ROLES.test(role));
    const isWrapper = inside.length < 2 && typeof inside[0] !== "string";
    if (shows && (isNamed || !isWrapper || this.loading.has(element))) into.push({ element, role, inside });
    else into.push(...inside);
    if (marks?.[1]) this.say(marks[1], into);
  }

  /** @param {Element} element @param {CSSStyleDeclaration} style @param {DOMRect} box @param {Branch[]} into
   * @param {Clips} clips @param {number} depth */
  contents(element, style, box, into, clips, depth) {
    if (style.contentVisibility === "hidden" && style.display !== "inline") return;
    const isWorded = hasGeneratedWords(element) && style.visibility === "visible";
    if (isWorded) this.say(generatedText(element, "::before"), into);
    /** @type {boolean | undefined} */
    let legible;
    for (const child of childrenOf(element)) {
      if (child instanceof Element) this.visit(child, into, clips, depth + 1);
      else if (child instanceof Text && !/\S/.test(child.data)) this.part(" ");
      else if (child instanceof Text) {
        legible ??= style.visibility === "visible" && isLegible(element, style, { box });
        const isPlain = box.height > 2 && box.width > 2 && style.overflow === "visible" && surrounds(clips.flow, box);
        if (!legible || !(isPlain || textReaches(child, clips.flow))) continue;
        if (LOADING_WORDS.test(child.data)) this.loading.add(element);
        this.say(child.data, into);
      }
    }
    if (isWorded) this.say(generatedText(element, "::after"), into);
  }

  /** Lists a grid's rows in order, each with the cells of all its parts.
   * @param {Element} grid @param {Branch[]} into @param {number} depth */
  rows(grid, into, depth) {
    const everywhere = { left: -Infinity, top: -Infinity, right: Infinity, bottom: Infinity };
    for (const parts of gridRows(grid)) {
      /** @type {Branch[]} */
      const inside = [];
      this.part("\n");
      for (const { element } of cellsOfRow(parts))
        this.visit(element, inside, { flow: everywhere, absolute: everywhere }, depth + 1);
      for (const part of parts) this.arranged.add(part);
      if (inside.length) into.push({ element: parts[0], role: "row", inside });
    }
    this.part("\n");
  }

  /** @param {Element} element @param {string} role @param {boolean} isNamed @returns {string[]} */
  statesFor(element, role, isNamed) {
    const listed = this.items.get(element)?.states ?? [];
    const flags = isNamed && {
      unchecked: checkedState(element) === "false",
      collapsed: element.ariaExpanded === "false",
      disabled: isDisabled(element),
      selected: element instanceof HTMLOptionElement && element.selected,
      focused: element === focusedElement(),
    };
    const further = {
      ...flags,
      struck: this.struck.has(element),
      repeated: isRepeated(element),
      loading: this.loading.has(element) && overlaps(element.getBoundingClientRect(), viewportArea()),
    };
    const held = Object.entries(further).flatMap(([state, holds]) => (holds ? state : []));
    return [...new Set([...listed, ...(isNamed ? statesOf(element, role) : []), ...held])].filter(Boolean);
  }

  /** @param {Element} element @param {string} role */
  facts(element, role) {
    const [item, testId] = [this.items.get(element), testIdOf(element)];
    const selectors = this.selections.flatMap((all, at) => (all.has(element) ? at : []));
    const isNamedByText = CELLS.has(role) || /^(heading|row|listitem|paragraph|term|definition|)$/.test(role);
    const hasOwnName = isControl(role) || /^(img|clickable|hoverable)$/.test(role);
    const name = isNamedByText
      ? authoredName(element)
      : ((hasOwnName ? item?.name : null) ?? accessibleName(element, role));
    const holdsValue = FIELDS.has(role) || /^(progressbar|meter)$/.test(role) || element.matches("select,[type=file]");
    const box = CELLS.has(role) ? element.getBoundingClientRect() : null;
    return {
      role,
      name: withoutSecrets(name) || undefined,
      value: holdsValue ? withoutSecrets(item ? (item.value ?? "") : unlistedValue(element)) : undefined,
      states: this.statesFor(element, role, !!(role || testId || selectors.length)).map(withoutSecrets),
      test_id: testId && withoutSecrets(testId),
      selectors: selectors.length ? selectors : undefined,
      span: box ? [Math.round(box.left), Math.round(box.right)] : undefined,
      frame: frameNumbers.get(element),
    };
  }
}

/** The outline's nodes as JSON, which the daemon parses apart from the answer, and whether more may come.
 * @param {{selectors: string[]}} request */
export function readOutline({ selectors }) {
  const outliner = new Outliner(selectors);
  /** @type {Branch[]} */
  const top = [];
  if (document.documentElement) outliner.visit(document.documentElement, top, documentClips(), 0);
  /** @type {object[]} */
  const nodes = [];
  outlinedElements = [];
  /** @param {Branch} branch @param {number} depth */
  const list = (branch, depth) => {
    if (nodes.length === MAX_OUTLINE_NODES)
      throw new ToolError("unsupported", `The page has over ${MAX_OUTLINE_NODES} parts, too many to be checked.`);
    outlinedElements.push(typeof branch === "string" ? null : new WeakRef(branch.element));
    if (typeof branch === "string") return void nodes.push({ depth, text: withoutSecrets(branch) });
    nodes.push({ depth, ...outliner.facts(branch.element, branch.role) });
    for (const inner of branch.inside) list(inner, depth + 1);
  };
  for (const branch of top) list(branch, 0);
  return { json: wellFormedJson(nodes), ...signsOfMore() };
}

/** Whether a blank box has nothing in it but other boxes. @param {Element} mount */
const isBare = (mount) => !mount.querySelector(DRAWN_SELECTOR) && ![...mount.querySelectorAll("*")].some(shadowOf);

/** What says that more may come: an app's box that is still blank, a timer, or a response that is being read. */
function signsOfMore() {
  tellHook("ticks");
  const mounts = [...document.querySelectorAll(MOUNT_SELECTOR)].filter((it) => !shadowOf(it) && isRendered(it));
  const [blank, hasTimer] = [mounts.filter(isBlank), reported.hasLateTimer];
  const bare = blank.filter(isBare);
  const mains = mounts.filter((mount) => mount.matches("main,[role=main]"));
  return {
    isUnfinished: blank.length > 0 || (hasTimer && !looksFinished()),
    // A page that is whole may have a spare box.
    isUndrawn: mains.length ? mains.every((main) => bare.includes(main)) : bare.length > 0 && !looksFinished(),
    hasTimer,
    isReading: reported.isReading,
  };
}

/** An element of the last outline: its ref, and with `properties` its attributes and that much of its computed style.
 * @param {{index: number, properties: string[] | null}} request */
export function inspectOutlined({ index, properties }) {
  const element = outlinedElements[index]?.deref();
  if (!element?.isConnected) throw ToolError.stale("That element is no longer on the page.");
  if (!properties) return { reference: refFor(element), attributes: {}, style: {} };
  const style = getComputedStyle(element);
  const typed = isInputOrTextarea(element) ? element.value : "";
  /** @param {string} name @param {string} value */
  const shown = (name, value) => {
    const holdsValue = name === "value" || (typed && value === typed);
    return [name, holdsValue && isSecret(element) ? MASK : withoutSecrets(value)];
  };
  return {
    reference: refFor(element),
    attributes: Object.fromEntries([...element.attributes].map(({ name, value }) => shown(name, value))),
    style: Object.fromEntries(properties.map((property) => shown(property, style.getPropertyValue(property)))),
  };
}
