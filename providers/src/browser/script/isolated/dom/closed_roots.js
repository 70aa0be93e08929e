// Closed shadow roots that came from markup. No script sees them being made, so a reading notes the elements that
// could hold one, and the daemon asks the browser about those unless the document's markup declares none.

import { adoptRoot, reported } from "../channel.js";

/** How many plain elements of a reading are asked about, as long as nothing says that the document has such a root. */
const MAX_UNLIKELY_HOSTS = 1000;
const SHADOW_HOST_TAG = /^(div|span|p|section|article|aside|header|footer|main|nav|h[1-6]|blockquote|body)$|-/;

/** @type {Set<Element>} */
const hostCandidates = new Set();
/** @type {WeakSet<Element>} */
const examinedHosts = new WeakSet();
let markupHasNoRoots = false;
let wasParsing = true;

/** @param {Element} element It has no known root. */
export function noteHostCandidate(element) {
  if (markupHasNoRoots && !reported.declaresRoots) return;
  if (SHADOW_HOST_TAG.test(element.localName) && !examinedHosts.has(element)) hostCandidates.add(element);
}

/** @returns {"declared" | "unknown" | undefined} As the daemon's `ClosedRoots`, if there is anything to ask about. */
export function closedRootsState() {
  wasParsing = document.readyState === "loading";
  if (hostCandidates.size) return reported.declaresRoots ? "declared" : "unknown";
}

export function ruleOutClosedRoots() {
  markupHasNoRoots = !wasParsing;
  hostCandidates.clear();
}

/** @param {boolean} areDeclared @returns {Element[]} */
export function takeHostCandidates(areDeclared) {
  reported.declaresRoots ||= areDeclared;
  const taken = [...hostCandidates].filter(
    (host, at) => areDeclared || at < MAX_UNLIKELY_HOSTS || host.localName.includes("-"),
  );
  hostCandidates.clear();
  for (const host of taken) examinedHosts.add(host);
  return taken;
}

/** @param {ShadowRoot} root */
export function adoptClosedRoot(root) {
  reported.declaresRoots = true;
  adoptRoot(root);
}
