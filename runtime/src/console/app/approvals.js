// Approvals: what an agent wants to do, the page as it was then, and one key for the answer.

import { askForTerm, effectBadge } from "./allowances.js";
import { answerGuard, isTyping, noteBox } from "./answer_guard.js";
import { isDevice, post, request } from "./api.js";
import { h, redraw } from "./dom.js";
import { fieldsView, valueList } from "./fields.js";
import { cardOf, liveState } from "./live_state.js";
import { isAsking } from "./modal.js";
import { attempt, badge, button, empty, heading, keyHint, linkButton, toast } from "./ui.js";
import { shortUrl, capitalize, spaced, within } from "./format.js";

/** @import { NoteBox } from "./answer_guard.js" */
/** @import { Content } from "./dom.js" */
/** @import { Approval, Screen, Term } from "./types.js" */

/** @type {Record<string, string>} */
const KINDS = {
  site: "New site",
  input: "Typing",
  action: "Consequential action",
  request: "The page wants to send",
  login: "Saved login",
  upload: "Upload",
  handoff: "Hand-off",
  connect: "Your own browser",
  database: "Database",
  http: "HTTP request",
  secret: "Secret",
  computer: "Desktop app",
  task: "Task",
  question: "Question",
};
/** The words that differ by kind: the heading, the two buttons, and what is said after each.
 * @type {Record<string, {asks: string, yes: string, no: string, done: [string, string]}>} */
const WORDS = {
  handoff: {
    asks: "needs you to take over",
    yes: "Take over",
    no: "Decline",
    done: ["Handed back to", "Declined for"],
  },
  question: { asks: "has a question", yes: "Send answer", no: "Decline", done: ["Answered", "Declined for"] },
};

/** @param {string} kind */
const wordsOf = (kind) =>
  WORDS[kind] ?? { asks: "asks first", yes: "Allow", no: "Deny", done: ["Allowed for", "Denied for"] };

/** A node of an earlier release gives only the summary. @param {Approval} approval */
export const headline = (approval) => capitalize(approval.headline || approval.summary);

/** The summary without the values, which get a table. @param {Approval} approval */
export const deedOf = (approval) => [headline(approval), approval.form].filter(Boolean).join("; ");

/** @param {Approval} approval @param {"allow" | "deny" | "reads_only"} answer @param {NoteBox} note
 * @param {Term} [term] */
export async function decide({ id, agent, thread, kind }, answer, note, term) {
  if (kind === "question" && answer === "allow" && !note.text().trim()) throw new Error("Type your answer first.");
  // Before the post, since news that the request has closed can overtake the reply.
  note.sent();
  await post(`/approvals/${id}`, { answer, note: note.text(), ...term });
  liveState.approvals = liveState.approvals.filter((open) => open.id !== id);
  const [yes, no] = wordsOf(kind).done;
  if (answer === "deny") toast(`${no} ${agent}.`);
  else toast(cardOf(thread)?.stopped ? `Answered, but ${agent} is stopped until it is resumed.` : `${yes} ${agent}.`);
}

