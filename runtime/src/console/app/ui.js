// The UI components that screens are made of.

import { h, redraw } from "./dom.js";
import { icon } from "./icons.js";
import { capitalize } from "./format.js";

/** @import { Content, Props } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
/** @typedef {Record<string, string>} Fields */

const TOAST_DURATION = 6000;

/** @type {{text: string, tone: string}[]} */
let toasts = [];

/** @param {string} text */
export function toast(text, tone = "") {
  const entry = { text: capitalize(text), tone };
  toasts = [...toasts.filter((other) => other.text !== entry.text).slice(-2), entry];
  setTimeout(() => {
    toasts = toasts.filter((other) => other !== entry);
    redraw();
  }, TOAST_DURATION);
  redraw();
}

export const toastsView = () =>
  h(
    "div.toasts",
    { role: "status" },
    toasts.map(({ text, tone }) => h("p.toast", { key: text, class: tone }, text)),
  );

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

/** @type {WeakSet<EventTarget>} */
const busyButtons = new WeakSet();

/** A button that takes no second press while its work runs.
 * @param {Content} label @param {(event: Event) => unknown} work @param {Props} props */
export function button(label, work, props = {}) {
  /** @param {Event & {currentTarget: EventTarget}} event */
  async function onclick(event) {
    const { currentTarget } = event;
    if (busyButtons.has(currentTarget)) return;
    busyButtons.add(currentTarget);
    await attempt(() => work(event));
    busyButtons.delete(currentTarget);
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

/** @param {string} label @param {...Content} control */
export const labelled = (label, ...control) => h("label.field", h("span", label), control);

/** @param {string} label @param {string} name @param {Props} props */
export function field(label, name, { hint, ...props } = {}) {
  const input = h("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...props });
  return labelled(label, input, hint && h("small.muted", hint));
}

/** @param {string} label @param {(text: string) => void} search */
export function searchBox(label, search) {
  /** @param {{target: HTMLInputElement}} event */
  const oninput = ({ target }) => search(target.value);
  return h("input", { type: "search", "aria-label": label, placeholder: "Search", oninput });
}

/** @param {string} label @param {string} name @param {boolean} checked */
export const checkbox = (label, name, checked = false) =>
  h("label.check", h("input", { type: "checkbox", name, checked }), label);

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
  let turn = 0;
  async function reload() {
    const mine = ++turn;
    try {
      const fresh = await load();
      if (mine === turn) [value, failure] = [fresh, ""];
    } catch (error) {
      failure = reasonOf(error);
    }
    redraw();
  }
  reload();
  const timer = setInterval(() => document.hidden || reload(), every);
  return {
    reload,
    close: () => clearInterval(timer),
    /** @param {(value: T) => Content} view @returns {Content} */
    show: (view) => [
      failure && errorNotice(failure),
      value === undefined ? !failure && h("p.muted", "Loading…") : view(value),
    ],
  };
}
