// The address bar of a live tab. It follows the page, except while a person is typing in it.

import { h, redraw } from "./dom.js";

export function addressBar() {
  /** @type {string | null} */
  let draft = null;
  /** @param {string | null} text */
  function setDraft(text) {
    draft = text;
    redraw();
  }
  /** @param {string} url @param {boolean} readonly */
  return (url, readonly) =>
    h("input", {
      name: "address",
      "aria-label": "Address",
      value: draft ?? url,
      readonly,
      required: true,
      autocomplete: "off",
      inputmode: "url",
      spellcheck: "false",
      oninput: (/** @type {{target: HTMLInputElement}} */ { target }) => setDraft(target.value),
      // Another window may have the focus for a moment, as when an address is being copied from it.
      onblur: (/** @type {FocusEvent} */ { target }) => void (target !== document.activeElement && setDraft(null)),
      onkeydown: (/** @type {KeyboardEvent} */ { key }) => void (key === "Escape" && setDraft(null)),
    });
}
