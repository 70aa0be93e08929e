// Schedules: when each runs next, how its last run went, and what it has to tell.

import { threadView } from "./activity.js";
import { agentField } from "./agents.js";
import { get, post, remove } from "./api.js";
import { h } from "./dom.js";
import { grantFields, grantsOf } from "./grants.js";
import { ask, confirmFirst } from "./modal.js";
import { statusBadge } from "./runs.js";
import {
  badge,
  button,
  empty,
  field,
  folded,
  heading,
  linkButton,
  loaded,
  nameField,
  smallButton,
  snippet,
  table,
  textBox,
  toast,
} from "./ui.js";
import { ago, capitalize, formatDate, within } from "./format.js";

/** @import { Screen } from "./types.js" */
/**
 * @typedef {object} Schedule
 * @property {string} name
 * @property {string} agent
 * @property {string} thread
 * @property {string} goal
 * @property {string[]} notes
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

const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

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

/** @param {() => unknown} then */
const askForSchedule = async (then) =>
  ask({
    title: "New schedule",
    verb: "Add schedule",
    body: [
      h("div.pair", nameField("Name", "name"), agentField()),
      textBox("Goal", "goal", { required: true }),
      h(
        "div.pair",
        field("Every", "every", { placeholder: "6h" }),
        field("Cron times", "cron", { placeholder: "0 7 * * *", hint: `In ${TIME_ZONE}.` }),
        field("Start address (optional)", "url", { inputmode: "url" }),
        nameField("Flow (optional)", "flow", { required: false }),
      ),
      await grantFields(),
    ],
    async submit(fields) {
      const { name, agent, goal, every, cron, url, flow } = fields;
      if (!every === !cron) throw new Error("Fill in either “Every” or “Cron times”.");
      const when = every ? { every } : { cron, timezone: TIME_ZONE };
      const order = { goal, url: url || null, flow: flow || null };
      await post("/schedules", { name, agent, when, order, grants: grantsOf(fields) });
      await then();
    },
  });

/** @returns {Screen} */
export function schedulesScreen() {
  const list = loaded(/** @returns {Promise<Schedule[]>} */ () => get("/schedules"), 1500);

  /** @param {Schedule} schedule */
  function row(schedule) {
    const { name, agent, thread, goal, notes, when, state, next, run } = schedule;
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
        [
          h("div", h("b", name)),
          h("div", goal),
          h("small", threadView(agent, thread)),
          notes.length > 0 &&
            folded(
              "Its notes",
              notes.map((note) => h("p.report", note)),
            ),
        ],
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
    heading(
      "Schedules",
      "They run for as long as the daemon does.",
      button("New schedule", () => askForSchedule(list.reload), { class: "primary" }),
    ),
    list.show((all) => (all.length ? table(columns, all.map(row)) : none())),
  ];
  return { view, close: list.close };
}
