// Checks the names of locales and time zones against those that the browser knows.

import { ToolError } from "./utils.js";

/** @param {string} argument @param {string} example @param {() => string | undefined} lookUp */
function knownName(argument, example, lookUp) {
  try {
    const name = lookUp();
    // An offset such as +01:00 passes for a time zone here, and not where it is emulated.
    if (name && /^[a-z]/i.test(name)) return name;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  throw ToolError.invalid(`The browser knows no such \`${argument}\`. Give a name such as ${example}.`);
}

/** @param {{locale?: string, timezone?: string}} names @returns {(string | undefined)[]} */
export const canonicalNames = ({ locale, timezone }) => [
  locale && knownName("locale", "de-DE", () => Intl.DateTimeFormat.supportedLocalesOf(locale.replaceAll("_", "-"))[0]),
  timezone &&
    knownName(
      "timezone",
      "Asia/Tokyo",
      () => Intl.DateTimeFormat("en", { timeZone: timezone }).resolvedOptions().timeZone,
    ),
];
