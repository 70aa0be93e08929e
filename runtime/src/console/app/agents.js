// Agents and their profiles, and the sites that are trusted for them.

import { get, post } from "./api.js";
import { h } from "./dom.js";
import { ask, confirmFirst } from "./modal.js";
import { badge, button, empty, field, heading, loaded, nameField, smallButton, table, toast } from "./ui.js";
import { pluralize, shortUrl } from "./format.js";
import { agentLabel, projectOf } from "./wording.js";

/** @import { Screen } from "./types.js" */
/** @typedef {{name: string, threads: number, has_profile: boolean, trusted_sites: string[], reads_only: string[]}} Agent */

/** @param {string} [value] */
export const agentField = (value) =>
  nameField("Agent", "agent", {
    value,
    placeholder: "shopper",
    hint: "Letters, digits, - and _. Threads with the same name share their sign-ins.",
  });

/** Opens a tab of that agent's browser for the person. @param {string} [known] */
export function askForAddress(known) {
  ask({
    title: known && projectOf(known) ? "Open a tab" : `Sign in for ${known ?? "an agent"}`,
    body: [
      !known && agentField(),
      field("Address", "address", { required: true, inputmode: "url", placeholder: "app.example.com" }),
    ],
    verb: "Open",
    async submit({ agent = known ?? "", address }) {
      location.hash = `#/tabs/${await post(`/agents/${encodeURIComponent(agent)}/sign-in`, { address })}`;
    },
  });
}

const agents = () => loaded(/** @returns {Promise<Agent[]>} */ () => get("/agents"));

/** @returns {Screen} */
export function agentsScreen() {
  const list = agents();

  /** @param {string} name */
  const signOut = (name) =>
    confirmFirst(
      `Sign ${name} out of everything?`,
      "Its cookies and storage are erased. Its saved logins and trusted sites stay.",
      "Sign out",
      async () => {
        await post(`/agents/${name}/sign-out`);
        toast(`Signed ${name} out.`);
        await list.reload();
      },
    );

  /** @param {Agent} agent */
  const row = ({ name, threads, has_profile, trusted_sites }) => ({
    key: name,
    cells: [
      h("b", name),
      threads ? badge(pluralize(threads, "thread"), "good") : h("span.muted", "None"),
      has_profile ? "Cookies or storage" : h("span.muted", "Empty"),
      trusted_sites.length
        ? h("a", { href: "#/sites" }, pluralize(trusted_sites.length, "site"))
        : h("span.muted", "None"),
      [
        smallButton("Sign in…", () => askForAddress(name), `Sign in for ${name}`),
        smallButton("Sign out of everything", () => signOut(name), `Sign out of everything: ${name}`),
      ],
    ],
  });

  const view = () => [
    heading(
      "Agents",
      "Each has a browser profile of its own. Sign in for one once, and it stays signed in.",
      button("Sign in for an agent", () => askForAddress(), { class: "primary" }),
    ),
    list.show((all) => {
      const named = all.filter(({ name }) => !name.includes(":") && !projectOf(name));
      return named.length
        ? table(["Agent", "Connected", "Profile", "Trusted", ""], named.map(row))
        : empty("agents", "No agents yet", "An agent appears when it gets a token, or when you sign in for it.");
    }),
  ];
  return { view, close: list.close };
}

/** @returns {Screen} */
export function sitesScreen() {
  const list = agents();

  /** @param {Agent} agent */
  function rows({ name, trusted_sites, reads_only }) {
    const who = agentLabel(name);
    /** @param {string} site */
    function siteRow(site) {
      const reads = reads_only.filter((shape) => URL.parse(shape.split(" ")[1])?.origin === site).length;
      const also = reads
        ? ` The ${pluralize(reads, "request")} there that you took for a read will ask again too.`
        : "";
      const forget = () =>
        confirmFirst(`Forget ${shortUrl(site)}?`, `${who} must then ask to open it.${also}`, "Forget site", () =>
          post(`/agents/${name}/forget`, site).then(list.reload),
        );
      const action = smallButton("Forget site", forget, `Forget site ${site} for ${who}`);
      return { key: `${name} ${site}`, cells: [h("b", site), who, "May open and type", action] };
    }
    /** @param {string} shape */
    function readRow(shape) {
      const forget = () =>
        confirmFirst(
          "Forget that this only reads?",
          `${shape} will ask again. The site stays as it is.`,
          "Forget request",
          () => post(`/agents/${name}/forget-read`, shape).then(list.reload),
        );
      const action = smallButton("Forget request", forget, `Forget request ${shape} for ${who}`);
      return { key: `${name} ${shape}`, cells: [h("code", shape), who, "This request only reads", action] };
    }
    return [...trusted_sites.map(siteRow), ...reads_only.map(readRow)];
  }

  const view = () => [
    heading("Trusted sites", "Where you said yes to an agent. A consequential action still asks every time."),
    list.show((all) => {
      const trusted = all.flatMap(rows);
      return trusted.length
        ? table(["Site", "Agent", "Trust", ""], trusted)
        : empty(
            "sites",
            "No site is trusted",
            "When you let an agent open a site that it was not granted, the site is listed here.",
          );
    }),
  ];
  return { view, close: list.close };
}
