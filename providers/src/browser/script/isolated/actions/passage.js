// The one passage of a field that a fill replaces.

import { takesText } from "../a11y/roles.js";
import { isSecret, withoutSecrets } from "../a11y/secrets.js";
import { ToolError } from "../dom/utils.js";
import { isBlockEditor } from "../editors/kinds.js";
import { fieldText } from "../editors/models.js";
import { describe } from "../snapshot/refs.js";
import { fieldKind, isOpaqueEditor } from "./fill.js";
import { isTerminal } from "./terminal.js";

/** @typedef {{before: string, after: string}} Kept The text on either side of the passage, which must stay. */

/** @type {Kept} */
export const NOTHING_KEPT = { before: "", after: "" };

/** Wide enough to hold the whole of any secret that a passage is a part of. */
const PASSAGE_CONTEXT_CHARS = 4000;

/** Looks for a passage, and stops at its second place.
 * @param {Element} field @param {string} passage @returns {{places: string[], kept: Kept}} The text around each place. */
export function findPassage(field, passage) {
  const isText = fieldKind(field) === "structured" || takesText(field);
  if (!isText || isSecret(field) || isTerminal(field) || isOpaqueEditor(field))
    throw ToolError.invalid(`${describe(field)} can only be filled whole. Leave out \`replace\`.`);
  if (isBlockEditor(field) && passage.includes("\n"))
    throw ToolError.invalid(`In ${describe(field)}, \`replace\` takes text from one paragraph at a time.`);
  const text = fieldText(field);
  const first = text.indexOf(passage);
  const starts = [first, text.indexOf(passage, first + 1)].filter((start) => start >= 0);
  /** @param {number} start */
  const around = (start) =>
    text.slice(Math.max(0, start - PASSAGE_CONTEXT_CHARS), start + passage.length + PASSAGE_CONTEXT_CHARS);
  return {
    places: starts.map((start) => withoutSecrets(around(start))),
    kept: { before: text.slice(0, first), after: text.slice(first + passage.length) },
  };
}
