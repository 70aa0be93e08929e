// Sends what a page asks of the clipboard, the print dialog and the passkey prompt to the isolated script. Where
// that does not take a request, as while a person works their own browser, the browser does as it always does.

/**
 * @typedef {object} Hook What the hook lends to its parts.
 * @property {(owner: any, name: string, around: import("./hook.js").Around) => void} wrap
 * @property {(kind: string, facts?: object) => boolean} ask Says whether the isolated script has taken the request.
 * @property {(topic: string, listener: (event: any) => void, options?: AddEventListenerOptions) => void} on
 * @property {<T>(promise: Promise<T>) => Promise<T>} awaited Has the action's reply wait for it.
 */

/** @param {Hook} hook */
export function redirectBrowserUi({ wrap, ask, on, awaited }) {
  /** @param {string} message */
  const refusal = (message) => Promise.reject(new DOMException(message, "NotAllowedError"));

  wrap(window, "print", (native, self, args) => {
    if (!ask("standsIn")) return Reflect.apply(native, self, args);
    dispatchEvent(new Event("beforeprint"));
    ask("print");
    dispatchEvent(new Event("afterprint"));
  });

  wrap(Document.prototype, "execCommand", (native, self, args) => {
    const command = String(args[0]).toLowerCase();
    if (!/^(copy|cut|paste)$/.test(command) || !ask("standsIn")) return Reflect.apply(native, self, args);
    return command !== "paste" && ask("copySelection", { command });
  });

  /** The agent's clipboard, which a page may read only as it handles the key that pastes.
   * @type {Record<string, string> | null} */
  let pasted = null;
  on("pasting", ({ detail }) => (pasted = detail));
  /** @type {Record<string, (argument: any) => Promise<unknown>>} */
  const clipboard = {
    writeText: async (text) => void ask("copy", { formats: { "text/plain": String(text) } }),
    /** @param {ClipboardItem[]} items */
    async write([item]) {
      /** @type {Record<string, string>} */
      const formats = {};
      for (const type of item?.types ?? [])
        if (type.startsWith("text/")) formats[type] = await (await item.getType(type)).text();
      ask("copy", { formats });
    },
    readText: async () => pasted?.["text/plain"] ?? refusal("Read permission denied."),
    async read() {
      const texts = Object.entries(pasted ?? {}).filter(([type]) => /^text\/(plain|html)$/.test(type));
      if (!texts.length) return refusal("Read permission denied.");
      return [new ClipboardItem(Object.fromEntries(texts.map(([type, text]) => [type, new Blob([text], { type })])))];
    },
  };
  for (const [name, standIn] of Object.entries(clipboard)) {
    wrap(window.Clipboard?.prototype, name, (native, self, args) =>
      ask("standsIn") ? awaited(standIn(args[0])) : Reflect.apply(native, self, args),
    );
  }

  let lastPasskey = 0;
  for (const name of ["get", "create"]) {
    wrap(window.CredentialsContainer?.prototype, name, (native, self, args) => {
      const [prompt, number] = [() => Reflect.apply(native, self, args), ++lastPasskey];
      // A conditional request only offers a passkey in a field's autofill, and holds nothing up.
      if (!args[0]?.publicKey || args[0].mediation === "conditional" || !ask("passkey", { number })) return prompt();
      const answer = new Promise((resolve) => on(`passkey${number}`, ({ detail }) => resolve(detail), { once: true }));
      return awaited(answer).then((refused) =>
        refused ? refusal("The operation either timed out or was not allowed.") : prompt(),
      );
    });
  }

  // A page may revoke the address of a PDF as soon as a frame has it.
  wrap(URL, "createObjectURL", (native, self, args) => {
    const address = Reflect.apply(native, self, args);
    if (args[0].type?.startsWith("application/pdf")) ask("pdf", { address, blob: args[0] });
    return address;
  });

  // A page that has looked at the files of a drop has taken it.
  for (const name of ["files", "items"]) {
    const property = Object.getOwnPropertyDescriptor(DataTransfer.prototype, name) ?? {};
    wrap(property, "get", (native, self) => (ask("readsTransfer"), Reflect.apply(native, self, [])));
    Object.defineProperty(DataTransfer.prototype, name, property);
  }
}
