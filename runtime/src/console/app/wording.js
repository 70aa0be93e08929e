// Puts the daemon's names and codes, which are made for programs and terminals, into a person's words.

import { capitalize, spaced } from "./format.js";

/** How a call or a request ended, where its code does not say that well. @type {Record<string, string>} */
const OUTCOMES = {
  approval_pending: "asked you",
  allowed_as_read: "allowed as a read",
  human_control: "held off",
  needs_human: "needs a person",
  stale_ref: "page had changed",
  obscured: "was covered",
  invalid_argument: "bad request",
  spent_out: "used up",
};

/** The project whose browser has that profile, if one does. @param {string} agent */
export const projectOf = (agent) => agent.match(/^project_(.+)/)?.[1];

/** @param {string} name An agent's, or what stands in for one where trust is kept. */
export const agentLabel = (name) =>
  name
    .replace(/^project_/, "Project browser: ")
    .replace(/^project:/, "Unnamed agents of ")
    .replace(/^child:/, "Thread ");

/** @param {string} code */
export const outcomeLabel = (code) => OUTCOMES[code] ?? spaced(code);

/** The code that is shown as `text`, or else `text`. @param {string} text */
export const outcomeCode = (text) =>
  Object.keys(OUTCOMES).find((code) => OUTCOMES[code] === text.trim().toLowerCase()) ?? text;

/** @param {string} code */
export function outcomeTone(code) {
  if (/^(ok|done|allowed|made|sent)/.test(code)) return "good";
  return /^(opened|approval_pending|human_control|needs_human|withdrawn|cancelled|spent_out|revoked)$/.test(code)
    ? "warn"
    : "bad";
}

/** @param {string} name Such as `create-token`. */
export const actionLabel = (name) => capitalize(spaced(name).replaceAll("-", " "));

/** A record's subject and note. Where Tabherd wrote those, they name flags, keys and trust's scopes.
 * @param {import("./types.js").AuditEntry} entry */
export function recordWords({ event, what, subject, note }) {
  if (event === "allowance")
    note = note?.replace(
      /--for (.*?)(?: --times (\d+))?$/,
      (_, span, times) => `for ${span}${times ? `, ${times} times` : ""}`,
    );
  if (what === "create-token") note = note?.replace(/\w+(?=: )/g, spaced);
  if (what === "forget") subject = subject?.replace(/\S+$/, agentLabel);
  return { subject, note };
}
