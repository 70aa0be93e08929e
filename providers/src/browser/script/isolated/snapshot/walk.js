// The walk that turns what is drawn into a tree of items. It stops at a budget and can go on from
// where it stopped, so its cost follows what is returned and not the size of the page.

import { isInteractiveCursor, pointerKinds, delegatesToItems, refreshInteractivity } from "../a11y/interactivity.js";
import { Listens, adoptRoot, listenersOf, reported, shadowOf } from "../channel.js";
import { childrenOf, lineage } from "../dom/utils.js";
import { noteIfDraggable, offerDropPlaces } from "./drop_targets.js";
import { noteHostCandidate } from "../dom/closed_roots.js";
import { withCovers } from "../dom/covers.js";
import { isLegible } from "../dom/contrast.js";
import { editorIn, widgetsIn } from "../editors/kinds.js";
import { editorItem } from "../editors/showing.js";
import { undrawnSize } from "../lists/drawn_rows.js";
import { ItemList } from "./items.js";
import { observeRoot } from "../dom/mutations.js";
import { ligatureOf, symbolName } from "../a11y/icons.js";
import { FADE_IN_HINT, noteFadeIn } from "../dom/fade_ins.js";
import { generatedText, hasGeneratedWords } from "../dom/generated_content.js";
import { gapsAround, isStruck, scriptMarks, spacedText, struckText } from "../dom/typography.js";
import { slotsOf } from "./spans.js";
import { CELLS, isNativeField, roleOf } from "../a11y/roles.js";
import { isInvisibleLink, isLeaf, isAtomic, labelPlan, addElement, addLeaf, isStyledOver } from "./element_items.js";
import {
  NEVER_RENDERED,
  clipsOf,
  documentClips,
  isBackfaceHidden,
  isRendered,
  isTransparent,
  overlaps,
  paintedBox,
  scrollAxes,
  surrounds,
  textReaches,
} from "../dom/visibility.js";

/** Keeps one call short on a page that is mostly empty boxes. */
const MAX_WALKED_ELEMENTS = 20_000;
/** Deeper than any page that a person wrote, and well inside the script's stack. */
const MAX_DEPTH = 600;
/** The daemon prints no more of a field's value. */
const MAX_PRINTED_FIELD_CHARS = 4000;

/**
 * @typedef {object} Extent What to walk.
 * @property {number} budget Stop after about this many characters.
 * @property {Node | null} [from] Skip what comes before this.
 * @property {Node | null} [until] Stop on reaching this.
 * @property {Set<Node>} [only] Walk just these subtrees, and the way down to them.
 * @property {Set<Node>} [except]
 *
 * @typedef {object} Scope What an element inherits.
 * @property {import("../dom/visibility.js").Clips} clips
 * @property {number} depth
 * @property {boolean} partial On the way down to `only`.
 * @property {boolean} whole Inside something that is shown on one line, where the walk cannot stop.
 * @property {boolean} pointer The cursor already invited a click further up.
 * @property {boolean} delegated A handler further up serves each item here.
 * @property {boolean} overheard A handler further up hears clicks, and may tell items apart by their keys.
 * @property {boolean} mute The text is already shown as a control's name.
 * @property {boolean} clipping The parent cuts off what overflows it.
 * @property {boolean} inRow Children are laid out side by side.
 * @property {boolean} struck A line runs through the text.
 * @property {boolean} visible
 *
 * @typedef {object} Visit What the walk knows of one element.
 * @property {Element} element
 * @property {string} role
 * @property {number} kinds How it answers to the pointer, as bits of `Listens`.
 * @property {boolean} invites Its cursor invites a click.
 * @property {boolean} scrolls
 * @property {string} rows How many it has, if it scrolls and draws only those in view.
 * @property {boolean} struck
 * @property {boolean} partial Only some of it was walked.
 * @property {DOMRect} box
 * @property {CSSStyleDeclaration} style
 */

/** Elements that were found hidden. Whatever shows up inside one later is new.
 * @type {Set<Element>} */
export const foundHidden = new Set();

