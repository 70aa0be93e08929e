// Standing allowances: allowing more of the same for a while, and listing and revoking those.

import { threadView } from "./activity.js";
import { get, remove } from "./api.js";
import { h } from "./dom.js";
import { liveState } from "./live_state.js";
import { ask, confirmFirst } from "./modal.js";
import { badge, chips, countField, empty, field, heading, loaded, smallButton, table, toast } from "./ui.js";
import { capitalize, formatDate, shortUrl, within } from "./format.js";

/** @import { Allowance, Approval, Card, Screen, Term } from "./types.js" */

/** @param {string} effect */
export const effectBadge = (effect) =>
  badge(capitalize(effect), ["delete", "pay", "account"].includes(effect) ? "bad" : "");

/** @param {Approval} approval @param {(term: Term) => Promise<unknown>} allow */
export const askForTerm = ({ agent, subject }, allow) =>
  ask({
    title: "Allow for a while",
    verb: "Allow",
    submit: ({ for: duration, times }) => allow({ for: duration, times: times ? Number(times) : undefined }),
    body: [
      h("p", h("b", capitalize(subject))),
      h("p", `${agent} may then do the same there again without asking, also with other values and in other rows.`),
      h(
        "div.pair",
        field("For", "for", { value: "1h", required: true, hint: "Such as 30m, 8h or 2d." }),
        countField("At most this often", "times", { hint: "This one is the first." }),
      ),
    ],
  });

/** @param {Card} card */
function grantRow(card) {
  const { allow = [], allow_times, sites } = card.grants;
  return {
    key: card.id,
    cells: [
      threadView(card.agent, card.id),
      h("span.chips", allow.map(effectBadge)),
      chips([...sites, "its trusted sites"]),
      allow_times ?? "No limit",
    ],
  };
}

/** @returns {Screen} */
export function allowancesScreen() {
  const list = loaded(/** @returns {Promise<Allowance[]>} */ () => get("/allowances"));

  /** @param {Allowance} allowance */
  function row({ id, agent, thread, effect, site, subject, shapes, left, expires }) {
    const revoke = () =>
      confirmFirst(`Revoke ${id}?`, `${agent} must then ask again to ${subject}.`, "Revoke", async () => {
        await remove(`/allowances/${id}`);
        toast(`Revoked ${id}.`);
        await list.reload();
      });
    return {
      key: id,
      cells: [
        threadView(agent, thread),
        [h("div", effectBadge(effect), " ", capitalize(subject)), chips(shapes)],
        shortUrl(site),
        left ?? "No limit",
        h("span.when", { title: formatDate(expires) }, within(expires)),
        smallButton("Revoke", revoke, `Revoke ${id} of ${agent}`),
      ],
    };
  }

  function view() {
    const granted = liveState.cards.filter(({ grants }) => grants.allow?.length);
    return [
      heading("Allowances", "What agents may change without asking. Payments and account changes always ask."),
      list.show((all) =>
        all.length
          ? [h("h2", "Allowed for a while"), table(["Agent", "May", "Where", "Times left", "Ends", ""], all.map(row))]
          : empty("allowances", "Nothing is allowed for a while", "Choose “Allow for a while…” when an agent asks."),
      ),
      granted.length > 0 && [
        h("div.top", h("h2", "Allowed by a token"), h("a", { href: "#/tokens" }, "Revoke a token")),
        table(["Agent", "May", "Where", "Times in all"], granted.map(grantRow)),
      ],
    ];
  }
  return { view, close: list.close };
}
