// The audit log. Its filters are in the address, so they outlast a reload and can be linked to.

import { threadView } from "./activity.js";
import { post } from "./api.js";
import { h } from "./dom.js";
import { badge, button, empty, field, form, heading, loaded, table } from "./ui.js";
import { formatDate } from "./format.js";
import { actionLabel, outcomeCode, outcomeLabel, outcomeTone, projectOf, recordWords } from "./wording.js";

/** @import { AuditEntry, Screen } from "./types.js" */

const PAGE_SIZE = 100;
const MINUTE = 60_000;

const currentQuery = () => location.hash.split("?")[1] ?? "";

/** @param {string} query @param {number} limit @returns {Promise<AuditEntry[]>} */
function search(query, limit) {
  const { agent, verdict = "", text, from, until } = Object.fromEntries(new URLSearchParams(query));
  const like = { agent, verdict: outcomeCode(verdict), text };
  // The last minute counts.
  const [start, end] = [Date.parse(from), Date.parse(until) + MINUTE].map((time) => Math.max(0, time));
  return post("/audit/search", { like, from: start, until: end, limit });
}

/** @param {import("./ui.js").Fields} fields */
function filter(fields) {
  const query = String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value.trim())));
  location.hash = query ? `#/audit?${query}` : "#/audit";
}

/** @param {AuditEntry} entry */
function whatView({ event, what }) {
  if (event === "gate") return `Approval: ${what}`;
  return ["call", "write"].includes(event) ? h("code", what) : actionLabel(what || event);
}

/** @param {AuditEntry} entry */
function row(entry) {
  const { time, agent, thread, what, effect, verdict, url, by, approval } = entry;
  // A board's changes are filed under the project's browser.
  const board = what.endsWith("_task") && projectOf(agent ?? "");
  const { subject, note } = recordWords(entry);
  const facts = [effect !== "other" && effect, approval, by && `by ${outcomeLabel(by)}`, note];
  return {
    cells: [
      h("span.when", formatDate(time)),
      board ? `Project ${board}` : threadView(agent, thread),
      whatView(entry),
      badge(outcomeLabel(verdict), outcomeTone(verdict)),
      [subject && h("div", subject), h("div.muted", [url, ...facts].filter(Boolean).join(" · "))],
    ],
  };
}

/** @returns {Screen} */
export function auditScreen() {
  let [query, limit] = [currentQuery(), PAGE_SIZE];
  const list = loaded(() => search(query, limit), 5000);

  function showOlder() {
    limit += PAGE_SIZE;
    return list.reload();
  }

  function filtersView() {
    const given = new URLSearchParams(query);
    /** @param {string} label @param {string} name */
    const input = (label, name, props = {}) => field(label, name, { value: given.get(name) ?? "", ...props });
    return form(
      { class: "filters", role: "search", onreset: () => filter({}) },
      filter,
      input("Agent", "agent"),
      input("Outcome", "verdict", { placeholder: "denied" }),
      input("Mentions", "text", { placeholder: "A tool, site or button" }),
      input("From", "from", { type: "datetime-local" }),
      input("Until", "until", { type: "datetime-local" }),
      h("div.actions", h("button.button", "Filter"), query && h("button.button.bare", { type: "reset" }, "Clear")),
    );
  }

  function view() {
    if (query !== currentQuery()) {
      [query, limit] = [currentQuery(), PAGE_SIZE];
      list.restart();
    }
    return [
      heading(
        "Audit log",
        "Every call, decision and change by the operator, newest first. It never holds what was typed.",
      ),
      filtersView(),
      list.show((all) =>
        all.length
          ? [
              table(["When", "Agent", "What", "Outcome", "Details"], all.toReversed().map(row)),
              all.length >= limit && h("div.actions", button("Show older", showOlder)),
            ]
          : empty("audit", query ? "Nothing matches" : "Nothing has happened yet"),
      ),
    ];
  }
  return { view, close: list.close };
}
