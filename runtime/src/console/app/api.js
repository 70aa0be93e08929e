// The operator's API. The session goes as a bearer: a cookie would reach every server on this host.

import { redraw } from "./dom.js";

const SESSION_KEY = "tabherd.session";
const REQUEST_TIMEOUT = 55_000;
const RECONNECT_DELAY = 1000;
const NO_ANSWER = "The daemon did not answer.";

export const session = () => localStorage.getItem(SESSION_KEY);

/** A paired device can only answer and stop. */
export const isDevice = () => !!session()?.startsWith("tabherd_device");

/** @param {string | null} pass */
export function saveSession(pass) {
  if (pass) localStorage.setItem(SESSION_KEY, pass);
  else localStorage.removeItem(SESSION_KEY);
  redraw();
}

/** @param {string} method @param {string} path After `/api`. @param {unknown} [body] */
export async function request(method, path, body) {
  const sent = session();
  const response = await fetch(`/api${path}`, {
    method,
    headers: { authorization: `Bearer ${sent}`, "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(REQUEST_TIMEOUT),
  }).catch(() => {
    throw new Error(NO_ANSWER);
  });
  if (response.ok) return response;
  if (response.status === 401 && path !== "/console/sessions" && sent === session()) saveSession(null);
  const { status } = response;
  // What is not JSON is about a mistyped address, or is a proxy's page.
  const { plain, error } = await response.json().catch(() => ({}));
  const reason = plain ?? error ?? (status < 500 ? "There is nothing at this address." : NO_ANSWER);
  throw Object.assign(new Error(reason.slice(0, 500)), { status });
}

/** @param {string} path @returns {Promise<any>} */
export const get = async (path) => (await request("GET", path)).json();

/** @param {string} path @param {unknown} body @returns {Promise<any>} */
export const post = async (path, body = null) => (await request("POST", path, body)).json();

/** @param {string} path */
export const remove = (path) => request("DELETE", path);

/** A socket that opens again whenever it breaks, until it is closed here.
 * @param {string} path
 * @param {{onJson: (message: any) => void, onBlob?: (blob: Blob) => void, onBreak: () => void}} listener */
export function connect(path, { onJson, onBlob, onBreak }) {
  /** @type {WebSocket} */
  let socket;
  let retry = 0;
  function broke() {
    close();
    onBreak();
    retry = setTimeout(open, RECONNECT_DELAY);
  }
  function open() {
    socket = new WebSocket(`${location.origin.replace("http", "ws")}/api${path}`, ["tabherd", session() ?? "none"]);
    socket.onmessage = ({ data }) => (typeof data === "string" ? onJson(JSON.parse(data)) : onBlob?.(data));
    socket.onclose = broke;
  }
  function close() {
    clearTimeout(retry);
    socket.onclose = socket.onmessage = null;
    socket.close();
  }
  open();
  return {
    close,
    reopen: broke,
    /** Says whether it left. Input is never kept for later. @param {unknown} message */
    send(message) {
      if (socket.readyState !== WebSocket.OPEN) return false;
      socket.send(JSON.stringify(message));
      return true;
    },
  };
}
