// One task of a board: what it says, how it is linked, what became of it, and what a person can do to it.

import { get, post, remove, request } from "./api.js";
import { h } from "./dom.js";
import { ask, confirmFirst } from "./modal.js";
import {
  badge,
  button,
  checkbox,
  field,
  heading,
  labelled,
  linkButton,
  loaded,
  offerUndo,
  searchBox,
  smallButton,
  textBox,
  toast,
} from "./ui.js";
import { formatDate } from "./format.js";

/** @import { Screen } from "./types.js" */
/**
 * @typedef {object} TaskCard
 * @property {string} id
 * @property {string} title
 * @property {keyof typeof STATES} state
 * @property {number} priority
 * @property {boolean} archived
 * @property {{agent: string, thread: string} | null} claimed_by
 * @property {string[]} waits_for
 * @property {string | null} approval
 * @property {number} comment_count
 */
/**
 * @typedef {object} Links
 * @property {string} description
 * @property {boolean} needs_approval
 * @property {string[]} depends_on
 * @property {TaskCard[]} dependencies
 * @property {TaskCard[]} needed_by
 * @property {{at: string, by: string, text: string}[]} comments
 * @property {string[]} history
 */
/** @typedef {TaskCard & Links} Task */

const STATES = {
  needs_approval: ["Needs approval", "warn"],
  blocked: ["Blocked", ""],
  denied: ["Denied", "bad"],
  ready: ["Ready", "you"],
  claimed: ["In progress", "good pulse"],
  done: ["Done", "good"],
};
/** In each state. */
const MAX_OFFERED_TASKS = 1000;
/** What the name of a dependency's checkbox begins with. */
const DEPENDS_ON = "depends_on:";
export const PRIORITIES = ["Urgent", "High", "Normal", "Low"];

/** @param {TaskCard} task */
export const stateBadge = ({ state, archived }) =>
  archived && state === "ready" ? badge("Unfinished") : badge(STATES[state][0], STATES[state][1]);

/** @param {string} project @param {TaskCard} task */
export const taskLink = (project, { id, title }) => h("a", { href: `#/tasks/${project}/${id}` }, title || id);

/** @param {string} project @param {string} id */
const pathOf = (project, id) => `/projects/${project}/tasks/${id}`;

/** @param {string} project @param {string} id @param {object} edit */
export const change = (project, id, edit) => request("PATCH", pathOf(project, id), edit);

/** A checkbox for each task that `task` could depend on, those that it does first.
 * @param {string} project @param {Task} [task] */
async function dependencyPicker(project, task) {
  /** @type {{tasks: TaskCard[]}} */
  const { tasks } = await get(`/projects/${project}/tasks?limit=${MAX_OFFERED_TASKS}`);
  const chosen = task?.depends_on ?? [];
  const titles = new Map([...tasks, ...(task?.dependencies ?? [])].map(({ id, title }) => [id, title]));
  const ids = [...new Set([...chosen, ...titles.keys()])].filter((id) => id !== task?.id);
  /** @param {string} id */
  const choice = (id) =>
    checkbox(`${id} ${titles.get(id) ?? "(not on the board)"}`, DEPENDS_ON + id, chosen.includes(id));
  /** @param {string} text */
  function narrow(text) {
    for (const label of document.querySelectorAll(".picker label"))
      label.toggleAttribute("hidden", !label.textContent?.toLowerCase().includes(text.trim().toLowerCase()));
  }
  return (
    ids.length > 0 &&
    h(
      "fieldset.picker",
      h("legend", "Depends on"),
      searchBox("Search the other tasks", narrow),
      h("div", ids.map(choice)),
    )
  );
}

/** Adds a task, or with `task` edits it. @param {string} project @param {() => unknown} then @param {Task} [task] */
export async function askForTask(project, then, task) {
  /** @param {string} name @param {number} at */
  const option = (name, at) => h("option", { value: String(at), selected: at === (task?.priority ?? 2) }, name);
  ask({
    title: task ? `Edit ${task.id}` : "New task",
    verb: task ? "Save" : "Add task",
    body: [
      field("Title", "title", { required: true, value: task?.title }),
      textBox("Description", "description", { value: task?.description }),
      labelled("Priority", h("select", { name: "priority" }, PRIORITIES.map(option))),
      await dependencyPicker(project, task),
      checkbox("Needs approval before it starts", "needs_approval", task?.needs_approval),
    ],
    async submit({ title, description, priority, needs_approval, ...ticked }) {
      const depends_on = Object.keys(ticked).map((name) => name.slice(DEPENDS_ON.length));
      const all = { title, description, priority: +priority, depends_on };
      const entries = Object.entries({ ...all, needs_approval: !!needs_approval });
      // What was not touched is not sent, since an agent may have changed it meanwhile.
      const before = new Map(Object.entries(task ?? {}));
      const edit = Object.fromEntries(entries.filter(([name, value]) => `${value}` !== `${before.get(name)}`));
      await (task ? change(project, task.id, edit) : post(`/projects/${project}/tasks`, { ...edit, title }));
      await then();
    },
  });
}

