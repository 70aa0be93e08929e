// The origin private file system (OPFS), in the shape of Playwright's storage state.
//
// Some of a database's files are worse than none, so what is at the top is saved whole or not at all: a folder with all
// that is in it, and a file with its SQLite journal.

import { fromBase64, toBase64 } from "./values.js";

/** @typedef {{name: string, path: string, type: "file" | "directory", base64?: string}} StoredFile */
/** @typedef {import("./origin_storage.js").Bucket} Bucket */

/** A file that is written to while it is read is read again this often. */
const MAX_FILE_READS = 10;

/** The name under which an entry at the top is saved. @param {string} name */
const savedName = (name) => name.replace(/-(wal|shm|journal)$/, "");

/** Leaves out the browser's copies of files that are open for writing.
 * @param {any} folder @returns {Promise<[string, any][]>} */
const entriesOf = async (folder) =>
  /** @type {[string, any][]} */ (await Array.fromAsync(folder.entries())).filter(
    ([name]) => !name.endsWith(".crswap"),
  );

/** Tells the daemon of each change from now on, as a `StorageKind` and the names of that kind.
 * @returns {Promise<string[]>} The kinds that have files already. */
export async function watchFiles() {
  if (!isSecureContext) return [];
  const scope = /** @type {any} */ (globalThis);
  const { storage, storageBuckets } = scope.navigator;
  /** @type {string[]} */
  const kinds = [];
  /** By the name of their bucket. @type {Map<string, any>} */
  const observers = (scope.tabherdFileObservers ??= new Map());
  for (const bucket of ["", ...((await storageBuckets?.keys()) ?? [])]) {
    const kind = bucket ? "bucket" : "file";
    const root = await (bucket ? await storageBuckets.open(bucket) : storage).getDirectory();
    /** @param {{relativePathComponents: string[], relativePathMovedFrom?: string[]}[]} changes */
    function report(changes) {
      const tops = changes.flatMap((change) => [change.relativePathComponents[0], change.relativePathMovedFrom?.[0]]);
      const names = bucket ? [bucket] : new Set(tops.flatMap((top) => (top ? savedName(top) : [])));
      scope.tabherdFilesChanged(JSON.stringify([kind, [...names]]));
    }
    const observer = new scope.FileSystemObserver(report);
    await observer.observe(root, { recursive: true });
    observers.get(bucket)?.disconnect();
    observers.set(bucket, observer);
    if (!(await root.keys().next()).done) kinds.push(kind);
  }
  return kinds;
}

/** @param {FileSystemFileHandle} handle @returns {Promise<string>} */
async function readFile(handle, attempt = 1) {
  try {
    return toBase64(await (await handle.getFile()).arrayBuffer());
  } catch (error) {
    if (attempt === MAX_FILE_READS) throw error;
    return readFile(handle, attempt + 1);
  }
}

/** The entries at the top, by the name under which they are saved.
 * @type {Map<string, [string, any][]>} */
let topEntries = new Map();

/** @param {string} name @param {{left: number}} room @returns {Promise<StoredFile[] | null>} */
async function dumpFiles(name, room) {
  const found = [...(topEntries.get(name) ?? [])];
  for (const [path, handle] of found) {
    const isFile = handle.kind === "file";
    room.left -= JSON.stringify({ name, path, type: handle.kind }).length;
    if (isFile) room.left -= ((await handle.getFile()).size * 4) / 3;
    else for (const [child, inner] of await entriesOf(handle)) found.push([`${path}/${child}`, inner]);
    if (room.left < 0) return null;
  }
  return Promise.all(
    found.map(async ([path, handle]) => {
      return { name, path, type: handle.kind, base64: handle.kind === "file" ? await readFile(handle) : undefined };
    }),
  );
}

/** @param {StoredFile} stored @param {Bucket} bucket */
async function restoreFile({ path, type, base64 = "" }, bucket) {
  const folders = path.split("/");
  const file = type === "file" ? folders.pop() : undefined;
  let folder = await bucket.getDirectory();
  for (const name of folders) folder = await folder.getDirectoryHandle(name, { create: true });
  if (file === undefined) return;
  const stream = await (await folder.getFileHandle(file, { create: true })).createWritable();
  await stream.write(fromBase64(base64));
  await stream.close();
}

/** @type {import("./origin_storage.js").Kind} */
export const FILES = {
  async names(bucket) {
    if (!isSecureContext) return [];
    topEntries = Map.groupBy(await entriesOf(await bucket.getDirectory()), ([name]) => savedName(name));
    return [...topEntries.keys()].sort();
  },
  dump: dumpFiles,
  restore: restoreFile,
};
