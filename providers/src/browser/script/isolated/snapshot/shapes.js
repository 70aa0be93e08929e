// Folds crowds of nameless shapes, such as a heat map's squares, which would push the rest of a page out of a reply.

import { encloses, lineage } from "../dom/utils.js";
import { shown } from "./lines.js";

/** @typedef {import("./items.js").Item} Item */

const MAX_UNFOLDED_SHAPES = 30;
const SAMPLE_SHAPES = 3;

/** The key of the line that stands for a crowd, by the crowd's first shape.
 * @type {WeakMap<Node, Node>} */
const foldKeys = new WeakMap();

/** A chart's own labels for its bars and dots are data, but a crowd of them is too long all the same.
 * @param {Item} item */
const isShape = ({ key, role, name, value, children }) =>
  !value &&
  !children?.length &&
  (role === "img"
    ? key instanceof SVGElement && key.localName !== "svg"
    : !name && /^(clickable|hoverable)$/.test(role));

/** Shapes that the agent has been shown stay, so that changes to them are told.
 * @param {Item[]} items @returns {Item[]} */
export function foldShapes(items) {
  for (const item of items) if (item.children?.length) item.children = foldShapes(item.children);
  if (items.length <= MAX_UNFOLDED_SHAPES) return items;
  /** @type {Item[][]} */
  const runs = [];
  for (const [at, item] of items.entries()) {
    if (at && isShape(item) && isShape(items[at - 1])) runs[runs.length - 1].push(item);
    else runs.push([item]);
  }
  return runs.flatMap((run) => {
    if (run.length <= MAX_UNFOLDED_SHAPES) return run;
    const kept = run.filter((item, at) => at < SAMPLE_SHAPES || shown.has(item.key));
    const [first, last] = [run[0].key, run[run.length - 1].key];
    const key = foldKeys.get(first) ?? new Comment();
    foldKeys.set(first, key);
    if (kept.length === run.length) {
      // The line that stood for them is not reported as gone.
      shown.delete(key);
      return run;
    }
    const target = [...lineage(first)].find((at) => encloses(at, last));
    const value = `${run.length - kept.length} more shapes; a snapshot of this ref lists them`;
    return [...kept, { key, role: "unread", value, target }];
  });
}