export class Walk {
  /** @param {Extent} extent */
  constructor(extent) {
    this.extent = extent;
    this.start = extent.from?.isConnected ? extent.from : null;
    this.from = this.start;
    this.pathToStart = new Set(this.from ? [this.from, ...lineage(this.from)] : []);
    /** @type {Set<Node>} */
    this.pathToOnly = new Set([...(extent.only ?? [])].flatMap((node) => [node, ...lineage(node)]));
    this.spent = 0;
    this.elements = 0;
    /** Where the walk stopped short.
     * @type {Node | null} */
    this.stop = null;
  }

  /** @returns {import("./items.js").Item[]} */
  items() {
    return withCovers(() => ({ items: this.walk(), stop: this.stop })).items;
  }

  /** @returns {import("./items.js").Item[]} */
  walk() {
    Object.assign(this, { from: this.start, spent: 0, elements: 0, stop: null });
    const run = new ItemList();
    if (!document.documentElement) return [];
    refreshInteractivity();
    observeRoot(document);
    const flags = { whole: false, pointer: false, delegated: false, mute: false, clipping: false, inRow: false };
    this.element(document.documentElement, run, {
      clips: documentClips(),
      depth: 0,
      partial: !!this.extent.only,
      overheard: hasClickListener(document),
      struck: false,
      visible: true,
      ...flags,
    });
    const rows = this.extent.only ? "" : undrawnSize(document.scrollingElement);
    if (rows)
      run.add({ key: document, role: "unread", value: `a list has ${rows} rows, and draws only those in view` });
    const items = run.finish();
    offerDropPlaces(items);
    return items;
  }

  /** @param {Element} element @param {ItemList} run @param {Scope} outer */
  element(element, run, outer) {
    const tag = element.localName;
    if (NEVER_RENDERED.has(tag) || this.extent.except?.has(element)) return;
    this.elements++;
    const style = getComputedStyle(element);
    const { display } = style;
    if (display === "none") return hide(element);
    if (tag === "br") return run.endLine();
    if (outer.depth > MAX_DEPTH) return run.add({ key: element, role: "unread", value: "nested too deeply" });

    const box = paintedBox(element, style);
    const { own, inner } = clipsOf(element, style, box, outer.clips);
    const role = roleOf(element);
    const visible = style.visibility === "visible";
    const transparent = isTransparent(style) || (display !== "inline" && isBackfaceHidden(element, style));
    const drawn =
      visible &&
      !transparent &&
      (display === "contents" || overlaps(box, own) || hasOverflowingContent(element, role, box, own));
    if (!drawn && isNativeField(element)) {
      if (visible && isStyledOver(element, box, outer.clips.flow)) this.leaf(element, role, run);
      return;
    }
    if (!drawn) hide(element);
    // An empty cell keeps the others in their columns.
    if (!drawn && outer.whole && CELLS.has(role) && box.width > 2 && (transparent || !visible || !element.firstChild))
      return run.add({ key: element, role, children: [] });
    if (noteFadeIn(element, style, { transparent, visible, inVisible: outer.visible }))
      run.add({ key: element, role: "unread", value: FADE_IN_HINT, target: element });
    if (transparent) {
      const field = element.firstElementChild;
      if (field?.matches("input[role=combobox]") && isRendered(field) && isStyledOver(field, box, own))
        return this.leaf(field, "combobox", run);
      return;
    }

    const block =
      !display.startsWith("inline") && display !== "contents" && !(outer.inRow && !element.firstElementChild);
    const around = (drawn && !outer.mute && scriptMarks(element, style)) || (!block && gapsAround(element, style, box));
    const struck = isStruck(element, style, outer.struck);
    if (around) run.spaced(element, around[0]);
    else run.endBlock();
    if (drawn && role === "button" && element.hasAttribute("aria-roledescription")) noteIfDraggable(element, style, 0);
    const editor = drawn ? editorIn(element) : undefined;
    if (editor) {
      this.add(editorItem(editor), run);
      const scope = { ...outer, clips: inner, depth: outer.depth + 1, partial: false, whole: true };
      for (const widget of widgetsIn(element)) this.element(widget, run, scope);
    } else if (drawn && isLeaf(element, role)) {
      if (role !== "link" || !isInvisibleLink(element, style)) this.leaf(element, role, run, struck);
    } else if (role !== "iframe") {
      this.container(element, drawn ? role : "", style, box, run, outer, { drawn, inner, struck, visible });
    }
    if (around) run.spaced(element, around[1]);
    else run.endBlock();
  }

