// Refs: the names by which an agent points at what it saw.

import { Listens, listenersOf } from "../channel.js";
import { ToolError, encloses, withoutNumbers } from "../dom/utils.js";
import { authoredName, contentText, accessibleName } from "../a11y/accessible_name.js";
import {
  agreesInColumns,
  anchorKey,
  anchorOf,
  anchoredElement,
  isAnchoredRow,
  isInListView,
  scrollToAnchor,
  staysInRow,
} from "../lists/anchors.js";
import { isKeptName } from "../a11y/tooltips.js";
import { CONTROL_SELECTOR, isControl, roleOf } from "../a11y/roles.js";
import { actedOn, isSameRow, rowOf, subjectOf } from "./rows.js";

/**
 * @typedef {import("./rows.js").Row} Row
 * @typedef {object} RefEntry
 * @property {number} ref
 * @property {WeakRef<Element> | null} element Null while a virtual list uses it for another row.
 * @property {string} role
 * @property {string} name
 * @property {Row | null} row
 * @property {Row[]} [hoverRows] The row with the pointer on it and off it, if they differ.
 * @property {import("../lists/anchors.js").Anchor | null} anchor
 */

/** The daemon sets `next` before each call, so that numbers are unique across a tab's documents. */
export const refCounter = { next: 1 };
/** @type {Map<number, RefEntry>} */
const refEntries = new Map();
/** @type {WeakMap<Element, RefEntry>} */
const refEntryOf = new WeakMap();
/** The refs in each virtual list, by their anchor's key.
 * @type {WeakMap<object, Map<string, RefEntry>>} */
const anchoredRefs = new WeakMap();
/** Which row each subject was last seen in.
 * @type {Map<string, WeakRef<Element>>} */
const rowsBySubject = new Map();
/** @type {Element | null} */
let lastTarget = null;
let sweepAt = 5000;

/** @param {Element} element */
export function noteTarget(element) {
  lastTarget = element;
  actedOn.add(element);
}

export const currentTarget = () => lastTarget;

/** @param {Element} element */
export function identify(element) {
  const role = roleOf(element) || "clickable";
  if (isControl(role)) return { role, name: accessibleName(element, role) };
  // Scrolling and dropping change a region's content, so that is no part of what the region is.
  const scrolls = element.scrollHeight > element.clientHeight + 2 && element.clientHeight > 40;
  if (scrolls || listenersOf(element) & Listens.drop || element.matches("[ondrop],[ondragover],.ui-droppable"))
    return { role, name: accessibleName(element, "region") };
  // Nor are the buttons and menus that hovering brings out.
  const worded = /^(clickable|row|listitem)$/.test(role) && element.firstElementChild;
  const own = worded && (authoredName(element) || contentText(element, `${CONTROL_SELECTOR},ul,[role=menu]`));
  return { role, name: own || accessibleName(element, role) };
}

/** The element's ref, which is new if the element has come to mean something else.
 * @param {Element} element @param {{role: string, name: string}} [identity] @returns {number} */
export function refFor(element, identity = identify(element)) {
  const [row, anchor] = [rowOf(element), anchorOf(element)];
  /** @param {RefEntry} entry */
  const isNamedAlike = (entry) => entry.role === identity.role && isKeptName(element, entry.name, identity.name);
  let entry = entryOf(element);
  const hasLeftRow =
    entry &&
    (!staysInRow(entry.anchor, anchor, true) ||
      (!agreesInColumns(entry.anchor, anchor) && rowsSeen(entry).every((seen) => isRecycled(seen, row))));
  if (entry && (hasLeftRow || !isNamedAlike(entry))) {
    if (!entry.anchor) refEntries.delete(entry.ref);
    [entry.element, entry] = [null, undefined];
  }
  const earlier = anchor && anchoredRefs.get(anchor.list)?.get(anchorKey(anchor));
  if (earlier?.anchor && anchor && isNamedAlike(earlier) && isAnchoredRow(earlier.anchor, anchor)) entry ??= earlier;
  if (!entry) {
    if (refEntries.size > sweepAt) sweep();
    entry = { ref: refCounter.next++, element: null, role: identity.role, name: identity.name, row, anchor };
    refEntries.set(entry.ref, entry);
  }
  bindRef(entry, element, row, anchor);
  if (row) rowsBySubject.set(subjectOf(row), new WeakRef(row.element));
  return entry.ref;
}

/** @param {number} ref */
export const entryFor = (ref) => refEntries.get(ref);

/** The elements on the page that have a ref, this role, and these words in their name.
 * @param {string} role @param {string} words */
export function elementsNamed(role, words) {
  const sought = words.toLowerCase();
  const found = [];
  for (const { role: own, name, element } of refEntries.values()) {
    const other = own === role && name.toLowerCase().includes(sought) ? element?.deref() : undefined;
    if (other?.isConnected) found.push({ other, name });
  }
  return found;
}

/** @param {Element} element @returns {RefEntry | undefined} */
export function entryOf(element) {
  const entry = refEntryOf.get(element);
  return entry?.element?.deref() === element ? entry : undefined;
}

/** Has a ref stand for an element, as that is now.
 * @param {RefEntry} entry @param {Element} element */
export function bindRef(entry, element, row = rowOf(element), anchor = anchorOf(element)) {
  if (entry.element?.deref() !== element) {
    const displaced = entryOf(element);
    if (displaced) displaced.element = null;
    entry.element = new WeakRef(element);
    refEntryOf.set(element, entry);
  }
  Object.assign(entry, { row, anchor });
  if (!anchor) return;
  const refs = anchoredRefs.get(anchor.list) ?? new Map();
  anchoredRefs.set(anchor.list, refs.set(anchorKey(anchor), entry));
}

