// Saved logins. Seeing a password takes a fresh code from the terminal.

import { get, post, request } from "./api.js";
import { h } from "./dom.js";
import { ask, confirmFirst } from "./modal.js";
import { button, checkbox, chips, empty, field, heading, loaded, smallButton, snippet, table } from "./ui.js";
import { shortUrl, splitList } from "./format.js";
import { agentLabel } from "./wording.js";

/** @import { Screen } from "./types.js" */
/** @typedef {{site: string, username: string, agents: string[], asks: boolean, has_seed: boolean | null}} Login */

/** A name without a dot, one of a private network, or an IP address. */
const PRIVATE_HOST = /^[^.]*$|\.(localhost|local|internal|\d+)$/;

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

/** The origin that a person means. Only a public name has a scheme that goes without saying. @param {string} site */
export function originOf(site) {
  const [text, hasScheme] = [site.trim(), site.includes("://")];
  const url = URL.parse(hasScheme ? text : `https://${text}`);
  if (!url?.protocol.match(/^https?:$/)) throw new Error(`“${text}” is not a site, such as https://app.example.com.`);
  if (!hasScheme && (url.port || PRIVATE_HOST.test(url.hostname)))
    throw new Error(`Say whether the site is http://${text} or https://${text}.`);
  return url.origin;
}

/** The fields that a new and a saved login have alike. @param {Login} [old] */
function loginFields(old) {
  const kept = "Left empty, it stays.";
  return [
    h(
      "div.pair",
      field("User name", "username", { required: true, value: old?.username }),
      field("Password", "password", {
        required: !old,
        type: "password",
        autocomplete: "new-password",
        hint: old && kept,
      }),
    ),
    field("Seed for one-time codes (optional)", "seed", { type: "password", hint: old?.has_seed && kept }),
    old?.has_seed && checkbox("Remove its seed", "remove_seed"),
    field("Agents that may use it", "agents", {
      required: true,
      placeholder: "shopper, support",
      value: old?.agents.join(", "),
    }),
    checkbox("Ask me before each use", "asks", old?.asks ?? true),
  ];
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
        loginFields(),
      ],
      async submit({ site, username, password, seed, agents, asks }) {
        const origin = originOf(site);
        const info = { site: origin, username, agents: splitList(agents), asks: !!asks };
        const loss = "Its password, agents and terms are replaced. Its seed stays, unless you gave another.";
        await saveLogin(origin, username, loss, (replace) =>
          post("/logins", { info, password, totp_seed: seed || null, replace }).then(list.reload),
        );
      },
    });

  /** @param {Login} old */
  const askForChange = (old) =>
    ask({
      title: `Edit the login at ${shortUrl(old.site)}`,
      verb: "Save login",
      body: loginFields(old),
      submit: ({ username, password, seed, remove_seed, agents, asks }) =>
        request("PATCH", "/logins", {
          username: old.username,
          info: { site: old.site, username, agents: splitList(agents), asks: !!asks },
          password: password || null,
          totp_seed: seed || null,
          remove_seed: !!remove_seed,
        }).then(list.reload),
    });

  /** @param {Login} login */
  function row(login) {
    const { site, username, agents, asks, has_seed } = login;
    const which = `${username} at ${shortUrl(site)}`;
    const discard = () =>
      confirmFirst(`Remove ${which}?`, "The password is erased. Agents that are signed in stay so.", "Remove", () =>
        post("/logins/remove", { site, username }).then(list.reload),
      );
    return {
      key: `${site} ${username}`,
      cells: [
        h("b", site.replace("https://", "")),
        [username, h("div.muted", has_seed ? "With one-time codes" : has_seed === false && "No one-time codes")],
        chips(agents.map(agentLabel)),
        asks ? "Asks you" : "Does not ask",
        [
          smallButton("Edit", () => askForChange(login), `Edit ${which}`),
          smallButton("Show password", () => askForCode(login)),
          smallButton("Remove", discard, `Remove ${which}`),
        ],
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
