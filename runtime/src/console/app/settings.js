// Settings. Each change is written to settings.toml at once, and the file's comments are kept.

import { get, post } from "./api.js";
import { h, redraw } from "./dom.js";
import { liveState } from "./live_state.js";
import { confirmFirst } from "./modal.js";
import { attempt, button, empty, heading, loaded, reasonOf, searchBox, toast } from "./ui.js";

/** @import { Screen } from "./types.js" */
/** @typedef {[key: string, label: string, about: string]} Setting */
/** @typedef {{values: any, defaults: any, file: string}} Shown */

/** @type {Record<string, Setting[]>} */
const GROUPS = {
  "This machine": [
    ["browser.enabled", "Browser", "Off closes every tab and takes the browser tools from every agent."],
    [
      "browser.allow_connect",
      "Let agents ask for your own browser",
      "They may ask to use a Chrome or Edge that is already running.",
    ],
    ["browser.follow_links", "Follow links", "Pages may lead an agent to public sites that it was not granted."],
    ["computer.enabled", "Computer use", "Agents may ask to work the apps on this desktop. Off takes every app back."],
    [
      "tokens.allow_workspace",
      "Workspace tools for tokens",
      "A token may be granted delegation and the other workspace tools.",
    ],
  ],
  Projects: [],
  Pages: [
    ["browser.viewport", "Viewport", "The size of a new tab: WIDTHxHEIGHT, large, small, tablet or mobile."],
    ["browser.screenshot_quality", "Screenshot quality", "From 1 to 100."],
    ["browser.include_image", "A screenshot with every action", "Costs the model more tokens."],
    ["browser.max_tabs", "Tabs for each thread", "How many may be open at once."],
    ["browser.idle_close", "Park idle tabs after", "Such as 15m. A parked tab reopens when it is next used."],
  ],
  "Which browser": [
    ["browser.executable", "Browser executable", "Left empty: a headless shell, else Chrome, Chromium or Edge."],
    ["browser.headed", "Show its windows", "For a browser that Tabherd starts on a desktop."],
    [
      "browser.remote",
      "Remote browser",
      "The debugging address of a running browser. Every agent then works in it, with its sign-ins.",
    ],
    ["browser.proxy", "Proxy", "Such as http://proxy:3128."],
  ],
  "Approvals and records": [
    ["approvals.timeout", "Time to answer", "No answer by then is a no."],
    ["approvals.unattended_timeout", "Time to answer a schedule", "Such as 24h or 3d. Its run waits meanwhile."],
    ["approvals.desktop_notifications", "Desktop notifications", "One for each request, on the daemon's machine."],
    [
      "audit.keep_for",
      "Keep the audit log for",
      "Such as 30d. A shorter time counts for new records, and erases none that are there.",
    ],
  ],
};

/** @param {any} settings @param {string} key */
function valueAt(settings, key) {
  const value = key.split(".").reduce((table, name) => table?.[name], settings);
  // A project that the file does not name is switched on.
  return value === undefined && key.startsWith("projects.") ? true : (value ?? "");
}

/** @param {string} key @param {unknown} value */
const write = (key, value) => post("/settings", { key, value: String(value) });

/** @param {Shown} shown @returns {[string, Setting[]][]} */
function groups({ values }) {
  const names = new Set([
    "default",
    ...Object.keys(values.projects),
    ...liveState.cards.map((card) => card.grants.project),
  ]);
  /** @type {Setting[]} */
  const projects = [...names].map((name) => [
    `projects.${name}.browser`,
    `Browser for ${name}`,
    "Off closes that project's tabs.",
  ]);
  return Object.entries({ ...GROUPS, Projects: projects });
}

