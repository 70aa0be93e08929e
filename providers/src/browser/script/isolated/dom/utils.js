// DOM helpers for the flat tree, which passes through shadow roots and slots.

import { allRoots, shadowOf } from "../channel.js";

/** Why an action or a reading cannot go ahead. `code` is one of Tabherd's error codes. */
export class ToolError extends Error {
  /** @param {string} code @param {string} message @param {unknown[]} details As the daemon's `ErrorDetail`. */
  constructor(code, message, details = []) {
    super(message);
    this.code = code;
    this.details = details;
  }

  /** @param {string} fact @param {string} advice What only a model can act on. */
  static stale(fact, advice = "Take a new snapshot.") {
    return new ToolError("stale_ref", `${fact} ${advice}`, [{ advice }]);
  }

  /** @param {string} message @param {unknown[]} [details] */
  static invalid(message, details) {
    return new ToolError("invalid_argument", message, details);
  }
}

/** @param {Node} node @returns {Node[]} */
export function childrenOf(node) {
  let parent = node;
  if (node instanceof HTMLSlotElement) {
    const assigned = node.assignedNodes();
    if (assigned.length) return assigned;
  } else if (node instanceof HTMLDetailsElement && !node.open) {
    const summary = node.querySelector(":scope > summary");
    return summary ? [summary] : [];
  } else if (node instanceof Element) {
    parent = shadowOf(node) ?? node;
  }
  const children = [];
  for (let child = parent.firstChild; child; child = child.nextSibling) children.push(child);
  return children;
}

/** @param {Node} node @returns {Element | null} */
export function parentOf(node) {
  const parent = node.parentNode;
  if (parent instanceof ShadowRoot) return parent.host;
  if (!(parent instanceof Element)) return null;
  const root = shadowOf(parent);
  if (!root) return parent;
  // `assignedSlot` is null when the root is closed.
  const slots = [...root.querySelectorAll("slot")];
  return (
    /** @type {Element} */ (node).assignedSlot ?? slots.find((slot) => slot.assignedNodes().includes(node)) ?? parent
  );
}

/** The node if it is an element, then its ancestors.
 * @param {Node} node @returns {Generator<Element>} */
export function* lineage(node) {
  for (let at = node instanceof Element ? node : parentOf(node); at; at = parentOf(at)) yield at;
}

/** @param {Node} node @param {string} selector @returns {Element | null} */
export function closest(node, selector) {
  for (const element of lineage(node)) if (element.matches(selector)) return element;
  return null;
}

/** @param {Element} outer @param {Node} inner */
export function encloses(outer, inner) {
  if (outer.contains(inner)) return true;
  for (const element of lineage(inner)) if (element === outer) return true;
  return false;
}

/** @param {string} selector @returns {Element[]} */
export const queryAllDeep = (selector) => allRoots().flatMap((root) => [...root.querySelectorAll(selector)]);

/** The elements that an attribute such as `aria-controls` names.
 * @param {Element} element @param {string} attribute @returns {Element[]} */
export function referenced(element, attribute) {
  const ids = element.getAttribute(attribute)?.split(/\s+/) ?? [];
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  return ids.flatMap((id) => root.getElementById?.(id) ?? []);
}

/** @param {unknown} node @returns {node is HTMLInputElement | HTMLTextAreaElement} */
export const isInputOrTextarea = (node) => node instanceof HTMLInputElement || node instanceof HTMLTextAreaElement;

/** @returns {Element | null} */
export function focusedElement() {
  let element = document.activeElement;
  for (let inner; element && (inner = shadowOf(element)?.activeElement);) element = inner;
  return element;
}

/** @param {number} x @param {number} y @returns {Element | null} */
export function elementAt(x, y) {
  let element = document.elementFromPoint(x, y);
  for (let inner; element && (inner = shadowOf(element)?.elementFromPoint(x, y)); element = inner) {
    if (inner === element || inner.getRootNode() !== shadowOf(element)) break;
  }
  return element;
}

/** @param {string} text */
export const normalizeSpace = (text) =>
  text
    .replace(/[\u00ad\u200b\ufeff]/g, "")
    .replace(/\s+/g, " ")
    .trim();

/** Text as it is compared: without case or differences in spacing.
 * @param {string} text */
export const folded = (text) => normalizeSpace(text).normalize("NFC").toLowerCase();

/** JSON without half an emoji in it, which the daemon could not hold.
 * @param {unknown} value */
export const wellFormedJson = (value) =>
  JSON.stringify(value, (_, part) => (typeof part === "string" ? part.toWellFormed() : part));

/** @param {string} text */
export const hasWords = (text) => /[\p{L}\p{N}]/u.test(text);

/** Whether a text plainly stands in for something that is still to come.
 * @param {string} text */
export const saysLoading = (text) => /^\W*(loading|scrolling)\W*$|\b(loading|scrolling) ?(…|\.{3})/i.test(text);

/** Whether a text that stands by itself says that the page is at work, as "Saving…" does and "Loading failed" does not.
 * @param {string} text */
export const saysBusy = (text) =>
  saysLoading(text) ||
  /^\s*(\w+ing\b[^.…]{0,40}|\D{2,40})(…|\.{3})\s*$|^\s*(processing|saving|please wait)\W*$/i.test(text) ||
  /^\s*(loading|please wait while|one moment)\b(?!.*(fail|error|done|complete))/i.test(text);

/** @param {string} text */
export const withoutNumbers = (text) => text.replace(/[\d.,:]+/g, "#");

/** Remembers what `measure` gives until the script next yields, before which the page cannot change.
 * @template K, V @param {(key: K) => V} measure @returns {(key: K) => V} */
export function perWalk(measure) {
  /** @type {Map<K, V>} */
  const known = new Map();
  return (key) => {
    if (!known.size) queueMicrotask(() => known.clear());
    if (!known.has(key)) known.set(key, measure(key));
    return /** @type {V} */ (known.get(key));
  };
}

/** @type {boolean | undefined} */
let hasScripting;
/** Whether scripts run. In a sandbox without them no timer or listener fires, so nothing needs waiting for. */
export const runsScripts = () => (hasScripting ||= !matchMedia("(scripting: none)").matches);

/** @param {(resolve: () => void) => unknown} start @returns {Promise<void>} */
const waitFor = (start) => (runsScripts() ? new Promise((resolve) => start(() => resolve())) : Promise.resolve());

/** @param {number} ms */
export const pause = (ms) => waitFor((resolve) => setTimeout(resolve, ms));

const FRAME_TIMEOUT = 100;
/** How often a page that is being drawn gets that time. Turns are counted, so that a stall uses up only one. */
const MAX_FRAME_TIMEOUTS = 10;
let cameLastFrame = true;

/** Waits for an animation frame, with a deadline, since a hidden tab or an iframe that is out of view is never drawn. */
export const nextFrame = () =>
  waitFor((resolve) => {
    let turns = cameLastFrame && window === top && !document.hidden ? MAX_FRAME_TIMEOUTS : 1;
    const timer = setInterval(() => --turns || end(false), FRAME_TIMEOUT);
    /** @param {boolean} came */
    function end(came) {
      cameLastFrame = came;
      clearInterval(timer);
      resolve();
    }
    requestAnimationFrame(() => end(true));
  });

/** Waits for what a scroll or an edit sets off: events fire with the next frame, and observers a frame after that. */
export const twoFrames = () => nextFrame().then(nextFrame);

/** Lets the tasks that are already queued run.
 * @returns {Promise<void>} */
export const nextTask = () =>
  waitFor((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => (port1.close(), resolve());
    port2.postMessage(0);
  });
