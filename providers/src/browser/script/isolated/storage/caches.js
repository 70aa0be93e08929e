// Cache Storage, in which some sites keep a sign-in or what they have yet to send.

import { fromBase64, toBase64 } from "./values.js";

/**
 * @typedef {{status: number, statusText: string, headers: [string, string][], base64: string}} StoredResponse
 * @typedef {{name: string, entries: {url: string, headers: [string, string][], response: StoredResponse}[]}} StoredCache
 * @typedef {import("./origin_storage.js").Bucket} Bucket
 */

const ASSET_TYPES = /^(image|font|audio|video)\/|script|css|wasm|font/i;

/** Whether it is a copy of a server's script, style or picture. @param {Response} response */
const isAsset = ({ url, headers }) => !!url && ASSET_TYPES.test(headers.get("content-type") ?? "");

/** @param {string} name @param {{left: number}} room @param {Bucket} bucket
 * @returns {Promise<StoredCache[] | null>} */
async function dumpCache(name, room, { caches }) {
  // It has just been deleted, and must not be made again.
  if (!(await caches.has(name))) return [];
  const cache = await caches.open(name);
  const requests = await cache.keys();
  const responses = await Promise.all(requests.map((request) => cache.match(request)));
  // A service worker's assets are megabytes, which it fetches again as it is installed.
  const keepsAssets = !(await navigator.serviceWorker.getRegistrations()).length;
  const entries = [];
  for (const [index, response] of responses.entries()) {
    // Another site's answer may be opaque, and then has status 0.
    if (!response?.status || (isAsset(response) && !keepsAssets)) continue;
    const [{ url, headers }, { status, statusText }, body] = [requests[index], response, await response.blob()];
    const entry = {
      url,
      headers: [...headers],
      response: { status, statusText, headers: [...response.headers], base64: "" },
    };
    if ((room.left -= JSON.stringify(entry).length + (body.size * 4) / 3) < 0) return null;
    entry.response.base64 = toBase64(await body.arrayBuffer());
    entries.push(entry);
  }
  return entries.length || !requests.length ? [{ name, entries }] : [];
}

/** @param {StoredCache} stored @param {Bucket} bucket */
async function restoreCache({ name, entries }, { caches }) {
  const cache = await caches.open(name);
  for (const { url, headers, response } of entries) {
    const body = response.base64 ? fromBase64(response.base64) : null;
    await cache.put(new Request(url, { headers }), new Response(body, response));
  }
}

/** @type {import("./origin_storage.js").Kind} */
export const CACHES = {
  names: async ({ caches }) => (isSecureContext ? caches.keys() : []),
  dump: dumpCache,
  restore: restoreCache,
};
