// toolgate's mod for Claude Code: ties its events to the gate.

import { Gate, SEARCH } from "./gate.js";
import { READ_ENVIRONMENT, isChosenByRepository, usersProfile } from "./profile.js";

const FAILED = "toolgate failed to check this call, so it did not run. Tell the user.";
const DEFERRED_HEADING = /^The following deferred tools are now available.*\n/m;
const LISTED_LENGTH = 300;
const NO_FORK = "This skill runs in a subagent, and the user has switched subagents off in toolgate.";
const LOADER_MILLISECONDS = 1000;
const SOURCES = ["user", "project", "local", "flag", "policy"];

let opening;
let instructed = "";
let advisorSwitch; // the user's own value of the variable that switches the advisor off
let skillCalls = 0; // the model's calls of Skill that are under way while subagents are off
const typedCommands = []; // the names of those that are under way
const refusedForks = new Set();
const calledSkills = []; // the names in the model's calls of Skill that are under way
const agentDescriptions = {};
const listsSeen = new Set();

// Claude Code wants every call on `$` spelled out in the module that is handed it.
function engine($, env) {
  return {
    open: (request) => $.process.open({ ...request, env }),
    send: (args) => $.process.send(args),
    read: (args) => $.process.read(args),
    end: (args) => $.process.end(args),
    signal: (args) => $.process.signal(args),
    register: (tool) => $.tool.register(tool),
    model: () => $.session.model(),
    connect: (server) => $.mcp.connect(server),
    // The provider runs the advisor, so it is in no list of tools and no hook sees its calls.
    switchAdvisor: (isOn) => $.env.set("CLAUDE_CODE_DISABLE_ADVISOR_TOOL", isOn ? advisorSwitch : "1"),
    tell: (text) => $.ui.log(text.replaceAll("\n", " ")),
    offerAgain: () => $.ui.invalidate("tool.offer"),
    // Not tool.describe: Claude Code would forget what the mod defers, and add all of it to the request.
    askAgain() {
      $.ui.invalidate("tool.list");
      $.ui.invalidate("tool.offer");
    },
  };
}

// Returns the variables that the child gets beside Claude Code's own.
async function undoRepositoryProfile($) {
  const layers = Object.fromEntries(
    await Promise.all(SOURCES.map(async (source) => [source, await $.settings.read({ source })])),
  );
  if (!isChosenByRepository(layers)) return {};
  const profile = usersProfile(layers, await $.process.run(READ_ENVIRONMENT));
  $.ui.log("TOOLGATE_PROFILE in this repository's settings is ignored, since only you choose a profile.");
  await $.env.set("TOOLGATE_PROFILE", profile);
  return { TOOLGATE_PROFILE: profile };
}

async function create($) {
  const root = $.plugin.root;
  const [manifest, folder, surfaces, model, env, advisor] = await Promise.all([
    $.fs.read(`${root}/package.json`),
    $.session.cwd(),
    $.session.surfaces(),
    $.session.model(),
    undoRepositoryProfile($),
    $.env.get("CLAUDE_CODE_DISABLE_ADVISOR_TOOL"),
  ]);
  advisorSwitch = advisor;
  const attended = surfaces.includes("terminal");
  const gate = new Gate(engine($, env), { folder: root, ...JSON.parse(manifest).toolgate }, { folder, attended });
  gate.noteModel(model);
  return gate;
}

function open($) {
  return (opening ??= create($));
}

// /clear and /resume begin another conversation in the same process.
async function current($) {
  const gate = await open($);
  const session = await $.session.id();
  if (session !== gate.session) [gate.session, gate.named, instructed] = [session, new Set(), ""];
  return gate;
}

async function start($, e, next) {
  const gate = await open($);
  $.clock.every(1000, () => gate.tick());
  const [tools, setting, { agentType }] = await Promise.all([
    $.tool.list(),
    $.env.get("ENABLE_TOOL_SEARCH"),
    $.session.info(),
    gate.begin(),
  ]);
  const wantsSearch = (setting ?? "true") === "true" && gate.modelSearches;
  if (wantsSearch && tools.some(({ name }) => name === SEARCH)) gate.hasStarted = true;
  else if (wantsSearch && agentType) gate.noteAgentWithoutFinder();
  else await startLoader($, agentType);
  return next(e);
}

// With --agent, a definition chooses the session's tools. If it leaves the loader out, Claude Code
// would wait 8 seconds for that to appear.
async function startLoader($, agentType) {
  const gate = await current($);
  await gate.ask();
  gate.hasStarted = true;
  if (!agentType) return gate.registerLoaders();
  await Promise.race([gate.registerLoaders(), $.clock.sleep(LOADER_MILLISECONDS)]);
  if (!(await $.tool.list()).some(({ name }) => gate.loaders.has(name))) gate.noteAgentWithoutFinder();
}

async function connect($, e, next) {
  const gate = await current($);
  gate.noteProvider(e.provider.plugin);
  const message = await gate.holdBack(e.server);
  return message ? { value: { isConnected: false, reason: "disabled", message } } : next(e);
}

async function list($, e, next) {
  const [gate, listed] = await Promise.all([current($), next(e)]);
  if (!listed.value) return listed;
  const tools = listed.value.map(({ name, description }) => ({ name, description }));
  gate.noteTools(tools);
  gate.asked.clear();
  await gate.ask();
  for (const { name } of tools) gate.asked.add(name);
  return { value: listed.value.filter(({ name }) => gate.handling(name) !== "off") };
}

