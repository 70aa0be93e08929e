// Schedules: when each runs next, how its last run went, and what it has to tell.

import { get, post, remove } from "./api.js";
import { h } from "./dom.js";
import { confirmFirst } from "./modal.js";
import { statusBadge } from "./runs.js";
import { badge, empty, heading, linkButton, loaded, smallButton, snippet, table, toast } from "./ui.js";
import { ago, capitalize, formatDate, within } from "./format.js";

/** @import { Screen } from "./types.js" */
/**
 * @typedef {object} Schedule
 * @property {string} name
 * @property {string} agent
 * @property {string} goal
 * @property {{every?: string, cron?: string, timezone?: string}} when
 * @property {string} state
 * @property {string | null} reason
 * @property {string | null} next
 * @property {string | null} run
 * @property {string | null} approval
 * @property {{id: string | null, status: string, started: string, summary: string, messages: string[]} | null} last
 */

/** @type {Record<string, string>} */
const TONES = { running: "good pulse", waiting: "warn", held: "warn", paused: "warn" };

/** @param {Schedule} schedule */
function stateView({ state, reason, run, approval }) {
  const label = badge(capitalize(state), TONES[state]);
  return [run ? h("a", { href: `#/runs/${run}` }, label) : label, reason && h("div.muted", capitalize(reason))].concat(
    approval ? h("div", linkButton("Answer", `/approvals/${approval}`, { class: "small primary" })) : [],
  );
}

/** @param {Schedule} schedule */
function lastRunView({ last }) {
  if (!last) return h("span.muted", "None yet");
  const when = last.id ? h("a.when", { href: `#/runs/${last.id}` }, ago(last.started)) : ago(last.started);
  const said = last.id ? last.messages.at(-1) : last.summary;
  return [h("div", statusBadge(last), " ", when), said && h("div.muted", said)];
}

/** @returns {Screen} */
export function schedulesScreen() {
  const list = loaded(/** @returns {Promise<Schedule[]>} */ () => get("/schedules"), 1500);

  /** @param {Schedule} schedule */
  function row(schedule) {
    const { name, agent, goal, when, state, next, run } = schedule;
    /** @param {string} label @param {string} verb */
    const command = (label, verb) =>
      smallButton(label, () => post(`/schedules/${name}/${verb}`, {}).then(list.reload), `${label}: ${name}`);
    async function removeIt() {
      await remove(`/schedules/${name}`);
      toast(`Removed ${name}.`);
      await list.reload();
    }
    const warning = "Its notes are deleted, and a run that is under way is cancelled.";
    return {
      key: name,
      cells: [
        [h("div", h("b", name), " ", h("span.muted", agent)), goal],
        when.every ? `Every ${when.every}` : [h("code.when", when.cron), h("div.muted", when.timezone)],
        stateView(schedule),
        next && h("span.when", { title: formatDate(next) }, within(next)),
        lastRunView(schedule),
        [
          !run && command("Run now", "run"),
          state === "paused" ? command("Resume", "resume") : command("Pause", "pause"),
          smallButton("Remove", () => confirmFirst(`Remove ${name}?`, warning, "Remove", removeIt), `Remove: ${name}`),
        ],
      ],
    };
  }

  const none = () =>
    empty(
      "schedules",
      "No schedules yet",
      "A schedule is a goal that a model works on again and again, with no one there:",
      snippet(`tabherd schedules add bill "Download the new bill" --cron "0 7 * * *" --site bank.example`),
    );
  const columns = ["Schedule", "When", "State", "Next run", "Last run", ""];
  const view = () => [
    heading("Schedules", "They run for as long as the daemon does."),
    list.show((all) => (all.length ? table(columns, all.map(row)) : none())),
  ];
  return { view, close: list.close };
}
