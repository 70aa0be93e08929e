// Diffs the snapshot after an action. The range that the agent last saw is walked again, which catches changes made
// by style alone; beyond it, only the subtrees where the DOM changed are.

import { lineage, closest, parentOf } from "../dom/utils.js";
import { everyItem } from "./items.js";
import { hasNoLine, lineFor, markShown, shown, signature } from "./lines.js";
import { forgetMutations, mutations } from "../dom/mutations.js";
import { isRecord, isShuffled, rankLine, withGaps } from "./order.js";
import { foldShapes } from "./shapes.js";
import { currentTarget } from "./refs.js";
import { isRendered, isVisible } from "../dom/visibility.js";
import { takeKeyFocus } from "../actions/target.js";
import { Walk, foundHidden } from "./walk.js";
import { read, shownRange, walkWithModals } from "./read.js";

/** @typedef {import("./items.js").Item} Item @typedef {import("./lines.js").Line} Line */

/** The most elements in a subtree that is walked as a whole for one change. */
const MAX_SUBTREE_ELEMENTS = 400;
const MAX_SUBTREES = 300;

/** Where a key has just moved the focus.
 * @type {Element | null} */
let keyFocus = null;

/** Lines that are said again because their order has changed.
 * @type {Set<Item>} */
let reordered = new Set();

/** @param {number} budget @returns {import("./read.js").Piece & {whole?: boolean, goneLines?: number, goneRefs?: number[]}} */
export function changes(budget) {
  const moved = [shownRange.from, shownRange.until].some((end) => end && !end.isConnected);
  if (!shownRange.read || moved) return { ...read({ kind: "tree", budget, here: true }), whole: true };

  const revealed = [...foundHidden].filter(
    (element) => !element.isConnected || (isRendered(element) && isVisible(element)),
  );
  for (const element of revealed) foundHidden.delete(element);
  const fresh = new Set([...mutations.fresh, ...revealed]);
  const near = walkWithModals({ budget: budget * 4, from: shownRange.from, until: shownRange.until });
  // The page has grown by more than a list of changes could say.
  if (near.stop && near.stop !== shownRange.until) {
    if (shownRange.until) return { ...read({ kind: "tree", budget, here: true }), whole: true };
    shownRange.until = near.stop;
  }
  const nearKeys = new Set(everyItem(near.items).map((item) => item.key));
  const far = shownRange.from || shownRange.until ? walkChangedSubtrees(fresh, near.except, budget) : [];
  forgetMutations();

  const gone = takeGone(new Set([...nearKeys, ...everyItem(far).map((item) => item.key)]));
  // An app that keeps its route in the fragment has gone to another page.
  if (shownRange.fragment !== location.hash && [...gone.values()].flat().length > shown.size)
    return { ...read({ kind: "tree", budget, here: true }), whole: true };
  shownRange.fragment = location.hash;
  /** @param {Item} item */
  const isFresh = ({ key }) =>
    fresh.has(key) ||
    [...lineage(key)].some((at) => fresh.has(at)) ||
    [...key.childNodes].some((child) => fresh.has(child));
  keyFocus = takeKeyFocus();
  reordered = reorderedIn(near.items, fresh, revealed);
  const lines = [...changedLines(near.items, 0, gone, () => true), ...changedLines(far, 0, gone, isFresh, nearKeys)];
  const left = [...gone.values()].flat();
  const goneRefs = left.flatMap((line) => line.ref ?? []);
  return { lines, goneLines: left.length, goneRefs };
}

/** Walks around whatever changed, and around the action's target.
 * @param {Set<Node>} fresh @param {Set<Node>} except @param {number} budget @returns {Item[]} */
function walkChangedSubtrees(fresh, except, budget) {
  const fields = [...shown.keys()].filter((key) => key instanceof Element && key.matches("input,select,textarea"));
  const target = currentTarget();
  const nodes = [...(target ? [target] : []), ...fresh, ...mutations.touched, ...fields].filter(
    (node) => node.isConnected,
  );
  const only = new Set(nodes.slice(0, MAX_SUBTREES).flatMap((node) => subtreeOf(node, fresh.has(node)) ?? []));
  return only.size ? foldShapes(new Walk({ budget: budget * 4, only, except }).items()) : [];
}

/** The smallest element around a node that makes the same lines as it does in a whole walk.
 * @param {Node} node @param {boolean} isNew @returns {Element | null} */
function subtreeOf(node, isNew) {
  /** @param {Element | null} element */
  const small = (element) =>
    element && element.getElementsByTagName("*").length < MAX_SUBTREE_ELEMENTS ? element : null;
  const unit =
    small(closest(node, "tr,[role=row]")) ??
    small(closest(node, "li,[role=listitem]")) ??
    small(closest(node, "a,button,label,h1,h2,h3,h4,h5,h6,[role=button],[role=option]"));
  let element = unit ?? (node instanceof Element ? node : parentOf(node));
  while (element && /^(inline|contents)/.test(getComputedStyle(element).display) && small(parentOf(element)))
    element = parentOf(element);
  return isNew && element === node ? element : small(element);
}

/** Whatever shares a parent with something that was shown and has been moved, and the heading above it.
 * @param {Item[]} items @param {Set<Node>} added @param {Element[]} revealed @returns {Set<Item>} */
