// toolgate's mod for Claude Code: ties its events to the gate.

import { Gate } from "./gate.js";

const FAILED = "toolgate failed to check this call, so it did not run. Tell the user.";
const DEFERRED_HEADING = /^The following deferred tools are now available.*\n/m;
const LISTED_LENGTH = 300;

let opening;
let instructed = "";

// Claude Code wants every call on `$` spelled out in the module that is handed it.
function engine($) {
  return {
    open: (request) => $.process.open(request),
    send: (args) => $.process.send(args),
    read: (args) => $.process.read(args),
    end: (args) => $.process.end(args),
    signal: (args) => $.process.signal(args),
    register: (tool) => $.tool.register(tool),
    tell: (text) => $.ui.log(text.replaceAll("\n", " ")),
    askAgain() {
      $.ui.invalidate("tool.list");
      $.ui.invalidate("tool.offer");
      $.ui.invalidate("tool.describe");
    },
  };
}

async function create($, attended) {
  const folder = $.plugin.root;
  const installation = { folder, ...JSON.parse(await $.fs.read(`${folder}/package.json`)).toolgate };
  return new Gate(engine($), installation, { folder: await $.session.cwd(), attended });
}

function open($, attended = false) {
  return (opening ??= create($, attended));
}

// /clear and /resume begin another conversation in the same process.
async function current($) {
  const gate = await open($);
  const session = await $.session.id();
  if (session !== gate.session) [gate.session, gate.named, instructed] = [session, new Set(), ""];
  return gate;
}

async function start($, e, next) {
  const gate = await open($, e.isInteractive);
  $.clock.every(1000, () => gate.tick());
  // A loader has to be registered before the session starts. Where Claude Code's own search will
  // do, no loader is needed, so this step is skipped.
  const [tools, setting] = await Promise.all([$.tool.list(), $.env.get("ENABLE_TOOL_SEARCH"), gate.begin()]);
  const searches = (setting ?? "true") === "true" && tools.some(({ name }) => name === "ToolSearch");
  if (!searches) await (await current($)).ask();
  return next(e);
}

async function list($, e, next) {
  const [gate, listed] = await Promise.all([current($), next(e)]);
  if (!listed.value) return listed;
  const tools = listed.value.map(({ name, description }) => ({ name, description }));
  gate.facts = { ...gate.facts, tools, active: tools.map(({ name }) => name) };
  gate.asked.clear();
  await gate.ask();
  for (const { name } of tools) gate.asked.add(name);
  return { value: listed.value.filter(({ name }) => gate.handling(name) !== "off") };
}

async function offer($, e, next) {
  const gate = await open($);
  // Only now does Claude Code tell whose a tool is, which the name of a plugin's tool can't show.
  if (e.tool.startsWith("mcp__") && !gate.loaders.has(e.tool)) {
    const provider = e.provider.plugin;
    if (!Object.hasOwn(gate.facts.servers, provider)) {
      gate.facts = { ...gate.facts, servers: { ...gate.facts.servers, [provider]: {} } };
      gate.learning = gate.ask();
    }
    await gate.learning;
  }
  // A subagent's definition has chosen its tools already, so it only loses those that are off.
  const handling = gate.handling(e.tool);
  const hidden = handling === "off" || (e.agentId ? gate.loaders.has(e.tool) : handling === "waiting");
  const answer = hidden ? { isOffered: false } : await next(e);
  return gate.hasLoaded ? { ...answer, breakPromptCache: true } : answer;
}

async function describe($, e, next) {
  const [gate, described] = await Promise.all([open($), next(e)]);
  // The list of tools has only the start of a long description, and a change may come after that.
  if (e.mcpServer && e.description.length >= LISTED_LENGTH - 1)
    await gate.ask({ event: "describe", name: e.tool, arguments: e.description });
  const handling = gate.handling(e.tool);
  const description = gate.loaders.get(e.tool) ?? described.description;
  if (handling !== "deferred" && handling !== "pinned") return described;
  return { ...described, description, isDeferred: handling === "deferred" };
}

// Claude Code writes its first list of deferred tools before it asks a mod which those are.
async function nameDeferred($, e, next) {
  const [gate, attachment] = await Promise.all([open($), next(e)]);
  if (!DEFERRED_HEADING.test(attachment.text ?? "")) return attachment;
  const lines = attachment.text.split("\n");
  const nameIn = (line) => line.split(":")[0];
  for (const line of lines) gate.named.add(nameIn(line));
  const missing = gate.handledAs("deferred").filter((name) => !name.startsWith("mcp__") && !gate.named.has(name));
  for (const name of missing) gate.named.add(name);
  const text = lines.filter((line) => gate.handling(nameIn(line)) !== "pinned").join("\n");
  return { text: text.replace(DEFERRED_HEADING, (heading) => heading + missing.map((name) => `${name}\n`).join("")) };
}

async function submit($, e, next) {
  const gate = await current($);
  await gate.ask({ event: "request" });
  const isNew = gate.instructions && gate.instructions !== instructed;
  instructed = gate.instructions;
  return next(isNew ? { ...e, context: [...(e.context ?? []), instructed] } : e);
}

async function call($, e, next) {
  const gate = await open($);
  const { tool: name, tool_use_id: _id, agentId, ...args } = e;
  if (gate.loaders.has(name)) {
    gate.hasLoaded = true;
    const { text, error } = await gate.ask({ event: "load", name, arguments: args });
    return error ? { deny: text } : { result: text };
  }
  const { text } = await gate.ask({ event: agentId ? "run" : "call", name });
  const result = text ? { deny: text } : await next(e);
  // This only counts the loads, so the next request need not wait for it.
  if (name === "ToolSearch" && result.result?.matches) gate.ask({ event: "found", arguments: result.result.matches });
  return result;
}

async function end($, e, next) {
  // The child may have ended already.
  if (e.reason !== "clear" && e.reason !== "resume") await (await opening)?.close().catch(() => {});
  return next(e);
}

export function register(on) {
  on("session.start", start);
  on("session.end", end);
  on("prompt.submit", submit);
  on("prompt.attachment", { type: "deferred_tools_delta" }, nameDeferred);
  on("tool.list", list);
  on("tool.offer", { for: "list" }, offer);
  on("tool.describe", describe);
  on("tool.call", call).catch(($, e, next) => (next.called ? next(e) : { deny: FAILED }));
}
