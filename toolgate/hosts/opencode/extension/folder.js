// One folder of opencode 2: its servers, its tools, and a gate for each profile that is used there.
//
// All sessions in a folder share its servers and the catalog of Code Mode. So a server runs if any
// profile needs it, and a tool stays in the catalog only while it is on in all of them. Any other
// tool becomes a direct one, which can be left out of a single request.

import { Gate, LOADERS } from "./gate.js";
import { awaitServers, isGateway, namespaceOf } from "./servers.js";
import { OWN_PROFILE } from "./terminals.js";

const SERVER_SECONDS = 10;

export class Folder {
  #ctx;
  #open;
  #gates = new Map(); // by profile
  #profiles = new Set(OWN_PROFILE === undefined ? [] : [OWN_PROFILE]); // those that sessions have used
  #gatewayProfile = OWN_PROFILE;
  #servers = {};
  #reports = new Map();
  #facts = { servers: {}, tools: [] };
  #scriptable = []; // the tools that opencode would put into the catalog
  #applied = { servers: "", tools: "" };
  #serversReady;

  constructor(ctx, installation, tell) {
    const start = { folder: ctx.location.directory, host_version: ctx.app.version };
    this.#ctx = ctx;
    this.#open = (profile) => new Gate(installation, { ...start, profile }, tell);
  }

  gate(profile) {
    if (!this.#gates.has(profile)) this.#gates.set(profile, this.#open(profile));
    return Object.assign(this.#gates.get(profile), { facts: this.#facts });
  }

  // Notes that a session has this profile. It may go on with no prompt, as after a reload.
  admit(profile) {
    this.#profiles.add(profile);
    this.#gatewayProfile ??= profile;
  }

  // Prepares for a prompt under a profile.
  async enter(profile) {
    this.#gatewayProfile = profile;
    await this.renew();
  }

  // Follows the rules. opencode takes its list of tools before a plugin sees the request.
  async renew() {
    if (this.#applied.servers !== this.#serverPlan()) {
      await this.#ctx.mcp.reload();
      this.#serversReady = undefined;
    }
    this.#serversReady ??= awaitServers(this.#ctx, SERVER_SECONDS);
    await this.#serversReady;
    if (this.#applied.tools !== String(this.#directTools())) await this.#ctx.tool.reload();
  }

  arrangeServers(editor) {
    this.#servers = Object.fromEntries(editor.list().filter(([, entry]) => !entry.disabled));
    this.#facts = { ...this.#facts, servers: JSON.parse(JSON.stringify(this.#servers)) };
    this.#applied.servers = this.#serverPlan();
    for (const name of this.#heldBack()) editor.update(name, (entry) => Object.assign(entry, { disabled: true }));
    for (const name of this.#gateways()) {
      const environment = { ...this.#servers[name].environment, TOOLGATE_PROFILE: this.#gatewayProfile ?? "" };
      editor.update(name, (entry) => Object.assign(entry, { environment, codemode: false }));
    }
  }

  arrangeTools(editor) {
    const tools = editor.list();
    this.learn(tools);
    this.#scriptable = tools.filter(({ options }) => options?.codemode !== false).map(({ id }) => id);
    const direct = this.#directTools();
    this.#applied.tools = String(direct);
    for (const id of direct) {
      editor.update(id, (tool) =>
        Object.assign(tool, { options: { ...tool.options, codemode: false, pinned: undefined } }),
      );
    }
  }

  // Notes the tools' definitions for the children. Only a request has the schemas of opencode's own.
  learn(tools) {
    let isNew = false;
    for (const { id, description, input, options } of tools) {
      const parameters = input?.type === "object" ? input : undefined;
      const known = this.#reports.get(id);
      if (LOADERS.includes(id) || (known && (known.parameters || !parameters))) continue;
      this.#reports.set(id, { name: id, description: description || id, parameters, server: options?.namespace });
      isNew = true;
    }
    if (isNew) this.#facts = { ...this.#facts, tools: [...this.#reports.values()] };
  }

  // A folder has one gateway, which follows the latest prompt. Another profile can't use its tools.
  isWithheld(name, profile) {
    return (
      profile !== this.#gatewayProfile && this.#gateways().some((each) => name.startsWith(`${namespaceOf(each)}_`))
    );
  }

  close() {
    for (const gate of this.#gates.values()) gate.close();
  }

  #gateways() {
    return Object.keys(this.#servers).filter((name) => isGateway(this.#servers[name]));
  }

  #serverPlan() {
    return JSON.stringify([this.#heldBack(), this.#gateways().map(() => this.#gatewayProfile ?? "")]);
  }

  // Until the first prompt shows a terminal's profile, a server waits if any profile has it off.
  #heldBack() {
    const profiles = [...this.#profiles];
    const isOff = (name) =>
      profiles.length
        ? profiles.every((profile) => this.gate(profile).isServerOff(name))
        : this.gate("").isServerOff(name, { in_any_profile: true });
    return Object.keys(this.#servers).filter((name) => !isGateway(this.#servers[name]) && isOff(name));
  }

  #directTools() {
    const gates = [...this.#profiles].map((profile) => this.gate(profile));
    for (const gate of gates) gate.ask(gate.unloaded);
    return this.#scriptable.filter((name) => gates.some((gate) => !gate.isSent(gate.unloaded, name)));
  }
}
