// toolgate's extension for pi: ties pi's events to the gate.

import { isConnected, readInstallation } from "../../parts/installed.js";
import { absent } from "../../parts/protocol.js";
import { checkProxiedCalls } from "./adapter.js";
import { registerCommand, show } from "./command.js";
import { Gate } from "./gate.js";
import { refuseUse, withLists } from "./lists.js";
import { serversIn, withoutServers } from "./servers.js";
import { isSubagent, requireInSubagents } from "./subagents.js";
import { withoutLateTools, withoutPastTools } from "./transcript.js";

export default function toolgate(pi) {
  if (process.env.TOOLGATE_PROBE) return; // `toolgate connect pi` wants to see pi without the gate

  const installation = readInstallation();
  if (!isConnected(installation)) {
    pi.on("session_start", ({ reason }, ctx) => void (reason === "startup" && show(ctx, absent(installation), "info")));
    return;
  }
  let gate;
  let releaseSubagents;
  let isMain; // whether this is no subagent's session
  const sync = async () => void (await gate?.ask());
  let calling; // the context of the latest tool call
  registerCommand(pi, installation, open, () => gate);
  checkProxiedCalls(
    pi,
    async ({ prefixedToolName: name, serverName: server, originalToolName: tool }) =>
      (await gate?.ask({ event: "run", name, arguments: { server, tool } }))?.text,
    ({ prefixedToolName: name }) => {
      if (!gate?.off.has(name)) return;
      // There is no time to ask the child and no way to refuse, so the whole run has to stop.
      calling.abort();
      show(calling, `toolgate: Stopped the run, because it called ${name}, which is off.`, "warning");
    },
  );

  // A program that embeds pi may never start the session, and its calls are gated all the same.
  function open(ctx, reloaded = false) {
    if (gate) return gate;
    // A subagent's definition has chosen its tools already, so it only loses those that are off.
    isMain = !isSubagent();
    const start = {
      folder: ctx.cwd,
      attended: ctx.hasUI,
      loader: isMain,
      session: ctx.sessionManager.getSessionId(),
    };
    gate = new Gate(pi, installation, start, (text, level) => show(ctx, `toolgate: ${text}`, level));
    gate.recall(ctx.sessionManager.getEntries(), reloaded);
    return gate;
  }

  pi.on("session_start", async (event, ctx) => void (await open(ctx, event.reason === "reload").ask()));

  // This fires once every package has set up its tools, which may have undone the gate's work.
  pi.on("resources_discover", async (_event, ctx) => {
    await open(ctx).restore();
    try {
      releaseSubagents ??= await requireInSubagents(pi, ctx);
    } catch (error) {
      show(ctx, `toolgate: Subagents may run without the gate: ${error.message}`, "warning");
    }
  });

  pi.on("session_shutdown", async (event) => {
    releaseSubagents?.();
    if (event.reason === "reload") gate?.record(true);
    await gate?.close();
    gate = releaseSubagents = undefined;
  });

  pi.on("session_tree", async () => void (await gate?.restore()));
  for (const event of ["input", "model_select", "session_compact"]) pi.on(event, sync);

  pi.on("before_agent_start", async ({ systemPromptOptions: prompt }, ctx) => {
    await open(ctx).ask();
    for (const name in prompt.toolSnippets) if (gate.quiet.has(name)) prompt.toolSnippets[name] = "";
    for (const name in prompt.toolGuidelines) if (gate.quiet.has(name)) prompt.toolGuidelines[name] = [];
    if (gate.instructions) prompt.sections.toolgate = gate.instructions;
  });

  pi.on("context_with_system", async ({ messages }, ctx) => {
    const { silenced = [] } = await open(ctx).ask({ event: "request", arguments: serversIn(messages) });
    gate.record(false);
    messages = await withLists(withoutServers(messages, silenced), gate, isMain);
    return { messages: withoutPastTools(messages, gate, new Set(pi.getActiveTools())) };
  });

  pi.on("tool_call", async ({ toolName, input }, ctx) => {
    calling = ctx;
    if (open(ctx).loaders.has(toolName)) return undefined;
    const { text } = await gate.ask({ event: "call", name: toolName });
    const reason = text || (await refuseUse(gate, toolName, input, ctx.cwd));
    return reason ? { block: true, reason } : undefined;
  });

  // A message's end is the last moment at which a change reaches the next request of the same run.
  // Unlike turn_end, it does not make pi rebuild the whole conversation for each handler.
  pi.on("message_end", async ({ message }, ctx) => {
    const { role, toolName: name } = message;
    if (role === "toolResult" && message.content[0]?.text === `Tool ${name} not found` && gate?.taken.has(name)) {
      // pi turns away a call of an inactive tool by itself, without saying why or what to do.
      const { text } = await gate.ask({ event: "call", name });
      return text ? { message: { ...message, content: [{ type: "text", text }] } } : undefined;
    }
    if (role === "system" && message.toolsAdded) {
      await open(ctx).ask();
      return { message: withoutLateTools(message, gate, new Set(pi.getActiveTools())) };
    }
    return role === "toolResult" || (role === "assistant" && ctx.hasPendingMessages()) ? sync() : undefined;
  });
}