  /** @param {Element} element @param {string} role @param {ItemList} run @param {boolean} [struck] */
  leaf(element, role, run, struck) {
    this.add(addLeaf(element, role, struck), run);
  }

  /** @param {import("./items.js").Item | null} item @param {ItemList} run */
  add(item, run) {
    if (!item) return;
    this.spent += 18 + (item.name?.length ?? 0) + Math.min(item.value?.length ?? 0, MAX_PRINTED_FIELD_CHARS);
    run.add(item);
  }

  /**
   * @param {Element} element @param {string} role @param {CSSStyleDeclaration} style @param {DOMRect} box
   * @param {ItemList} run @param {Scope} outer
   * @param {{drawn: boolean, inner: import("../dom/visibility.js").Clips, struck: boolean, visible: boolean}} sight
   */
  container(element, role, style, box, run, outer, { drawn, inner, struck, visible }) {
    const page = element === document.body || element === document.documentElement;
    const label = element instanceof HTMLLabelElement && drawn ? labelPlan(element) : null;
    if (label?.standsIn) this.leaf(label.control, roleOf(label.control), run);

    // Each reading of a style is a call into the browser.
    const { display, cursor, overflow } = style;
    const pointer = isInteractiveCursor(cursor);
    const reachable = drawn && !page && !label && !outer.mute;
    let invites = reachable && pointer && !outer.pointer;
    let kinds = reachable ? pointerKinds(element, outer.overheard) : 0;
    if (kinds || invites) noteIfDraggable(element, style, kinds);
    if (reachable && outer.delegated && (element.firstChild || !element.closest("[aria-hidden=true]")))
      kinds |= Listens.press;
    const delegates = (invites || !!(kinds & Listens.press)) && !isAtomic(element, role) && delegatesToItems(element);
    if (delegates) [invites, kinds] = [false, kinds & Listens.drop];
    const axes = drawn && overflow !== "visible" && isOwnScroller(element) ? scrollAxes(element, style) : null;
    const scrolls = !!axes && (axes.x || axes.y);

    const partial = outer.partial && !this.extent.only?.has(element);
    /** @type {Scope} */
    const scope = {
      clips: inner,
      depth: outer.depth + 1,
      partial,
      whole: outer.whole || (!partial && isAtomic(element, role)),
      pointer,
      delegated: delegates,
      overheard: outer.overheard || hasClickListener(element),
      mute: outer.mute || !!label?.names,
      clipping: overflow !== "visible",
      inRow: display.endsWith("flex") && style.flexDirection.startsWith("row"),
      struck,
      visible,
    };
    const resumed = partial || (!!this.from && this.pathToStart.has(element) && !scope.whole);
    const own = role || kinds || invites || scrolls || mayBeCard(element, display) ? new ItemList(run) : run;
    const worded = drawn && !scope.mute && !partial && hasGeneratedWords(element) && !isEmpty(childrenOf(element));
    const bare =
      drawn && own === run && !pointer && !scope.mute && (!element.firstChild || element instanceof SVGElement);
    const symbol = bare ? symbolName(element, box) : "";
    if (symbol) run.add({ key: element, role: "img", name: symbol });
    if (worded && !resumed) own.text(element, generatedText(element, "::before"));
    const ligature = drawn && !scope.mute ? ligatureOf(element) : null;
    if (ligature && isLegible(element, style)) own.add({ key: element, role: "img", name: ligature });
    else if (display === "inline" || style.contentVisibility !== "hidden")
      this.children(element, style, box, own, scope);
    if (worded && !this.stop) own.text(element, generatedText(element, "::after"));
    if (role === "row" && scope.whole && !partial) {
      const above = slotsOf(element)?.filter(({ cell, shows }) => shows === "repeated" && cell.parentNode !== element);
      for (const cell of new Set(above?.map((slot) => slot.cell))) this.element(cell, own, scope);
    }
    if (own === run) return;
    this.spent += role ? 6 : 0;
    const rows = axes?.y && !partial ? undrawnSize(element) : "";
    addElement({ element, role, kinds, invites, scrolls, rows, struck, box, style, partial: resumed }, own, run);
  }

