// What a browser draws outside the page, and so no frame shows: dialogs, pickers, sign-ins and error pages.

import { answerGuard } from "./answer_guard.js";
import { post } from "./api.js";
import { h } from "./dom.js";
import { ask } from "./modal.js";
import { attempt, button, field, form } from "./ui.js";
import { capitalize, formatBytes, shortUrl } from "./format.js";

/** @import { WatchedTab } from "./types.js" */
/** @typedef {{label: string, selected: boolean, disabled: boolean}} ListOption */

const MAX_FILES_BYTES = 32 << 20;

/** @param {File} file @returns {Promise<{name: string, base64: string}>} */
const encode = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, base64: String(reader.result).replace(/^.*,/, "") });
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.readAsDataURL(file);
  });

/** @param {string} tab @param {(manual: unknown) => void} send */
export function pagePrompts(tab, send) {
  const guard = answerGuard();

  /** @param {ListOption[]} options */
  function offerList(options) {
    /** @param {number} choose */
    function pick(choose) {
      send({ input: { choose } });
      ask(null);
    }
    const choices = options.map(({ label, selected, disabled }, at) =>
      button(label || "(empty)", () => pick(at), { disabled, autofocus: selected, "aria-pressed": String(selected) }),
    );
    ask({ title: "Choose from the page's list", body: h("div.options", choices) });
  }

  /** @param {Record<string, string>} attributes */
  const offerPicker = ({ type, value, min, max, step }) =>
    ask({
      title: "Fill in the page's field",
      body: field("Value", "pick", { type, value, min, max, step, autofocus: true }),
      verb: "Set",
      submit: ({ pick }) => send({ input: { pick } }),
    });

  /** @param {NonNullable<WatchedTab["dialog"]>} dialog */
  function dialogView({ kind, message, default_text }) {
    const leaving = kind === "beforeunload";
    /** @param {{target: HTMLInputElement}} event */
    const onfocus = ({ target }) => target.select();
    return form(
      { class: "overlay panel padded", key: kind + message, role: "alertdialog", "aria-label": "The page asks" },
      ({ text }, event) => guard.admits(event) && send({ answer: { accept: true, text } }),
      h("small.muted", "The page asks"),
      h("p", leaving ? "Leave this page? Changes may not be saved." : message),
      kind === "prompt" && field("Answer", "text", { value: default_text, autofocus: true, onfocus }),
      h(
        "div.actions",
        h("button.button.primary", { disabled: !guard.isReady() }, leaving ? "Leave" : "OK"),
        guard.button(leaving ? "Stay" : "Cancel", () => send({ answer: { accept: false } })),
      ),
    );
  }

  /** @param {string} site */
  const signInView = (site) =>
    form(
      { class: "overlay panel padded", key: site, "aria-label": "Sign in" },
      (sign_in) => send({ sign_in }),
      h("p", `${shortUrl(site)} asks you to sign in.`),
      field("User name", "username", { required: true }),
      field("Password", "password", { type: "password" }),
      h("div.actions", h("button.button.primary", "Sign in")),
    );

  /** @param {File[]} files */
  async function give(files) {
    if (files.reduce((sum, { size }) => sum + size, 0) > MAX_FILES_BYTES)
      throw new Error(`The console sends at most ${formatBytes(MAX_FILES_BYTES)} at a time.`);
    await post(`/tabs/${tab}/files`, await Promise.all(files.map(encode)));
  }

  /** @param {boolean} multiple */
  function chooserView(multiple) {
    /** @param {{target: HTMLInputElement}} event */
    const onchange = ({ target }) => attempt(() => give([...(target.files ?? [])]));
    return h(
      "div.overlay.panel.padded",
      { key: "files" },
      field(`The page asks for ${multiple ? "files" : "a file"}`, "files", { type: "file", multiple, onchange }),
      h(
        "div.actions",
        button("Cancel", () => give([])),
      ),
    );
  }

  /** @param {string} url @param {string} reason */
  const failureView = (url, reason) =>
    h(
      "div.overlay.panel.padded",
      { key: "failure", role: "alert" },
      h("h2", `${shortUrl(url)} did not load`),
      h("p", capitalize(reason)),
      h(
        "div.actions",
        button("Try again", () => send("reload")),
      ),
    );

  return {
    close: guard.close,
    /** Draws the popup that an input has opened, if it has.
     * @param {{list?: {options: ListOption[]}, picker?: Record<string, string>}} result */
    follow({ list, picker }) {
      if (list) offerList(list.options);
      if (picker) offerPicker(picker);
    },
    /** @param {WatchedTab} scene */
    view({ dialog, prompt, url, state }) {
      guard.show(dialog ? JSON.stringify(dialog) : undefined);
      if (dialog) return dialogView(dialog);
      if (prompt?.kind === "sign_in") return signInView(prompt.site);
      if (prompt?.kind === "files") return state !== "live" && chooserView(prompt.several);
      return prompt && failureView(url, prompt.reason);
    },
  };
}
