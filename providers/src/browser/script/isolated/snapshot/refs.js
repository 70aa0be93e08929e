// Refs: the names by which an agent points at what it saw.

import { Listens, listenersOf } from "../channel.js";
import { ToolError, encloses } from "../dom/utils.js";
import { authoredName, contentText, accessibleName } from "../a11y/accessible_name.js";
import { isSameName } from "../a11y/tooltips.js";
import { CONTROL_SELECTOR, isControl, roleOf } from "../a11y/roles.js";
import { actedOn, isSameRow, rowOf, subjectOf, withoutNumbers } from "./rows.js";

/** @typedef {{ref: number, element: WeakRef<Element>, role: string, name: string, row: import("./rows.js").Row | null}} RefEntry */

/** The daemon sets `next` before each call, so that numbers are unique across a tab's documents. */
export const refCounter = { next: 1 };
/** @type {Map<number, RefEntry>} */
const refEntries = new Map();
/** @type {WeakMap<Element, RefEntry>} */
const refEntryOf = new WeakMap();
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
function identify(element) {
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
  const row = rowOf(element);
  let sighting = refEntryOf.get(element);
  if (
    sighting &&
    (sighting.role !== identity.role ||
      !isSameName(element, sighting.name, identity.name) ||
      isRecycled(sighting.row, row))
  ) {
    refEntries.delete(sighting.ref);
    sighting = undefined;
  }
  if (!sighting) {
    if (refEntries.size > sweepAt) sweep();
    sighting = { ref: refCounter.next++, element: new WeakRef(element), role: identity.role, name: identity.name, row };
    refEntries.set(sighting.ref, sighting);
    refEntryOf.set(element, sighting);
  }
  sighting.row = row;
  if (row) rowsBySubject.set(subjectOf(row), new WeakRef(row.element));
  return sighting.ref;
}

/** @param {RefEntry["row"]} before @param {RefEntry["row"]} now */
function isRecycled(before, now) {
  const [was, is] = [subjectOf(before), subjectOf(now)];
  if (!before || !now?.pieces.length || was === is) return false;
  // A count that the agent's own action has just moved leaves the row what it was.
  const counted = lastTarget && encloses(now.element, lastTarget) && withoutNumbers(was) === withoutNumbers(is);
  return !counted || (rowsBySubject.get(is)?.deref() ?? now.element) !== now.element;
}

function sweep() {
  for (const [ref, { element }] of refEntries) {
    const live = element.deref();
    if (live?.isConnected) continue;
    refEntries.delete(ref);
    if (live) refEntryOf.delete(live);
  }
  rowsBySubject.clear();
  sweepAt = refEntries.size * 2 + 5000;
}

/** @param {number} ref @param {string} why */
const stale = (ref, why) => ToolError.stale(`e${ref} ${why}.`, "Take a new snapshot and use its refs.");

/** @param {number} ref */
export const isOnPage = (ref) => !!refEntries.get(ref)?.element.deref()?.isConnected;

/** The element, for reading or scrolling.
 * @param {number} ref @returns {Element} */
export function elementFor(ref) {
  const element = refEntries.get(ref)?.element.deref();
  if (!element?.isConnected) throw stale(ref, "is no longer on the page");
  return element;
}

/** The element, if it is still what the agent saw.
 * @param {number} ref @returns {Element} */
export function targetFor(ref) {
  const element = elementFor(ref);
  const seen = /** @type {RefEntry} */ (refEntries.get(ref));
  const { role, name } = identify(element);
  if (role !== seen.role || !isSameName(element, seen.name, name))
    throw stale(ref, `was ${seen.role} "${seen.name}" and is now ${role} "${name}"`);
  if (!isSameRow(seen.row, rowOf(element))) throw stale(ref, "is in a row that has come to show something else");
  return element;
}

/** An element as an error names it.
 * @param {Element} element */
export function describe(element) {
  const { role, name } = identify(element);
  return name ? `${role} "${name}"` : role;
}