/** @param {string} wanted @returns {Screen} */
export function approvalsScreen(wanted) {
  /** @type {{id: string, picture: string, fields: Content} | null} */
  let chosen = null;
  const [guard, note] = [answerGuard(), noteBox()];
  const release = () => URL.revokeObjectURL(chosen?.picture ?? "");

  /** @param {Approval} approval */
  function choose(approval) {
    release();
    const { id, picture } = approval;
    // The fields are made once, since a diff takes time.
    const now = (chosen = { id, picture: "", fields: fieldsView(approval) });
    const fetchPicture = async () => {
      const jpeg = await (await request("GET", `/approvals/${id}/picture`)).blob();
      if (chosen === now) now.picture = URL.createObjectURL(jpeg);
    };
    // The picture goes when the request is answered, perhaps elsewhere.
    if (picture) fetchPicture().then(redraw, () => {});
    requestAnimationFrame(() =>
      document.querySelector(".choices [aria-pressed=true]")?.scrollIntoView({ block: "nearest" }),
    );
    return now;
  }

  const current = () => liveState.approvals.find(({ id }) => id === (chosen?.id ?? wanted));

  /** @param {Approval} approval @param {NonNullable<typeof chosen>} shown */
  function detail(approval, { picture, fields }) {
    const { id, agent, kind, effect, repeatable, task, reason, tab, url, expires, reads_only } = approval;
    /** @param {"allow" | "deny" | "reads_only"} answer */
    const answering = (answer) => () => decide(approval, answer, note);
    const allowForAWhile = () => {
      // The note is for this request, whichever is shown by the time that the dialog is answered.
      const text = note.text();
      const kept = { ...note, text: () => text };
      askForTerm(approval, (term) => decide(approval, "allow", kept, term));
    };
    /** @type {[string, string][]} */
    const context = [
      [tab ? "Page" : "Where", kind === "task" ? "" : url],
      ["Agent", task?.schedule ? agent : ""],
      ["Task", task ? `${task.id}: ${task.goal}` : ""],
    ];
    const [isHandoff, isTask, words] = [kind === "handoff", kind === "task", wordsOf(kind)];
    return h(
      "article.approval.panel",
      { key: id },
      approval.picture &&
        h(
          "div.evidence",
          picture &&
            h("img", { src: picture, alt: "The page when the agent asked. A ring marks what it would act on." }),
        ),
      h(
        "div.question",
        h(
          "div.top",
          badge(KINDS[kind] ?? capitalize(spaced(kind)), "warn"),
          (effect !== "other" || repeatable) && effectBadge(effect),
          h("small.muted", `${id} · ${expires ? `counts as a no ${within(expires)}` : "waits until you answer"}`),
        ),
        h("h2", `${task?.schedule ? `The schedule ${task.schedule}` : agent} ${words.asks}`),
        h("p.deed", deedOf(approval)),
        valueList(context.filter(([, value]) => value)),
        fields,
        reason && h("blockquote", h("small.muted", `In ${agent}'s own words, which nothing checks`), reason),
        note.view(kind === "question" ? "Your answer, which the model reads" : undefined),
        h(
          "div.actions",
          isHandoff
            ? linkButton(words.yes, `/tabs/${tab}`, { class: "primary" })
            : guard.button([words.yes, keyHint("A")], answering("allow"), {
                class: "primary",
                "aria-keyshortcuts": "A",
              }),
          guard.button([words.no, keyHint("D")], answering("deny"), { "aria-keyshortcuts": "D" }),
          repeatable && !isDevice() && guard.button("Allow for a while…", allowForAWhile),
          tab && !isHandoff && !isDevice() && linkButton("Watch the tab", `/tabs/${tab}`, { class: "bare" }),
          isTask && !isDevice() && linkButton("Show the task", url.split("#")[1], { class: "bare" }),
        ),
        reads_only &&
          !isDevice() && [
            h("p.muted", `If ${reads_only} only fetches data, say so, and it will not ask again.`),
            h("div.actions", guard.button("Allow: this address only reads", answering("reads_only"))),
          ],
      ),
    );
  }

  function view() {
    const { approvals } = liveState;
    const approval = current() ?? approvals.at(0);
    for (const part of [guard, note]) part.show(approval?.id);
    const gone = wanted && liveState.link === "live" && !approvals.some(({ id }) => id === wanted);
    const lead =
      approvals.length > 1
        ? [`${approvals.length} are waiting.`, h("span.for-keyboards", " J and K move between them.")]
        : "Nothing consequential happens until you say yes.";
    const top = [heading("Approvals", lead), note.unsentView()];
    if (!approval)
      return [
        top,
        liveState.link !== "connecting" &&
          empty(
            "approvals",
            "Nothing is waiting for you",
            "When an agent wants to buy, send, delete or open a new site, it asks here.",
          ),
      ];
    const shown = chosen?.id === approval.id ? chosen : choose(approval);
    /** @param {Approval} other */
    const where = ({ kind, url }) => (kind === "task" ? url.split("/").at(-1) : shortUrl(url).split(/:?\//)[0]);
    /** @param {Approval} other */
    const choice = (other) =>
      button([h("b", other.agent), h("small", where(other))], () => choose(other), {
        key: other.id,
        "aria-pressed": String(other === approval),
      });
    return [
      top,
      gone && h("p.notice", `${wanted} is no longer open. This is another request.`),
      approvals.length > 1 && h("div.choices", approvals.map(choice)),
      detail(approval, shown),
    ];
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const [approval, { key, target, repeat, ctrlKey, metaKey, altKey }] = [current(), event];
    if (!approval || repeat || ctrlKey || metaKey || altKey || target instanceof HTMLInputElement) return;
    if (isAsking()) return;
    const step = { j: 1, k: -1 }[key];
    if (step) attempt(() => choose(liveState.approvals[liveState.approvals.indexOf(approval) + step] ?? approval));
    const answer = /** @type {const} */ ({ a: "allow", d: "deny" })[key.toLowerCase()];
    if (!answer || (answer === "allow" && approval.kind === "handoff")) return;
    if (guard.admits(event) && !isTyping(event)) attempt(() => decide(approval, answer, note));
  }

  function close() {
    release();
    guard.close();
  }

  return { view, onKey, close };
}
