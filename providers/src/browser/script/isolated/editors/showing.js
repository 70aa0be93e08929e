// How editors and terminals appear in a snapshot and in `browser_read`.

import { accessibleName, nearbyText } from "../a11y/accessible_name.js";
import { isEditingHost, takesText } from "../a11y/roles.js";
import { isSecret } from "../a11y/secrets.js";
import { statesOf } from "../a11y/states.js";
import { isTerminal } from "../actions/terminal.js";
import { MAX_VALUE_CHARS, lineFor } from "../snapshot/lines.js";
import { editorIn, editorRootOf } from "./kinds.js";
import { askModel, fieldText, hasModel } from "./models.js";

/** An editor as one text box. A terminal's screen goes below it, a line for each line.
 * @param {Element} editor @returns {import("../snapshot/items.js").Item} */
export function editorItem(editor) {
  const root = editorRootOf(editor);
  const name = accessibleName(editor, "textbox");
  const item = { key: editor, role: "textbox", name, states: statesOf(editor, "textbox"), target: editor };
  if (root && isTerminal(editor)) {
    const screen = askModel(editor, "screen") ?? fieldText(editor);
    return { ...item, states: ["terminal"], children: screen ? [{ key: root, role: "text", value: screen }] : [] };
  }
  item.states.push(root && !hasModel(editor) ? "editor=drawn lines only" : "editor");
  const near = name ? "" : nearbyText(root ?? editor);
  if (near) item.states.push(`near=${near}`);
  return { ...item, value: fieldText(editor) };
}

/** The whole text of a text box, exactly.
 * @param {Element} element @returns {import("../snapshot/lines.js").Line[] | null} Null if it is something else. */
export function verbatimLines(element) {
  const field = editorIn(element) ?? element;
  const isTextBox = editorRootOf(field) || isEditingHost(field) || (takesText(field) && !field.firstElementChild);
  if (!isTextBox || isSecret(field)) return null;
  const value = fieldText(field);
  const caveat =
    value.length > MAX_VALUE_CHARS
      ? `These are the first ${MAX_VALUE_CHARS} of its ${value.length} characters.`
      : editorRootOf(field) && !hasModel(field) && "These are only the lines that it has drawn. Scroll it for others.";
  const text = lineFor({ key: field, role: "verbatim", value }, 0);
  return caveat ? [{ depth: 0, role: "", value: caveat }, text] : [text];
}
