// toolgate's Python as a child process that can be asked without waiting for a promise.
//
// opencode reads a tool's state from a plain property, so the answer for a tool that is new has to
// be there at once. The pipes of `spawn` can't be read that way, but named ones can.

import { execFileSync, spawn } from "node:child_process";
import { closeSync, constants, mkdtempSync, openSync, readSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SECONDS, encode, ended, firstLine, launching } from "../../parts/protocol.js";

const { O_NONBLOCK, O_RDONLY, O_WRONLY } = constants;
const NEVER_SET = new Int32Array(new SharedArrayBuffer(4));
const LOADER_SECONDS = 60; // a loader may have to list a server first

export class Child {
  answered = false;
  #process;
  #questions;
  #answers;
  #errors;
  #unsent;
  #piece = Buffer.alloc(1 << 16);
  #heard = [];
  #open = 0; // questions whose answers have not been read
  #lines = new Map(); // the answers that have been read and not yet taken, by their number
  #asked = 0;

  constructor(installation, { profile = process.env.TOOLGATE_PROFILE ?? "", ...start }) {
    const [program, ...args] = launching(installation, "child");
    const folder = mkdtempSync(join(tmpdir(), "toolgate-"));
    try {
      const [questions, answers, errors] = ["questions", "answers", "errors"].map((name) => join(folder, name));
      execFileSync("mkfifo", [questions, answers]);
      const stdin = openSync(questions, O_RDONLY | O_NONBLOCK);
      this.#questions = openSync(questions, O_WRONLY | O_NONBLOCK);
      this.#answers = openSync(answers, O_RDONLY | O_NONBLOCK);
      const stdout = openSync(answers, O_WRONLY);
      this.#errors = openSync(errors, "a+");
      const env = { ...process.env, TOOLGATE_PROFILE: profile };
      this.#process = spawn(program, args, { env, stdio: [stdin, stdout, this.#errors] });
      closeSync(stdin);
      closeSync(stdout);
    } finally {
      rmSync(folder, { recursive: true });
    }
    this.#process.on("error", () => {}); // the next answer is missing, which says more
    this.#process.unref();
    this.#unsent = firstLine(start);
  }

  ask(question) {
    const deadline = Date.now() + (this.#open ? LOADER_SECONDS : SECONDS) * 1000;
    const number = this.#send(question, deadline);
    while (!this.#lines.has(number)) if (!this.#read(deadline)) Atomics.wait(NEVER_SET, 0, 0, 0.05);
    return this.#take(number);
  }

  // Like `ask`, but it does not block opencode while it waits.
  async askPatiently(question) {
    const deadline = Date.now() + LOADER_SECONDS * 1000;
    const number = this.#send(question, deadline);
    while (!this.#lines.has(number)) if (!this.#read(deadline)) await new Promise((go) => setTimeout(go, 1));
    return this.#take(number);
  }

  kill() {
    this.#process.kill("SIGKILL");
  }

  // The child writes out its statistics first, so that a command after the session counts them.
  close() {
    closeSync(this.#questions);
    const deadline = Date.now() + 2000;
    try {
      for (;;) if (!this.#read(deadline)) Atomics.wait(NEVER_SET, 0, 0, 1);
    } catch {
      // It has ended.
    }
  }

  #send(question, deadline) {
    let data = Buffer.from(`${this.#unsent}${encode(question)}\n`);
    this.#unsent = "";
    while (data.length) {
      try {
        data = data.subarray(writeSync(this.#questions, data));
      } catch (error) {
        if (error.code !== "EAGAIN") throw this.#ended();
        if (!this.#read(deadline)) Atomics.wait(NEVER_SET, 0, 0, 0.2);
      }
    }
    this.#open++;
    return this.#asked++;
  }

  // Takes in what the child has written, and says whether there was any.
  #read(deadline) {
    let size;
    try {
      size = readSync(this.#answers, this.#piece);
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
      if (Date.now() > deadline) throw new Error("its process gave no answer in time");
      return false;
    }
    if (size === 0) throw this.#ended();
    let rest = this.#piece.subarray(0, size);
    for (let end; (end = rest.indexOf(10)) >= 0; rest = rest.subarray(end + 1)) {
      const line = Buffer.concat([...this.#heard.splice(0), rest.subarray(0, end)]);
      this.#lines.set(this.#asked - this.#open--, line.toString());
    }
    if (rest.length) this.#heard.push(Buffer.from(rest));
    return true;
  }

  #take(number) {
    const line = this.#lines.get(number);
    this.#lines.delete(number);
    this.answered = true;
    return JSON.parse(line);
  }

  #ended() {
    const size = readSync(this.#errors, this.#piece, 0, this.#piece.length, 0);
    return new Error(ended("", this.#piece.toString("utf8", 0, size)));
  }
}
