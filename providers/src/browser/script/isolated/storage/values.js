// A stored value as JSON, in the shape of Playwright's storage state. Maps, sets, buffers, blobs and keys are additions
// of our own.

/** @type {Record<string, any>} */
const TYPED_ARRAYS = {
  ...{ i8: Int8Array, ui8: Uint8Array, ui8c: Uint8ClampedArray, i16: Int16Array, ui16: Uint16Array, i32: Int32Array },
  ...{ ui32: Uint32Array, f32: Float32Array, f64: Float64Array, bi64: BigInt64Array, bui64: BigUint64Array },
};
/** @type {Record<string, unknown>} */
const SPECIAL_VALUES = { undefined, null: null, NaN, Infinity, "-Infinity": -Infinity, "-0": -0 };

/** @param {ArrayBufferLike} buffer @returns {string} */
export function toBase64(buffer) {
  const bytes = new Uint8Array(buffer);
  let binary = "";
  for (let at = 0; at < bytes.length; at += 0x8000) binary += String.fromCharCode(...bytes.subarray(at, at + 0x8000));
  return btoa(binary);
}

/** @param {string} text */
export function fromBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes.buffer;
}

/** @param {any} value @param {Map<object, number>} ids @returns {Promise<any>} */
export async function encode(value, ids) {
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
  if (globalThis.CryptoKey && value instanceof CryptoKey && value.extractable) {
    const jwk = await crypto.subtle.exportKey("jwk", value);
    return { key: { jwk, algorithm: await encode({ ...value.algorithm }, new Map()), usages: value.usages } };
  }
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
export let lostValues = 0;

/** @type {Map<object, CryptoKey>} */
const importedKeys = new Map();

/** Prepares the keys in `code` for `decode`, which runs in a transaction and so cannot wait.
 * @param {any} code */
export async function importKeys(code) {
  for (const rest = [code]; rest.length;) {
    const next = rest.pop();
    if (typeof next !== "object" || !next) continue;
    if (!next.key?.jwk) for (const part of Object.values(next)) rest.push(part);
    else {
      const { jwk, algorithm, usages } = next.key;
      importedKeys.set(next, await crypto.subtle.importKey("jwk", jwk, decode(algorithm, new Map()), true, usages));
    }
  }
}

/** @param {any} code @param {Map<number, object>} objects @returns {any} */
export function decode(code, objects) {
  if (typeof code !== "object" || code === null) return code;
  if (Array.isArray(code)) return decode(spelledOut(code, objects.size + 1), objects);
  if ("pair" in code) return code.pair.map((/** @type {unknown} */ part) => decode(part, objects));
  if ("v" in code) return SPECIAL_VALUES[code.v];
  if ("bi" in code) return BigInt(code.bi);
  if ("d" in code) return new Date(code.d);
  if ("r" in code) return new RegExp(code.r.p, code.r.f);
  if ("ab" in code) return fromBase64(code.ab.b);
  if ("ta" in code) return new TYPED_ARRAYS[code.ta.k](fromBase64(code.ta.b));
  if ("key" in code) return importedKeys.get(code);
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
