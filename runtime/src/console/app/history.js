// What each thread did, from the audit log: its steps, the writes that each sent, and what allowed those.

import { post } from "./api.js";
import { h, redraw } from "./dom.js";
import { exportButton } from "./export.js";
import { cardOf, primaryTab } from "./live_state.js";
import { timeline } from "./timeline.js";
import { badge, button, chips, empty, heading, linkButton, loaded, table } from "./ui.js";
import { ago, capitalize, formatDay, formatTime, pluralize, shortUrl, sum } from "./format.js";
import { actionLabel, agentLabel, outcomeLabel, outcomeTone, recordWords } from "./wording.js";

/** @import { Moment } from "./timeline.js" */
/** @import { AuditEntry, Screen } from "./types.js" */
/** @typedef {Record<string, number>} Counts */
/** @typedef {{thread: string, agent: string, last_call: string, writes: Counts, gates: Counts}} Summary */

/** A search reads the whole log, so it is repeated seldom. */
const REFRESH_INTERVAL = 10_000;
const PAGE_SIZE = 5000;
const PERIODS = { "Last 24 hours": 1, "7 days": 7, "30 days": 30 };
/** What allowed a write. @type {Record<string, string>} */
const SOURCES = {
  approval: "your yes",
  standing: "a standing allowance",
  grant: "its token",
  login: "a saved login",
  terminal: "typing in a terminal",
  test_site: "a test site",
  page: "the page itself",
  person: "you, in the tab",
};
/** Calls that a rule or a person turned down. */
const REFUSALS = ["not_allowed", "site_blocked", "denied", "human_control", "outcome_unknown"];

/** @param {string} by */
const sourceLabel = (by) => SOURCES[by] ?? outcomeLabel(by);

/** @param {Counts} counts @param {(name: string) => string} label */
const countsView = (counts, label) =>
  Object.keys(counts).length
    ? chips(Object.entries(counts).map(([name, count]) => `${count} ${label(name)}`))
    : h("span.muted", "None");

/** @param {Counts} writes */
const writesView = (writes) => countsView(writes, (by) => `by ${sourceLabel(by)}`);

/** @param {Summary} summary */
function summaryRow({ thread, agent, last_call, writes, gates: { opened = 0, ...ended } }) {
  const waiting = opened - sum(Object.values(ended));
  return {
    key: thread,
    cells: [
      h("a", { href: `#/history/${thread}` }, h("b", agentLabel(agent)), " ", thread),
      h("span.when", ago(last_call)),
      writesView(writes),
      countsView(waiting > 0 ? { ...ended, waiting } : ended, outcomeLabel),
    ],
  };
}

/** @returns {Screen} */
function listScreen() {
  let days = 1;
  const list = loaded(
    /** @returns {Promise<{threads: Summary[], is_cut: boolean}>} */ () =>
      post("/audit/summary", { within_seconds: days * 86_400 }),
    REFRESH_INTERVAL,
  );
  /** @param {[string, number]} period */
  function choice([label, length]) {
    function choose() {
      days = length;
      list.restart();
    }
    return button(label, choose, { "aria-pressed": String(length === days) });
  }
  const view = () => [
    heading("History", "What each thread changed, and what allowed it.", Object.entries(PERIODS).map(choice)),
    list.show(({ threads, is_cut }) => [
      is_cut && h("p.notice.warn", "There are too many records for that time. Only the newest are counted."),
      threads.length
        ? table(["Agent", "Last active", "Writes", "Approvals"], threads.map(summaryRow))
        : empty("history", "No agent worked in that time"),
    ]),
  ];
  return { view, close: list.close };
}

/** @param {Moment} moment */
const isNotable = ({ entry, verdict, gates, writes }) =>
  entry.event !== "call" || gates.length + writes.length > 0 || REFUSALS.includes(verdict);

/** @param {AuditEntry} entry */
function titleOf(entry) {
  const [{ event, what, by }, { subject }] = [entry, recordWords(entry)];
  if (event === "write") return `Sent by ${by === "person" || by === "page" ? sourceLabel(by) : "an earlier step"}`;
  if (event === "call" || event === "gate") return capitalize(subject ?? actionLabel(what));
  return [actionLabel(what || event), subject].filter(Boolean).join(": ");
}

/** @param {AuditEntry} gate */
function gateView({ approval, subject, verdict, by, note }) {
  const answer = verdict === "opened" ? "waiting" : outcomeLabel(verdict);
  const who = by && (by === "operator" ? "by you" : `by the ${by}`);
  return h(
    "li",
    h("span", `Asked to ${subject} `, h("span.muted", note && `“${note}” `)),
    badge([approval, answer, who].filter(Boolean).join(" "), outcomeTone(verdict)),
    verdict === "opened" && h("a", { href: `#/approvals/${approval}` }, "Review"),
  );
}

