// Saved logins. Seeing a password takes a fresh code from the terminal.

import { get, post } from "./api.js";
import { h } from "./dom.js";
import { ask, confirmFirst } from "./modal.js";
import { button, checkbox, chips, empty, field, heading, loaded, smallButton, snippet, table } from "./ui.js";
import { shortUrl, splitList } from "./format.js";

/** @import { Screen } from "./types.js" */
/** @typedef {{site: string, username: string, agents: string[], asks: boolean}} Login */

/** @param {Login} login */
const askForCode = ({ site, username }) =>
  ask({
    title: "Prove that it is you",
    body: [
      h("p", "Run this where the daemon runs, and paste what it prints."),
      snippet("tabherd console --code"),
      field("Code", "code", { required: true, autofocus: true }),
    ],
    verb: "Show password",
    async submit({ code }) {
      const password = await post("/logins/reveal", { site, username, code });
      ask({
        title: `${username} at ${shortUrl(site)}`,
        body: [snippet(password), h("p.muted", "The audit log notes that it was shown.")],
      });
    },
  });

/** Saves a login, and asks first if one with that site and user name is saved already.
 * @param {string} site @param {string} username
 * @param {string} loss What replacing it would do.
 * @param {(replace: boolean) => Promise<unknown>} save */
export async function saveLogin(site, username, loss, save) {
  /** @type {Login[]} */
  const saved = await get("/logins");
  if (!saved.some((login) => login.site === site && login.username === username)) await save(false);
  else confirmFirst(`Replace the saved login of ${username} at ${shortUrl(site)}?`, loss, "Replace", () => save(true));
}

/** @returns {Screen} */
export function loginsScreen() {
  const list = loaded(/** @returns {Promise<Login[]>} */ () => get("/logins"));

  const askForLogin = () =>
    ask({
      title: "Add a login",
      verb: "Save login",
      body: [
        field("Site", "site", {
          required: true,
          inputmode: "url",
          placeholder: "https://app.example.com",
          hint: "It is typed into this origin only.",
        }),
        h(
          "div.pair",
          field("User name", "username", { required: true }),
          field("Password", "password", { required: true, type: "password", autocomplete: "new-password" }),
        ),
        field("Seed for one-time codes (optional)", "seed", { type: "password" }),
        field("Agents that may use it", "agents", { required: true, placeholder: "shopper, support" }),
        checkbox("Ask me before each use", "asks", true),
      ],
      async submit({ site, username, password, seed, agents, asks }) {
        const origin = URL.parse(site.includes("://") ? site : `https://${site}`)?.origin ?? site;
        const info = { site: origin, username, agents: splitList(agents), asks: !!asks };
        const loss = "Its password, agents and terms are replaced. Its seed stays, unless you gave another.";
        await saveLogin(origin, username, loss, (replace) =>
          post("/logins", { info, password, totp_seed: seed || null, replace }).then(list.reload),
        );
      },
    });

  /** @param {Login} login */
  function row(login) {
    const { site, username, agents, asks } = login;
    const discard = () =>
      confirmFirst(
        `Remove ${username} at ${shortUrl(site)}?`,
        "The password is erased. Agents that are signed in stay so.",
        "Remove",
        () => post("/logins/remove", { site, username }).then(list.reload),
      );
    return {
      key: `${site} ${username}`,
      cells: [
        h("b", site),
        username,
        chips(agents),
        asks ? "Asks you" : "Does not ask",
        [smallButton("Show password", () => askForCode(login)), smallButton("Remove", discard)],
      ],
    };
  }

  const view = () => [
    heading(
      "Saved logins",
      "Tabherd types these for an agent, which never sees the password.",
      button("Add a login", askForLogin, { class: "primary" }),
    ),
    list.show((all) =>
      all.length
        ? table(["Site", "User name", "Agents", "Each use", ""], all.map(row))
        : empty(
            "logins",
            "No saved logins",
            "Add one here, or sign in by hand in an agent's tab and accept the offer to save it.",
          ),
    ),
  ];
  return { view, close: list.close };
}
