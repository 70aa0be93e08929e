// Reads and writes an origin's storage. No document keeps this: the daemon sends it with each call.

import { CACHES } from "./caches.js";
import { DATABASES } from "./databases.js";
import { FILES } from "./files.js";
import { SERVICE_WORKERS } from "./service_workers.js";
import { lostValues } from "./values.js";

/**
 * @typedef {object} Kind
 * @property {() => Promise<string[]>} names
 * @property {(name: string, room: {left: number}) => Promise<object[] | null>} dump Takes the characters of its JSON
 *   from `room`, and gives null if they do not fit.
 * @property {(stored: any) => Promise<unknown>} restore Takes one of what `dump` gave.
 */

/** By the names of `StorageKind`, in the order of restoring: a service worker runs, and must find the rest.
 * @type {Record<string, Kind>} */
const KINDS = { database: DATABASES, file: FILES, cache: CACHES, serviceWorker: SERVICE_WORKERS };

/** @param {Kind} kind @param {number} maxEach @param {number} left */
async function dumpAll(kind, maxEach, left) {
  const found = Object.create(null);
  for (const name of await kind.names()) {
    const allowed = Math.min(left, maxEach);
    const room = { left: allowed };
    found[name] = await kind.dump(name, room).catch(() => null);
    if (found[name]) left -= allowed - room.left;
  }
  return found;
}

/** Named storage buckets are not saved. @returns {Promise<number | undefined>} */
async function countNamedBuckets() {
  const { storageBuckets } = /** @type {any} */ (navigator);
  return (await storageBuckets?.keys().catch(() => undefined))?.length;
}

/**
 * A value or a resource that is past its limit, or cannot be read, is given as null.
 * @param {{area: "localStorage" | "sessionStorage" | null, maxValue: number, kinds: [string, number][], maxTotal: number}} request
 * @returns {Promise<string>} JSON.
 */
export async function readStorage({ area, maxValue, kinds, maxTotal }) {
  /** @type {{resources: Record<string, unknown>, items?: any, buckets?: number}} */
  const found = { resources: {} };
  for (const [kind, maxEach] of kinds) found.resources[kind] = await dumpAll(KINDS[kind], maxEach, maxTotal);
  if (kinds.length) found.buckets = await countNamedBuckets();
  if (area) {
    const storage = window[area];
    found.items = Object.create(null);
    for (let index = 0; index < storage.length; index++) {
      const name = storage.key(index) ?? "";
      const value = storage.getItem(name) ?? "";
      found.items[name] = value.length <= maxValue ? value : null;
    }
  }
  return JSON.stringify(found);
}

/**
 * @typedef {{name: string, value: string}} StoredItem
 * @param {{local: StoredItem[], session: StoredItem[], resources: Record<string, object[]>}} stored
 * @returns {Promise<object>} How many did not come back, as `Unrestored` has it.
 */
export async function restoreStorage({ local, session, resources }) {
  const items = { local: restoreItems(localStorage, local), session: restoreItems(sessionStorage, session) };
  /** @type {Record<string, number>} */
  const refused = {};
  for (const [name, kind] of Object.entries(KINDS)) {
    refused[name] = 0;
    for (const stored of resources[name] ?? []) await kind.restore(stored).catch(() => refused[name]++);
  }
  return { ...items, resources: refused, values: lostValues };
}

/** @param {Storage} storage @param {StoredItem[]} items @returns {number} How many did not fit. */
function restoreItems(storage, items) {
  let refused = 0;
  // Small ones go first, so that one large item cannot push out a sign-in.
  for (const { name, value } of items.sort((a, b) => a.value.length - b.value.length)) {
    try {
      storage.setItem(name, value);
    } catch {
      refused++;
    }
  }
  return refused;
}
