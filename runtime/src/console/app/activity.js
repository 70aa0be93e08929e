// What an agent is doing, as the wall and the watch screen both say it.

import { post } from "./api.js";
import { h } from "./dom.js";
import { liveState, isManual } from "./live_state.js";
import { confirmFirst } from "./modal.js";
import { badge } from "./ui.js";
import { ago, pluralize } from "./format.js";
import { agentLabel, outcomeLabel, outcomeTone } from "./wording.js";

/** @import { Approval, Card, Step, Tab } from "./types.js" */

/** @type {Record<string, string>} */
const PROFILES = { project: "Uses your shared sign-in", remote: "In your own browser" };

/** @param {Card} card */
export const titleOf = ({ agent }) => agentLabel(agent);

/** Says so if any of the tabs has a person's sign-ins. @param {Tab[]} tabs */
export const profileBadges = (tabs) =>
  [...new Set(tabs.map(({ profile }) => PROFILES[profile]))].map((label) => label && badge(label, "you"));

/** An agent's name, and a link to what that thread of it did. @param {string | null} agent @param {string | null} thread */
export const threadView = (agent, thread) => [
  agent && [h("b", agentLabel(agent)), " "],
  thread && h("a", { href: `#/history/${thread}`, title: "Its history" }, thread),
];

/** Where a request is answered. @param {Approval} approval */
export const reviewPath = ({ kind, id, tab }) => (kind === "handoff" ? `/tabs/${tab}` : `/approvals/${id}`);

/** @param {string | null} error A failed step's code. */
export const outcomeView = (error) => error && h("span.outcome", { class: outcomeTone(error) }, outcomeLabel(error));

/** @param {Card} card */
export const approvalOf = (card) => liveState.approvals.find((approval) => approval.thread === card.id);

/** @param {Card} card */
export function stateBadge(card) {
  if (isManual(card)) return badge("Opened by you", "you");
  if (card.stopped) return badge("Stopped", "bad");
  if (approvalOf(card)) return badge("Waiting for you", "warn");
  if (card.tabs.some((tab) => tab.state === "human")) return badge("You have control", "you");
  return card.working ? badge(card.tabs.length ? "Browsing" : "Working", "good pulse") : badge("Idle");
}

/** Newest first. @param {Step[]} deeds */
export function stepsView(deeds) {
  /** @param {Step} step */
  const row = ({ words, error, at }) =>
    h("li", h("span.words", { title: words }, words), outcomeView(error), h("span.when", ago(at)));
  return h("ol.deeds", { "aria-label": "Latest steps" }, deeds.toReversed().map(row));
}

/** @param {string} tab @param {"agent" | "person"} holder */
export const setController = (tab, holder) => post(`/tabs/${tab}/holder`, holder);

/** Holds its calls and cancels its runs. Its token stays, so its conversation goes on. @param {Card} card */
export const stop = (card) => post(`/threads/${card.id}/stop?cancel_runs=true`);

/** Also gives back `tab`, if a person has it. @param {Card} card @param {Tab} [tab] */
export const resume = (card, tab) => (tab ? setController(tab.id, "agent") : post(`/threads/${card.id}/resume`));

/** Asks, and then closes tabs that the person opened. @param {number} count @param {() => unknown} close */
export const confirmClosing = (count, close) =>
  confirmFirst(
    `Close ${count === 1 ? "the tab" : pluralize(count, "tab")}?`,
    "What you typed there and did not send is lost. You stay signed in.",
    "Close",
    close,
  );
