// The wall: a live card for every thread, children beside their parent.

import { approvalOf, stepsView, isWorking, resume, stateBadge, stop, titleOf } from "./activity.js";
import { remove } from "./api.js";
import { headline } from "./approvals.js";
import { h } from "./dom.js";
import { cardOf, liveState, isManual, primaryTab } from "./live_state.js";
import { stepsUsed } from "./runs.js";
import { thumbnails } from "./thumbnails.js";
import { button, chips, empty, heading, linkButton, snippet } from "./ui.js";
import { shortUrl, pluralize } from "./format.js";

/** @import { Card, Screen } from "./types.js" */

const MAX_SHOWN_STEPS = 4;

/** @param {Card} card @returns {Card[]} */
const descendants = (card) =>
  liveState.cards.filter((child) => child.parent === card.id).flatMap((child) => [child, ...descendants(child)]);

/** @param {Card} card */
function controls(card) {
  const [tab, approval] = [primaryTab(card), approvalOf(card)];
  /** @param {string} verb */
  const named = (verb) => ({ "aria-label": `${verb} ${card.agent}` });
  const held = card.stopped || (tab?.state === "human" && !approval);
  return [
    approval &&
      linkButton("Review", approval.kind === "handoff" ? `/tabs/${approval.tab}` : `/approvals/${approval.id}`, {
        class: "attention",
        ...named("Review"),
      }),
    tab && linkButton(isManual(card) ? "Open" : "Watch", `/tabs/${tab.id}`, named(isManual(card) ? "Open" : "Watch")),
    isManual(card)
      ? button("Close", () => remove(`/tokens/${card.id}`), named("Close"))
      : [
          held && button("Resume", () => resume(card, tab), named("Resume")),
          !card.stopped && button("Stop", () => stop(card), { key: "stop", ...named("Stop") }),
        ],
  ];
}

/** @returns {Screen} */
export function wallScreen() {
  const pictures = thumbnails();

  /** @param {Card} card */
  function picture(card) {
    const tab = primaryTab(card);
    if (!tab) return h("div.picture", h("span.muted", "No tab is open"));
    const parked = tab.state === "parked";
    return h(
      "a.picture",
      { href: `#/tabs/${tab.id}`, tabindex: -1, "aria-hidden": "true", class: parked && "parked" },
      pictures.of(tab.id, parked ? null : `${card.count} ${tab.url}`),
      parked && h("span.chip", "Parked until it is used"),
    );
  }

  /** @param {Card} card */
  function cardView(card) {
    const [tab, approval, parent] = [primaryTab(card), approvalOf(card), cardOf(card.parent ?? "")];
    const run = liveState.runs.find(({ thread }) => thread === card.id);
    const facts = [
      parent ? `for ${parent.id}` : card.grants.project !== "default" && card.grants.project,
      run ? stepsUsed(run) : !isManual(card) && pluralize(card.count, "step"),
      card.tabs.length > 1 && pluralize(card.tabs.length, "tab"),
    ];
    return h(
      "article.card.panel",
      { key: card.id, class: approval && "waiting", "aria-label": `${card.agent}, ${card.id}` },
      h(
        "div.top",
        h("div", h("h2", titleOf(card)), h("small.muted", [card.id, ...facts].filter(Boolean).join(" · "))),
        stateBadge(card),
      ),
      picture(card),
      h(
        "div.body",
        run && h("a.place", { href: `#/runs/${run.id}` }, run.goal),
        tab && h("p.place", h("b", tab.title || "Untitled"), " ", h("span.muted", shortUrl(tab.url))),
        approval && h("p.notice.warn", headline(approval).split("; its form")[0]),
        card.deeds.length
          ? stepsView(card.deeds.slice(approval ? -2 : -MAX_SHOWN_STEPS))
          : !isManual(card) && h("p.muted", "No steps since the daemon started."),
      ),
      h("div.bottom", card.sites.length > 0 && chips(card.sites.map(shortUrl)), h("div.actions", controls(card))),
    );
  }

  /** @param {Card} card */
  function familyView(card) {
    const children = descendants(card);
    if (!children.length) return cardView(card);
    const title = `${card.agent} and ${pluralize(children.length, "agent")} working for it`;
    return h(
      "section.family",
      { key: card.id, "aria-label": `${title}, ${card.id}` },
      h("p.muted", title),
      h("div.cards", [card, ...children].map(cardView)),
    );
  }

  function view() {
    if (liveState.link === "connecting") return heading("Wall", "Connecting…");
    const agents = liveState.cards.filter((card) => !isManual(card));
    const waiting = agents.filter(approvalOf).length;
    const working = agents.filter((card) => isWorking(card) && !approvalOf(card) && !card.stopped).length;
    const tally = [
      pluralize(agents.length, "agent"),
      working && `${working} at work`,
      waiting && `${waiting} waiting for you`,
    ];
    return [
      heading("Wall", tally.filter(Boolean).join(" · ")),
      liveState.cards.length
        ? h("div.cards", liveState.cards.filter((card) => !cardOf(card.parent ?? "")).map(familyView))
        : empty(
            "wall",
            "No agents yet",
            "Each agent gets a live card here as soon as it connects. Give an MCP client this command:",
            snippet("tabherd mcp --test-site local"),
            h("p.muted", "Or watch three scripted ones first:"),
            snippet("tabherd demo"),
          ),
    ];
  }

  return { view, close: pictures.close };
}
