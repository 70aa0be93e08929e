// Named storage buckets. Each has databases, files and caches of its own, and is saved whole or not at all.

import { CACHES } from "./caches.js";
import { DATABASES } from "./databases.js";
import { FILES } from "./files.js";

/** @typedef {{name: string, expires?: number, contents: Record<string, object[]>}} StoredBucket */

/** @type {Record<string, import("./origin_storage.js").Kind>} */
const BUCKET_KINDS = { indexedDB: DATABASES, opfs: FILES, caches: CACHES };

const { storageBuckets } = /** @type {any} */ (navigator);

/** @returns {Promise<string[]>} */
const bucketNames = async () => storageBuckets?.keys().catch(() => []) ?? [];

/** @param {string} name @param {{left: number}} room @returns {Promise<StoredBucket[] | null>} */
async function dumpBucket(name, room) {
  // It has just been deleted, and must not be made again.
  if (!(await bucketNames()).includes(name)) return [];
  const bucket = await storageBuckets.open(name);
  /** @type {Record<string, object[]>} */
  const contents = {};
  for (const [kindName, kind] of Object.entries(BUCKET_KINDS)) {
    contents[kindName] = [];
    for (const inner of await kind.names(bucket)) {
      const found = await kind.dump(inner, room, bucket);
      if (!found) return null;
      contents[kindName] = contents[kindName].concat(found);
    }
  }
  return [{ name, expires: (await bucket.expires()) ?? undefined, contents }];
}

/** @param {StoredBucket} stored */
async function restoreBucket({ name, expires, contents }) {
  if (expires && expires <= Date.now()) return;
  const bucket = await storageBuckets.open(name, { expires });
  for (const [kindName, kind] of Object.entries(BUCKET_KINDS))
    for (const stored of contents[kindName] ?? []) await kind.restore(stored, bucket);
}

/** @type {import("./origin_storage.js").Kind} */
export const BUCKETS = { names: bucketNames, dump: dumpBucket, restore: restoreBucket };
