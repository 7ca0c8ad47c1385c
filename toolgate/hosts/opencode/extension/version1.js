// Ties the hooks of opencode 1 to the gate.

import { isConnected, readInstallation } from "../../parts/installed.js";
import { absent } from "../../parts/protocol.js";
import { Gate, LOADERS } from "./gate.js";
import { isGateway } from "./servers.js";

// These requests carry no tools.
const TOOLLESS_AGENTS = ["title", "summary", "compaction"];
const BUILT_IN_AGENTS = {
  general: { mode: "subagent" },
  explore: { mode: "subagent" },
  ...Object.fromEntries(["build", "plan", ...TOOLLESS_AGENTS].map((name) => [name, { mode: "primary" }])),
};

export async function server({ client, directory }) {
  const installation = readInstallation();
  if (!isConnected(installation)) {
    tell(absent(installation));
    return {};
  }
  const gate = new Gate(installation, { folder: directory }, tell);
  const defined = new Map();
  const heldBack = new Set();
  let config = {};
  let agents;
  // The user's own conversation. opencode defines a loader once for all sessions, so it describes this one.
  let leading;

  function tell(text) {
    const message = `toolgate: ${text}`;
    if (process.argv.includes("run")) console.error(message);
    else client.tui.showToast({ body: { message, variant: "error", duration: 20_000 } }).catch(() => {});
  }

  function enabledServers() {
    return Object.entries(config.mcp ?? {}).filter(([, entry]) => entry?.type && entry.enabled !== false);
  }

  function holdBackServers() {
    for (const [name, entry] of enabledServers()) {
      if (isGateway(entry) || !gate.isServerOff(name)) continue;
      config.mcp[name] = { ...entry, enabled: false };
      heldBack.add(name);
    }
  }

  // No hook sees the list of subagents, so their definitions are changed, which holds until a restart.
  function shortenAgents() {
    const all = { ...BUILT_IN_AGENTS };
    for (const [name, agent] of Object.entries(config.agent ?? {})) all[name] = { ...all[name], ...agent };
    const listed = Object.entries(all).filter(([, { mode, disable }]) => mode !== "primary" && !disable);
    const described = Object.fromEntries(listed.map(([name, { description }]) => [name, description ?? ""]));
    const { states = {} } = gate.ask(gate.unloaded, { event: "agents", arguments: described });
    for (const [name, agent] of listed) {
      // opencode lists no primary agent, and shows the user no hidden one.
      const unlisted = { mode: "primary", hidden: agent.hidden || agent.mode === "subagent" };
      const change = { demand: { description: "" }, off: unlisted }[states[name]];
      if (change) config.agent = { ...config.agent, [name]: { ...config.agent?.[name], ...change } };
    }
  }

  // opencode takes its list of tools before a plugin sees the request, so this has to come earlier.
  async function bringBackServers() {
    for (const name of heldBack) {
      if (gate.isServerOff(name)) continue;
      heldBack.delete(name);
      config.mcp[name].enabled = true;
      await client.mcp.connect({ path: { name } });
    }
  }

  // Tells the child opencode's own rules for a prompt, so that a loader offers nothing they deny.
  async function prepare(id, { id: prompt, agent }) {
    const conversation = gate.conversation(id);
    // Other plugins may add servers after this one has seen the config, so it is read late. The user
    // can start one that is held back, whose tools must then be known as that server's.
    const servers = [...enabledServers(), ...[...heldBack].map((name) => [name, config.mcp[name]])];
    if (servers.length !== Object.keys(gate.facts.servers).length)
      gate.facts = { ...gate.facts, servers: Object.fromEntries(servers) };
    if (conversation.prompt === `${prompt} ${agent}`) return conversation;
    agents ??= client.app.agents();
    const [{ data: all }, { data: session }] = await Promise.all([agents, client.session.get({ path: { id } })]);
    const own = all?.find(({ name }) => name === agent)?.permission ?? [];
    conversation.facts = { ...conversation.facts, permissions: [...own, ...(session?.permission ?? [])] };
    conversation.prompt = `${prompt} ${agent}`;
    if (!session?.parentID) leading = conversation;
    return conversation;
  }

  // opencode drops each tool for which `message.tools[name]` is false, so it asks about them all.
  function filter(conversation, message) {
    const theirs = { ...message.tools };
    const names = [];
    const get = (_target, name) => {
      if (typeof name !== "string" || name === "toJSON" || name === "then") return undefined;
      if (theirs[name] === false) return false;
      if (names.push(name) === 1) queueMicrotask(() => report(conversation, names));
      return gate.isSent(conversation, name) ? theirs[name] : false;
    };
    // Not enumerable, so that it is not stored with the message.
    Object.defineProperty(message, "tools", {
      value: new Proxy(theirs, { get }),
      configurable: true,
      writable: true,
      enumerable: false,
    });
  }

  function report(conversation, active) {
    if (String(active) === String(conversation.facts.active)) return;
    conversation.facts = { ...conversation.facts, active };
    gate.askPatiently(conversation, { event: "save" });
  }

  function loader(name) {
    async function execute(args, { sessionID }) {
      return (await gate.askPatiently(gate.conversation(sessionID), { event: "load", name, arguments: args })).text;
    }
    return [name, { description: "Load more tools.", args: {}, execute }];
  }

  return {
    tool: Object.fromEntries(LOADERS.map(loader)),
    config: async (given) => {
      config = given;
      holdBackServers();
      shortenAgents();
    },
    dispose: async () => gate.close(),
    "chat.message": async ({ sessionID }, { message }) => {
      await bringBackServers();
      await prepare(sessionID, message);
    },
    "tool.execute.after": bringBackServers,

    "tool.definition": async ({ toolID: name }, definition) => {
      if (name === LOADERS[0] && leading) gate.ask(leading);
      if (LOADERS.includes(name)) {
        const known = leading?.loaders.get(name);
        if (known) Object.assign(definition, { description: known.description, jsonSchema: known.input_schema });
      } else if (!defined.has(name)) {
        defined.set(name, {
          name,
          description: String(definition.description ?? "") || name,
          parameters: definition.jsonSchema,
        });
        gate.facts = { ...gate.facts, tools: [...defined.values()] };
      }
    },

    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (!sessionID) return;
      const conversation = gate.conversation(sessionID);
      gate.ask(conversation); // the rules may have changed
      // The request for a title has neither the environment nor the skills.
      const more = () => ({ whole: conversation === leading && system.join().includes("<env>") ? ["skill"] : [] });
      system.splice(0, system.length, ...(await gate.withLists(conversation, system, more)));
      const text = gate.instructions(conversation);
      if (text) system.push(text);
    },

    "chat.params": async ({ sessionID, agent, message }) => {
      if (TOOLLESS_AGENTS.includes(agent)) return;
      const conversation = await prepare(sessionID, { id: message.id, agent });
      await gate.askPatiently(conversation, { event: "request" });
      filter(conversation, message);
    },

    "tool.execute.before": async ({ tool: name, sessionID, callID }, { args }) => {
      if (LOADERS.includes(name)) return;
      const conversation = gate.conversation(sessionID);
      if (name !== "invalid") {
        const isTyped = name === "task" && callID.startsWith("prt_");
        const text =
          gate.ask(conversation, { event: "run", name }).text || (!isTyped && gate.refuseUse(conversation, name, args));
        if (!text) return;
        if (!isTyped) throw new Error(text);
        // A command such as /review has made this call. After an error here, opencode would try it
        // again with every later prompt. With an agent that does not exist, only this call fails.
        args.subagent_type = `(${text})`;
        tell("This command needs a subagent, and those are switched off.");
      } else if (conversation.facts.active?.includes(args.tool) && !gate.isSent(conversation, args.tool)) {
        // opencode turns away a call of a hidden tool by itself, without saying why or what to do.
        const { text } = gate.ask(conversation, { event: "call", name: args.tool });
        if (text) throw new Error(text);
      }
    },
  };
}
