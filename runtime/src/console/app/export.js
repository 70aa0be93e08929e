// The dialog that shows a thread's or a run's steps as a test.

import { post } from "./api.js";
import { h } from "./dom.js";
import { ask } from "./modal.js";
import { download } from "./records.js";
import { button, chips, smallButton, snippet } from "./ui.js";

/** @typedef {{farm: string, playwright: string, variables: string[], left_out: string[]}} Export */
/** @typedef {keyof typeof FORMATS} Format */

const FORMATS = {
  farm: { label: "Farm scenario", ending: "toml" },
  playwright: { label: "Playwright test", ending: "spec.ts" },
};

/** @param {string} id @param {Export} test @param {Format} shown */
function show(id, test, shown) {
  const formats = /** @type {Format[]} */ (Object.keys(FORMATS));
  /** @param {Format} format */
  const choice = (format) =>
    button(FORMATS[format].label, () => show(id, test, format), {
      class: format === shown ? "small primary" : "small",
      "aria-pressed": String(format === shown),
      autofocus: format === shown,
    });
  const save = () => download(new Blob([test[shown]]), `${id}.${FORMATS[shown].ending}`);
  ask({
    title: "Export as a test",
    body: h(
      "div.export",
      h("div.top", h("div.actions", formats.map(choice)), smallButton("Download", save)),
      h("div.code", { tabindex: "0", role: "region", "aria-label": "The test" }, snippet(test[shown])),
      test.variables.length > 0 && h("div", "It takes its secrets from the environment: ", chips(test.variables)),
      test.left_out.length > 0 && h("p.muted", `No step repeats these: ${test.left_out.join("; ")}.`),
    ),
  });
}

/** @param {string} id A thread's or a run's. */
export const exportButton = (id) =>
  button("Export as a test", async () => show(id, await post(`/exports/${id}`, {}), "farm"), { key: "export" });
