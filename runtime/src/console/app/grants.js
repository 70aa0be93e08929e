// The fields for a thread's grants, which a token and a schedule both have.

import { get } from "./api.js";
import { h } from "./dom.js";
import { checkbox, countField, field, nameField } from "./ui.js";
import { splitList } from "./format.js";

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

export async function grantFields() {
  const { allow_workspace } = (await get("/settings")).values.tokens;
  /** @param {[string, string]} capability */
  const choice = ([name, label]) =>
    checkbox(label, name, name === "browser", { disabled: WORKSPACE.includes(name) && !allow_workspace });
  return [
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

    h(
      "div.pair",
      countField("At most this often", "allow_times", { placeholder: "No limit" }),
      nameField("Project", "project", { value: "default" }),
    ),
    checkbox("Ask me before it types or chooses anything", "ask_always"),
    checkbox("Read-only: refuse every change that would ask", "read_only"),
  ];
}

/** @param {import("./ui.js").Fields} fields */
export function grantsOf(fields) {
  const { sites, test_sites, project } = fields;
  const can = Object.keys(CAPABILITIES).filter((name) => fields[name]);
  if (!can.length) throw new Error("Choose at least one thing that it can do.");
  return {
    can,
    project,
    sites: splitList(sites),
    test_sites: splitList(test_sites),
    allow: Object.keys(EFFECTS).filter((effect) => fields[`allow_${effect}`]),
    allow_times: fields.allow_times ? Number(fields.allow_times) : null,
    read_only: !!fields.read_only,
    ask_always: !!fields.ask_always,
  };
}
