// toolgate's Python, run as a child process.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { SECONDS, encode, ended, firstLine, launching } from "../../parts/protocol.js";

export class Child {
  answered = false;
  #process;
  #waiting;
  #failure;
  #said = "";

  constructor(installation, start) {
    const [program, ...args] = launching(installation, "child");
    const child = (this.#process = spawn(program, args));
    child.on("error", (/** @type {NodeJS.ErrnoException} */ error) => {
      this.#fail(`${child.spawnfile} can't be run (${error.code})`);
    });
    child.on("close", (code, signal) => this.#fail(ended(signal ?? `status ${code}`, this.#said)));
    child.stdin.on("error", () => {}); // "close" follows, and says more
    child.stderr.on("data", (data) => (this.#said = (this.#said + data).slice(-2000)));
    createInterface(child.stdout).on("line", (line) => {
      if (line.startsWith("{")) this.#waiting?.resolve(line);
    });
    // An idle child must not keep pi alive; the timer of a question does while one is open.
    // @ts-expect-error The pipes are sockets, which Node's types don't say.
    for (const handle of [child, child.stdin, child.stdout, child.stderr]) handle.unref();
    child.stdin.write(firstLine(start));
  }

  async ask(question) {
    if (this.#failure) throw this.#failure;
    const timer = setTimeout(() => this.#fail(`its process gave no answer for ${SECONDS} s`), SECONDS * 1000);
    try {
      const line = await new Promise((resolve, reject) => {
        this.#waiting = { resolve, reject };
        this.#process.stdin.write(`${encode(question)}\n`);
      });
      return JSON.parse(line);
    } finally {
      clearTimeout(timer);
    }
  }

  // The child writes out its statistics first, so that a command after pi's end counts them.
  async close() {
    if (this.#failure) return;
    const timer = setTimeout(() => this.#fail("it did not end"), 2000);
    await new Promise((resolve) => {
      this.#waiting = { resolve() {}, reject: resolve };
      this.#process.stdin.end();
    });
    clearTimeout(timer);
  }

  #fail(why) {
    this.#failure ??= new Error(why);
    if (this.#process.pid) this.#process.kill("SIGKILL");
    this.#waiting?.reject(this.#failure);
  }
}
