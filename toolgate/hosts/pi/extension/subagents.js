// pi-subagents starts some children without the user's extensions, unless a parent requires them.

import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const PARENTS = (globalThis[Symbol.for("toolgate.parents")] ??= new Set());

// Children run in their parent's process, or in one of their own with PI_SUBAGENT_CHILD set.
export function isSubagent() {
  return PARENTS.size > 0 || process.env.PI_SUBAGENT_CHILD === "1";
}

// Returns a function that ends the requirement, if pi-subagents is there.
export async function requireInSubagents(pi, ctx) {
  const entry = findApi(pi);
  if (!entry) return undefined;
  const { registerRequiredChildExtensions } = await import(pathToFileURL(entry).href);
  const registration = registerRequiredChildExtensions({
    sessionId: ctx.sessionManager.getSessionId(),
    extensions: [{ id: "toolgate", path: fileURLToPath(new URL("../../index.js", import.meta.url)) }],
  });
  PARENTS.add(registration);
  return () => {
    PARENTS.delete(registration);
    registration.dispose();
  };
}

function findApi(pi) {
  const folder = pi.getAllTools().find((tool) => tool.name === "subagent")?.sourceInfo.baseDir;
  try {
    return folder && createRequire(join(folder, "package.json")).resolve("pi-subagents/required-child-extensions");
  } catch {
    return undefined; // another package's tool of that name
  }
}
