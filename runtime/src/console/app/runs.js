// Delegated runs: the list, and each run's steps, report and evidence.

import { get, post, remove } from "./api.js";
import { h, redraw } from "./dom.js";
import { exportButton } from "./export.js";
import { cardOf, primaryTab } from "./live_state.js";
import { download, fetchOutput } from "./records.js";
import { badge, button, chips, empty, heading, linkButton, loaded, smallButton, snippet, table } from "./ui.js";
import { ago, shortUrl, pluralize, capitalize, spaced } from "./format.js";

/** @import { Run, Screen } from "./types.js" */
/** @typedef {{run: Run, actions: {words: string, error: string | null}[]}} Progress */

/** @type {Record<string, string>} */
const TONES = { queued: "", running: "good pulse", waiting: "warn", done: "good", cancelled: "" };

/** @param {{status: string}} run */
export const statusBadge = ({ status }) => badge(capitalize(spaced(status)), TONES[status] ?? "bad");

/** @param {Run} run */
export const stepsUsed = ({ steps, max_steps }) => `${steps} of ${pluralize(max_steps, "step")}`;

/** @returns {Screen} */
function listScreen() {
  const list = loaded(/** @returns {Promise<Run[]>} */ () => get("/runs"), 1500);
  /** @param {Run} run */
  const row = (run) => ({
    key: run.id,
    cells: [
      h("a", { href: `#/runs/${run.id}` }, run.goal),
      run.agent,
      statusBadge(run),
      h("span.when", stepsUsed(run)),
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
      all.length ? table(["Task", "Agent", "Status", "Used", "Started"], all.toReversed().map(row)) : none(),
    ),
  ];
  return { view, close: list.close };
}

/** @param {string} id @returns {Screen} */
function detailScreen(id) {
  // To a run that is not over, a status that it cannot have is news, so the answer comes at once.
  const progress = loaded(
    /** @returns {Promise<Progress>} */ () => post(`/runs/${id}/follow`, { status: "done" }),
    1500,
  );
  /** An empty address is one that is on its way, and null a file that is gone. @type {Map<string, string | null>} */
  const pictures = new Map();

  /** @param {string | null} path @param {string} label */
  function evidence(path, label) {
    if (!path) return null;
    const [thread, name] = path.split("/").slice(-2);
    if (!pictures.has(path)) {
      pictures.set(path, "");
      const shown = fetchOutput(thread, name).then(URL.createObjectURL, () => null);
      shown.then((address) => pictures.set(path, address)).then(redraw);
    }
    const src = pictures.get(path);
    const save = smallButton("Download", async () => download(await fetchOutput(thread, name), name));
    return h(
      "section.panel.padded",
      h("div.top", h("h2", label), src && save),
      src && h("div.evidence", h("img", { src, alt: label })),
      src === null && h("p.muted", "This file is no longer kept."),
    );
  }

  /** @param {Progress} progress */
  function body({ run, actions }) {
    const [card, isOver] = [cardOf(run.thread), !["queued", "running", "waiting"].includes(run.status)];
    const tab = card && primaryTab(card);
    const facts = [
      run.agent,
      run.model,
      stepsUsed(run),
      run.tokens && pluralize(run.tokens, "token"),
      ago(run.started),
    ];
    /** @param {Progress["actions"][number]} action */
    const step = ({ words, error }) => h("li", words, " ", error && h("span.outcome.bad", spaced(error)));
    return [
      heading(
        `Run ${run.id}`,
        facts.filter(Boolean).join(" · "),
        statusBadge(run),
        tab && linkButton("Watch", `/tabs/${tab.id}`),
        run.sites.length > 0 && exportButton(run.id),
        !isOver && button("Cancel run", () => remove(`/runs/${id}`).then(progress.reload)),
      ),
      h(
        "div.halves",
        h(
          "section.panel.padded",
          h("h2", run.goal),
          run.summary && [h("h3", isOver ? "Report" : "Last said"), h("p.report", run.summary)],
          run.messages.length > 0 && [h("h3", "Messages"), run.messages.map((text) => h("p.report", text))],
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
