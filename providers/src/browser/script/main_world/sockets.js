// Lets the daemon judge each message of a WebSocket or a WebRTC data channel before it is sent. It runs
// in a page's own world and in workers, since the browser cannot pause a message. The site is taken to be
// honest: one that is not can get round it.

/**
 * @typedef {"undecided" | "held" | "send" | "overtake" | "drop"} Verdict
 * @typedef {WebSocket | RTCDataChannel} Socket
 * @typedef {{socket: Socket, verdict: Verdict, go: () => void}} Queued
 */

/** It does nothing until the daemon adds a binding: `name`, or in a person's browser `name` with "Guest".
 * @param {string} name @param {(socket: Socket) => void} [onRelease] Is told when a held message goes. */
export function gateSockets(name, onRelease) {
  const MAX_SHOWN_CHARACTERS = 65_536;
  const MAX_SCANNED_BYTES = 400;
  /** A person's page must not be left mute by a daemon that has gone. */
  const GUEST_TIMEOUT = 10_000;

  const scope = /** @type {any} */ (globalThis);
  if (!scope.WebSocket || scope[`${name}Decide`]) return;
  const { apply } = Reflect;
  const later = setTimeout.bind(globalThis);
  /** In the order in which they were sent.
   * @type {Map<number, Queued>} */
  const queue = new Map();
  let lastId = 0;
  let abandoned = false;
  const binding = () => !abandoned && (scope[name] ?? scope[`${name}Guest`]);
  /** @param {Socket} socket */
  const isOpen = (socket) => socket.readyState === WebSocket.OPEN || socket.readyState === "open";

  function flush() {
    const waiting = new Set();
    for (const [id, { socket, verdict, go }] of queue) {
      if (verdict === "undecided" || verdict === "held" || (verdict === "send" && waiting.has(socket))) {
        waiting.add(socket);
        continue;
      }
      queue.delete(id);
      if (verdict !== "drop" && isOpen(socket)) go();
    }
  }

  /** Without an id it gives up: what is held is dropped, and all else goes unjudged.
   * @param {number} [id] @param {Verdict} [verdict] */
  function decide(id, verdict = "send") {
    if (id === undefined) {
      abandoned = true;
      for (const queued of queue.values()) queued.verdict = queued.verdict === "held" ? "drop" : "send";
    }
    const queued = queue.get(id ?? 0);
    if (queued?.verdict === "held" && verdict === "send") onRelease?.(queued.socket);
    if (queued) queued.verdict = verdict;
    flush();
  }
  Object.defineProperty(scope, `${name}Decide`, { value: decide });

  /** The first byte, the length and the words of a binary message.
   * @param {Uint8Array} bytes */
  function outline(bytes) {
    const words = String.fromCharCode(...bytes.subarray(0, MAX_SCANNED_BYTES)).match(/[A-Za-z_]{4,}/g) ?? [];
    return [bytes[0], bytes.length, ...words].join(" ");
  }

  /** @param {"send" | "close"} method @param {(socket: Socket, args: any[], go: () => void) => void} around */
  function wrap(method, around) {
    for (const { prototype } of [scope.WebSocket, scope.RTCDataChannel].filter(Boolean)) {
      prototype[method] = new Proxy(prototype[method], {
        apply(native, socket, args) {
          const go = () => apply(native, socket, args);
          return isOpen(socket) ? around(socket, args, go) : go();
        },
      });
    }
  }

  // Their streams cannot be held message by message. Pages fall back to WebSocket, as in browsers that lack them.
  for (const api of ["WebTransport", "WebSocketStream"].filter((api) => api in scope)) {
    const native = scope[api];
    Object.defineProperty(scope, api, {
      get: () => (binding() ? undefined : native),
      set(value) {
        Object.defineProperty(scope, api, { value, writable: true });
      },
    });
  }

  wrap("send", (socket, args, go) => {
    const ask = binding();
    if (!ask) return go();
    const [data] = args;
    const view = ArrayBuffer.isView(data) && new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    // A copy, since the page may use its buffer again at once.
    const bytes = data instanceof ArrayBuffer ? new Uint8Array(data).slice() : view && view.slice();
    const binary = !!bytes || data instanceof Blob;
    args[0] = bytes || (binary ? data : String(data));
    const text = bytes ? outline(bytes) : binary || args[0].length > MAX_SHOWN_CHARACTERS ? null : args[0];
    const id = ++lastId;
    queue.set(id, { socket, verdict: "undecided", go });
    const url = "url" in socket ? socket.url : `${location.origin}/data-channel/${encodeURIComponent(socket.label)}`;
    ask(JSON.stringify({ id, url, source: location.href, binary, text: text?.toWellFormed() }));
    if (!scope[name]) later(() => queue.get(id)?.verdict === "undecided" && decide(), GUEST_TIMEOUT);
  });
  wrap("close", (socket, _, go) => {
    queue.set(++lastId, { socket, verdict: "send", go });
    flush();
  });
}
