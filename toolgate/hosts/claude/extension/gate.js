// Tells the child what Claude Code has, and keeps its answers. No decision is made here, except
// that without a child only the hard floor is left.

import { Told, absent, stopped, withoutChild } from "../../parts/protocol.js";
import { Child } from "./child.js";

export const LOADER_PREFIX = "mcp__toolgate__";

export class Gate {
  // What the child has to know. A value is replaced when it changes, and never changed in place.
  facts = { servers: {} };
  session = "";
  loaders = new Map(); // the descriptions of those that are registered, by their full names
  instructions = "";
  hasLoaded = false;
  named = new Set(); // the deferred tools that the model has been told of
  learning; // the question that tells the child of the latest server
  asked = new Set(); // the tools for which Claude Code holds an answer

  #engine;
  #installation;
  #start;
  #child;
  #told;
  #down = false;
  #absent = false; // toolgate is not connected here, so Claude Code works as it would without it
  #hadChild = false;
  #handling = new Map();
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

  begin() {
    if (!this.#child && !this.#absent)
      [this.#child, this.#told] = [new Child(this.#engine, this.#installation, this.#start), new Told()];
  }

  // One question at a time, since the child answers in order.
  ask(question = {}) {
    const answer = this.#queue.then(() => this.#ask(question));
    this.#queue = answer.catch(() => {});
    return answer;
  }

  // In a person's session, a change of the rules has to be known before their next prompt is in,
  // or Claude Code takes it a turn late.
  tick() {
    this.#child?.watch();
    if (this.#start.attended) this.ask();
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
        }
      }
    }
    return withoutChild(this.#installation.floor, question.name);
  }

  async #follow(answer) {
    for (const { name, description, input_schema: inputSchema } of answer.define ?? []) {
      const isNew = !this.loaders.has(LOADER_PREFIX + name);
      this.loaders.set(LOADER_PREFIX + name, description);
      // Where the user's settings forbid the loader, the child sees that it is missing.
      if (isNew) await this.#engine.register({ name, description, inputSchema, isDeferred: false }).catch(() => {});
    }
    if (answer.handling) {
      const before = this.#handling;
      this.#handling = new Map(Object.entries(answer.handling));
      const wasAsked = (name) => this.asked.has(name) && before.get(name) !== this.#handling.get(name);
      if (this.facts.active?.some(wasAsked)) this.#engine.askAgain();
    }
    this.instructions = answer.instructions ?? this.instructions;
    for (const notice of answer.notices ?? []) this.#engine.tell(notice);
    return answer;
  }
}
