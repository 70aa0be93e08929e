// Reading and writing an origin's storage, in the shape of Playwright's storage state so that
// profiles can be exchanged with it. Maps, sets, buffers and blobs are additions of our own.

/**
 * @typedef {{name: string, keyPath?: string, keyPathArray?: string[]}} Keyed
 * @typedef {{key?: any, keyEncoded?: any, value?: any, valueEncoded?: any}} StoredRecord
 * @typedef {Keyed & {autoIncrement: boolean, indexes: (Keyed & {multiEntry: boolean, unique: boolean})[], records: StoredRecord[]}} StoredTable
 * @typedef {{name: string, version: number, stores: StoredTable[]}} StoredDatabase
 */

/** @type {Record<string, any>} */
const TYPED_ARRAYS = {
  ...{ i8: Int8Array, ui8: Uint8Array, ui8c: Uint8ClampedArray, i16: Int16Array, ui16: Uint16Array, i32: Int32Array },
  ...{ ui32: Uint32Array, f32: Float32Array, f64: Float64Array, bi64: BigInt64Array, bui64: BigUint64Array },
};
/** @type {Record<string, unknown>} */
const SPECIAL_VALUES = { undefined, null: null, NaN, Infinity, "-Infinity": -Infinity, "-0": -0 };

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
const outcomeOf = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** @param {ArrayBufferLike} buffer @returns {string} */
function toBase64(buffer) {
  const bytes = new Uint8Array(buffer);
  let binary = "";
  for (let at = 0; at < bytes.length; at += 0x8000) binary += String.fromCharCode(...bytes.subarray(at, at + 0x8000));
  return btoa(binary);
}

/** @param {string} text */
const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0)).buffer;

/** @param {any} value @param {Map<object, number>} ids @returns {Promise<any>} */
async function encode(value, ids) {
  const singular = Object.keys(SPECIAL_VALUES).find((name) => Object.is(SPECIAL_VALUES[name], value));
  if (singular) return { v: singular };
  if (typeof value === "bigint") return { bi: String(value) };
  if (typeof value !== "object") return value;
  if (value instanceof Date) return { d: value.toJSON() };
  if (value instanceof RegExp) return { r: { p: value.source, f: value.flags } };
  if (value instanceof ArrayBuffer) return { ab: { b: toBase64(value) } };
  if (value instanceof Blob)
    return {
      blob: { b: toBase64(await value.arrayBuffer()), type: value.type, name: /** @type {File} */ (value).name },
    };
  const kind = Object.keys(TYPED_ARRAYS).find((name) => value instanceof TYPED_ARRAYS[name]);
  if (kind) return { ta: { b: toBase64(value.slice().buffer), k: kind } };
  if (ids.has(value)) return { ref: ids.get(value) };
  const id = ids.set(value, ids.size + 1).size;
  /** @type {unknown[]} */
  const parts = [];
  const listed = Array.isArray(value) || value instanceof Map || value instanceof Set;
  if (!listed && Object.prototype.toString.call(value) !== "[object Object]") return { o: [], id, lost: true };
  for (const part of listed ? value : Object.values(value)) parts.push(await encode(part, ids));
  if (listed) return { [Array.isArray(value) ? "a" : value instanceof Map ? "map" : "set"]: parts, id };
  return { o: Object.keys(value).map((k, index) => ({ k, v: parts[index] })), id };
}

/**
 * Newer Playwrights write a container as a list that starts with its kind, and number them as they come.
 * @param {any[]} list @param {number} id
 */
function spelledOut([kind, ...parts], id) {
  const pairs = parts.flatMap((part, at) => (at % 2 ? [] : [[part, parts[at + 1]]]));
  if (kind === "o") return { id, o: pairs.map(([k, v]) => ({ k, v })) };
  if (kind === "m") return { id, map: pairs.map((pair) => ({ pair })) };
  return { id, [kind === "s" ? "set" : "a"]: parts };
}

/** How many values have been decoded that could not be saved, and come back as empty objects. */
let lostValues = 0;

/** @param {any} code @param {Map<number, object>} objects @returns {any} */
function decode(code, objects) {
  if (typeof code !== "object" || code === null) return code;
  if (Array.isArray(code)) return decode(spelledOut(code, objects.size + 1), objects);
  if ("pair" in code) return code.pair.map((/** @type {unknown} */ part) => decode(part, objects));
  if ("v" in code) return SPECIAL_VALUES[code.v];
  if ("bi" in code) return BigInt(code.bi);
  if ("d" in code) return new Date(code.d);
  if ("r" in code) return new RegExp(code.r.p, code.r.f);
  if ("ab" in code) return fromBase64(code.ab.b);
  if ("ta" in code) return new TYPED_ARRAYS[code.ta.k](fromBase64(code.ta.b));
  if ("ref" in code) return objects.get(code.ref);
  if ("blob" in code) {
    const { b, type, name } = code.blob;
    return name ? new File([fromBase64(b)], name, { type }) : new Blob([fromBase64(b)], { type });
  }
  /** @type {any} */
  const value = code.a ? [] : code.map ? new Map() : code.set ? new Set() : {};
  objects.set(code.id, value);
  if (code.lost) lostValues++;
  for (const part of code.a ?? []) value.push(decode(part, objects));
  for (const part of code.set ?? []) value.add(decode(part, objects));
  for (const part of code.map ?? []) value.set(...decode(part, objects));
  for (const { k, v } of code.o ?? []) Object.defineProperty(value, k, { value: decode(v, objects), enumerable: true });
  return value;
}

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

/** @param {string} name @param {{left: number}} room @returns {Promise<StoredDatabase | null>} */
async function dumpDatabase(name, room) {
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
    return { name, version: database.version, stores };
  } finally {
    database.close();
  }
}

const MAX_COUNTED_FILES = 1000;

/** How many files and folders are at the top of the origin private file system, which is not saved. */
async function countFiles() {
  const names = /** @type {any} */ (await navigator.storage.getDirectory()).keys();
  let count = 0;
  while (count < MAX_COUNTED_FILES && !(await names.next()).done) count++;
  return count;
}

/**
 * A value or a database that is past its limit, or cannot be read, is given as null.
 * @param {{area: "localStorage" | "sessionStorage" | null, maxValue: number, databases: boolean, maxDatabase: number, maxDatabases: number}} request
 * @returns {Promise<string>} JSON.
 */
export async function readStorage({ area, maxValue, databases, maxDatabase, maxDatabases }) {
  /** @type {{files?: number, databases?: any, items?: any}} */
  const found = {};
  if (databases) {
    found.files = await countFiles().catch(() => 0);
    found.databases = Object.create(null);
    let left = maxDatabases;
    for (const { name = "" } of await indexedDB.databases()) {
      const allowed = Math.min(left, maxDatabase);
      const room = { left: allowed };
      found.databases[name] = allowed ? await dumpDatabase(name, room).catch(() => null) : null;
      if (found.databases[name]) left -= allowed - room.left;
    }
  }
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
 * @param {{local: StoredItem[], session: StoredItem[], databases: StoredDatabase[]}} stored
 * @returns {Promise<{local: number, session: number, databases: number, values: number}>} How many did not come back.
 */
export async function restoreStorage({ local, session, databases }) {
  let refused = 0;
  for (const database of databases) await restoreDatabase(database).catch(() => refused++);
  return {
    local: restoreItems(localStorage, local),
    session: restoreItems(sessionStorage, session),
    databases: refused,
    values: lostValues,
  };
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

/** @param {StoredDatabase} stored */
async function restoreDatabase({ name, version, stores }) {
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
