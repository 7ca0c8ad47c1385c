// toolgate's plugin for opencode: ties its hooks to the gate.

import { isConnected, readInstallation } from "../../parts/installed.js";
import { absent } from "../../parts/protocol.js";
import { Gate } from "./gate.js";

// A plugin's tools are fixed at its start, so all loaders are there and the unused ones are hidden.
const LOADERS = ["gate_tools", "tool_catalog_search", "tool_catalog_load", "tool_catalog_unload"];
// These requests carry no tools.
const TOOLLESS_AGENTS = ["title", "summary", "compaction"];

export async function Toolgate({ client, directory }) {
  const installation = readInstallation();
  if (!isConnected(installation)) {
    tell(absent(installation));
    return {};
  }
  const gate = new Gate(installation, { folder: directory }, tell);
  const defined = new Map();
  let config = {};
  let agents;
  // The user's own conversation. opencode defines a loader once for all sessions, so it describes this one.
  let leading;

  function tell(text) {
    const message = `toolgate: ${text}`;
    if (process.argv.includes("run")) console.error(message);
    else client.tui.showToast({ body: { message, variant: "error", duration: 20_000 } }).catch(() => {});
  }

  // Tells the child opencode's own rules for a prompt, so that a loader offers nothing they deny.
  async function prepare(id, { id: prompt, agent }) {
    const conversation = gate.conversation(id);
    if (conversation.prompt === `${prompt} ${agent}`) return conversation;
    // Other plugins may add servers after this one has seen the config, so it is read late.
    const servers = Object.entries(config.mcp ?? {}).filter(([, entry]) => entry?.type && entry.enabled !== false);
    if (servers.length !== Object.keys(gate.facts.servers).length)
      gate.facts = { ...gate.facts, servers: Object.fromEntries(servers) };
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
    config: async (given) => void (config = given),
    dispose: async () => gate.close(),
    "chat.message": async ({ sessionID }, { message }) => void (await prepare(sessionID, message)),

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
      const text = gate.stopped
        ? `Tell the user this from toolgate: ${gate.stopped}`
        : sessionID && gate.conversation(sessionID).instructions;
      if (text) system.push(text);
    },

    "chat.params": async ({ sessionID, agent, message }) => {
      if (TOOLLESS_AGENTS.includes(agent)) return;
      const conversation = await prepare(sessionID, { id: message.id, agent });
      await gate.askPatiently(conversation, { event: "request" });
      filter(conversation, message);
    },

    "tool.execute.before": async ({ tool: name, sessionID }, { args }) => {
      if (LOADERS.includes(name)) return;
      const conversation = gate.conversation(sessionID);
      if (name !== "invalid") {
        const { text } = gate.ask(conversation, { event: "run", name });
        if (text) throw new Error(text);
      } else if (conversation.facts.active?.includes(args.tool) && !gate.isSent(conversation, args.tool)) {
        // opencode turns away a call of a hidden tool by itself, without saying why or what to do.
        const { text } = gate.ask(conversation, { event: "call", name: args.tool });
        if (text) throw new Error(text);
      }
    },
  };
}
