// A run's result: as a table or a list where its form allows that, and otherwise as JSON.

import { h } from "./dom.js";
import { download } from "./records.js";
import { definitions, smallButton, table } from "./ui.js";

/** @import { Content } from "./dom.js" */

/** The download has the rest. */
const MAX_SHOWN_ROWS = 200;
const MAX_COLUMNS = 12;

/** @param {unknown} value @returns {value is Record<string, unknown>} */
const isRecord = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {unknown} value */
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** @param {unknown[]} items @returns {Content} */
function listView(items) {
  const shown = items.slice(0, MAX_SHOWN_ROWS);
  const records = shown.every(isRecord) ? shown : [];
  const columns = [...new Set(records.flatMap(Object.keys))];
  /** @param {Record<string, unknown>} record */
  const row = (record) => ({ cells: columns.map((name) => asText(record[name])) });
  /** @param {unknown} item */
  const line = (item) => h("li", asText(item));
  const isTable = columns.length > 0 && columns.length <= MAX_COLUMNS && !columns.includes("");
  return [
    isTable ? table(columns, records.map(row)) : h("ol.numbered", shown.map(line)),
    items.length > shown.length && h("p.muted", `These are the first ${shown.length} of ${items.length}.`),
  ];
}

/** @param {unknown} value @returns {Content} */
function valueView(value) {
  if (Array.isArray(value) && value.length) return listView(value);
  const fields = isRecord(value) ? Object.entries(value) : [];
  if (!fields.length || fields.length > MAX_SHOWN_ROWS) return h("p.report", asText(value));
  return definitions(fields.map(([name, field]) => [name, valueView(field)]));
}

/** @param {string} run @param {unknown} result */
export function resultView(run, result) {
  if (result === null) return null;
  const save = () => download(new Blob([JSON.stringify(result, null, 2)]), `${run}.json`);
  return h(
    "section.panel.padded.result",
    h("div.top", h("h2", "Result"), smallButton("Download JSON", save)),
    valueView(result),
  );
}
