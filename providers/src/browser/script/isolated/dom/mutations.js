// What has changed in the DOM since the last view.

import { markSecret } from "../a11y/secrets.js";
import { reported, tellHook } from "../channel.js";

const MAX_MUTATED_NODES = 3000;

export const mutations = {
  /** Nodes that were added or rewritten: all that they show is new.
   * @type {Set<Node>} */
  fresh: new Set(),
  /** Elements whose attributes changed, or that lost a child.
   * @type {Set<Node>} */
  touched: new Set(),
  /** Goes up with every change, to tell whether the DOM has been quiet. */
  count: 0,
  /** The same, without the nodes that also change between actions, as a clock does. */
  caused: 0,
  acting: false,
  /** When a script last moved something or the page last scrolled. */
  movedAt: -Infinity,
  /** During a drag: when it began, and the nodes that have since been changed by code that was under way before.
   * @type {{since: number, nodes: WeakSet<Node>} | null} */
  unprompted: null,
  /** The rows of a list that is being gone through, whose changes are only counted.
   * @type {Element | null} */
  sweptRows: null,
  /** Called with each node that was added or changed.
   * @type {(node: Node) => void} */
  onChange: () => {},
};

/** @type {WeakSet<Node>} */
const observedRoots = new WeakSet();
/** @type {WeakSet<Node>} */
const selfChanging = new WeakSet();
/** @type {MutationObserver | undefined} */
let observer;

/** @param {MutationRecord[]} records */
function remember(records) {
  const { fresh, touched, unprompted, sweptRows } = mutations;
  mutations.count += records.length;
  if (unprompted) {
    tellHook("why");
    if (reported.causeBeganAt < unprompted.since) for (const { target } of records) unprompted.nodes.add(target);
  }
  for (const record of records) {
    if (sweptRows?.contains(record.target) && record.attributeName !== "type") continue;
    const { type, target, addedNodes, attributeName, oldValue } = record;
    if (!mutations.acting) selfChanging.add(target);
    else if (!selfChanging.has(target) || (type === "childList" && addedNodes[0] instanceof Element))
      mutations.caused++;
    if (attributeName === "type" && oldValue?.toLowerCase() === "password") markSecret(/** @type {Element} */ (target));
    if (attributeName === "style") mutations.movedAt = performance.now();
    mutations.onChange(addedNodes.length === 1 ? addedNodes[0] : target);
    if (fresh.size + touched.size > MAX_MUTATED_NODES) continue;
    if (type === "characterData") fresh.add(target);
    else if (addedNodes.length) for (const node of addedNodes) fresh.add(node);
    else touched.add(target);
  }
}

/** Observing starts with the first look, so that it costs nothing while a long page is parsed.
 * @param {Document | ShadowRoot} root */
export function observeRoot(root) {
  if (observedRoots.has(root)) return;
  observedRoots.add(root);
  observer ??= new MutationObserver(remember);
  observer.observe(root, {
    subtree: true,
    childList: true,
    characterData: true,
    attributes: true,
    attributeOldValue: true,
  });
  root.addEventListener("scroll", () => (mutations.movedAt = performance.now()), { capture: true, passive: true });
}

/** Whether a node has changed between actions, as a clock does.
 * @param {Node} node */
export const changesByItself = (node) => selfChanging.has(node);

export function forgetMutations() {
  remember(observer?.takeRecords() ?? []);
  mutations.fresh.clear();
  mutations.touched.clear();
}
