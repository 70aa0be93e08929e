#!/usr/bin/env node
// Runs the binary from the package for this platform, which npm has installed beside this one.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";

const platform = `${process.platform}-${process.arch}`;

/** @returns {string} */
function binary() {
  try {
    return createRequire(import.meta.url).resolve(`tabherd-${platform}/bin/tabherd`);
  } catch {
    const advice =
      process.platform === "win32"
        ? "On Windows, run it inside WSL."
        : "Install it again without --omit=optional, or build it with cargo.";
    console.error(`tabherd: no binary for ${platform} is installed. ${advice}`);
    process.exit(1);
  }
}

const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit" });
for (const signal of /** @type {const} */ (["SIGHUP", "SIGINT", "SIGTERM"])) {
  process.on(signal, () => child.kill(signal));
}
child.on("error", (error) => {
  console.error(`tabherd: ${error.message}`);
  process.exit(1);
});
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
