// toolgate's Python as a child process, through the calls that Claude Code gives a mod.

import { ABSENT, SECONDS, encode, ended, firstLine, launching } from "../../parts/protocol.js";

export class Child {
  answered = false;
  isAbsent = false;
  #engine;
  #opening;
  #unsent;
  #heard = "";
  #said = "";
  #waited; // the seconds for which a question has been open

  constructor(engine, installation, start) {
    this.#engine = engine;
    this.#unsent = firstLine(start);
    this.#opening = engine.open({ argv: launching(installation, "child") });
    this.#opening.catch(() => {}); // the first question reports it
  }

  async ask(question) {
    const { token } = await this.#opening;
    const text = `${this.#unsent}${encode(question)}\n`;
    this.#unsent = "";
    this.#waited = 0;
    try {
      this.#engine.send({ token, text }).catch(() => {}); // the next read says more
      while (!this.#heard.includes("\n")) {
        const { stream, text, exit } = await this.#engine.read({ token });
        this.isAbsent = exit?.code === ABSENT;
        if (exit) throw new Error(ended(exit.signal ?? `status ${exit.code}`, this.#said));
        if (stream === "stdout") this.#heard += text;
        else this.#said = (this.#said + text).slice(-2000);
      }
    } finally {
      this.#waited = undefined;
    }
    const line = this.#heard;
    this.#heard = "";
    this.answered = true;
    return JSON.parse(line);
  }

  // Called every second. Claude Code skips a hook that takes too long, which would leave the tools
  // ungated, so a child that hangs is ended before that. A timer for each question costs too much.
  async watch() {
    if (this.#waited === undefined || ++this.#waited < SECONDS - 2) return;
    await this.#engine.signal({ token: (await this.#opening).token, signal: "SIGKILL" });
  }

  // The child writes out its statistics first, so that a command after the session counts them.
  async close() {
    const { token } = await this.#opening;
    await this.#engine.end({ token });
    while (!(await this.#engine.read({ token })).exit);
  }
}
