// Takes what a page asks of the clipboard, the print dialog, the file pickers and the passkey prompt, and passes it on
// to the daemon. In a person's browser it does so only until the person's own next input.

import { answerHook, reported, sendToHook } from "../channel.js";
import { mutations } from "../dom/mutations.js";
import { rememberPdf } from "../dom/pdfs.js";
import { printout } from "../dom/printout.js";
import { wellFormedJson } from "../dom/utils.js";
import { copyFormats, copySelection } from "./clipboard.js";
import { noteTransferRead } from "./upload.js";

/** A person's page must not be left waiting by a daemon that has gone. */
const GUEST_PASSKEY_TIMEOUT = 2000;

const bindings = /** @type {Record<string, ((payload: string) => void) | undefined>} */ (
  /** @type {unknown} */ (globalThis)
);
let agentGaveLastInput = false;

/** @param {string} binding @param {unknown} request */
export function requestOfDaemon(binding, request) {
  bindings[binding]?.(wellFormedJson(request));
}

/** @param {{number: number, refused: boolean}} answer */
export const answerPasskey = ({ number, refused }) => sendToHook(`passkey${number}`, refused);

/** @param {Event} event */
function noteInput(event) {
  if (!event.isTrusted) return;
  agentGaveLastInput = mutations.acting;
  // The browser does not open a field's picker at every click on its icon.
  const [pressed] = event.type === "pointerdown" ? event.composedPath() : [];
  reported.picker = pressed instanceof HTMLInputElement && !agentGaveLastInput ? pressed : null;
}

export function standInForBrowserUi() {
  for (const type of ["pointerdown", "keydown"]) addEventListener(type, noteInput, true);
  answerHook({
    standsIn: () => !!bindings.tabherdOwnUi || mutations.acting || agentGaveLastInput,
    copy: ({ formats }) => copyFormats(formats),
    copySelection: ({ command }) => copySelection(command),
    print: () => requestOfDaemon("tabherdPrint", printout()),
    passkey({ number }) {
      if (!bindings.tabherdOwnUi) setTimeout(answerPasskey, GUEST_PASSKEY_TIMEOUT, { number, refused: false });
      requestOfDaemon(bindings.tabherdOwnUi ? "tabherdOwnUi" : "tabherdGuestUi", number);
    },
    pdf: ({ address, blob }) => rememberPdf(address, blob),
    readsTransfer: noteTransferRead,
  });
}
