// What an extension that runs in Node or Bun knows about its own installation.

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { ABSENT, launching } from "./protocol.js";

export function readInstallation() {
  const folder = fileURLToPath(new URL("..", import.meta.url)).replace(/\/$/, "");
  return { folder, ...JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).toolgate };
}

// The host's folder may be shared with a machine that has no toolgate.
export function isConnected(installation) {
  const [program, ...args] = launching(installation, "probe");
  return spawnSync(program, args, { stdio: "ignore" }).status !== ABSENT;
}
