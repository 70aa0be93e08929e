// Tables: a row on one line, and below it whatever in it has a ref.

import { sortState } from "../a11y/states.js";
import { everyItem, hasTarget, isIcon, wordsOf } from "./items.js";
import { AS_ABOVE, slotsOf } from "./spans.js";
import { isVerdictIcon, ligatureOf } from "../a11y/icons.js";
import { CELLS, isControl } from "../a11y/roles.js";

/** @typedef {import("./items.js").Item} Item */

/** @param {Item} row @returns {Item} */
export function tableRow(row) {
  /** @type {Item[]} */
  const children = [];
  const element = /** @type {Element} */ (row.key);
  const walked = (row.children ?? []).map((cell) => {
    const isCell = CELLS.has(cell.role);
    const inside = everyItem(isCell ? (cell.children ?? []) : [cell]);
    const spoken = inside.filter(
      (item) => item.role !== "options" && !(item.target && isControl(item.role) && item.role !== "link"),
    );
    const worded = spoken.filter((item) => (!isIcon(item) || tellsState(item)) && !isIconLink(item));
    // The button that sorts a column is its title, too.
    const title = cell.role === "columnheader" ? inside.filter((item) => item.role === "button").slice(0, 1) : [];
    const name = cellText([worded, title, spoken].find((items) => items.length) ?? []);
    const isFromAbove =
      isCell && cell.key.parentNode !== element && cell.key.parentNode?.parentNode === element.parentNode;
    if (isFromAbove) return { key: cell.key, role: "", name };
    const sorter = cell.role === "columnheader" && inside.find((item) => item.target && !isIconLink(item));
    // A heading whose whole title is a link or a button is that control.
    if (sorter && (!cell.target || sorter.name === name))
      sorter.states = [...new Set([...(sorter.states ?? []), sortState(/** @type {Element} */ (cell.key))])];
    else if (isCell && cell.target && (name || !hasTarget(inside)))
      children.push({ ...cell, name: name.trim(), children: [] });
    for (const item of inside) {
      if (cell.target && item.role === "hoverable") continue;
      if (item.target || item.role === "iframe")
        children.push({ ...item, children: item.children?.filter((child) => child.role === "options") });
    }
    return { key: cell.key, role: isCell ? cell.role : "", name };
  });
  const cells = inColumns(element, walked);
  const value = valueOfCells(cells);
  return value || children.length ? { ...row, value, cells, children } : { ...row, role: "" };
}

/** A cell's words on one line. Code keeps its indentation, and then its line breaks too, as `\n`.
 * @param {Item[]} items */
function cellText(items) {
  const lines = items.flatMap((item) =>
    item.states?.includes("struck") ? `~~${wordsOf(item)}~~` : wordsOf(item).split("\n"),
  );
  return lines.slice(1).some((line) => line.startsWith("  ")) ? lines.join("\\n") : lines.filter(Boolean).join(" ");
}

/** A link that is named by its title alone, and has a line of its own.
 * @param {Item} item */
const isIconLink = ({ role, key }) => role === "link" && !key.firstChild;

/** Whether an icon beside a cell's words adds to them.
 * @param {Item} icon */
const tellsState = ({ key, name = "", target }) =>
  !target && (isVerdictIcon(name) || !!ligatureOf(/** @type {Element} */ (key)));

/** One cell for each column.
 * @param {Element} row @param {Item[]} walked @returns {Item[]} */
function inColumns(row, walked) {
  const byElement = new Map(walked.map((cell) => [cell.key, cell]));
  const slots = walked.every(({ key }) => key.parentNode?.parentNode === row.parentNode) && slotsOf(row);
  if (!slots) return walked;
  return slots.map(({ cell, shows }) => {
    const own = byElement.get(cell) ?? { key: cell, role: "", name: "" };
    return shows === "own"
      ? own
      : { key: cell, role: "", name: { repeated: own.name, above: AS_ABOVE, blank: "" }[shows] };
  });
}

/** @param {Item[]} cells */
export const valueOfCells = (cells) =>
  cells
    .slice(0, cells.findLastIndex((cell) => cell.name) + 1)
    .map(({ name = "" }) => (cells.length > 1 ? name.replaceAll("|", "\\|") : name))
    .join(" | ")
    .trim();
