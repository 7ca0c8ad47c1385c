// Tells the child what Claude Code has, and keeps its answers. No decision is made here, except
// that without a child only the hard floor is left.

import { Told, absent, stopped, withoutChild } from "../../parts/protocol.js";
import { Child } from "./child.js";

export const LOADER_PREFIX = "mcp__toolgate__";
export const SEARCH = "ToolSearch";

export class Gate {
  // What the child has to know. A value is replaced when it changes, and never changed in place.
  facts = { servers: {} };
  session = "";
  loaders = new Map(); // the descriptions of those that are registered, by their full names
  instructions = "";
  breaksCache = false; // whether a change of the offered tools has to reach the very next request
  named = new Set(); // the deferred tools that the model has been told of
  learning; // the question that tells the child of the latest server
  asked = new Set(); // the tools for which Claude Code holds an answer
  modelSearches = true; // the Claude 3 models have no tool search
  hasStarted = false; // Claude Code accepts no loader before that
  joining; // settles when the servers that were switched on again are in the session

  #engine;
  #installation;
  #start;
  #child;
  #told;
  #down = false;
  #absent = false; // toolgate is not connected here, so Claude Code works as it would without it
  #hadChild = false;
  #handling = new Map();
  #held = new Set(); // the servers that have not been started, because they are off
  #unregistered = []; // the loaders that wait for the session to start
  #agentFinds = true;
  #queue = Promise.resolve();

  constructor(engine, installation, start) {
    [this.#engine, this.#installation, this.#start] = [engine, installation, start];
  }

  handling(name) {
    if (!this.#down) return this.#handling.get(name);
    return this.#installation.floor.includes(name) ? "on" : "off";
  }

  handledAs(handling) {
    return (this.facts.active ?? []).filter((name) => this.handling(name) === handling);
  }

  isFinder(name) {
    return name === SEARCH || this.loaders.has(name);
  }

  // Claude Code lists a way to load tools even where the model will not get it. The child is told
  // only of those that work, so that it never keeps a tool out of reach.
  noteTools(tools = this.facts.tools) {
    const works = (name) => !this.isFinder(name) || (this.#agentFinds && (name !== SEARCH || this.modelSearches));
    this.facts = { ...this.facts, tools, active: tools?.map(({ name }) => name).filter(works) };
  }

  // A session that has changed to the loader keeps it, since that works with every model.
  noteModel(model) {
    if (!this.modelSearches || !/claude-3/i.test(model)) return;
    this.modelSearches = false;
    this.breaksCache ||= this.hasStarted; // another model has a cache of its own anyway
    this.noteTools();
  }

  noteAgentWithoutFinder() {
    this.#agentFinds = false;
    this.noteTools();
  }

  // Returns whether the child had not heard of this provider of tools yet.
  noteProvider(provider) {
    if (Object.hasOwn(this.facts.servers, provider)) return false;
    this.facts = { ...this.facts, servers: { ...this.facts.servers, [provider]: {} } };
    return true;
  }

  // Returns why a server may not start, if it may not.
  async holdBack(server) {
    const { text } = await this.ask({ event: "server", name: server });
    if (text) this.#held.add(server);
    return text;
  }

  // Where the user's settings forbid a loader, the child sees that it is missing.
  async registerLoaders() {
    for (const loader of this.#unregistered.splice(0))
      await this.#engine.register({ ...loader, isDeferred: false }).catch(() => {});
  }

  begin() {
    if (this.#child || this.#absent) return;
    [this.#child, this.#told] = [new Child(this.#engine, this.#installation, this.#start), new Told()];
    // A new child does not know which servers the last one held back.
    for (const server of this.#held) this.holdBack(server).then((text) => text || this.#join([server]));
  }

  // One question at a time, since the child answers in order.
  ask(question = {}) {
    const answer = this.#queue.then(() => this.#ask(question));
    this.#queue = answer.catch(() => {});
    return answer;
  }

  // In a person's session, a change of the rules or the model has to be known before their next
  // prompt is in, or Claude Code takes it a turn late.
  async tick() {
    this.#child?.watch();
    if (!this.#start.attended) return;
    this.noteModel(await this.#engine.model());
    this.ask();
  }

  async close() {
    await this.#queue;
    await this.#child?.close();
  }

  async #ask(question) {
    while (!this.#down) {
      if (this.#absent) return {};
      try {
        this.begin();
        const changes = this.#told.changes(this.facts, this.session);
        return await this.#follow(await this.#child.ask({ ...question, ...changes, session: this.session }));
      } catch (error) {
        this.#hadChild ||= this.#child?.answered;
        this.#absent = this.#child?.isAbsent && !this.#hadChild;
        this.#down = !this.#child?.answered && !this.#absent;
        this.#child = undefined;
        if (this.#absent) {
          this.#engine.tell(absent(this.#installation));
          continue;
        }
        const notice = this.#down ? stopped(this.#installation, error) : `The gate restarts: ${error.message}.`;
        this.#engine.tell(notice);
        if (this.#down) {
          this.instructions = `Tell the user this from toolgate: ${notice}`;
          this.#engine.askAgain();
          await this.#engine.switchAdvisor(false);
        }
      }
    }
    return withoutChild(this.#installation.floor, question.name);
  }

  async #follow(answer) {
    for (const { name, description, input_schema: inputSchema } of answer.define ?? []) {
      if (!this.loaders.has(LOADER_PREFIX + name)) this.#unregistered.push({ name, description, inputSchema });
      this.loaders.set(LOADER_PREFIX + name, description);
    }
    if (this.hasStarted && answer.define) await this.registerLoaders();
    if (answer.start) this.#join(answer.start);
    if (answer.handling) {
      const before = this.#handling;
      this.#handling = new Map(Object.entries(answer.handling));
      const wasAsked = (name) => this.asked.has(name) && before.get(name) !== this.#handling.get(name);
      if (this.facts.active?.some(wasAsked)) this.#engine.askAgain();
      else if (this.breaksCache) this.#engine.offerAgain();
      const isOff = (handling) => handling.get("advisor") === "off";
      if (isOff(before) !== isOff(this.#handling)) await this.#engine.switchAdvisor(isOff(before));
    }
    this.instructions = answer.instructions ?? this.instructions;
    for (const notice of answer.notices ?? []) this.#engine.tell(notice);
    return answer;
  }

  // No question may wait for this, since Claude Code asks the mod about a server that joins.
  #join(servers) {
    for (const server of servers) this.#held.delete(server);
    this.joining = Promise.allSettled([this.joining, ...servers.map((server) => this.#engine.connect(server))]);
  }
}
