// Tells the child what changed in pi, and does what it answers. No decision is made here, except
// that without a child only the hard floor is left.

import { Lists, stopped, withoutChild } from "../../parts/protocol.js";
import { Child } from "./child.js";
import { report, sameList, sameTool } from "./tools.js";

const ENTRY = "toolgate";

export class Gate {
  taken = new Set(); // every tool that the gate has taken from pi in this session
  loaders = new Map(); // the descriptions of those that the gate has registered
  quiet = new Set();
  off = new Set();
  instructions = "";
  lists = new Lists();

  #pi;
  #installation;
  #start;
  #tell;
  #child;
  #memory;
  #down = false;
  #queue = Promise.resolve();
  #sent = {};
  #registered; // pi's registry, which it shows to an active loader
  #unrecorded = [];
  #earlier = []; // the tools that were active in the latest request

  constructor(pi, installation, start, tell) {
    [this.#pi, this.#installation, this.#start, this.#tell] = [pi, installation, start, tell];
  }

  // One question at a time, so that each reports pi's state after the previous answer was applied.
  ask(question = {}) {
    const answer = this.#queue.then(() => this.#ask(question));
    this.#queue = answer.catch(() => {});
    return answer;
  }

  restore() {
    return this.ask({ event: "save", restore: [...this.taken], earlier: this.#earlier });
  }

  // Saves pi's tools, which a command needs. It also retries a child that has stopped.
  prepareCommand() {
    this.#down = false;
    return this.ask({ event: "save" });
  }

  recall(entries, withGrants) {
    for (const { customType, data } of entries) {
      if (customType !== ENTRY || data?.version !== 1) continue;
      for (const name of data.taken) this.taken.add(name);
      this.#earlier = data.active ?? this.#earlier;
      if (withGrants) this.#memory = data.memory;
    }
  }

  record(withGrants) {
    const active = this.#pi.getActiveTools();
    const changed = this.taken.size > 0 && !sameList(this.#earlier, active);
    if (!withGrants && !changed && this.#unrecorded.length === 0) return;
    this.#earlier = active;
    const memory = withGrants ? this.#memory : undefined;
    this.#pi.appendEntry(ENTRY, { version: 1, taken: this.#unrecorded.splice(0), active, memory });
  }

  async close() {
    await this.#queue;
    await this.#child?.close();
  }

  async #ask(question) {
    while (!this.#down) {
      try {
        if (!this.#child) {
          this.#child = new Child(this.#installation, { ...this.#start, memory: this.#memory });
          this.#sent = {};
          question = { ...question, restore: [...this.taken] };
        }
        return await this.#exchange(question);
      } catch (error) {
        this.#down = !this.#child?.answered;
        this.#child?.close();
        this.#child = undefined;
        this.#tell(
          this.#down ? stopped(this.#installation, error) : `The gate restarts: ${error.message}.`,
          this.#down ? "error" : "warning",
        );
      }
    }
    return this.#withoutChild(question);
  }

  async #exchange(question) {
    let answer;
    do {
      answer = await this.#child.ask({ ...question, ...this.#changes() });
      this.lists.follow(answer);
      if (answer.define) this.#define(answer.define);
    } while (answer.define);
    this.#child.answered = true;
    this.#move(answer);
    this.#memory = answer.memory ?? this.#memory;
    this.instructions = answer.instructions ?? this.instructions;
    if (answer.quiet) this.quiet = new Set(answer.quiet);
    if (answer.handling) this.off = new Set(Object.keys(answer.handling));
    for (const notice of answer.notices ?? []) this.#tell(notice, "error");
    return answer;
  }

  #changes() {
    const sent = this.#sent;
    const changes = {};
    const active = this.#pi.getActiveTools();
    // pi wraps every tool anew when any is registered, so the first one tells whether to look.
    const registered = active.some((name) => this.loaders.has(name)) ? this.#registered : undefined;
    if (!registered || registered[0] !== sent.first || !sameList(sent.active, active)) {
      const all = this.#pi.getAllTools();
      const tools = all.filter((tool) => !this.loaders.has(tool.name));
      const unlabelled = registered && sent.unlabelled;
      if (unlabelled || !sameList(sent.tools, tools, sameTool)) {
        changes.tools = report(tools, registered);
        sent.unlabelled = !registered && changes.tools.some((tool) => tool.server);
      }
      if (!sameList(sent.active, active)) {
        changes.active = active;
        changes.loaders = all.map((tool) => tool.name).filter((name) => this.loaders.has(name));
      }
      Object.assign(sent, { tools, active, first: registered?.[0] });
    }
    return changes;
  }

  #define(definitions) {
    const active = this.#pi.getActiveTools();
    for (const { name, description, input_schema } of definitions) {
      this.loaders.set(name, description);
      this.#pi.registerTool({
        name,
        label: name,
        description,
        parameters: input_schema,
        exposure: "model-only",
        annotations: { readOnlyHint: true },
        prepareLoadout: (loadout) => void (this.#registered = loadout.registered),
        execute: async (_id, args) => {
          const { text, error } = await this.ask({ event: "load", name, arguments: args });
          return { content: [{ type: "text", text }], details: undefined, isError: Boolean(error) };
        },
      });
    }
    // Under `pi --tools`, registering one tool activates all the others again.
    this.#move({ add: definitions.map(({ name }) => name) }, active);
  }

  #move({ add = [], remove = [] }, active = this.#pi.getActiveTools()) {
    if (add.length + remove.length === 0) return;
    const removed = new Set(remove);
    this.#pi.setActiveTools([...active.filter((name) => !removed.has(name)), ...add]);
    this.#sent.active = undefined;
    for (const name of remove.filter((name) => !this.taken.has(name))) {
      this.taken.add(name);
      this.#unrecorded.push(name);
    }
  }

  #withoutChild({ name }) {
    const { floor } = this.#installation;
    this.#move({ remove: this.#pi.getActiveTools().filter((tool) => !floor.includes(tool)) });
    this.instructions = "";
    return withoutChild(floor, name);
  }
}
