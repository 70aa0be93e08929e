// Tokens: making one, which is shown once, and revoking it.

import { threadView } from "./activity.js";
import { agentField } from "./agents.js";
import { post, remove } from "./api.js";
import { h } from "./dom.js";
import { grantFields, grantsOf } from "./grants.js";
import { liveState, isManual } from "./live_state.js";
import { ask, confirmFirst } from "./modal.js";
import { button, chips, empty, heading, labelled, smallButton, snippet, table, toast } from "./ui.js";
import { spaced, within } from "./format.js";

/** @import { Screen, Token } from "./types.js" */

const LIFETIMES = { "When revoked": 0, "In an hour": 3600, "In a day": 86_400, "In 30 days": 2_592_000 };

/** @param {import("./ui.js").Fields} fields */
async function create(fields) {
  const { agent, lifetime } = fields;
  const { token, url } = await post("/tokens", {
    agent,
    grants: grantsOf(fields),
    expires_in: +lifetime ? { secs: +lifetime, nanos: 0 } : null,
  });
  const server = { type: "http", url, headers: { Authorization: `Bearer ${token}` } };
  ask({
    title: `The token of ${agent}`,
    body: [
      h("p.notice.warn", "Copy it now. It is not shown again."),
      snippet(token),
      h("p", "For an MCP client's configuration:"),
      snippet(JSON.stringify({ mcpServers: { tabherd: server } }, null, 2)),
    ],
  });
}

/** @param {[string, number]} lifetime */
const option = ([label, seconds]) => h("option", { value: String(seconds) }, label);

const askForToken = async () =>
  ask({
    title: "New token",
    verb: "Create token",
    submit: create,
    body: [
      agentField(),
      await grantFields(),
      labelled("Ends", h("select", { name: "lifetime" }, Object.entries(LIFETIMES).map(option))),
    ],
  });

/** @param {Token["grants"]} grants */
function changes({ allow, allow_times, read_only }) {
  if (!allow) return h("span.muted", read_only ? "Refused" : "Each asks");
  return [chips(allow), allow_times && h("div.muted", `${allow_times} in all`)];
}

/** @param {Token} token */
function row({ id, agent, grants, expires, held, parent }) {
  const revoke = () =>
    confirmFirst(
      `Revoke the token of ${agent}?`,
      "Its calls are cut and its tabs close at once. Its sign-ins are kept.",
      "Revoke",
      async () => {
        await remove(`/tokens/${id}`);
        toast(`Revoked ${id}.`);
      },
    );
  const sites = [...grants.sites, ...grants.test_sites.map((site) => `${site} (test)`)];
  return {
    key: id,
    cells: [
      threadView(agent, id),
      grants.project,
      chips(grants.can.map(spaced)),
      sites.length ? chips(sites) : h("span.muted", "Each asks"),
      changes(grants),
      parent ? "With its run" : expires ? within(expires) : held ? "With its process" : "When revoked",
      smallButton("Revoke", revoke, `Revoke ${id} of ${agent}`),
    ],
  };
}

/** @returns {Screen} */
export function tokensScreen() {
  function view() {
    const tokens = liveState.cards.filter((card) => !isManual(card));
    return [
      heading(
        "Tokens",
        "A token is one agent's conversation, with what it may do and where.",
        button("New token", askForToken, { class: "primary" }),
      ),
      tokens.length
        ? table(["Agent", "Project", "Can", "Sites", "Changes", "Ends", ""], tokens.map(row))
        : liveState.link !== "connecting" &&
          empty("tokens", "No tokens", "Make one for each MCP client that connects over HTTP."),
    ];
  }
  return { view };
}
