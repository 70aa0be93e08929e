// Agents and their profiles, and the sites that are trusted for them.

import { get, post } from "./api.js";
import { h } from "./dom.js";
import { ask, confirmFirst } from "./modal.js";
import { badge, button, empty, field, heading, loaded, smallButton, table, toast } from "./ui.js";
import { pluralize } from "./format.js";

/** @import { Screen } from "./types.js" */
/** @typedef {{name: string, threads: number, has_profile: boolean, trusted_sites: string[], reads_only: string[]}} Agent */

/** The project whose browser has that profile, if one does. @param {string} agent */
export const projectOf = (agent) => agent.match(/^project_(.+)/)?.[1];

/** @param {string} [value] */
export const agentField = (value) =>
  field("Agent", "agent", {
    value,
    required: true,
    pattern: "[A-Za-z0-9][\\w\\-]{0,63}",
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
    /** @param {string} trusted @param {string} meaning */
    const row = (trusted, meaning) => {
      const origin = URL.parse(trusted.split(" ")[0])?.origin ?? trusted;
      const forget = () => post(`/agents/${name}/forget`, origin).then(list.reload);
      return {
        key: `${name} ${trusted}`,
        cells: [
          h("b", trusted),
          name.replace("project:", "Unnamed agents of "),
          meaning,
          smallButton("Forget site", forget, `Forget site ${origin} for ${name}`),
        ],
      };
    };
    return [
      ...trusted_sites.map((site) => row(site, "May open and type")),
      ...reads_only.map((address) => row(address, "This address only reads")),
    ];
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
