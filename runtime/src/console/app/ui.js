// The UI components that screens are made of.

import { h, redraw } from "./dom.js";
import { icon } from "./icons.js";
import { capitalize } from "./format.js";

/** @import { Content, Props } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
/** @typedef {Record<string, string>} Fields */

const TOAST_DURATION = 6000;
const UNDO_DURATION = 12_000;

/** @typedef {{text: string, tone: string, undo?: () => unknown}} Toast */

/** @type {Toast[]} */
let toasts = [];

/** @param {Toast} gone */
function dismiss(gone) {
  toasts = toasts.filter((other) => other !== gone);
  redraw();
}

/** @param {string} text @param {() => unknown} [undo] */
export function toast(text, tone = "", undo = undefined) {
  const entry = { text: capitalize(text), tone, undo };
  toasts = [...toasts.filter((other) => other.text !== entry.text).slice(-2), entry];
  setTimeout(() => dismiss(entry), undo ? UNDO_DURATION : TOAST_DURATION);
  redraw();
}

/** Says what was done, and offers to take it back. @param {string} text @param {() => unknown} undo */
export const offerUndo = (text, undo) => toast(text, "", undo);

/** @param {Toast} entry */
function toastView(entry) {
  const { text, tone, undo } = entry;
  async function takeBack() {
    await undo?.();
    dismiss(entry);
  }
  return h("p.toast", { key: text, class: tone }, text, undo && smallButton("Undo", takeBack, `Undo: ${text}`));
}

export const toastsView = () => h("div.toasts", { role: "status" }, toasts.map(toastView));

/** @param {unknown} error */
export const reasonOf = (error) => capitalize(error instanceof Error ? error.message : String(error));

/** Tells the person if the work fails. @param {() => unknown} work */
export async function attempt(work) {
  try {
    await work();
  } catch (error) {
    toast(reasonOf(error), "bad");
  }
  redraw();
}

/** A button that takes no second press while its work runs.
 * @param {Content} label @param {(event: Event) => unknown} work @param {Props} props */
export function button(label, work, props = {}) {
  /** @param {Event & {currentTarget: Element}} event */
  async function onclick(event) {
    const { currentTarget } = event;
    if (currentTarget.ariaBusy) return;
    currentTarget.ariaBusy = "true";
    await attempt(() => work(event));
    currentTarget.ariaBusy = null;
  }
  return h("button.button", { type: "button", onclick, ...props }, label);
}

/** @param {string} label @param {() => unknown} work @param {string} [name] Tells it from those in other rows. */
export const smallButton = (label, work, name) => button(label, work, { class: "small", "aria-label": name });

/** @param {IconName} name @param {string} label @param {() => unknown} work */
export const iconButton = (name, label, work) =>
  button(icon(name), work, { class: "bare", "aria-label": label, title: label });

/** @param {Content} label @param {string} path After the `#`. @param {Props} props */
export const linkButton = (label, path, props = {}) => h("a.button", { href: `#${path}`, ...props }, label);

/** @param {string} label @param {string} tone */
export const badge = (label, tone = "") => h("span.badge", { class: tone }, label);

/** @param {Iterable<string>} items */
export const chips = (items) =>
  h(
    "span.chips",
    [...items].map((item) => h("span.chip", item)),
  );

/** @param {string} keys */
export const keyHint = (keys) => h("kbd", { "aria-hidden": "true" }, keys);

/** @param {string} title @param {Content} lead @param {...Content} actions */
export const heading = (title, lead, ...actions) =>
  h("div.heading", h("div", h("h1", title), h("p.muted", lead)), h("div.actions", actions));

/** @param {IconName} name @param {string} title @param {string} [hint] @param {...Content} more */
export const empty = (name, title, hint, ...more) =>
  h("div.empty", icon(name), h("h2", title), hint && h("p.muted", hint), more);

/** @param {string} text */
export const errorNotice = (text) => h("p.notice.bad", { role: "alert" }, text);

/** Text to paste somewhere else. @param {string} text */
export function snippet(text) {
  async function copy() {
    if (!navigator.clipboard) throw new Error("This browser copies only over https. Select the text instead.");
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  }
  return h("div.snippet", h("pre", text), smallButton("Copy", copy));
}

