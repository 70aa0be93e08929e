// A project's task board, and what has been archived from it.

import { get } from "./api.js";
import { h } from "./dom.js";
import { projectChooser } from "./projects.js";
import { PRIORITIES, askForTask, askToDelete, change, stateBadge, taskLink, taskScreen } from "./task.js";
import { button, empty, heading, linkButton, loaded, offerUndo, searchBox, smallButton, table } from "./ui.js";
import { pluralize, sum } from "./format.js";

/** @import { TaskCard } from "./task.js" */
/** @import { Screen } from "./types.js" */
/** @typedef {{tasks: TaskCard[], counts: Record<string, number>, archived: number}} Listing */

/** @type {[string, TaskCard["state"][]][]} */
const COLUMNS = [
  ["Waiting", ["needs_approval", "blocked", "denied"]],
  ["Ready", ["ready"]],
  ["In progress", ["claimed"]],
  ["Done", ["done"]],
];
const PAGE_SIZE = 30;

/** @param {string} project @param {TaskCard} task */
function cardView(project, task) {
  const { id, priority, state, claimed_by, waits_for, approval, comment_count } = task;
  const facts = [id, claimed_by?.agent, comment_count && pluralize(comment_count, "comment")];
  return h(
    "li.panel",
    { key: id, class: approval && "warn" },
    taskLink(project, task),
    h(
      "div.top",
      h("small.muted", facts.filter(Boolean).join(" · ")),
      priority !== 2 && state !== "done" && h("span.chip", { class: priority === 0 && "bad" }, PRIORITIES[priority]),
    ),
    state !== "done" && waits_for.length > 0 && h("small.muted", `Waits for ${waits_for.join(", ")}`),
    state === "denied" && h("div", stateBadge(task)),
    approval &&
      linkButton("Review", `/approvals/${approval}`, { class: "attention small", "aria-label": `Review ${id}` }),
  );
}

/** @param {string} project @param {"tasks" | "archived"} place @returns {Screen} */
function boardScreen(project, place) {
  const archived = place === "archived";
  let [text, limit, archivedCount] = ["", PAGE_SIZE, 0];
  const projects = projectChooser(project, place);
  const listing = loaded(async () => {
    /** @type {Listing} */
    const found = await get(
      `/projects/${project}/tasks?archived=${archived}&limit=${limit}&text=${encodeURIComponent(text)}`,
    );
    archivedCount = found.archived;
    return found;
  }, 1500);

  /** @param {number} left */
  function more(left) {
    const show = () => {
      limit *= 2;
      return listing.reload();
    };
    return left > 0 && button(`Show more (${left})`, show, { class: "bare small" });
  }

  /** @param {Listing} found */
  const columns = ({ tasks, counts }) =>
    COLUMNS.map(([title, states]) => {
      const cards = tasks.filter(({ state }) => states.includes(state)).map((task) => cardView(project, task));
      const count = sum(states.map((state) => counts[state] ?? 0));
      return h(
        "section",
        { "aria-label": title },
        h("h2", title, " ", h("span.muted", count)),
        cards.length > 0 && h("ul", cards),
        more(count - cards.length),
      );
    });

  /** @param {TaskCard} task */
  function archivedRow(task) {
    const { id } = task;
    async function restore() {
      await change(project, id, { archived: false });
      offerUndo(`Restored ${id}.`, () => change(project, id, { archived: true }).then(listing.reload));
      await listing.reload();
    }
    const actions = [
      smallButton("Restore", restore, `Restore ${id}`),
      smallButton("Delete", () => askToDelete(project, id, listing.reload), `Delete ${id}`),
    ];
    return { key: id, cells: [h("span.when", id), taskLink(project, task), stateBadge(task), actions] };
  }

  /** @param {Listing} found */
  function body(found) {
    if (found.tasks.length && !archived) return h("div.columns", columns(found));
    if (found.tasks.length)
      return [
        table(["Id", "Task", "State", ""], found.tasks.map(archivedRow)),
        more(sum(Object.values(found.counts)) - found.tasks.length),
      ];
    if (text) return empty("tasks", "No task mentions that");
    const [title, advice] = archived
      ? ["Nothing is archived", "An archived task keeps its history and links, and can be restored from here."]
      : [
          "No tasks yet",
          "Add one here, or let an agent do it: one whose token can use the task board creates and claims them.",
        ];
    return empty("tasks", title, advice);
  }

  /** @param {string} typed */
  function onSearch(typed) {
    text = typed;
    listing.reload();
  }

  /** @param {string} label @param {typeof place} to */
  const tab = (label, to) => linkButton(label, `/${to}/${project}`, { "aria-current": to === place && "page" });

  const view = () => [
    heading(
      "Tasks",
      archived
        ? "An unfinished task still blocks what depends on it."
        : `What the agents of the project "${project}" work on.`,
      !archived && button("New task", () => askForTask(project, listing.reload), { class: "primary" }),
    ),
    h(
      "div.actions.views",
      projects.view(),
      tab("Board", "tasks"),
      tab(archivedCount ? `Archived (${archivedCount})` : "Archived", "archived"),
      searchBox("Search the tasks", onSearch),
    ),
    listing.show(body),
  ];
  return { view, close: () => [projects, listing].forEach((data) => data.close()) };
}

/** @param {string} project @param {string} id */
export const tasksScreen = (project, id) => (id ? taskScreen(project, id) : boardScreen(project || "default", "tasks"));

/** @param {string} project */
export const archivedScreen = (project) => boardScreen(project || "default", "archived");