/** @returns {Screen} */
export function settingsScreen() {
  const settings = loaded(/** @returns {Promise<Shown>} */ () => get("/settings"));
  let search = "";
  /** What became of the last thing done with each key. @type {Map<string, {text: string, tone: string}>} */
  const outcomes = new Map();
  /** How often the defaults were restored. Each time the fields are made anew, without what was typed in them. */
  let restorations = 0;

  /** @param {string} key @param {() => Promise<string>} work */
  async function report(key, work) {
    const outcome = await work().then(
      (text) => ({ text, tone: "good" }),
      (error) => ({ text: reasonOf(error), tone: "bad" }),
    );
    outcomes.set(key, outcome);
    await settings.reload();
  }

  /** @param {Shown} shown @param {Setting} setting */
  function row({ values }, [key, label, about]) {
    const [value, outcome] = [valueAt(values, key), outcomes.get(key)];
    const isSwitch = typeof value === "boolean";
    /** @param {{target: HTMLInputElement}} event */
    function onchange({ target }) {
      const wanted = isSwitch ? target.checked : target.value.trim();
      /** @param {Error} error @returns {never} */
      function refused({ message }) {
        throw new Error(`Not saved: ${message}. ${value === "" ? "It is still empty" : `It is still ${value}`}.`);
      }
      const change = () => report(key, () => write(key, wanted).then(() => "Saved", refused));
      // A switch shows what is in force, so it moves when the daemon has agreed.
      if (isSwitch) target.checked = value;
      if (wanted !== false || !/^browser\.enabled$|^projects\./.test(key)) attempt(change);
      else
        confirmFirst(`Switch off: ${label}?`, "Its open tabs close, and its calls and runs end.", "Switch off", change);
    }
    // Leaving this field to test it must not send every agent there.
    const isRemote = key === "browser.remote";
    const input = () => /** @type {HTMLInputElement} */ (document.getElementById(key));
    const test = async () => `Found ${(await post("/remote/test", { address: input().value })).browser}`;
    const kind = isSwitch
      ? { type: "checkbox", role: "switch", checked: value }
      : { value: String(value), autocomplete: "off", spellcheck: "false" };
    return h(
      "li",
      { key: `${key} ${restorations}` },
      h(
        "div",
        h("label", { for: key }, label),
        h("p.muted", { id: `${key}-about` }, about),
        h("p.outcome", { role: "status", class: outcome?.tone }, outcome?.text),
      ),
      h(
        "div.actions",
        h("input", { id: key, "aria-describedby": `${key}-about`, onchange: isRemote ? undefined : onchange, ...kind }),
        isRemote && [
          button("Test connection", () => report(key, test)),
          button("Save", () => onchange({ target: input() })),
        ],
      ),
    );
  }

  /** @param {Shown} shown */
  function restore(shown) {
    const all = groups(shown).flatMap(([, group]) => group);
    const changed = all.filter(([key]) => valueAt(shown.values, key) !== valueAt(shown.defaults, key));
    async function reset() {
      for (const [key] of changed) await write(key, valueAt(shown.defaults, key));
      await settings.reload();
      outcomes.clear();
      restorations++;
      toast("Every setting here has its default.");
    }
    if (!changed.length) return reset();
    confirmFirst(
      "Restore the defaults?",
      `This resets: ${changed.map(([, label]) => label).join("; ")}.`,
      "Restore",
      reset,
    );
  }

  /** @param {string} text */
  function onSearch(text) {
    search = text.trim().toLowerCase();
    redraw();
  }

  /** @param {Shown} shown */
  function body(shown) {
    const sections = groups(shown).flatMap(([title, group]) => {
      const found = group.filter((setting) => `${title} ${setting.join(" ")}`.toLowerCase().includes(search));
      const rows = found.map((setting) => row(shown, setting));
      return rows.length ? h("section.panel.padded", { key: title }, h("h2", title), h("ul.rows.settings", rows)) : [];
    });
    return [
      sections.length ? sections : empty("settings", "No setting here matches"),
      h(
        "div.top",
        h("p.muted", "These and the rest are in ", h("code", shown.file)),
        button("Restore defaults", () => restore(shown)),
      ),
    ];
  }

  const view = () => [
    heading("Settings", "A change is in force at once, with no restart.", searchBox("Search the settings", onSearch)),
    settings.show(body),
  ];
  return { view, close: settings.close };
}
