// What the daemon says of its threads and approvals, kept current for every screen.

import { connect, get, isDevice } from "./api.js";
import { redraw } from "./dom.js";

/** @import { Approval, Card, Run } from "./types.js" */

/** The daemon speaks every second, so a connection that is silent this long has died unnoticed. */
const HEARTBEAT_TIMEOUT = 15_000;

export const liveState = {
  /** @type {"connecting" | "live" | "broken"} */
  link: "connecting",
  /** @type {Card[]} */
  cards: [],
  /** @type {Approval[]} */
  approvals: [],
  /** Those that are not over. @type {Run[]} */
  runs: [],
  /** @type {string[]} */
  problems: [],
};

/** @returns {() => void} Stops following. */
export function subscribe() {
  let silence = 0;
  const socket = connect("/wall", {
    /** @param {{threads: string[], cards: Card[], approvals: Approval[], runs: Run[], problems: string[]}} update */
    onJson({ threads, cards, ...rest }) {
      const known = new Map([...liveState.cards, ...cards].map((card) => [card.id, card]));
      Object.assign(liveState, { link: "live", cards: threads.flatMap((id) => known.get(id) ?? []) }, rest);
      clearTimeout(silence);
      silence = setTimeout(socket.reopen, HEARTBEAT_TIMEOUT);
      redraw();
    },
    onBreak() {
      clearTimeout(silence);
      liveState.link = "broken";
      // A socket does not say why it was refused, and a request finds out that the session is over.
      get("/approvals").catch(() => {});
      redraw();
    },
  });
  return () => {
    socket.close();
    clearTimeout(silence);
    Object.assign(liveState, { link: "connecting", cards: [], approvals: [], runs: [], problems: [] });
  };
}

/** @param {string} thread */
export const cardOf = (thread) => liveState.cards.find((card) => card.id === thread);

/** A thread that can do nothing is a browser that the person opened. A paired device is told of none.
 * @param {Pick<Card, "grants">} card */
export const isManual = (card) => !isDevice() && card.grants.can.length === 0;

/** The tab that a person most wants to see. @param {Card} card */
export const primaryTab = ({ tabs }) =>
  tabs.findLast((tab) => tab.state === "human") ?? tabs.find((tab) => tab.current) ?? tabs.at(-1);