/** @param {RefEntry} entry */
const rowsSeen = ({ row, hoverRows }) =>
  hoverRows?.some((other) => subjectOf(other) === subjectOf(row)) ? [row, ...hoverRows] : [row];

/** @param {RefEntry["row"]} before @param {RefEntry["row"]} now */
function isRecycled(before, now) {
  const [was, is] = [subjectOf(before), subjectOf(now)];
  if (!before || !now?.pieces.length || was === is) return false;
  // A count that the agent's own action has just moved leaves the row what it was.
  const counted = lastTarget && encloses(now.element, lastTarget) && withoutNumbers(was) === withoutNumbers(is);
  return !counted || (rowsBySubject.get(is)?.deref() ?? now.element) !== now.element;
}

function sweep() {
  for (const [ref, { element, anchor }] of refEntries) {
    const live = element?.deref();
    if (live?.isConnected || anchor?.list.scroller?.isConnected) continue;
    refEntries.delete(ref);
    if (live) refEntryOf.delete(live);
  }
  rowsBySubject.clear();
  sweepAt = refEntries.size * 2 + 5000;
}

/** @param {number} ref @param {string} why */
const stale = (ref, why) => ToolError.stale(`e${ref} ${why}.`, "Take a new snapshot and use its refs.");

/** @param {number} ref */
export const isOnPage = (ref) => !!refEntries.get(ref)?.element?.deref()?.isConnected;

/** The element, for reading or scrolling.
 * @param {number} ref @returns {Element} */
export function elementFor(ref) {
  const element = refEntries.get(ref)?.element?.deref();
  if (!element?.isConnected) throw stale(ref, "is no longer on the page");
  return element;
}

/** Why an element is not what a ref was given for. Empty if it is.
 * @param {RefEntry} seen @param {Element} element @returns {string} */
export function whyStale(seen, element) {
  const [row, anchor] = [rowOf(element), seen.anchor && anchorOf(element)];
  const { role, name } = identify(element);
  if (role !== seen.role || !isKeptName(element, seen.name, name))
    return `was ${seen.role} "${seen.name}" and is now ${role} "${name}"`;
  const showsSame = agreesInColumns(seen.anchor, anchor) || rowsSeen(seen).some((before) => isSameRow(before, row));
  return showsSame && staysInRow(seen.anchor, anchor, !!seen.hoverRows)
    ? ""
    : "is in a row that has come to show something else";
}

/** The element, if it is still what the agent saw.
 * @param {number} ref @returns {Element} */
export function targetFor(ref) {
  const element = elementFor(ref);
  const why = whyStale(/** @type {RefEntry} */ (refEntries.get(ref)), element);
  if (why) throw stale(ref, why);
  return element;
}

/** Whether the ref is in a virtual list.
 * @param {number} ref */
export const isAnchored = (ref) => !!refEntries.get(ref)?.anchor;

/** Whether the ref's element is on the page, and has not been recycled for another row of a virtual list.
 * @param {number} ref */
export function isDrawn(ref) {
  const entry = refEntries.get(ref);
  const element = entry?.element?.deref();
  return !!entry && !!element?.isConnected && staysInRow(entry.anchor, anchorOf(element), !!entry.hoverRows);
}

/** Binds a ref in a virtual list to the element that is drawn for it now. Says whether there is one.
 * @param {RefEntry} entry @param {boolean} [hasMoved] */
function rebind(entry, hasMoved = false) {
  if (isDrawn(entry.ref)) return true;
  /** @param {Element} element */
  const fits = (element) => {
    const { role, name } = identify(element);
    return role === entry.role && isKeptName(element, entry.name, name);
  };
  const element = entry.anchor && anchoredElement(entry.anchor, fits, hasMoved);
  if (element) bindRef(entry, element);
  else entry.element = null;
  return !!element;
}

/** Has a virtual list draw a ref's row again, if it has dropped or recycled it.
 * @param {number} ref @param {boolean} mayScroll */
export async function restoreRef(ref, mayScroll) {
  const entry = refEntries.get(ref);
  if (entry?.anchor && !rebind(entry) && mayScroll)
    await scrollToAnchor(entry.anchor, (hasMoved) => rebind(entry, hasMoved));
}

/** The element to scroll at for a ref. Its list stands in for a row that has been scrolled away, since going back to
 * the row would undo that.
 * @param {number} ref @param {"x" | "y"} axis @returns {Promise<Element>} */
export async function elementToScrollAt(ref, axis) {
  const anchor = refEntries.get(ref)?.anchor;
  if (anchor?.scrolls) await restoreRef(ref, true);
  else if (anchor?.list.scroller?.isConnected && !isOnPage(ref))
    return axis === "x" && anchor.across?.isConnected ? anchor.across : anchor.list.scroller;
  return elementFor(ref);
}

/** As `restoreRef`, and also for a row that is drawn out of view, since scrolling there may recycle its elements.
 * @param {number} ref */
export async function revealRef(ref) {
  await restoreRef(ref, true);
  const entry = refEntries.get(ref);
  const element = entry?.anchor && entry.element?.deref();
  const anchor = element && anchorOf(element);
  if (anchor && !isInListView(anchor, element)) await scrollToAnchor(anchor, (hasMoved) => rebind(entry, hasMoved));
}

/** An element as an error names it.
 * @param {Element} element */
export function describe(element, { role, name } = identify(element)) {
  return name ? `${role} "${name}"` : role;
}