/** @param {string} project @param {string} id @param {() => unknown} then */
export async function askToDelete(project, id, then) {
  /** @type {Task} */
  const { title, state, needed_by } = await get(pathOf(project, id));
  const freed = state === "done" ? [] : needed_by.filter((other) => other.state !== "done").map((other) => other.id);
  const effect = freed.length ? ` It is unfinished, and ${freed.join(", ")} will no longer wait for it.` : "";
  const loss = `"${title}" goes with its comments and history, and cannot be restored.`;
  confirmFirst(`Delete ${id}?`, loss + effect, "Delete for good", async () => {
    await remove(pathOf(project, id));
    toast(`Deleted ${id}.`);
    await then();
  });
}

/** A person may have written anything for a time. @param {string} time */
const when = (time) => h("span.when", Date.parse(time) ? formatDate(time) : time);

/** @param {string} event */
function eventView(event) {
  const [, time = "", words] = /^(?:(\d{4}-\S+) )?(.*)$/s.exec(event) ?? [];
  return h("li", h("span", words), when(time));
}

/** @param {string} project @param {string} id @returns {Screen} */
export function taskScreen(project, id) {
  const shown = loaded(/** @returns {Promise<Task>} */ () => get(pathOf(project, id)), 1500);
  /** @param {object} edit */
  const changing = (edit) => () => change(project, id, edit).then(shown.reload);
  /** @param {string} done @param {object} edit @param {object} undo */
  const undoably = (done, edit, undo) => () => changing(edit)().then(() => offerUndo(done, changing(undo)));
  /** @param {string} agent */
  const release = (agent) =>
    confirmFirst(
      `Release ${id}?`,
      `${agent} loses it, and any agent may take it.`,
      "Release",
      changing({ status: "open" }),
    );
  const comment = () =>
    ask({
      title: `Comment on ${id}`,
      verb: "Add comment",
      body: textBox("For whoever works on it", "comment"),
      submit: (fields) => changing(fields)(),
    });

  /** @param {Task} task */
  function actions(task) {
    const { claimed_by } = task;
    const review = task.approval && linkButton("Review", `/approvals/${task.approval}`, { class: "attention" });
    if (task.archived) {
      const leave = () => (location.hash = `#/archived/${project}`);
      return [
        review,
        button("Restore", changing({ archived: false })),
        button("Delete", () => askToDelete(project, id, leave)),
      ];
    }
    return [
      review,
      task.state === "denied" && button("Ask again", changing({ needs_approval: true })),
      claimed_by && button("Release", () => release(claimed_by.agent)),
      task.state === "done"
        ? button("Reopen", changing({ status: "open" }))
        : button("Mark done", undoably(`Marked ${id} done.`, { status: "done" }, { status: "open" })),
      button("Edit", () => askForTask(project, shown.reload, task)),
      button("Archive", undoably(`Archived ${id}.`, { archived: true }, { archived: false })),
    ];
  }

  /** @param {TaskCard} card */
  const linkRow = (card) =>
    h(
      "li",
      { key: card.id },
      h("span", h("span.muted", card.id, " "), taskLink(project, card)),
      h("span.actions", card.archived && badge("Archived"), stateBadge(card)),
    );
  /** @param {string} title @param {TaskCard[]} cards */
  const links = (title, cards) => cards.length > 0 && [h("h3", title), h("ul.rows", cards.map(linkRow))];

  /** @param {Task} task */
  function body(task) {
    const missing = task.depends_on.filter((other) => !task.dependencies.some((card) => card.id === other));
    const facts = [id, `${PRIORITIES[task.priority]} priority`, task.claimed_by && `with ${task.claimed_by.agent}`];
    const home = task.archived ? "archived" : "tasks";
    const lead = [h("a", { href: `#/${home}/${project}` }, project), ` · ${facts.filter(Boolean).join(" · ")}`];
    return [
      heading(task.title || id, lead, actions(task)),
      h(
        "div.halves.task",
        h(
          "section.panel.padded",
          h("div.actions", stateBadge(task), task.archived && badge("Archived")),
          task.description ? h("p.report", task.description) : h("p.muted", "It has no description."),
          missing.length > 0 && h("p.notice.warn", `It waits for what is not on the board: ${missing.join(", ")}`),
          links("Depends on", task.dependencies),
          links("Needed by", task.needed_by),
        ),
        h(
          "section.panel.padded",
          h("div.top", h("h2", "Comments"), smallButton("Comment", comment)),
          task.comments.map(({ at, by, text }) => h("div", h("div.top", h("b", by), when(at)), h("p.report", text))),
          task.comments.length === 0 && h("p.muted", "None yet."),
          task.history.length > 0 && [h("h3", "History"), h("ol.deeds", task.history.toReversed().map(eventView))],
        ),
      ),
    ];
  }

  return { view: () => shown.show(body), close: shown.close };
}
