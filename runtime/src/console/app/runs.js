// Delegated runs: the list, and each run's steps, report and evidence.

import { outcomeView, reviewPath } from "./activity.js";
import { get, remove } from "./api.js";
import { headline } from "./approvals.js";
import { h, redraw } from "./dom.js";
import { exportButton } from "./export.js";
import { flowLink } from "./flows.js";
import { cardOf, liveState, primaryTab } from "./live_state.js";
import { confirmFirst } from "./modal.js";
import { downloadButton, fetchOutput } from "./records.js";
import { resultView } from "./run_result.js";
import { badge, button, chips, definitions, empty, heading, linkButton, loaded, snippet, table } from "./ui.js";
import { ago, capitalize, formatDuration, pluralize, shortUrl, spaced, sum } from "./format.js";

/** @import { Content } from "./dom.js" */
/** @import { Run, Screen } from "./types.js" */
/** @typedef {{goal: string, run: Run, actions: {words: string, error: string | null, refusal?: string}[]}} Progress */

/** @type {Record<string, string>} */
const TONES = { queued: "", running: "good pulse", waiting: "warn", done: "good", cancelled: "" };

/** @param {{status: string}} run */
export const statusBadge = ({ status }) => badge(capitalize(spaced(status)), TONES[status] ?? "bad");

/** @param {Run} run */
export const stepsUsed = ({ steps, max_steps }) => `${steps} of ${pluralize(max_steps, "step")}`;

/** Why a run is not going on, and where a person sees to that. @param {Run} run
 * @returns {{reason: string, link?: Content} | undefined} */
function holdUp({ id, status, thread }) {
  if (status === "queued") return { reason: "It starts when another run has ended." };
  if (status !== "waiting") return undefined;
  /** @param {string} label @param {string} path */
  const link = (label, path) => linkButton(label, path, { class: "attention small", "aria-label": `${label} ${id}` });
  const approval = liveState.approvals.find((open) => open.thread === thread);
  if (approval)
    return { reason: `It waits for your answer: ${headline(approval)}`, link: link("Review", reviewPath(approval)) };
  const card = cardOf(thread);
  if (card?.stopped) return { reason: "Its agent is stopped.", link: link("Show", "/wall") };
  const held = card?.tabs.find(({ state }) => state === "human");
  return held && { reason: "You have its tab. It goes on when you resume.", link: link("Show", `/tabs/${held.id}`) };
}

/** @param {Run} run */
function holdUpView(run) {
  const found = holdUp(run);
  return found && h("div.notice.top", { class: found.link && "warn" }, h("span", found.reason), found.link);
}

/** What became of its flow. Only a thread that is still there says whose project that is. @param {Run} run */
function flowView({ flow, owner }) {
  if (!flow) return null;
  const project = cardOf(owner)?.grants.project;
  const name = project && !["learning", "not_saved"].includes(flow.status) ? flowLink(project, flow.name) : flow.name;
  return [
    h("h3", "Flow"),
    h("p", name, `: ${spaced(flow.status)}`),
    flow.notes.map((note) => h("p.muted", capitalize(note))),
  ];
}

/** @param {Run[]} runs */
function usageOf(runs) {
  const kinds = /** @type {const} */ (["input_tokens", "cached_tokens", "output_tokens"]);
  const [input, cached, output] = kinds.map((kind) => sum(runs.map(({ usage }) => usage[kind])).toLocaleString());
  return `${input} input tokens (${cached} cached), ${output} output`;
}

/** @param {string} path An output's. @returns {[thread: string, name: string]} */
const outputAt = (path) => /** @type {[string, string]} */ (path.split("/").slice(-2));

/** @param {Run["files"][number]} file */
const fileRow = ({ name, path }) => h("li", h("span", name), downloadButton(...outputAt(path)));

