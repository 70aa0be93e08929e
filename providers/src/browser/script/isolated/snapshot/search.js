// Picks from a tree the lines that match a text, with enough around them to tell where they are.

import { folded, parentOf, normalizeSpace } from "../dom/utils.js";
import { withoutMarks } from "../dom/typography.js";
import { everyItem, wordsOf } from "./items.js";
import { frameNumbers, hasNoLine, lineFor, markShown } from "./lines.js";
import { isControl } from "../a11y/roles.js";
import { withoutSecrets } from "../a11y/secrets.js";
import { optionLabels } from "../a11y/states.js";
import { Walk } from "./walk.js";

/** @typedef {import("./items.js").Item} Item @typedef {import("./lines.js").Line} Line */

const MAX_MATCHES = 400;
const MAX_SHOWN_CHILDREN = 12;

/** @param {Item[]} items @param {string} text @returns {Line[]} */
export function matchingLines(items, text) {
  const wanted = folded(text);
  /** Which match each picked item is shown for.
   * @type {Map<Item, number>} */
  const picked = new Map();
  let matches = 0;
  /** @type {Item | undefined} */
  let heading;

  /** @param {Item | undefined} item @param {number} [levels] */
  const pick = (item, levels = 0) => {
    if (!item) return;
    if (!picked.has(item)) picked.set(item, matches);
    if (levels) for (const child of item.children?.slice(0, MAX_SHOWN_CHILDREN) ?? []) pick(child, levels - 1);
  };

  /** @param {Item[]} siblings @param {Item[]} ancestors */
  const search = (siblings, ancestors) => {
    for (let start = 0, end = 1; start < siblings.length && matches < MAX_MATCHES; start = end++) {
      while (siblings[end]?.continues) end++;
      const sentence = siblings.slice(start, end);
      const hits = hitsIn(sentence, wanted);
      if (hits.length) {
        matches++;
        const parent = ancestors.at(-1);
        for (const item of [heading, ...ancestors]) pick(item);
        if (parent && /^(row|listitem|group|article)$/.test(parent.role)) pick(parent, 1);
        for (const hit of hits) offerRefs(hit, wanted);
        const isHit = new Set(hits);
        const around = sentence.filter((_, at) =>
          sentence.slice(Math.max(0, at - 2), at + 3).some((item) => isHit.has(item)),
        );
        for (const item of around) pick(item, 2);
        // A label or a heading is looked for because of what follows it.
        const leads =
          around.at(-1) === sentence.at(-1) && hits.every((hit) => !isControl(hit.role) && !hit.children?.length);
        if (leads) pick(siblings[end]);
      }
      for (const item of sentence) {
        if (item.role === "heading") heading = item;
        const below = item.children?.filter((child) => !offered.has(child));
        if (below?.length) search(below, [...ancestors, item]);
      }
    }
  };
  search(items, []);
  const lines = pickedLines(items, picked, 0);
  if (matches < MAX_MATCHES) return lines;
  return [
    ...lines,
    { depth: 0, role: "unread", value: `further matches after these ${matches}; look for a longer text` },
  ];
}

/** Lines that have a ref only because they were looked for.
 * @type {WeakSet<Item>} */
const offered = new WeakSet();

/** Gives every match a ref, since a page can respond to the pointer in ways that nothing reveals.
 * @param {Item} hit @param {string} wanted */
function offerRefs(hit, wanted) {
  if (hit.cells) {
    const taken = new Set(hit.children?.map((child) => child.name));
    const cells = hit.cells.filter(({ role, name = "" }) => role && !taken.has(name) && folded(name).includes(wanted));
    for (const cell of cells) offerRefs(cell, wanted);
    hit.children = [...cells, ...(hit.children ?? [])];
  } else if (!hit.target && hit.role !== "options" && hit.role !== "iframe") {
    const element = hit.key instanceof Element ? hit.key : parentOf(hit.key);
    if (!element || element === document.body) return;
    hit.target = element;
    offered.add(hit);
  }
}

/** @param {Item[]} sentence @param {string} wanted @returns {Item[]} */
function hitsIn(sentence, wanted) {
  /** @param {Item} item */
  const searchable = (item) => {
    const hints = item.states?.filter((state) => /^(?!level|type|range|rows|columns).*=/.test(state)) ?? [];
    const options = item.target instanceof HTMLSelectElement ? optionLabels(item.target) : [];
    return folded([wordsOf(item), ...hints, ...options].join(" "));
  };
  const texts = sentence.map(searchable);
  const hits = sentence.filter((_, index) => texts[index].includes(wanted));
  if (hits.length || (sentence.length === 1 && !/[~^_\\]/.test(texts[0]))) return hits;
  /** @param {string} words */
  const bare = (words) => withoutMarks(words.normalize("NFKC")).replace(/[\s.,;:|\\·•/()[\]–—-]/g, "");
  return bare(wanted) && bare(texts.join("")).includes(bare(wanted)) ? sentence : [];
}

/** The lines of the picked items. Frames are always kept, since the daemon searches them next.
 * @param {Item[]} items @param {Map<Item, number>} picked @param {number} depth @returns {Line[]} */
function pickedLines(items, picked, depth) {
  return items.flatMap((item) => {
    const match = picked.get(item);
    const bare = item.role === "listitem" && !item.target && !item.value;
    if ((match === undefined && item.role !== "iframe") || bare || hasNoLine(item))
      return pickedLines(item.children ?? [], picked, depth);
    const line = lineFor(item, depth);
    if (!offered.has(item)) markShown(item, line);
    return [{ ...line, match, context: match === undefined }, ...pickedLines(item.children ?? [], picked, depth + 1)];
  });
}

/** The stretch of the page's words that holds a text, and the frames to look in if there is none.
 * @param {string} text @returns {{words?: string, frames: number[]}} */
export function wordsAround(text) {
  const frames = [];
  /** @type {Node | null} */
  let from = null;
  do {
    /** @type {Walk} */
    const walk = new Walk({ budget: Infinity, from });
    const items = everyItem(walk.items());
    frames.push(...items.flatMap((item) => frameNumbers.get(item.key) ?? []));
    const words = withoutSecrets(
      normalizeSpace(items.map((item) => (item.role === "options" ? "" : wordsOf(item))).join(" ")),
    );
    const at = folded(words).indexOf(folded(text));
    // Wide enough to hold the whole of any secret that the text is a part of.
    if (at >= 0) return { words: words.slice(Math.max(0, at - 4000), at + text.length + 4000), frames };
    from = walk.stop;
  } while (from);
  return { frames };
}
