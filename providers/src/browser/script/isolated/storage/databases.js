// IndexedDB databases, in the shape of Playwright's storage state.

import { decode, encode, importKeys } from "./values.js";

/**
 * @typedef {{name: string, keyPath?: string, keyPathArray?: string[]}} Keyed
 * @typedef {{key?: any, keyEncoded?: any, value?: any, valueEncoded?: any}} StoredRecord
 * @typedef {Keyed & {autoIncrement: boolean, indexes: (Keyed & {multiEntry: boolean, unique: boolean})[], records: StoredRecord[]}} StoredTable
 * @typedef {{name: string, version: number, stores: StoredTable[]}} StoredDatabase
 * @typedef {import("./origin_storage.js").Bucket} Bucket
 */

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
const outcomeOf = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** @param {IDBObjectStore | IDBIndex} keyed @returns {Keyed} */
const keyPathOf = ({ name, keyPath }) =>
  Array.isArray(keyPath) ? { name, keyPathArray: keyPath } : { name, keyPath: keyPath ?? undefined };

/**
 * @param {IDBDatabase} database @param {string} name
 * @param {{left: number}} room In characters of JSON.
 * @returns {Promise<StoredTable | null>} Null once there is no room left.
 */
async function dumpTable(database, name, room) {
  const open = () => database.transaction(name).objectStore(name);
  const records = [];
  for (let after; ;) {
    const store = open();
    const [keys, values] = await Promise.all([
      outcomeOf(store.getAllKeys(after, 200)),
      outcomeOf(store.getAll(after, 200)),
    ]);
    for (const [index, key] of keys.entries()) {
      const keyEncoded = store.keyPath === null ? await encode(key, new Map()) : undefined;
      const record = { keyEncoded, valueEncoded: await encode(values[index], new Map()) };
      if ((room.left -= JSON.stringify(record).length) < 0) return null;
      records.push(record);
    }
    if (keys.length < 200) break;
    /** @type {IDBKeyRange} */
    const rest = IDBKeyRange.lowerBound(keys.at(-1), true);
    after = rest;
  }
  const store = open();
  const indexes = [...store.indexNames].map((index) => store.index(index));
  return {
    ...keyPathOf(store),
    autoIncrement: store.autoIncrement,
    indexes: indexes.map((index) => ({ ...keyPathOf(index), multiEntry: index.multiEntry, unique: index.unique })),
    records,
  };
}

/** @param {string} name @param {{left: number}} room @param {Bucket} bucket
 * @returns {Promise<StoredDatabase[] | null>} */
async function dumpDatabase(name, room, { indexedDB }) {
  if (!room.left) return null;
  const request = indexedDB.open(name);
  // It has just been deleted, and must not be made again.
  request.onupgradeneeded = () => request.transaction?.abort();
  const database = await outcomeOf(request);
  database.onversionchange = () => database.close();
  try {
    const stores = [];
    for (const storeName of database.objectStoreNames) {
      const table = await dumpTable(database, storeName, room);
      if (!table) return null;
      stores.push(table);
    }
    return [{ name, version: database.version, stores }];
  } finally {
    database.close();
  }
}

/** @param {StoredDatabase} stored @param {Bucket} bucket */
async function restoreDatabase({ name, version, stores }, { indexedDB }) {
  await importKeys(stores.map(({ records }) => records.map((record) => record.valueEncoded)));
  const request = indexedDB.open(name, version);
  let isNew = false;
  let isBlocked = false;
  request.onupgradeneeded = ({ oldVersion }) => {
    if (isBlocked) return request.transaction?.abort();
    isNew = !oldVersion;
    for (const table of stores.filter((table) => !request.result.objectStoreNames.contains(table.name))) {
      const store = request.result.createObjectStore(table.name, {
        keyPath: table.keyPathArray ?? table.keyPath,
        autoIncrement: table.autoIncrement,
      });
      for (const index of table.indexes)
        store.createIndex(index.name, index.keyPathArray ?? index.keyPath ?? "", index);
    }
  };
  /** @type {Promise<never>} */
  const blocked = new Promise((_, reject) => (request.onblocked = () => reject((isBlocked = true))));
  // Apart from the upgrade, since an import may find the database there already.
  const database = await Promise.race([outcomeOf(request), blocked]);
  try {
    for (const table of stores) await refill(database, table);
  } catch (error) {
    // A site can do without its database, but not with half of it.
    database.close();
    if (isNew) await outcomeOf(indexedDB.deleteDatabase(name));
    throw error;
  }
  database.close();
}

/** @param {IDBDatabase} database @param {StoredTable} table @returns {Promise<unknown>} */
function refill(database, { name, records }) {
  const transaction = database.transaction(name, "readwrite");
  const store = transaction.objectStore(name);
  store.clear();
  for (const record of records) {
    store.put(
      record.value ?? decode(record.valueEncoded, new Map()),
      record.key ?? decode(record.keyEncoded, new Map()),
    );
  }
  return new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
}

/** @type {import("./origin_storage.js").Kind} */
export const DATABASES = {
  names: async ({ indexedDB }) => (await indexedDB.databases()).map(({ name = "" }) => name),
  dump: dumpDatabase,
  restore: restoreDatabase,
};
