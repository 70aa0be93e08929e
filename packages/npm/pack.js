// Usage: node pack.js BINARY VERSION FOLDER. Writes two npm packages to FOLDER.
//
// tabherd@VERSION-PLATFORM carries this platform's binary, and can be installed by itself. tabherd@VERSION is the one
// that `npx tabherd` finds, and has npm choose among the former. They share a name, so only one has to be owned.

import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

/** Those that the release workflow builds. */
const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-arm64", "darwin-x64"];

const [binary, version, folder] = process.argv.slice(2);
const here = fileURLToPath(new URL(".", import.meta.url));

/**
 * @param {string} program What the `tabherd` command runs.
 * @param {object} fields Those of package.json that the two do not share.
 */
function pack(program, fields) {
  const stage = mkdtempSync(join(tmpdir(), "tabherd-npm-"));
  try {
    const command = `bin/${basename(program)}`;
    cpSync(program, join(stage, command));
    for (const name of ["README.md", "LICENSE-APACHE", "LICENSE-MIT"]) {
      cpSync(join(here, "../..", name), join(stage, name));
    }
    const manifest = {
      name: "tabherd",
      description: "Supervised browsers for many AI agents, over MCP",
      license: "MIT OR Apache-2.0",
      bin: { tabherd: command },
      ...fields,
    };
    writeFileSync(join(stage, "package.json"), JSON.stringify(manifest, null, 2));
    execFileSync("npm", ["pack", "--loglevel=error", "--pack-destination", resolve(folder)], { cwd: stage });
  } finally {
    rmSync(stage, { recursive: true });
  }
}

pack(binary, {
  version: `${version}-${process.platform}-${process.arch}`,
  os: [process.platform],
  cpu: [process.arch],
  publishConfig: { tag: "platform" },
});
pack(join(here, "tabherd.js"), {
  version,
  type: "module",
  engines: { node: ">=18" },
  optionalDependencies: Object.fromEntries(PLATFORMS.map((it) => [`tabherd-${it}`, `npm:tabherd@${version}-${it}`])),
});
