// Paired devices: the operator's list of them, and the list of agents that such a device gets in place of the wall.

import { approvalOf, stateBadge, stop, titleOf } from "./activity.js";
import { get, remove } from "./api.js";
import { h } from "./dom.js";
import { liveState } from "./live_state.js";
import { confirmFirst } from "./modal.js";
import { empty, heading, linkButton, loaded, smallButton, snippet, table } from "./ui.js";
import { formatDate } from "./format.js";

/** @import { Card, Screen } from "./types.js" */
/** @typedef {{id: string, name: string, paired: string}} Device */

/** @returns {Screen} */
export function devicesScreen() {
  const list = loaded(/** @returns {Promise<Device[]>} */ () => get("/devices"));

  /** @param {Device} device */
  function row({ id, name, paired }) {
    const revoke = () =>
      confirmFirst(`Revoke ${name || id}?`, "It is signed out at once, until you pair it again.", "Revoke", () =>
        remove(`/devices/${id}`).then(list.reload),
      );
    return {
      key: id,
      cells: [h("b", name || id), id, formatDate(paired), smallButton("Revoke", revoke, `Revoke ${id}`)],
    };
  }

  const view = () => [
    heading("Devices", "A paired phone stays signed in. It can answer requests and stop agents, and nothing else."),
    list.show((all) =>
      all.length
        ? table(["Device", "Id", "Paired", ""], all.map(row))
        : empty("devices", "No device is paired", "Run this, and scan its code:", snippet("tabherd console --pair")),
    ),
  ];
  return { view, close: list.close };
}

/** @returns {Screen} */
export function stopScreen() {
  /** @param {Card} card */
  function row(card) {
    const approval = approvalOf(card);
    const warning = "Its calls are held and its runs are cancelled. This device cannot resume it.";
    const confirm = () => confirmFirst(`Stop ${titleOf(card)}?`, warning, "Stop", () => stop(card));
    const actions = [
      approval && linkButton("Review", `/approvals/${approval.id}`, { class: "attention small" }),
      !card.stopped && smallButton("Stop", confirm, `Stop ${card.agent}`),
    ];
    return { key: card.id, cells: [[h("b", titleOf(card)), " ", h("span.muted", card.id)], stateBadge(card), actions] };
  }

  function view() {
    const agents = liveState.cards.toSorted((a, b) => Number(!!approvalOf(b)) - Number(!!approvalOf(a)));
    return [
      heading("Agents", "This device can answer their requests, and stop them."),
      agents.length ? table(["Agent", "State", ""], agents.map(row)) : empty("wall", "No agents yet"),
    ];
  }
  return { view };
}
