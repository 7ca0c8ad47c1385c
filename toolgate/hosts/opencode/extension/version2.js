// Ties the hooks of opencode 2 to the gate. This runs once for each folder.

import { isConnected, readInstallation } from "../../parts/installed.js";
import { absent } from "../../parts/protocol.js";
import { Folder } from "./folder.js";
import { LOADERS } from "./gate.js";
import { editPrompt, trimCatalog, trimInstructions } from "./prompt.js";
import { namespaceOf } from "./servers.js";
import { watchTerminals } from "./terminals.js";

const NO_PROFILE =
  "The profile of this session's terminal can't be read, so TOOLGATE_PROFILE does not apply here." +
  " To use it, start opencode with --standalone.";
const GATEWAY_IS_TAKEN =
  "A terminal with another profile now uses this tool's server. It is back with the user's next prompt.";

export async function setup(ctx) {
  const installation = readInstallation();
  const notices = new Set();

  // opencode shows nothing that a plugin prints, so a notice goes into the conversation.
  async function show(sessionID, notice) {
    const text = `toolgate: ${notice}`;
    await ctx.session.synthetic({ sessionID, text, description: text, resume: false });
  }

  async function showNotices(sessionID) {
    for (const notice of notices) if (notices.delete(notice)) await show(sessionID, notice);
  }

  if (!isConnected(installation)) {
    notices.add(absent(installation));
    await ctx.session.hook("prompt", ({ sessionID }) => showNotices(sessionID));
    return;
  }
  const folder = new Folder(ctx, installation, (notice) => notices.add(notice));
  const readProfile = await watchTerminals(ctx);
  const profiles = new Map(); // by session
  const warned = new Set();
  const offered = new Set(); // the tools that any agent has had here

  // A subagent has the profile of the session that started it.
  async function findProfile(sessionID) {
    const { parentID } = await ctx.session.get({ sessionID });
    const profile = parentID ? (await join(parentID)).profile : await readProfile(sessionID);
    if (profile === undefined && !warned.has(sessionID)) {
      warned.add(sessionID);
      await show(sessionID, NO_PROFILE);
    }
    return profile ?? "";
  }

  async function join(sessionID) {
    if (!profiles.has(sessionID)) profiles.set(sessionID, await findProfile(sessionID));
    const profile = profiles.get(sessionID);
    folder.admit(profile);
    const gate = folder.gate(profile);
    return { profile, gate, conversation: gate.conversation(sessionID) };
  }

  // Tells the child which tools this request could have. Returns those in the catalog of Code Mode.
  async function report({ sessionID, agent, tools }) {
    const [all, { data: own }, session] = await Promise.all([
      ctx.tool.list(),
      ctx.agent.get({ agentID: agent }),
      ctx.session.get({ sessionID }),
    ]);
    const rules = [...own.permissions, ...(session.permissions ?? [])];
    const denied = new Set(all.filter((tool) => isDenied(tool, rules)).map(({ id }) => id));
    const catalog = all.filter(({ id, options }) => options?.codemode !== false && !denied.has(id) && !tools[id]);
    const present = [...Object.keys(tools), ...catalog.map(({ id }) => id)];
    for (const name of present) offered.add(name);
    folder.learn([...all, { id: "execute" }].map((tool) => ({ ...tool, ...tools[tool.id] })));

    // What only this agent is denied still counts as one of the folder's tools.
    const lacking = [...denied].filter((name) => offered.has(name));
    const permissions = lacking.map((permission) => ({ permission, pattern: "*", action: "deny" }));
    const facts = { active: [...present, ...lacking], permissions };
    const { conversation } = await join(sessionID);
    if (JSON.stringify(facts) !== JSON.stringify(conversation.facts)) conversation.facts = facts;
    return catalog;
  }

  async function shortenLists(request, gate, conversation) {
    const [{ sessionID }, { subagent }] = [request, request.tools];
    const texts = [subagent?.description ?? ""];
    editPrompt(request, (text) => texts.push(text) && text);
    async function more() {
      const [{ data: agents }, { parentID }] = await Promise.all([ctx.agent.list(), ctx.session.get({ sessionID })]);
      const described = Object.fromEntries(agents.map(({ id, description }) => [id, description ?? ""]));
      return { described, whole: parentID || !subagent ? [] : ["skill", "agent"] };
    }
    const sent = (await gate.withLists(conversation, texts, more)).values();
    Object.assign(subagent ?? {}, { description: sent.next().value });
    editPrompt(request, () => sent.next().value);
  }

  async function filter(request) {
    const catalog = await report(request);
    const { profile, gate, conversation } = await join(request.sessionID);
    const { tools, system } = request;
    gate.ask(conversation, { event: "request" });
    await shortenLists(request, gate, conversation);
    const isSent = (name) => gate.isSent(conversation, name) && !folder.isWithheld(name, profile);
    for (const name of Object.keys(tools)) {
      const loader = conversation.loaders.get(name);
      if (!isSent(name)) delete tools[name];
      else if (loader)
        tools[name] = Object.assign(tools[name], { description: loader.description, input: loader.input_schema });
    }

    const listed = catalog.filter(({ id }) => isSent(id));
    const [names, namespaces] = [
      new Set(listed.map(({ id }) => id)),
      new Set(listed.map(({ options }) => options?.namespace)),
    ];
    editPrompt(request, (text) =>
      trimInstructions(
        trimCatalog(text, (name) => names.has(name)),
        (server) => gate.isServerOff(server),
        (server) => namespaces.has(namespaceOf(server)),
      ),
    );
    const text = gate.instructions(conversation);
    if (text) system.push({ type: "text", text });
    await showNotices(request.sessionID);
  }

  function loader(name) {
    async function execute(input, { sessionID }) {
      const { gate, conversation } = await join(sessionID);
      return { content: (await gate.askPatiently(conversation, { event: "load", name, arguments: input })).text };
    }
    return { name, description: "Load more tools.", input: { type: "object" }, options: { codemode: false }, execute };
  }

  await ctx.mcp.transform((editor) => folder.arrangeServers(editor));
  await ctx.tool.transform((editor) => {
    folder.arrangeTools(editor);
    for (const name of LOADERS) editor.add(loader(name));
  });

  await ctx.session.hook("prompt", async ({ sessionID }) => {
    profiles.delete(sessionID); // another terminal may have resumed the session
    const { profile, conversation } = await join(sessionID);
    conversation.facts = {}; // the child may have forgotten an old session
    await folder.enter(profile);
    await showNotices(sessionID);
  });
  for (const hook of ["context", "compaction", "generate"]) await ctx.session.hook(hook, filter);

  // This also runs for a hidden tool, and for each call inside `execute`.
  await ctx.tool.hook("execute.before", async ({ tool: name, sessionID, input }) => {
    if (LOADERS.includes(name)) return;
    const { profile, gate, conversation } = await join(sessionID);
    if (folder.isWithheld(name, profile)) throw new Error(GATEWAY_IS_TAKEN);
    const isKnown = conversation.handling.has(name) || (await ctx.tool.list()).some(({ id }) => id === name);
    if (!isKnown) return; // opencode turns it away
    const { text } = gate.ask(conversation, { event: gate.isSent(conversation, name) ? "run" : "call", name });
    const refusal = text || gate.refuseUse(conversation, name, input);
    if (refusal) throw new Error(refusal);
  });
  await ctx.tool.hook("execute.after", () => folder.renew());

  return () => folder.close();
}

// Whether opencode's own rules keep a tool from the model. The last match decides.
function isDenied({ id, options }, rules) {
  const rule = rules.findLast(({ action }) => {
    const pattern = action
      .replace(/[^\w*?]/g, "\\$&")
      .replaceAll("*", ".*")
      .replaceAll("?", ".");
    return new RegExp(`^${pattern}$`).test(options?.permission ?? id);
  });
  return rule?.resource === "*" && rule.effect === "deny";
}
