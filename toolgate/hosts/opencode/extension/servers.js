// What the plugin needs to know about opencode's MCP servers.

import { basename } from "node:path";
import { setTimeout as pause } from "node:timers/promises";

// The gateway gates its own tools, and starts only the servers that it needs.
export function isGateway(entry) {
  return entry.command?.some((word) => basename(word) === "toolgate-mcp") ?? false;
}

// Returns what opencode puts before the names of a server's tools.
export function namespaceOf(server) {
  return server.replace(/[^\w-]/g, "_");
}

// opencode 2 sends a request without waiting for servers, so the loader could not name their tools.
export async function awaitServers(ctx, seconds) {
  const deadline = Date.now() + seconds * 1000;
  const statuses = async () => (await ctx.mcp.list()).data.map(({ status }) => status.status);
  while ((await statuses()).includes("pending") && Date.now() < deadline) await pause(50);
  // It takes in a server's tools 100 ms after that has connected.
  if ((await statuses()).includes("connected")) await pause(300);
}
