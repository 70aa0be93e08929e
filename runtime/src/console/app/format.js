// Formats times, sizes and addresses.

/** @param {number} seconds */
export function formatDuration(seconds) {
  if (seconds < 60) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}

/** @param {string | number} time */
const secondsSince = (time) => (Date.now() - new Date(time).getTime()) / 1000;

/** @param {string | number} time */
export const ago = (time) => (secondsSince(time) < 5 ? "now" : `${formatDuration(secondsSince(time))} ago`);

/** @param {string} time */
export const within = (time) => `in ${formatDuration(-secondsSince(time))}`;

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {string | number} time */
export const formatDate = (time) => DATE.format(new Date(time));

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

/** @param {string} time */
export const formatDay = (time) => DAY.format(new Date(time));

/** @param {string} time */
export const formatTime = (time) => TIME.format(new Date(time));

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** @param {number} count @param {string} noun */
export const pluralize = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function formatBytes(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1 << 20 ? `${Math.round(bytes / 1024)} KiB` : `${(bytes / (1 << 20)).toFixed(1)} MiB`;
}

/** @param {string} address */
export const shortUrl = (address) => address.replace(/^https?:\/\//, "").replace(/\/$/, "");

/** @param {string} text */
export const capitalize = (text) => text.replace(/^\p{Ll}(?![a-z]?\d)/u, (first) => first.toUpperCase());

/** @param {string} name Such as `stale_ref`. */
export const spaced = (name) => name.replaceAll("_", " ");

/** @param {string} text Items apart by commas or spaces. */
export const splitList = (text) => text.split(/[\s,]+/).filter(Boolean);