/** A table. On a narrow screen each row becomes a card.
 * @param {string[]} columns A last one without a name holds buttons.
 * @param {{key?: string, cells: Content[]}[]} rows */
export function table(columns, rows) {
  const head = columns.map((name) => h("th", name || h("span.unseen", "Actions")));
  /** @param {Content} cell @param {number} at */
  const cellView = (cell, at) => h("td", { "data-name": columns[at] }, h(columns[at] ? "div" : "div.actions", cell));
  const body = rows.map(({ key, cells }) => h("tr", { key }, cells.map(cellView)));
  return h("div.panel", h("table", h("thead", h("tr", head)), h("tbody", body)));
}

/** @param {string} label @param {Content} content */
export const folded = (label, content) => h("details", h("summary", label), content);

/** @param {[name: string, value: Content][]} rows */
export const definitions = (rows) =>
  h(
    "dl.values",
    rows.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );

/** @param {string} label @param {...Content} control */
export const labelled = (label, ...control) => h("label.field", h("span", label), control);

/** @param {string} label @param {string} name @param {Props} props */
export function field(label, name, { hint, ...props } = {}) {
  const input = h("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...props });
  return labelled(label, input, hint && h("small.muted", hint));
}

/** @param {string} label @param {string} name @param {Props} props */
export const textBox = (label, name, props = {}) => labelled(label, h("textarea", { name, rows: 4, ...props }));

/** A field for a name such as an agent's or a project's. @param {string} label @param {string} name @param {Props} props */
export const nameField = (label, name, props = {}) =>
  field(label, name, {
    required: true,
    pattern: "[A-Za-z0-9][\\w\\-]{0,63}",
    title: "Up to 64 letters, digits, - and _",
    ...props,
  });

/** @param {string} label @param {string} name @param {Props} props */
export const countField = (label, name, props) => field(label, name, { type: "number", min: 1, max: 1e9, ...props });

/** @param {string} label @param {(text: string) => void} search */
export function searchBox(label, search) {
  /** @param {{target: HTMLInputElement}} event */
  const oninput = ({ target }) => search(target.value);
  /** In a form, Enter would send that. @param {KeyboardEvent} event */
  const onkeydown = (event) => void (event.key === "Enter" && event.preventDefault());
  return h("input", { type: "search", "aria-label": label, placeholder: "Search", oninput, onkeydown });
}

/** @param {string} label @param {string} name @param {Props} props */
export const checkbox = (label, name, checked = false, props = {}) =>
  h("label.check", h("input", { type: "checkbox", name, checked, ...props }), label);

/** @param {Props} props @param {(fields: Fields, event: Event) => unknown} submit @param {...Content} children */
export function form(props, submit, ...children) {
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  function onsubmit(event) {
    event.preventDefault();
    attempt(() => submit(/** @type {Fields} */ (Object.fromEntries(new FormData(event.target))), event));
  }
  return h("form", { onsubmit, ...props }, children);
}

/** Data from the daemon, with what to show until it is there.
 * @template T @param {() => Promise<T>} load @param {number} every How often to look again, in milliseconds. */
export function loaded(load, every = 3000) {
  /** @type {T | undefined} */
  let value;
  let failure = "";
  let [turn, isLoading] = [0, false];
  async function reload() {
    const mine = ++turn;
    isLoading = true;
    try {
      const fresh = await load();
      if (mine === turn) [value, failure] = [fresh, ""];
    } catch (error) {
      if (mine === turn) failure = reasonOf(error);
    }
    isLoading = mine !== turn && isLoading;
    redraw();
  }
  reload();
  // A look that outdated the one under way would starve a slow connection.
  const timer = setInterval(() => document.hidden || isLoading || reload(), every);
  return {
    reload,
    /** What is loaded has changed, so what was shown no longer stands for it. */
    restart() {
      [value, failure] = [undefined, ""];
      reload();
    },
    close: () => clearInterval(timer),
    /** @param {(value: T) => Content} view @returns {Content} */
    show: (view) => [
      failure && errorNotice(failure),
      value === undefined ? !failure && h("p.muted", "Loading…") : view(value),
    ],
  };
}
