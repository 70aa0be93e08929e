// Serialises items as lines for the daemon, and remembers which the agent has been shown.

import { isTinted } from "../dom/contrast.js";
import { rankLine } from "./order.js";
import { contentOf } from "../dom/pdfs.js";
import { refFor } from "./refs.js";
import { isControl } from "../a11y/roles.js";
import { withoutSecrets } from "../a11y/secrets.js";
import { placement } from "../dom/fade_ins.js";
import { surrounds, viewportArea } from "../dom/visibility.js";

/**
 * @typedef {import("./items.js").Item} Item
 * @typedef {object} Line The daemon scrubs, cuts and prints these.
 * @property {number} depth
 * @property {string} role Empty for a line of Markdown.
 * @property {string} [name]
 * @property {string[]} [states]
 * @property {number} [ref]
 * @property {string} [value]
 * @property {string} [options] The choices below a list, which are a part of what it shows.
 * @property {number} [frame] The frame whose lines go below this one.
 * @property {number} [pdf] The PDF whose lines do.
 * @property {boolean} [tinted] The frame lies on something other than white.
 * @property {boolean} [offscreen] Some of the frame is out of view.
 * @property {boolean} [context] Not new in itself.
 * @property {number} [match] Which match of a search it belongs to.
 */

export const MAX_VALUE_CHARS = 2_000_000;
/** How much may be spent on repeating one heading. The first control below it always gets it. */
const MAX_UNDER_CHARS = 80;

/** The line that was last shown for each node.
 * @type {Map<Node, Line>} */
export const shown = new Map();
/** The daemon's number for each frame element.
 * @type {WeakMap<Node, number>} */
export const frameNumbers = new WeakMap();

/** What the daemon needs to know to read a frame.
 * @param {Element} frame */
export const frameFacts = (frame) => ({
  ...contentOf(frame),
  tinted: isTinted(frame),
  offscreen: placement.offscreen || !surrounds(viewportArea(), frame.getBoundingClientRect()),
});

/** @param {Item} item @param {number} depth @returns {Line} */
export function lineFor(item, depth) {
  const { key, role, name = "", target } = item;
  const states = item.states?.filter(Boolean);
  return {
    depth,
    role,
    name: name || undefined,
    states: states?.length ? states : undefined,
    ref: target && refFor(target, isControl(role) ? { role, name: item.identity ?? name } : undefined),
    value: item.value ? withoutSecrets(item.value.slice(0, MAX_VALUE_CHARS)) : undefined,
    ...(role === "iframe" && frameFacts(/** @type {Element} */ (key))),
    options: item.children?.[0]?.role === "options" ? item.children[0].value : undefined,
    context: item.context,
  };
}

/** @param {Line} line */
export const signature = ({ role, name, states, ref, value, options }) =>
  [role, name, states, ref, value, options].join("\0");

/** @param {Item} item @param {Line} line */
export function markShown(item, line) {
  if (!item.context && item.role !== "options") shown.set(item.key, line);
}

/** Cells outside a row, and rows with nothing in them, have no line.
 * @param {Item} item */
export const hasNoLine = (item) => !item.role || (!item.target && /cell|header$/.test(item.role));

/** Adds its heading to each control that shares its name with one under another heading.
 * @param {Line[]} lines @returns {Line[]} */
export function disambiguated(lines) {
  /** The controls of each name, and the line of the heading above each.
   * @type {Map<string, {index: number, heading: Line}[]>} */
  const namesakes = new Map();
  /** @type {Line | undefined} */
  let heading;
  let rowDepth = Infinity;
  for (const [index, { role, name = "", depth, ref, value, states }] of lines.entries()) {
    if (depth <= rowDepth) rowDepth = value && /^(row|listitem|group|article)$/.test(role) ? depth : Infinity;
    if (role === "heading") heading = lines[index];
    // Documentation repeats its links within sentences, where they need no telling apart.
    const inSentence = role === "link" && lines[index + 1]?.role === "text";
    if (!ref || !heading?.name || heading.name === name || depth > rowDepth || inSentence) continue;
    const key = role + (name || states?.at(-1));
    if (!namesakes.has(key)) namesakes.set(key, []);
    namesakes.get(key)?.push({ index, heading });
  }
  const ambiguous = [...namesakes.values()].filter((all) => all.some((it) => it.heading.name !== all[0].heading.name));
  /** @type {Map<Line, number>} */
  const spent = new Map();
  for (const { index, heading } of ambiguous.flat().sort((a, b) => a.index - b.index)) {
    const chars = (spent.get(heading) ?? 0) + (heading.name ?? "").length;
    if (spent.has(heading) && chars > MAX_UNDER_CHARS) continue;
    spent.set(heading, chars);
    lines[index] = { ...lines[index], states: [...(lines[index].states ?? []), `under=${heading.name}`] };
  }
  return lines;
}

/** Every line of a tree, which counts as shown from now on.
 * @param {Item[]} items @param {number} [depth] @param {Line[]} [lines] @returns {Line[]} */
export function allLines(items, depth = 0, lines = []) {
  for (const item of items) {
    if (hasNoLine(item)) {
      allLines(item.children ?? [], depth, lines);
      continue;
    }
    const line = lineFor(item, depth);
    markShown(item, line);
    rankLine(line);
    lines.push(line);
    allLines(item.children ?? [], depth + 1, lines);
  }
  return lines;
}