/** @returns {Screen} */
function listScreen() {
  const list = loaded(/** @returns {Promise<Run[]>} */ () => get("/runs"), 1500);
  /** @param {Run} run */
  const row = (run) => ({
    key: run.id,
    cells: [
      [h("a.goal", { href: `#/runs/${run.id}` }, run.goal), holdUpView(run)],
      run.agent,
      statusBadge(run),
      [h("div.when", stepsUsed(run)), h("div.when", pluralize(run.tokens, "token"))],
      h("span.when", ago(run.started)),
    ],
  });
  const none = () =>
    empty(
      "runs",
      "No runs yet",
      "A run is a goal that a model works on by itself. An agent can delegate one, and so can you:",
      snippet('tabherd run "Find the price of the lamp" --test-site local'),
    );
  const view = () => [
    heading("Runs", "Work that was handed to a model, newest first."),
    list.show((all) =>
      all.length
        ? [
            table(["Goal", "Agent", "Status", "Used", "Started"], all.toReversed().map(row)),
            h("p.muted", `In all: ${usageOf(all)}.`),
          ]
        : none(),
    ),
  ];
  return { view, close: list.close };
}

/** @param {string} id @returns {Screen} */
function detailScreen(id) {
  const progress = loaded(/** @returns {Promise<Progress>} */ () => get(`/runs/${id}`), 1500);
  /** An empty address is one that is on its way, and null a file that is gone. @type {Map<string, string | null>} */
  const pictures = new Map();

  /** @param {string | null} path @param {string} label */
  function evidence(path, label) {
    if (!path) return null;
    const [thread, name] = outputAt(path);
    if (!pictures.has(path)) {
      pictures.set(path, "");
      const shown = fetchOutput(thread, name).then(URL.createObjectURL, () => null);
      shown.then((address) => pictures.set(path, address)).then(redraw);
    }
    const src = pictures.get(path);
    return h(
      "section.panel.padded",
      h("div.top", h("h2", label), src && downloadButton(thread, name)),
      src && h("div.evidence", h("img", { src, alt: label })),
      src === null && h("p.muted", "This file is no longer kept."),
    );
  }

  /** @param {Progress} progress */
  function body({ goal, run, actions }) {
    const [card, isOver] = [cardOf(run.thread), !["queued", "running", "waiting"].includes(run.status)];
    const tab = card && primaryTab(card);
    const facts = [
      run.agent,
      run.model,
      stepsUsed(run),
      `started ${ago(run.started)}`,
      isOver && run.ended && `took ${formatDuration((run.ended - run.started) / 1000)}`,
    ];
    /** @param {Progress["actions"][number]} action */
    const step = ({ words, error, refusal }) =>
      h("li", words, " ", outcomeView(error), refusal && h("div.muted", refusal));
    const cancel = () =>
      confirmFirst(`Cancel ${id}?`, "It cannot be taken up again. What it has done stays done.", "End the run", () =>
        remove(`/runs/${id}`).then(progress.reload),
      );
    const vars = Object.entries(run.vars);
    return [
      heading(
        `Run ${run.id}`,
        facts.filter(Boolean).join(" · "),
        statusBadge(run),
        tab && linkButton("Watch", `/tabs/${tab.id}`),
        linkButton("History", `/history/${run.thread}`),
        run.sites.length > 0 && exportButton(run.id),
        !isOver && button("Cancel run", cancel),
      ),
      holdUpView(run),
      resultView(id, run.result),
      h(
        "div.halves",
        h(
          "section.panel.padded",
          h("h2", "Goal"),
          h("p.report", goal),
          vars.length > 0 && definitions(vars),
          run.summary && [h("h3", isOver ? "Report" : "Last said"), h("p.report", run.summary)],
          run.messages.length > 0 && [h("h3", "Messages"), run.messages.map((text) => h("p.report", text))],
          !!run.notes?.length && [h("h3", "Its notes"), run.notes.map((note) => h("p.report", note))],
          flowView(run),
          run.files.length > 0 && [h("h3", "Files"), h("ul.rows", run.files.map(fileRow))],
          run.tokens > 0 && [h("h3", "Usage"), h("p", usageOf([run]))],
          run.url && [h("h3", "Last address"), h("p", run.url)],
          run.sites.length > 0 && [h("h3", "Sites visited"), chips(run.sites.map(shortUrl))],
          actions.length > 0 && [h("h3", "Steps"), h("ol.numbered", actions.map(step))],
        ),
        h("div.beside", evidence(run.screenshot, "The last page"), evidence(run.recording, "Recording")),
      ),
    ];
  }

  function close() {
    progress.close();
    for (const address of pictures.values()) URL.revokeObjectURL(address ?? "");
  }
  return { view: () => progress.show(body), close };
}

/** @param {string} id */
export const runsScreen = (id) => (id ? detailScreen(id) : listScreen());