/** @param {AuditEntry[]} alike */
function writeView(alike) {
  const [{ what, url = "", subject = what, by = "", approval }] = alike;
  // A shape ends with the names of the fields. That of a tool's write is its whole description.
  const request = subject.startsWith(what) ? `${what} ${shortUrl(url)} ${/\(.*\)$/.exec(subject) ?? ""}` : subject;
  return h(
    "li",
    h("span", h("code", request), alike.length > 1 && h("b", ` ×${alike.length}`)),
    badge([`by ${sourceLabel(by)}`, approval].filter(Boolean).join(" · "), "you"),
  );
}

/** @param {Moment} moment */
function momentView({ entry, verdict, gates, writes }) {
  const isTold =
    ["ok", "sent"].includes(verdict) || entry.event === "gate" || (verdict === "approval_pending" && gates[0]);
  const alike = Map.groupBy(writes, ({ url, subject, by, approval }) => [url, subject, by, approval].join());
  return h(
    "li",
    h("span.when", formatTime(entry.time)),
    h(
      "div",
      h(
        "p",
        h("b", titleOf(entry)),
        " ",
        !isTold && [h("span.outcome", { class: outcomeTone(verdict) }, outcomeLabel(verdict)), " "],
        h(
          "span.muted",
          entry.event === "call" ? shortUrl(entry.url ?? "") : entry.event !== "gate" && recordWords(entry).note,
        ),
      ),
      gates.length + writes.length > 0 && h("ul", gates.map(gateView), [...alike.values()].map(writeView)),
    ),
  );
}

/** @param {Moment[]} moments */
const daysView = (moments) =>
  [...Map.groupBy(moments, ({ entry }) => formatDay(entry.time))].map(([day, ofDay]) =>
    h("section.panel.padded", { key: day }, h("h2", day), h("ol.timeline", ofDay.map(momentView))),
  );

/** @param {string} thread @returns {Screen} */
function threadScreen(thread) {
  let [limit, showsAll] = [PAGE_SIZE, false];
  /** The time of its first record, once that is known. It spares the daemon the rest of the log. */
  let from = 0;
  const history = loaded(async () => {
    /** @type {AuditEntry[]} */
    const entries = await post("/audit/search", { thread, from, limit });
    if (entries.length && entries.length < limit) from = Date.parse(entries[0].time);
    const moments = timeline(entries);
    const sent = Map.groupBy(
      moments.flatMap(({ writes }) => writes),
      ({ by }) => by,
    );
    const steps = moments.filter(({ entry }) => entry.event === "call").length;
    // These are made once, since there may be thousands.
    return {
      agent: entries.find(({ agent }) => agent)?.agent,
      steps,
      writes: Object.fromEntries([...sent].map(([by, all]) => [by, all.length])),
      hasOlder: entries.length >= limit,
      all: daysView(moments),
      notable: daysView(moments.filter(isNotable)),
    };
  }, REFRESH_INTERVAL);

  /** @param {string} label @param {boolean} all */
  function choice(label, all) {
    function choose() {
      showsAll = all;
      redraw();
    }
    return button(label, choose, { "aria-pressed": String(all === showsAll) });
  }

  function showOlder() {
    limit += PAGE_SIZE;
    return history.reload();
  }

  function view() {
    const card = cardOf(thread);
    const tab = card && primaryTab(card);
    return history.show(({ agent, steps, writes, hasOlder, all, notable }) => {
      const facts = [
        thread,
        pluralize(steps, "step"),
        pluralize(sum(Object.values(writes)), "write"),
        !card && "ended",
      ];
      const shown = showsAll ? all : notable;
      return [
        heading(
          `History of ${agent ? agentLabel(agent) : thread}`,
          facts.filter(Boolean).join(" · "),
          tab && linkButton("Watch", `/tabs/${tab.id}`),
          steps > 0 && exportButton(thread),
        ),
        h(
          "div.actions",
          choice("Changes and refusals", false),
          choice("Every step", true),
          Object.keys(writes).length > 0 && writesView(writes),
        ),
        hasOlder && h("div.actions", button("Show older", showOlder)),
        shown.length ? shown : empty("history", all.length ? "It sent no write" : "The audit log has nothing of it"),
      ];
    });
  }
  return { view, close: history.close };
}

/** @param {string} thread */
export const historyScreen = (thread) => (thread ? threadScreen(thread) : listScreen());
