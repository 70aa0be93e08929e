// The wall: a live card for every thread, children beside their parent.

import {
  approvalOf,
  confirmClosing,
  stepsView,
  profileBadges,
  resume,
  reviewPath,
  stateBadge,
  stop,
  titleOf,
} from "./activity.js";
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

/** Those that wait for the person, or have a child that does, come first. @param {Card[]} cards */
function waitingFirst(cards) {
  const waiting = cards.filter((card) => [card, ...descendants(card)].some(approvalOf));
  return [...new Set([...waiting, ...cards])];
}

/** @param {Card} card */
function controls(card) {
  const [tab, approval] = [primaryTab(card), approvalOf(card)];
  /** @param {string} verb */
  const named = (verb) => ({ "aria-label": `${verb} ${titleOf(card)}` });
  const held = card.stopped || (tab?.state === "human" && !approval);
  return [
    approval &&
      linkButton("Review", reviewPath(approval), {
        class: "attention",
        ...named("Review"),
      }),
    tab && linkButton(isManual(card) ? "Open" : "Watch", `/tabs/${tab.id}`, named(isManual(card) ? "Open" : "Watch")),
    isManual(card)
      ? button("Close", () => confirmClosing(card.tabs.length, () => remove(`/tokens/${card.id}`)), named("Close"))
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
      parked && h("span.chip", tab.url ? "Parked until it is used" : "No page is open yet"),
    );
  }

  /** @param {Card} card */
  function cardView(card) {
    const [tab, approval, parent] = [primaryTab(card), approvalOf(card), cardOf(card.parent ?? "")];
    const run = liveState.runs.find(({ thread }) => thread === card.id);
    const history = !isManual(card) && [
      " · ",
      h("a", { href: `#/history/${card.id}`, "aria-label": `History of ${card.agent}` }, "History"),
    ];
    const facts = [
      parent ? `for ${parent.id}` : card.grants.project !== "default" && card.grants.project,
      run ? stepsUsed(run) : !isManual(card) && pluralize(card.count, "step"),
      card.tabs.length > 1 && pluralize(card.tabs.length, "tab"),
    ];
    return h(
      "article.card.panel",
      { key: card.id, class: approval && "waiting", "aria-label": `${titleOf(card)}, ${card.id}` },
      h(
        "div.top",
        h("div", h("h2", titleOf(card)), h("small.muted", [card.id, ...facts].filter(Boolean).join(" · "), history)),
        stateBadge(card),
      ),
      picture(card),
      h(
        "div.body",
        run && h("a.place", { href: `#/runs/${run.id}` }, run.goal),
        tab && h("p.place", h("b", tab.title || "Untitled"), " ", h("span.muted", shortUrl(tab.url))),
        card.tabs.some(({ profile }) => profile !== "own") && h("div.chips", profileBadges(card.tabs)),
        approval && h("p.notice.warn", headline(approval)),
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
    const members = new Set([...children.filter(approvalOf), card, ...children]);
    const title = `${card.agent} and ${pluralize(children.length, "agent")} working for it`;
    return h(
      "section.family",
      { key: card.id, "aria-label": `${title}, ${card.id}` },
      h("p.muted", title),
      h("div.cards", [...members].map(cardView)),
    );
  }

  function view() {
    if (liveState.link === "connecting") return heading("Wall", "Connecting…");
    const agents = liveState.cards.filter((card) => !isManual(card));
    const waiting = liveState.approvals.length;
    const working = agents.filter((card) => card.working && !approvalOf(card) && !card.stopped).length;
    const tally = [pluralize(agents.length, "agent"), working && `${working} at work`];
    return [
      heading(
        "Wall",
        tally.filter(Boolean).join(" · "),
        waiting > 0 && linkButton(`${waiting} waiting for you`, "/approvals", { class: "attention" }),
      ),
      liveState.cards.length
        ? h("div.cards", waitingFirst(liveState.cards.filter((card) => !cardOf(card.parent ?? ""))).map(familyView))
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
