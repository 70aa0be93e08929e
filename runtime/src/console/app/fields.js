// The fields of an approval: first what the agent changed, then all that would be sent.

import { diff } from "./diff.js";
import { h } from "./dom.js";
import { definitions, folded } from "./ui.js";
import { pluralize } from "./format.js";

/** @import { Content } from "./dom.js" */
/** @import { Approval, FieldChange } from "./types.js" */

/** A longer value is shown as a diff. */
const MAX_SHORT_CHARS = 80;
/** More fields than this are folded, also if the agent changed none. */
const MAX_UNFOLDED_FIELDS = 12;
/** How much unchanged text stays on each side of a change. */
const CONTEXT_CHARS = 60;

/** @param {string} value */
const unquoted = (value) => value.replace(/^"(.*)"$/, "$1");

/** A line break keeps its mark, which tells it from a line that only wraps. @param {string} text */
const withBreaks = (text) => text.replace(/\\./g, (escape) => (escape === "\\n" ? "\\n\n" : escape));

/** @param {string} value */
const readable = (value) => withBreaks(unquoted(value)) || h("i.muted", "empty");

/** @param {[string, string][]} values */
export const valueList = (values) =>
  values.length > 0 && definitions(values.map(([name, value]) => [name, readable(value)]));

/** Leaves out the middle of a long text, between words where it has them. @param {string} text */
function elided(text) {
  if (text.length <= 3 * CONTEXT_CHARS) return withBreaks(text);
  const start = text.slice(0, CONTEXT_CHARS).replace(/ \S*$/, "");
  const end = text.slice(-CONTEXT_CHARS).replace(/^\S* /, "");
  return [withBreaks(start), h("span.muted", " […] "), withBreaks(end)];
}

/** @param {FieldChange} change @returns {Content} */
function changeView(change) {
  const [old, now] = [unquoted(change.old), unquoted(change.new)];
  if (!old || Math.max(old.length, now.length) <= MAX_SHORT_CHARS)
    return [old && [h("del.bad", readable(change.old)), " → "], h("ins.good", readable(change.new))];
  const runs = diff(old, now).map(({ kind, text }) =>
    kind === "same" ? elided(text) : h(kind === "del" ? "del.bad" : "ins.good", withBreaks(text)),
  );
  const whole = valueList([
    ["Old", change.old],
    ["New", change.new],
  ]);
  return [runs, folded("Old and new in full", whole)];
}

/** @param {Approval} approval @returns {Content} */
export function fieldsView({ changes, values }) {
  if (!changes.length) {
    const [first, rest] = [values.slice(0, MAX_UNFOLDED_FIELDS), values.slice(MAX_UNFOLDED_FIELDS)];
    return [valueList(first), rest.length > 0 && folded(pluralize(rest.length, "more field"), valueList(rest))];
  }
  return [
    h("section", h("h3", "What it changed"), definitions(changes.map((change) => [change.name, changeView(change)]))),
    values.length > 0 && folded(`All that is sent: ${pluralize(values.length, "field")}`, valueList(values)),
  ];
}
