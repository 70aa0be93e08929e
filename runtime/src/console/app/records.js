// The screens for agents' output files and for the audit log.

import { get, post, request } from "./api.js";
import { h } from "./dom.js";
import { cardOf } from "./live_state.js";
import { badge, button, empty, field, form, heading, loaded, smallButton, table } from "./ui.js";
import { formatDate, formatBytes, spaced } from "./format.js";

/** @import { Screen } from "./types.js" */
/** @typedef {{thread: string, name: string, bytes: number, made: string}} Output */
/** @typedef {{time: string, agent: string | null, what: string, verdict: string, event: string, thread: string | null, subject?: string, effect?: string, url?: string, by?: string, note?: string, approval?: string}} Entry */

const AUDIT_PAGE = 100;

/** @param {string} thread @param {string} name */
export const fetchOutput = async (thread, name) =>
  (await request("GET", `/outputs/${thread}/${encodeURIComponent(name)}`)).blob();

/** @param {Blob} blob @param {string} name */
export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @returns {Screen} */
export function outputsScreen() {
  const list = loaded(/** @returns {Promise<Output[]>} */ () => get("/outputs"));
  /** @param {Output} output */
  const row = ({ thread, name, bytes, made }) => ({
    key: `${thread}/${name}`,
    cells: [
      h("b", name),
      [cardOf(thread)?.agent, " ", h("span.muted", thread)],
      formatBytes(bytes),
      formatDate(made),
      smallButton("Download", async () => download(await fetchOutput(thread, name), name), `Download ${name}`),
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

/** @param {string} verdict */
function toneOf(verdict) {
  if (/^(ok|done|allowed|made|sent)/.test(verdict)) return "good";
  return ["opened", "approval_pending", "withdrawn", "cancelled", "spent_out", "revoked"].includes(verdict)
    ? "warn"
    : "bad";
}

/** @returns {Screen} */
export function auditScreen() {
  let [filter, limit] = [{}, AUDIT_PAGE];
  const list = loaded(/** @returns {Promise<Entry[]>} */ () => post("/audit/search", { ...filter, limit }), 5000);

  /** @param {import("./ui.js").Fields} fields */
  function search(fields) {
    const given = Object.entries(fields).filter(([, value]) => value.trim());
    [filter, limit] = [
      Object.fromEntries(
        given.map(([name, value]) => [name, name === "verdict" ? value.trim().replaceAll(" ", "_") : value.trim()]),
      ),
      AUDIT_PAGE,
    ];
    return list.reload();
  }

  function showMore() {
    limit += AUDIT_PAGE;
    return list.reload();
  }

  /** @param {Entry} entry */
  const row = ({ time, event, agent, thread, what, subject, effect, verdict, url, by, note, approval }) => ({
    cells: [
      h("span.when", formatDate(time)),
      [h("b", agent), " ", h("span.muted", thread)],
      h("code", event === "gate" ? `gate: ${what}` : what),
      badge(spaced(verdict), toneOf(verdict)),
      [
        subject && h("div", subject),
        url,
        " ",
        h("span.muted", [effect, approval, by && `by ${by}`, note].filter(Boolean).join(" · ")),
      ],
    ],
  });

  const view = () => [
    heading(
      "Audit log",
      "Every call, decision and change by the operator, newest first. It never holds what was typed.",
    ),
    form(
      { class: "filters", role: "search" },
      search,
      field("Agent", "agent"),
      field("What", "what", { placeholder: "browser_click" }),
      field("Outcome", "verdict", { placeholder: "denied" }),
      field("Address contains", "site"),
      h("button.button", "Filter"),
    ),
    list.show((all) =>
      all.length
        ? [
            table(["When", "Agent", "What", "Outcome", "Details"], all.toReversed().map(row)),
            all.length >= limit && h("div.actions", button("Show older", showMore)),
          ]
        : empty("audit", Object.keys(filter).length ? "Nothing matches" : "Nothing has happened yet"),
    ),
  ];
  return { view, close: list.close };
}
