// toolgate's Python, run as a child process.

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const VERSION = 1;
const SECONDS = 10;

export function installation() {
  return JSON.parse(readFileSync(new URL("package.json", import.meta.url), "utf8")).toolgate;
}

// -P and -E keep the current folder and PYTHONPATH out of imports: no repository changes the gate.
export function python(module, ...args) {
  return [installation().python, ["-E", "-P", "-X", "utf8", "-m", module, ...args]];
}

// Half a surrogate pair, as in a description cut short, is not text to Python.
export function encode(value) {
  return JSON.stringify(value).replace(/\\\\|\\ud[89a-f]../g, (found) => (found.length > 2 ? "?" : found));
}

export class Child {
  answered = false;
  #process;
  #waiting;
  #failure;
  #said = "";

  constructor(start) {
    const child = (this.#process = spawn(...python("toolgate.hosts.pi.bridge")));
    child.on("error", (error) => this.#fail(`${child.spawnfile} can't be run (${error.code})`));
    child.on("close", (code, signal) => {
      const lastLine = this.#said.trim().split("\n").at(-1);
      this.#fail(`its process ended with ${signal ?? `status ${code}`}${lastLine && ` (${lastLine})`}`);
    });
    child.stdin.on("error", () => {}); // "close" follows, and says more
    child.stderr.on("data", (data) => (this.#said = (this.#said + data).slice(-2000)));
    createInterface(child.stdout).on("line", (line) => {
      if (line.startsWith("{")) this.#waiting?.resolve(line);
    });
    // An idle child must not keep pi alive; the timer of a question does while one is open.
    for (const handle of [child, child.stdin, child.stdout, child.stderr]) handle.unref();
    child.stdin.write(`${encode({ version: VERSION, ...start })}\n`);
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
