// Run once by `toolgate connect pi`: writes down pi's tools.

import { writeFileSync } from "node:fs";
import { encode } from "../../parts/protocol.js";
import { report } from "./tools.js";

const NAME = "toolgate_probe";
const SECONDS_FOR_SERVERS = 15;

export default function probe(pi) {
  let registered;
  // Only an active tool is shown the labels that spell servers' tools as the servers do.
  pi.registerTool({
    name: NAME,
    label: NAME,
    description: NAME,
    parameters: { type: "object" },
    prepareLoadout: (loadout) => void (registered = loadout.registered),
    execute: async () => ({ content: [], details: undefined }),
  });

  function write(ctx) {
    const tools = report(
      pi.getAllTools().filter((tool) => tool.name !== NAME),
      registered,
    );
    const found = { tools, active: pi.getActiveTools(), prompt: ctx.getSystemPrompt() };
    writeFileSync(process.env.TOOLGATE_PROBE, encode(found));
  }

  pi.registerCommand(NAME, { handler: async (_args, ctx) => write(ctx) });
  pi.on("session_start", (_event, ctx) => {
    setTimeout(() => {
      write(ctx);
      process.kill(process.pid, "SIGTERM");
    }, SECONDS_FOR_SERVERS * 1000).unref();
  });

  // Nothing may reach a model: not /mcp where pi lacks that command, nor a package's own prompt.
  pi.on("input", () => ({ action: "handled" }));
  pi.on("agent_start", (_event, ctx) => ctx.abort());
}
