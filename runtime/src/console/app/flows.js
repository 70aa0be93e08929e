// A project's saved flows, and the steps of each.

import { get, remove } from "./api.js";
import { h } from "./dom.js";
import { confirmFirst } from "./modal.js";
import { projectChooser } from "./projects.js";
import { download } from "./records.js";
import { badge, button, empty, errorNotice, heading, loaded, smallButton, snippet, table, toast } from "./ui.js";
import { capitalize, pluralize, shortUrl } from "./format.js";

/** @import { Screen } from "./types.js" */
/**
 * @typedef {object} Flow
 * @property {string} name
 * @property {string | null} goal
 * @property {string | null} url
 * @property {boolean} reads_only
 * @property {boolean} needs_model
 * @property {string[]} steps
 * @property {string | null} problem
 */

/** Each look reads every file. */
const REFRESH_INTERVAL = 10_000;

/** @param {string} project @param {string} name */
export const flowLink = (project, name) => h("a", { href: `#/flows/${project}/${name}` }, name);

/** @param {Flow} flow */
const badges = ({ reads_only, needs_model, problem }) =>
  problem
    ? badge("Broken", "bad")
    : [
        reads_only ? badge("Only reads", "good") : badge("May change things", "warn"),
        needs_model && badge("Needs a model"),
      ];

/** @param {string} project @param {string} name @param {() => unknown} then */
const askToDelete = (project, name, then) =>
  confirmFirst(`Delete ${name}?`, "Its next run needs a model to work the goal out again.", "Delete flow", async () => {
    await remove(`/projects/${project}/flows/${name}`);
    toast(`Deleted ${name}.`);
    await then();
  });

/** @param {string} project @returns {Screen} */
function listScreen(project) {
  const chooser = projectChooser(project, "flows");
  const list = loaded(/** @returns {Promise<Flow[]>} */ () => get(`/projects/${project}/flows`), REFRESH_INTERVAL);
  /** @param {Flow} flow */
  const row = (flow) => ({
    key: flow.name,
    cells: [
      h("b", flowLink(project, flow.name)),
      flow.problem ?? flow.goal ?? h("span.muted", "Any"),
      !flow.problem && flow.steps.length,
      h("span.chips", badges(flow)),
      smallButton("Delete", () => askToDelete(project, flow.name, list.reload), `Delete ${flow.name}`),
    ],
  });
  const none = () =>
    empty(
      "flows",
      "No flows yet",
      "A model works a goal out once, and later runs replay its steps:",
      snippet('tabherd run "Find the price of the lamp" --flow price --test-site local'),
    );
  const view = () => [
    heading("Flows", `Runs that the project "${project}" has saved for replaying.`, chooser.view()),
    list.show((all) => (all.length ? table(["Flow", "Goal", "Steps", "Kind", ""], all.map(row)) : none())),
  ];
  return { view, close: () => [chooser, list].forEach((part) => part.close()) };
}

/** @param {string} project @param {string} name @returns {Screen} */
function detailScreen(project, name) {
  const shown = loaded(
    /** @returns {Promise<Flow & {text: string | null}>} */ () => get(`/projects/${project}/flows/${name}`),
  );
  const leave = () => location.replace(`#/flows/${project}`);

  /** @param {Flow & {text: string | null}} flow */
  function body(flow) {
    const { goal, url, steps, problem, text } = flow;
    const facts = [url && shortUrl(url), !problem && pluralize(steps.length, "step")].filter(Boolean);
    /** @param {string} step */
    const stepView = (step) => h("li", capitalize(step));
    return [
      heading(
        `Flow ${name}`,
        [h("a", { href: `#/flows/${project}` }, project), facts.map((fact) => ` · ${fact}`)],
        badges(flow),
        text && button("Download", () => download(new Blob([text]), `${name}.toml`)),
        button("Delete", () => askToDelete(project, name, leave)),
      ),
      problem && errorNotice(problem),
      !problem &&
        h(
          "section.panel.padded",
          goal && [h("h2", "Goal"), h("p.report", goal)],
          steps.length > 0 && [h("h2", "Steps"), h("ol.numbered", steps.map(stepView))],
          !goal && !steps.length && h("p.muted", "It only reads its first page."),
        ),
      text && h("section.panel.padded", h("h2", "Its file"), snippet(text)),
    ];
  }
  return { view: () => shown.show(body), close: shown.close };
}

/** @param {string} project @param {string} name */
export const flowsScreen = (project, name) => (name ? detailScreen(project, name) : listScreen(project || "default"));
