// Service workers. Only a registration is saved, so each is fetched and installed again.

/** @typedef {{name: string, script: string, updateViaCache: ServiceWorkerUpdateViaCache}} StoredWorker The name is its scope. */

/** The origin's first document does not wait longer for its service workers to become active.
 * @type {Promise<unknown> | undefined} */
let activationDeadline;
const ACTIVATION_TIMEOUT = 2000;

/** @param {ServiceWorkerRegistration} registration */
const newestWorker = ({ installing, waiting, active }) => installing ?? waiting ?? active;

/** @param {string} name @returns {Promise<StoredWorker[]>} */
async function dumpWorker(name) {
  const registration = await navigator.serviceWorker.getRegistration(name);
  const worker = registration?.scope === name && newestWorker(registration);
  return worker ? [{ name, script: worker.scriptURL, updateViaCache: registration.updateViaCache }] : [];
}

/** @param {StoredWorker} stored */
async function installWorker({ name: scope, script, updateViaCache }) {
  /** @param {WorkerType} type */
  const register = (type) => navigator.serviceWorker.register(script, { scope, updateViaCache, type });
  // A registration does not tell its type.
  const worker = newestWorker(await register("classic").catch(() => register("module")));
  while (worker?.state !== "activated") {
    if (!worker || worker.state === "redundant") throw new Error("It was not installed.");
    await new Promise((changed) => (worker.onstatechange = changed));
  }
}

/** @type {import("./origin_storage.js").Kind} */
export const SERVICE_WORKERS = {
  names: async () =>
    (isSecureContext ? await navigator.serviceWorker.getRegistrations() : []).map(({ scope }) => scope),
  dump: dumpWorker,
  restore(stored) {
    activationDeadline ??= new Promise((done) => setTimeout(done, ACTIVATION_TIMEOUT));
    return Promise.race([installWorker(stored), activationDeadline]);
  },
};