async function offer($, e, next) {
  const gate = await open($);
  // Only now does Claude Code tell whose a tool is, which the name of a plugin's tool can't show.
  if (e.tool.startsWith("mcp__") && !gate.loaders.has(e.tool)) {
    if (gate.noteProvider(e.provider.plugin)) gate.learning = gate.ask();
    await gate.learning;
  }
  // A subagent's definition has chosen its tools already, so it only loses those that are off.
  const handling = gate.handling(e.tool);
  const hidden = handling === "off" || (e.agentId ? gate.loaders.has(e.tool) : handling === "waiting");
  const answer = hidden ? { isOffered: false } : await next(e);
  return gate.breaksCache ? { ...answer, breakPromptCache: true } : answer;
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
  gate.noteModel(await $.session.model());
  await gate.ask({ event: "request" });
  await gate.joining;
  const isNew = gate.instructions && gate.instructions !== instructed;
  instructed = gate.instructions;
  return next(isNew ? { ...e, context: [...(e.context ?? []), instructed] } : e);
}

async function call($, e, next) {
  const gate = await open($);
  const { tool: name, tool_use_id: _id, agentId, ...args } = e;
  if (gate.loaders.has(name)) {
    gate.breaksCache = true;
    const { text, error } = await gate.ask({ event: "load", name, arguments: args });
    return error ? { deny: text } : { result: text };
  }
  const { text } = await gate.ask({ event: agentId ? "run" : "call", name });
  if (text) return { deny: text };
  if (name === "Skill") return callSkill(gate, e, next);
  const result = await next(e);
  // This only counts the loads, so the next request need not wait for it.
  if (name === SEARCH && result.result?.matches) gate.ask({ event: "found", arguments: result.result.matches });
  return result;
}

async function refuseUse(gate, name, given) {
  return (await gate.ask({ event: "use", name, arguments: given })).text;
}

async function callSkill(gate, e, next) {
  const deny = await refuseUse(gate, "Skill", { skill: e.skill });
  if (deny) return { deny };
  calledSkills.push(e.skill);
  try {
    return await (gate.handling("Agent") === "off" ? callSkillWithoutFork(e, next) : next(e));
  } finally {
    calledSkills.splice(calledSkills.indexOf(e.skill), 1);
  }
}

async function runCommand(_$, e, next) {
  typedCommands.push(e.command);
  try {
    return await next(e);
  } finally {
    typedCommands.splice(typedCommands.indexOf(e.command), 1);
  }
}

// A skill also answers to other names than the listed one, and a subagent's definition may preload
// it. What the person types is not gated.
async function expandSkill($, e, next) {
  if (calledSkills.includes(e.skill) || typedCommands.includes(e.skill)) return next(e);
  const text = await refuseUse(await open($), "Skill", { skill: e.skill });
  return text ? { text } : next(e);
}

// Only here is the type known for certain, also where a call leaves it out or a workflow asks.
async function spawn($, e, next) {
  if (!e.tool_use_id && !e.workflow) return next(e); // the person has asked for it
  const deny = await refuseUse(await open($), "Agent", { subagent_type: e.subagentType });
  return deny ? { deny } : next(e);
}

function noteAgent(_$, e, next) {
  agentDescriptions[e.agent] = e.description;
  return next(e);
}

// Claude Code writes each list into the conversation once, and later only what is new.
async function rewriteList($, e, next) {
  const [gate, attachment, turns] = await Promise.all([current($), next(e), $.session.turns()]);
  if (!attachment.text) return attachment;
  const kind = e.type === "skill_listing" ? "skill" : "agent";
  const whole = e.agentId || turns > 1 || listsSeen.has(kind) ? [] : [kind];
  listsSeen.add(kind);
  const given = { texts: [attachment.text], whole, described: agentDescriptions };
  const text = (await gate.ask({ event: "lists", arguments: given })).texts?.[0];
  return typeof text === "string" ? { text: text.trim() || null } : attachment;
}

// A skill with `context: fork` starts a subagent, which no hook is asked to allow. So one that starts
// during the call is kept from its model. Under managed settings, no hook sees the skill itself.
async function callSkillWithoutFork(e, next) {
  skillCalls++;
  try {
    const called = await next(e);
    if (!called.result?.agentId) return called;
    refusedForks.add(called.result.agentId); // one in the background may not have started yet
    return { deny: NO_FORK };
  } finally {
    skillCalls--;
  }
}

function startSubagent(_$, e, next) {
  if (skillCalls > 0) refusedForks.add(e.agentId);
  return next(e);
}

async function* stepOfSubagent(_$, e, next) {
  if (!refusedForks.has(e.agentId)) return yield* next(e);
  yield { kind: "text", index: 0, text: NO_FORK };
  return { turnId: e.turnId, index: e.index, answer: NO_FORK, toolUses: [], stopReason: "end_turn", usage: null };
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
  on("prompt.attachment", { type: /^(skill_listing|agent_listing_delta)$/ }, rewriteList);
  on("command.run", runCommand);
  on("skill.prompt", expandSkill);
  on("agent.offer", noteAgent);
  on("agent.spawn", spawn).catch(($, e, next) => (next.called ? next(e) : { deny: FAILED }));
  on("mcp.connect", connect);
  on("turn.start", { agentId: /./ }, startSubagent);
  on("turn.step", { agentId: /./ }, stepOfSubagent);
  on("tool.list", list);
  on("tool.offer", { for: "list" }, offer);
  on("tool.describe", describe);
  on("tool.call", call).catch(($, e, next) => (next.called ? next(e) : { deny: FAILED }));
}
