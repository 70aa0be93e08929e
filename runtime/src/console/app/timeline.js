// Arranges a thread's audit records into its steps, each with the approvals that it asked for and the writes that it sent.

/** @import { AuditEntry } from "./types.js" */
/**
 * @typedef {object} Moment
 * @property {AuditEntry} entry A call, or what belongs to none.
 * @property {string} verdict The call's, after a yes has made it again.
 * @property {AuditEntry[]} gates The latest record of each.
 * @property {AuditEntry[]} writes
 */

/** Calls that only wait for something else. */
const WAITS = ["approval_wait", "task_status", "tasks_wait"];
/** Calls that give a page no input, so that a write which leaves meanwhile is an earlier step's. */
const LOOKS = /^browser_(snapshot|read|find|screenshot|logs|wait|tabs|save|record|resize)$/;

/** @param {AuditEntry} entry */
const startOf = ({ time, millis = 0 }) => Date.parse(time) - millis;

/** A call is recorded at its end, after what it caused. @param {AuditEntry} a @param {AuditEntry} b */
const byStart = (a, b) => startOf(a) - startOf(b) || Number(b.event === "call") - Number(a.event === "call");

/** @param {AuditEntry[]} entries @returns {Moment[]} Oldest first. */
export function timeline(entries) {
  /** @type {Moment[]} */
  const moments = [];
  /** The step that last acted in each tab, and with each tool that has none. @type {Map<string, Moment>} */
  const acting = new Map();
  /** The step that each gate belongs to. @type {Map<string | undefined, Moment>} */
  const asking = new Map();
  /** The gates whose held call has not been made again. @type {Set<string | undefined>} */
  const held = new Set();

  /** @param {AuditEntry} entry */
  function begin(entry) {
    /** @type {Moment} */
    const moment = { entry, verdict: entry.verdict, gates: [], writes: [] };
    moments.push(moment);
    return moment;
  }

  /** @param {AuditEntry} call */
  function addCall(call) {
    const { what, tab, approval, verdict } = call;
    const asker = asking.get(approval);
    const isRepeat = asker?.entry.what === what && held.delete(approval);
    const moment = isRepeat ? Object.assign(asker, { verdict }) : begin(call);
    if (approval && !asker) asking.set(approval, moment);
    if (!LOOKS.test(what)) acting.set(tab ?? what, moment);
  }

  /** @param {AuditEntry} gate */
  function addGate(gate) {
    const { approval, tab, verdict } = gate;
    const moment = asking.get(approval) ?? acting.get(tab ?? "") ?? begin(gate);
    moment.gates = [...moment.gates.filter((other) => other.approval !== approval), gate];
    asking.set(approval, moment);
    if (verdict.startsWith("allowed")) held.add(approval);
  }

  /** @param {AuditEntry} write */
  function addWrite(write) {
    const { by, approval, tab, what } = write;
    const [last, isAgents] = [moments.at(-1), by !== "person" && by !== "page"];
    const cause = (by === "approval" && asking.get(approval)) || (isAgents && acting.get(tab ?? what));
    (cause || (last?.entry.event === "write" && last.entry.by === by ? last : begin(write))).writes.push(write);
  }

  for (const entry of entries.filter(({ what }) => !WAITS.includes(what)).sort(byStart)) {
    if (entry.event === "call") addCall(entry);
    else if (entry.event === "gate") addGate(entry);
    else if (entry.event === "write") addWrite(entry);
    else begin(entry);
  }
  return moments;
}
