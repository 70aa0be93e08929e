// Agents' output files.

import { threadView } from "./activity.js";
import { get, request } from "./api.js";
import { h } from "./dom.js";
import { cardOf } from "./live_state.js";
import { empty, heading, loaded, smallButton, table } from "./ui.js";
import { formatDate, formatBytes } from "./format.js";

/** @import { Screen } from "./types.js" */
/** @typedef {{thread: string, agent: string | null, name: string, bytes: number, made: string}} Output */

/** The thread whose files are what a person downloaded. */
const OPERATOR = "th0";

/** @param {string} thread @param {string} name */
export const fetchOutput = async (thread, name) =>
  (await request("GET", `/outputs/${thread}/${encodeURIComponent(name)}`)).blob();

/** @param {Blob} blob @param {string} name */
export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {string} thread @param {string} name */
export const downloadButton = (thread, name) =>
  smallButton("Download", async () => download(await fetchOutput(thread, name), name), `Download ${name}`);

/** @returns {Screen} */
export function outputsScreen() {
  const list = loaded(/** @returns {Promise<Output[]>} */ () => get("/outputs"));
  /** @param {Output} output */
  const row = ({ thread, agent, name, bytes, made }) => ({
    key: `${thread}/${name}`,
    cells: [
      h("b", name),
      thread === OPERATOR ? "You" : threadView(agent ?? cardOf(thread)?.agent ?? null, thread),
      h("span.when", formatBytes(bytes)),
      h("span.when", formatDate(made)),
      downloadButton(thread, name),
    ],
  });
  const view = () => [
    heading("Outputs", "Downloads, recordings and evidence. When space runs out the oldest go first."),
    list.show((all) =>
      all.length
        ? table(["File", "From", "Size", "Made", ""], all.map(row))
        : empty("outputs", "No files yet", "What an agent downloads or records is kept here."),
    ),
  ];
  return { view, close: list.close };
}
