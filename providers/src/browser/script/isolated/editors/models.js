// The text of an editor. That of a code editor or a terminal comes from main_world/editor_models.js.

import { askHook } from "../channel.js";
import { drawnText, editorRootOf } from "./kinds.js";
import { richText } from "./rich_text.js";
import { isInputOrTextarea } from "../dom/utils.js";

/** Gives a command to the code editor or terminal behind `input`.
 * @param {Element} input @param {string} command @param {unknown[]} details @returns {any} Undefined if there is none. */
export function askModel(input, command, ...details) {
  const root = editorRootOf(input);
  return root ? askHook(root, [command, ...details]) : undefined;
}

/** @param {Element} input */
export const hasModel = (input) => askModel(input, "exists") !== undefined;

/** The whole text of any field or editor. Of a code editor that does not answer, the lines that it has drawn.
 * @param {Element} field @returns {string} */
export function fieldText(field) {
  const root = editorRootOf(field);
  if (root) return askModel(field, "text") ?? drawnText(root);
  if (isInputOrTextarea(field)) return field.value;
  return /** @type {any} */ (field).editContext?.text ?? richText(field).text;
}
