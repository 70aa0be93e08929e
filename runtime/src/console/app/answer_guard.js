// Lets an answer reach only a request that the person has had time to see. A click or a key that was
// meant for one request must not answer the one that has just taken its place.

import { h, redraw } from "./dom.js";
import { liveState } from "./live_state.js";
import { button } from "./ui.js";

/** @import { Content, Props } from "./dom.js" */
/** @typedef {{request: string | undefined, text: string, field?: Element}} Note */
/** @typedef {ReturnType<typeof noteBox>} NoteBox */

const ANSWER_DELAY = 700;

/** When the latest press of a pointer began, and the latest two of keys that write. */
const pressed = { pointer: 0, key: -Infinity, keyBefore: -Infinity };
addEventListener("pointerdown", ({ timeStamp }) => (pressed.pointer = timeStamp), true);
addEventListener(
  "keydown",
  ({ key, timeStamp }) => key.length === 1 && Object.assign(pressed, { key: timeStamp, keyBefore: pressed.key }),
  true,
);

/** Whether a letter came amid typing, or from a key that is held down. @param {KeyboardEvent} event */
export const isTyping = ({ repeat, timeStamp }) => repeat || timeStamp - pressed.keyBefore < ANSWER_DELAY;

/** A guard for a part of a screen that shows one request at a time. */
export function answerGuard() {
  /** @type {string | undefined} */
  let shown;
  let readyAt = Infinity;
  let timer = 0;

  function restart() {
    clearTimeout(timer);
    readyAt = Infinity;
    if (shown === undefined || document.hidden) return;
    timer = setTimeout(() => {
      readyAt = performance.now();
      redraw();
    }, ANSWER_DELAY);
  }
  function followVisibility() {
    restart();
    redraw();
  }
  document.addEventListener("visibilitychange", followVisibility);

  /** Goes by when the input began, since it may have waited in a queue. @param {Event} event */
  function admits(event) {
    const clicks = event instanceof MouseEvent ? event.detail : 0;
    return clicks <= 1 && (clicks ? pressed.pointer : event.timeStamp) >= readyAt;
  }

  return {
    admits,
    isReady: () => readyAt < Infinity,
    /** Each view says which request it shows, if any. @param {string | undefined} request */
    show(request) {
      if (request === shown) return;
      shown = request;
      restart();
    },
    /** @param {Content} label @param {() => unknown} answer @param {Props} props */
    button: (label, answer, props = {}) =>
      button(label, (event) => admits(event) && answer(), { ...props, disabled: readyAt === Infinity }),
    close() {
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", followVisibility);
    },
  };
}

/** The note for each open request, which stays while the person looks at another or at the tab.
 * @type {Map<string | undefined, string>} */
const drafts = new Map();

/** @param {string | undefined} request */
const isOpen = (request) => liveState.approvals.some(({ id }) => id === request);

/** The note that goes to the agent with an answer. If its request closes while it is being written,
 * it moves to a box of its own with the focus, so the rest of it is neither sent on nor taken for shortcuts. */
export function noteBox() {
  /** @type {Note} */
  let note = { request: undefined, text: "" };
  /** @type {Note | null} */
  let unsent = null;
  return {
    text: () => note.text,
    /** Each view says which request it shows, if any. @param {string | undefined} request */
    show(request) {
      if (request === note.request) return;
      if (note.field && note.field === document.activeElement && !isOpen(note.request)) unsent = note;
      for (const other of drafts.keys()) if (!isOpen(other)) drafts.delete(other);
      note = { request, text: drafts.get(request) ?? "" };
    },
    /** Its request has been answered here. */
    sent() {
      note.field = undefined;
      unsent = null;
    },
    view(label = "Note to the agent (optional)") {
      const mine = note;
      /** @param {{target: HTMLInputElement}} event */
      function follow({ target }) {
        Object.assign(mine, { text: target.value, field: target });
        drafts.set(mine.request, mine.text);
      }
      return h(
        "label.field",
        { key: mine },
        h("span", label),
        h("input", { value: mine.text, maxlength: 500, autocomplete: "off", oninput: follow, onfocus: follow }),
      );
    },
    unsentView: () =>
      unsent &&
      h(
        "label.field.unsent",
        { key: unsent },
        h("span", `${unsent.request} closed while you wrote this note, so it was not sent`),
        h("input", { value: unsent.text, autocomplete: "off", autofocus: true }),
      ),
  };
}
