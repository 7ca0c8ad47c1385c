// toolgate's Python as a child process, through the calls that Claude Code gives a mod.

import { SECONDS, encode, ended, firstLine, python } from "../../extension/protocol.js";

export class Child {
  answered = false;
  #engine;
  #opening;
  #unsent;
  #heard = "";
  #said = "";

  constructor(engine, installation, start) {
    this.#engine = engine;
    this.#unsent = firstLine(installation, start);
    this.#opening = engine.open({ argv: python(installation, "toolgate.hosts.claude.bridge") });
    this.#opening.catch(() => {}); // the first question reports it
  }

  async ask(question) {
    const { token } = await this.#opening;
    const text = `${this.#unsent}${encode(question)}\n`;
    this.#unsent = "";
    // Claude Code skips a hook that takes too long, so a child that hangs is ended before that.
    const timer = this.#engine.after(SECONDS * 800, () => this.#engine.signal({ token, signal: "SIGKILL" }));
    try {
      this.#engine.send({ token, text }).catch(() => {}); // the next read says more
      while (!this.#heard.includes("\n")) {
        const { stream, text, exit } = await this.#engine.read({ token });
        if (exit) throw new Error(ended(exit.signal ?? `status ${exit.code}`, this.#said));
        if (stream === "stdout") this.#heard += text;
        else this.#said = (this.#said + text).slice(-2000);
      }
    } finally {
      timer.cancel();
    }
    const line = this.#heard;
    this.#heard = "";
    this.answered = true;
    return JSON.parse(line);
  }

  // The child writes out its statistics first, so that a command after the session counts them.
  async close() {
    const { token } = await this.#opening;
    await this.#engine.end({ token });
    while (!(await this.#engine.read({ token })).exit);
  }
}
