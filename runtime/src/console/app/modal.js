// Modal dialogs, one at a time.

import { h, redraw } from "./dom.js";
import { button, errorNotice, form, reasonOf } from "./ui.js";

/** @import { Content } from "./dom.js" */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Content} body
 * @property {string} [verb] Names the button that goes ahead. Without it there is only one that closes.
 * @property {boolean} [destroys]
 * @property {(fields: import("./ui.js").Fields) => unknown} [submit] Its failure is shown, and what was typed stays.
 */

/** @type {(Question & {failure?: string, busy?: boolean}) | null} */
let asked = null;

export const isAsking = () => asked !== null;

/** @param {Question | null} question */
export function ask(question) {
  // Closing it this way gives the focus back to where it was.
  document.querySelector("dialog")?.close();
  asked = question;
  redraw();
}

/** @param {string} title @param {string} consequence @param {string} verb @param {() => unknown} submit */
export const confirmFirst = (title, consequence, verb, submit) =>
  ask({ title, body: h("p", consequence), verb, destroys: true, submit });

/** Calls each command-line flag in a refusal by the label of the dialog's field that has its name. @param {string} text */
const withFieldNames = (text) =>
  text.replace(/--([a-z][a-z-]*)/g, (flag, name) => {
    const control = document.querySelector(`dialog [name=${name.replaceAll("-", "_")}]`);
    const label = control?.closest("label, fieldset");
    return label ? `“${(label.querySelector("span, legend") ?? label).textContent}”` : flag;
  });

export function modalView() {
  const question = asked;
  if (!question) return null;
  const { title, body, verb, destroys, failure, busy } = question;
  /** @param {import("./ui.js").Fields} fields */
  const submit = async (fields) => {
    if (question.busy) return;
    question.busy = true;
    redraw();
    try {
      await question.submit?.(fields);
      if (asked === question) ask(null);
    } catch (error) {
      question.failure = withFieldNames(reasonOf(error));
    }
    question.busy = false;
  };
  return h(
    "dialog",
    { key: question, "aria-label": title, oncancel: () => ask(null) },
    form(
      {},
      submit,
      h("h2", title),
      body,
      failure && errorNotice(failure),
      h(
        "div.actions",
        button(verb ? "Cancel" : "Done", () => ask(null)),
        verb && h("button.button", { class: destroys ? "danger" : "primary", "aria-busy": busy && "true" }, verb),
      ),
    ),
  );
}
