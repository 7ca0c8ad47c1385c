// Tells the child what opencode has, and keeps its answers. No decision is made here, except that
// without a child only the hard floor is left.

import { Lists, Told, stopped, withoutChild } from "../../parts/protocol.js";
import { Child } from "./child.js";

// A plugin's tools are fixed at its start, so all loaders are there and the unused ones are hidden.
export const LOADERS = ["gate_tools", "tool_catalog_search", "tool_catalog_load", "tool_catalog_unload"];
const USE_LISTS = ["skill", "task", "subagent"];

// One of opencode's sessions. A subagent has its own.
class Conversation {
  // What the child has to know. A value is replaced when it changes, and never changed in place.
  facts = {};
  handling = new Map();
  loaders = new Map();
  instructions = "";
  answeredAt = 0; // the number of the question whose answer gave those three

  constructor(id) {
    this.id = id;
  }
}

export class Gate {
  facts = { servers: {}, tools: [] };
  stopped = "";
  // For the questions that are about no session. Nothing is ever loaded in it.
  unloaded = new Conversation("");

  #installation;
  #start;
  #tell;
  #child;
  #told;
  #conversations = new Map();
  #lists = new Lists();
  #asked = 0;

  constructor(installation, start, tell) {
    [this.#installation, this.#start, this.#tell] = [installation, start, tell];
    try {
      this.#open();
    } catch (error) {
      this.#fail(error);
    }
  }

  conversation(id) {
    if (!this.#conversations.has(id)) this.#conversations.set(id, new Conversation(id));
    return this.#conversations.get(id);
  }

  isSent(conversation, name) {
    if (!conversation.handling.has(name))
      conversation.handling.set(name, this.ask(conversation, { event: "meet", name }).text);
    if (this.stopped) return this.#installation.floor.includes(name);
    return ["on", "pinned"].includes(conversation.handling.get(name));
  }

  isServerOff(name, options = {}) {
    return Boolean(this.ask(this.unloaded, { event: "server", name, ...options }).text);
  }

  // Returns what the model should be told besides its tools.
  instructions(conversation) {
    return this.stopped ? `Tell the user this from toolgate: ${this.stopped}` : conversation.instructions;
  }

  // Returns the texts of a request with the skills and subagents in their states.
  withLists(conversation, texts, more) {
    return this.#lists.rewrite((question) => this.ask(conversation, question), texts, more);
  }

  // Returns why a call may not use the skill or subagent that it names, if it may not.
  refuseUse(conversation, name, given) {
    if (!USE_LISTS.includes(name)) return undefined;
    return this.ask(conversation, { event: "use", name, arguments: given }).text;
  }

  ask(conversation, question = {}) {
    while (!this.stopped) {
      try {
        return this.#follow(conversation, ++this.#asked, this.#open().ask(this.#complete(conversation, question)));
      } catch (error) {
        this.#fail(error);
      }
    }
    return withoutChild(this.#installation.floor, question.name);
  }

  async askPatiently(conversation, question) {
    if (this.stopped) return this.ask(conversation, question);
    try {
      const number = ++this.#asked;
      return this.#follow(
        conversation,
        number,
        await this.#open().askPatiently(this.#complete(conversation, question)),
      );
    } catch (error) {
      this.#fail(error);
      return this.ask(conversation, question);
    }
  }

  close() {
    this.#child?.close();
    this.#child = undefined;
  }

  #open() {
    if (!this.#child) [this.#child, this.#told] = [new Child(this.#installation, this.#start), new Told()];
    return this.#child;
  }

  #complete({ id, facts }, question) {
    return { ...question, ...this.#told.changes(this.facts), ...this.#told.changes(facts, id), session: id };
  }

  #follow(conversation, number, answer) {
    this.#lists.follow(answer);
    // The answer to a patient question may be picked up after a later one, which it must not undo.
    if (answer.handling && number > conversation.answeredAt) {
      conversation.answeredAt = number;
      conversation.handling = new Map(Object.entries(answer.handling));
      if (answer.define) conversation.loaders = new Map(answer.define.map((loader) => [loader.name, loader]));
      conversation.instructions = answer.instructions ?? conversation.instructions;
    }
    for (const notice of answer.notices ?? []) this.#tell(notice);
    return answer;
  }

  #fail(error) {
    if (!this.#child?.answered) this.stopped = stopped(this.#installation, error);
    this.#child?.kill();
    this.#child = undefined;
    this.#tell(this.stopped || `The gate restarts: ${error.message}.`);
  }
}
