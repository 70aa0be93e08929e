// Reads and writes an origin's storage. No document keeps this: the daemon sends it with each call.

import { BUCKETS } from "./buckets.js";
import { CACHES } from "./caches.js";
import { DATABASES } from "./databases.js";
import { FILES } from "./files.js";
import { SERVICE_WORKERS } from "./service_workers.js";
import { lostValues } from "./values.js";

/**
 * @typedef {{indexedDB: IDBFactory, caches: CacheStorage, getDirectory: () => Promise<FileSystemDirectoryHandle>}} Bucket
 * @typedef {object} Kind
 * @property {(bucket: Bucket) => Promise<string[]>} names
 * @property {(name: string, room: {left: number}, bucket: Bucket) => Promise<object[] | null>} dump Takes the
 *   characters of its JSON from `room`, and gives null if they do not fit.
 * @property {(stored: any, bucket: Bucket) => Promise<unknown>} restore Takes one of what `dump` gave.
 */

/** By the names of `StorageKind`, in the order of restoring: a service worker runs, and must find the rest.
 * @type {Record<string, Kind>} */
const KINDS = { database: DATABASES, file: FILES, cache: CACHES, bucket: BUCKETS, serviceWorker: SERVICE_WORKERS };

/** @type {Bucket} */
const DEFAULT_BUCKET = { indexedDB, caches: globalThis.caches, getDirectory: () => navigator.storage.getDirectory() };

/** Gives each by its name, or else why it is left out, as `LeftOut` has it.
 * @param {Kind} kind @param {number} maxEach @param {number} left */
async function dumpAll(kind, maxEach, left) {
  const found = Object.create(null);
  for (const name of await kind.names(DEFAULT_BUCKET)) {
    const allowed = Math.min(left, maxEach);
    const room = { left: allowed };
    const dumped = await kind.dump(name, room, DEFAULT_BUCKET).catch(() => "unreadable");
    found[name] = dumped ?? (allowed < maxEach ? "noRoom" : "tooLarge");
    if (Array.isArray(dumped)) left -= allowed - room.left;
  }
  return found;
}

/**
 * A value that is past its limit is given as null.
 * @param {{area: "localStorage" | "sessionStorage" | null, maxValue: number, kinds: [string, number][], maxTotal: number}} request
 * @returns {Promise<string>} JSON.
 */
export async function readStorage({ area, maxValue, kinds, maxTotal }) {
  /** @type {{resources: Record<string, unknown>, items?: any}} */
  const found = { resources: {} };
  for (const [kind, maxEach] of kinds) found.resources[kind] = await dumpAll(KINDS[kind], maxEach, maxTotal);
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
    for (const stored of resources[name] ?? []) await kind.restore(stored, DEFAULT_BUCKET).catch(() => refused[name]++);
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