function reorderedIn(items, added, revealed) {
  const arrivals = new Set([...added].filter((node) => node instanceof Element)).difference(new Set(revealed));
  const all = arrivals.size ? everyItem(items) : [];
  const moved = all.flatMap(({ key }) => (shown.has(key) && [...lineage(key)].find((at) => arrivals.has(at))) || []);
  const parents = new Set(moved.map(parentOf).filter((parent) => parent !== document.body));
  /** @type {Set<Item>} */
  const found = new Set();
  /** @type {Item | undefined} */
  let heading;
  /** @param {Item} item */
  const visit = (item) => {
    if (item.role === "heading") heading = item;
    if (hasNoLine(item) || ![...lineage(item.key)].some((at) => at !== item.key && parents.has(at)))
      return item.children?.forEach(visit);
    found.add(item).add(heading ?? item);
  };
  if (parents.size) items.forEach(visit);
  return found;
}

/** Forgets the lines that are no longer on the page, and returns them by their content.
 * @param {Set<Node>} present @returns {Map<string, Line[]>} */
function takeGone(present) {
  /** @type {Map<string, Line[]>} */
  const gone = new Map();
  const partly = shownRange.from || shownRange.until;
  for (const [key, line] of shown) {
    if (present.has(key)) continue;
    const element = key instanceof Element ? key : key.parentElement;
    if (partly && key.isConnected && element && (isRendered(element) || element.matches("input,area"))) continue;
    shown.delete(key);
    gone.set(signature(line), [...(gone.get(signature(line)) ?? []), line]);
  }
  return gone;
}

/**
 * The lines that differ from what was shown, below the lines that say where they are.
 * @param {Item[]} items @param {number} depth @param {Map<string, Line[]>} gone
 * @param {(item: Item) => boolean} isNew Whether a line that was never shown has only now appeared.
 * @param {Set<Node>} [done] @returns {Line[]}
 */
function changedLines(items, depth, gone, isNew, done) {
  const current = items.map((item) => {
    const known = hasNoLine(item) || item.context || item.role === "options" || done?.has(item.key);
    return !known && (shown.has(item.key) || item.key === keyFocus || isNew(item)) ? lineFor(item, depth) : null;
  });
  // A page that sorts a table by drawing it anew changes no line, only their order.
  const earlier = current.map((line, at) => {
    if (!line) return undefined;
    const twins = gone.get(signature(line));
    return shown.get(items[at].key) ?? (twins?.length === 1 ? twins[0] : undefined);
  });
  if (!done && isShuffled(earlier) && isShuffled(earlier.filter((_, at) => isRecord(items[at]))))
    for (const item of items.filter(isRecord)) reordered.add(item);
  const lines = items.map((item, at) => {
    if (hasNoLine(item)) return changedLines(item.children ?? [], depth, gone, isNew, done);
    const [before, line] = [shown.get(item.key), current[at]];
    // Text that was drawn again just as it was has not changed.
    const changed = !!line && (before ? signature(before) !== signature(line) : !gone.get(signature(line))?.pop());
    if (line) markShown(item, line);
    if (line && !done) rankLine(line);
    if (line && !before && !line.ref && changed) replaceOne(gone, line);
    const below = changedLines(item.children ?? [], depth + 1, gone, isNew, done);
    if (line && item.key === keyFocus) return [{ ...line, states: [...(line.states ?? []), "focused"] }, ...below];
    if (line && (changed || reordered.has(item))) {
      const isKnownList = before?.ref === line.ref && before?.options === line.options;
      const options = isKnownList ? [] : (item.children ?? []).filter((child) => child.role === "options");
      return [addedPart(line, before), ...options.map((child) => lineFor(child, depth + 1)), ...below];
    }
    const isFrame = item.role === "iframe" && !done?.has(item.key);
    return below.length || isFrame ? [{ ...(line ?? lineFor(item, depth)), context: true }, ...below] : [];
  });
  return withGaps(items, lines, depth);
}

/** New text in place of old text is a change, and the old text is not also a loss.
 * @param {Map<string, Line[]>} gone @param {Line} line */
function replaceOne(gone, line) {
  for (const lines of gone.values()) {
    if (lines[0]?.role === line.role && !lines[0].ref && lines[0].depth === line.depth) return void lines.pop();
  }
}

/** The lines of a text from the first that has changed to the last, with one more on either side.
 * @param {string} old @param {string} now */
function changedPart(old, now) {
  const [before, after] = [old.split("\n"), now.split("\n")];
  let [head, tail] = [0, 0];
  const most = Math.min(before.length, after.length);
  while (head < most && before[head] === after[head]) head++;
  while (head + tail < most && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const lines = after.slice(Math.max(0, head - 1), after.length - Math.max(0, tail - 1));
  return [...(head > 1 ? ["…"] : []), ...lines, ...(tail > 1 ? ["…"] : [])].join("\n");
}

/** Of a long log that has grown, only the new lines. Of a long text in a field, only those that have changed.
 * @param {Line} line @param {Line | undefined} before @returns {Line} */
function addedPart(line, before) {
  const old = before?.value ?? "";
  if (line.role === "textbox" && old.length > 1000 && line.value)
    return { ...line, value: changedPart(old, line.value) };
  const grown = line.role === "text" && old.length > 1000 && line.value?.startsWith(`${old}\n`);
  return grown ? { ...line, value: line.value?.slice(old.length + 1) } : line;
}
