// What a project's agents use without seeing its secret: database connections, and variables for HTTP requests.

import { get, post, remove } from "./api.js";
import { h } from "./dom.js";
import { originOf } from "./logins.js";
import { ask, confirmFirst } from "./modal.js";
import { projectChooser } from "./projects.js";
import { badge, button, checkbox, empty, field, heading, loaded, nameField, smallButton, table, toast } from "./ui.js";

/** @import { Screen } from "./types.js" */
/** @typedef {{name: string, url: string, writable: boolean}} Connection */
/** @typedef {{environment: string, name: string, origin: string}} Secret */

const SECRET_FIELD = { type: "password", autocomplete: "new-password" };

/** @param {string} project @returns {Screen} */
export function databasesScreen(project) {
  project ||= "default";
  const [path, chooser] = [`/projects/${project}/connections`, projectChooser(project, "databases")];
  const list = loaded(/** @returns {Promise<Connection[]>} */ () => get(path));

  /** @param {Connection} [old] */
  const askForConnection = (old) =>
    ask({
      title: old ? `Edit ${old.name}` : "Add a connection",
      verb: "Test and save",
      body: [
        !old && nameField("Name", "name", { hint: "What agents call it." }),
        field("Address", "url", {
          required: true,
          value: old?.url,
          placeholder: "postgres://user@host/database",
          hint: "PostgreSQL, MySQL or MariaDB, or sqlite:///path/to/file.",
        }),
        field("Password (optional)", "password", { ...SECRET_FIELD, hint: old && "Left empty, the saved one stays." }),
        checkbox("Agents may ask to write", "writable", old?.writable),
      ],
      async submit({ name = old?.name ?? "", url, password, writable }) {
        await post(path, { name, url: url.trim(), password: password || null, writable: !!writable, replace: !!old });
        toast(`The database answered, and ${name} is saved.`);
        await list.reload();
      },
    });

  /** @param {Connection} connection */
  function row(connection) {
    const { name, url, writable } = connection;
    const discard = () =>
      confirmFirst(`Remove ${name}?`, "Agents can no longer query it. The database is not touched.", "Remove", () =>
        remove(`${path}/${name}`).then(list.reload),
      );
    return {
      key: name,
      cells: [
        h("b", name),
        h("code", url),
        writable ? badge("Read, and ask to write", "warn") : badge("Only read"),
        [
          smallButton("Edit", () => askForConnection(connection), `Edit ${name}`),
          smallButton("Remove", discard, `Remove ${name}`),
        ],
      ],
    };
  }

  const view = () => [
    heading(
      "Databases",
      `Agents of the project "${project}" query these, and never see a password.`,
      chooser.view(),
      button("Add a connection", () => askForConnection(), { class: "primary" }),
    ),
    list.show((all) =>
      all.length
        ? table(["Name", "Address", "Agents may", ""], all.map(row))
        : empty("databases", "No connections", "Add one here. A token that can query databases may then use it."),
    ),
  ];
  return { view, close: () => [chooser, list].forEach((part) => part.close()) };
}

/** @param {string} project @returns {Screen} */
export function secretsScreen(project) {
  project ||= "default";
  const [path, chooser] = [`/projects/${project}/secrets`, projectChooser(project, "secrets")];
  const list = loaded(/** @returns {Promise<Secret[]>} */ () => get(path));

  /** @param {Secret} [old] */
  const askForSecret = (old) =>
    ask({
      title: old ? `Replace ${old.name}` : "Add a secret",
      verb: old ? "Replace" : "Save secret",
      body: [
        !old &&
          h(
            "div.pair",
            nameField("Name", "name", { hint: "A request has it as {{name}}." }),
            nameField("Environment", "environment", { value: "default", hint: "A set of variables." }),
          ),
        field("Site", "site", {
          required: true,
          value: old?.origin,
          inputmode: "url",
          placeholder: "https://api.example.com",
          hint: "It is sent to this site only.",
        }),
        field("Value", "value", { ...SECRET_FIELD, required: true, hint: "It is never shown again." }),
      ],
      async submit({ name = old?.name ?? "", environment = old?.environment ?? "", site, value }) {
        /** @type {Secret[]} */
        const others = old ? [] : await get(path);
        if (others.some((other) => other.name === name && other.environment === environment))
          throw new Error(`A secret is saved as ${name} already. Choose another name, or replace that one.`);
        await post(path, { info: { environment, name, origin: originOf(site) }, value });
        toast(`Saved ${name}.`);
        await list.reload();
      },
    });

  /** @param {Secret} secret */
  function row(secret) {
    const { environment, name, origin } = secret;
    const which = `${name} of ${environment}`;
    const discard = () =>
      confirmFirst(`Remove ${name}?`, "Its value is erased, and requests that use it fail.", "Remove", () =>
        remove(`${path}/${environment}/${name}`).then(list.reload),
      );
    return {
      key: which,
      cells: [
        h("b", name),
        environment,
        origin,
        [
          smallButton("Replace", () => askForSecret(secret), `Replace ${which}`),
          smallButton("Remove", discard, `Remove ${which}`),
        ],
      ],
    };
  }

  const view = () => [
    heading(
      "Secrets",
      `Agents of the project "${project}" put these in HTTP requests, and never see them.`,
      chooser.view(),
      button("Add a secret", () => askForSecret(), { class: "primary" }),
    ),
    list.show((all) =>
      all.length
        ? table(["Name", "Environment", "Site", ""], all.map(row))
        : empty("secrets", "No secrets", "Add an API key here, with the one site that it may be sent to."),
    ),
  ];
  return { view, close: () => [chooser, list].forEach((part) => part.close()) };
}
