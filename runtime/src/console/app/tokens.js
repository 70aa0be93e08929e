// Tokens: making one, which is shown once, and revoking it.

import { agentField } from "./agents.js";
import { get, post, remove } from "./api.js";
import { h } from "./dom.js";
import { liveState, isManual } from "./live_state.js";
import { ask, confirmFirst } from "./modal.js";
import {
  button,
  checkbox,
  chips,
  empty,
  field,
  heading,
  labelled,
  nameField,
  smallButton,
  snippet,
  table,
  toast,
} from "./ui.js";
import { spaced, splitList, within } from "./format.js";

/** @import { Screen, Token } from "./types.js" */

const CAPABILITIES = {
  browser: "Use the browser",
  script: "Run scripts on test sites",
  vision: "Work from screenshots",
  browser_use: "Hand browsing to a model",
  computer: "Use desktop apps",
  delegate: "Delegate any task",
  tasks: "Use the task board",
  database: "Query databases",
  http: "Send HTTP requests",
};
/** A token gets these only under the setting `tokens.allow_workspace`. */
const WORKSPACE = ["delegate", "tasks", "database", "http"];
const EFFECTS = { edit: "Edit and save", upload: "Upload files", send: "Send and post", delete: "Delete" };
const LIFETIMES = { "When revoked": 0, "In an hour": 3600, "In a day": 86_400, "In 30 days": 2_592_000 };

/** @param {import("./ui.js").Fields} fields */
async function create(fields) {
  const { agent, sites, test_sites, project, lifetime } = fields;
  const can = Object.keys(CAPABILITIES).filter((name) => fields[name]);
  if (!can.length) throw new Error("Choose at least one thing that it can do.");
  const grants = {
    can,
    project,
    sites: splitList(sites),
    test_sites: splitList(test_sites),
    allow: Object.keys(EFFECTS).filter((effect) => fields[`allow_${effect}`]),
    allow_times: fields.allow_times ? Number(fields.allow_times) : null,
    read_only: !!fields.read_only,
    ask_always: !!fields.ask_always,
  };
  const { token, url } = await post("/tokens", {
    agent,
    grants,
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

async function askForToken() {
  const { allow_workspace } = (await get("/settings")).values.tokens;
  /** @param {[string, string]} capability */
  const choice = ([name, label]) =>
    checkbox(label, name, name === "browser", { disabled: WORKSPACE.includes(name) && !allow_workspace });
  ask({
    title: "New token",
    verb: "Create token",
    submit: create,
    body: [
      agentField(),
      field("Sites", "sites", {
        placeholder: "example.com, *.example.org",
        hint: "It may open these and type there. Anything consequential asks you.",
      }),
      field("Test sites", "test_sites", {
        placeholder: "local",
        hint: "Nothing asks there. “local” is every site on this machine.",
      }),
      h(
        "fieldset",
        h("legend", "It can"),
        Object.entries(CAPABILITIES).map(choice),
        !allow_workspace &&
          h(
            "small.muted",
            "The last four need “Workspace tools for tokens” in ",
            h("a", { href: "#/settings" }, "Settings"),
            ".",
          ),
      ),
      h(
        "fieldset",
        { name: "allow" },
        h("legend", "On its sites it may, without asking"),
        Object.entries(EFFECTS).map(([effect, label]) => checkbox(label, `allow_${effect}`)),
      ),
      field("At most this often", "allow_times", { type: "number", min: 1, placeholder: "No limit" }),
      h(
        "div.pair",
        nameField("Project", "project", { value: "default" }),
        labelled("Ends", h("select", { name: "lifetime" }, Object.entries(LIFETIMES).map(option))),
      ),
      checkbox("Ask me before it types or chooses anything", "ask_always"),
      checkbox("Read-only: refuse every change that would ask", "read_only"),
    ],
  });
}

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
      [h("b", agent), " ", h("a", { href: `#/history/${id}` }, id)],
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