  /** @param {Element} element @param {CSSStyleDeclaration} style @param {DOMRect} box @param {ItemList} run @param {Scope} scope */
  children(element, style, box, run, scope) {
    const root = shadowOf(element);
    if (root) {
      adoptRoot(root);
      observeRoot(root);
    }
    const children = childrenOf(element);
    if (!root) noteHostCandidate(element);
    if (!root && !scope.mute && scope.visible && isEmpty(children) && overlaps(box, scope.clips.flow)) {
      const generated = generatedText(element, "::before") + generatedText(element, "::after");
      if (generated.trim()) run.text(element, generated);
    }
    if (scope.whole || element === this.from) this.from = null;
    /** @type {boolean | undefined} */
    let legible, plain;
    /** @type {string | undefined} */
    let collapse;
    for (const child of children) {
      if (scope.partial && !this.pathToOnly.has(child)) continue;
      if (this.from && !this.pathToStart.has(child)) continue;
      if (child === this.from) this.from = null;
      if (!scope.whole && !this.from && this.mustStopAt(child, run)) return void (this.stop = child);
      if (child instanceof Element) {
        this.element(child, run, scope);
        if (this.pathToStart.has(child)) this.from = null;
        if (this.stop) return;
      } else if (child instanceof Text && !scope.mute) {
        collapse ??= style.whiteSpaceCollapse;
        const text = spacedText(child.data, collapse, !run.midLine);
        if (!/\S/.test(text)) {
          run.spaced(child, text);
          continue;
        }
        legible ??= scope.visible && isLegible(element, style, { box });
        plain ??=
          !scope.clipping &&
          box.height > 2 &&
          box.width > 2 &&
          surrounds(scope.clips.flow, box) &&
          style.textIndent === "0px";
        if (!legible || !(plain || textReaches(child, scope.clips.flow))) continue;
        this.spent += child.length + (run.midLine ? 0 : 9);
        run.spaced(child, scope.struck ? struckText(text) : text);
      }
    }
  }

  /** A walk prefers to stop between lines.
   * @param {Node} node @param {ItemList} run */
  mustStopAt(node, run) {
    if (node === this.extent.until || this.elements > MAX_WALKED_ELEMENTS) return true;
    return this.spent > this.extent.budget * (run.midLine ? 2 : 1);
  }
}

/** Whether a target has a click listener. A framework's, which listens for everything, says nothing.
 * @param {EventTarget} target */
const hasClickListener = (target) => !reported.hasFramework && !!(listenersOf(target) & Listens.click);

/** @param {Node[]} children */
const isEmpty = (children) => children.every((child) => child instanceof Text && !child.data.trim());

/** @param {Element} element */
function hide(element) {
  if (foundHidden.size < 5000 && element.firstChild) foundHidden.add(element);
}

/** Whether an element's content shows outside it, as with a link around floated or positioned content.
 * @param {Element} element @param {string} role @param {DOMRect} box @param {import("../dom/visibility.js").Area} area */
function hasOverflowingContent(element, role, box, area) {
  if (!role || (box.width > 2 && box.height > 2) || getComputedStyle(element).overflow !== "visible") return false;
  return [...element.querySelectorAll("*")].slice(0, 12).some((child) => overlaps(child.getBoundingClientRect(), area));
}

/** Whether an element scrolls apart from the page, whose own scrolling needs no ref.
 * @param {Element} element */
const isOwnScroller = (element) => element !== document.documentElement && element !== document.body;

/** @param {Element} element @param {string} display */
const mayBeCard = (element, display) =>
  (element.localName === "div" || element.lastElementChild?.localName === "button") &&
  !!element.firstElementChild &&
  element.childNodes.length > 1 &&
  display !== "inline" &&
  display !== "contents";
