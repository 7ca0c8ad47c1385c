// What the extensions of all hosts share. It imports nothing, since a mod of Claude Code can't.

const VERSION = 1;

// How long the child may take to answer.
export const SECONDS = 10;

// The status with which the script ends on a machine where toolgate is not connected.
export const ABSENT = 78;

// The command line for one of the jobs that launch.sh knows.
export function launching(installation, ...job) {
  return ["/bin/sh", `${installation.folder}/launch.sh`, ...job];
}

export function absent({ host }) {
  return `toolgate is not connected on this machine. Run \`toolgate connect ${host}\`.`;
}

// Half a surrogate pair, as in a description cut short, is not text to Python.
export function encode(value) {
  return JSON.stringify(value).replace(/\\\\|\\ud[89a-f]../g, (found) => (found.length > 2 ? "?" : found));
}

export function firstLine(start) {
  return `${encode({ version: VERSION, ...start })}\n`;
}

export function ended(how, stderr) {
  const lastLine = stderr.trim().split("\n").at(-1);
  return `its process ended${how && ` with ${how}`}${lastLine && ` (${lastLine})`}`;
}

export function stopped({ host, folder }, error) {
  return (
    `The gate has stopped: ${error.message}. Only reading, writing, editing and the shell work.` +
    ` Run \`toolgate connect ${host}\` and start it again. If you have removed toolgate, delete ${folder}.`
  );
}

// Any tool may have been switched off since the child last spoke, so only the hard floor is left.
export function withoutChild(floor, name) {
  const text = `toolgate is not running, so only ${floor.join(", ")} work. Tell the user.`;
  return floor.includes(name) ? {} : { text, error: true };
}

// Tells the child only what it has not heard yet.
export class Told {
  #sent = new Map();

  changes(facts, scope = "") {
    const changed = Object.entries(facts).filter(([key, value]) => value !== this.#sent.get(scope + key));
    for (const [key, value] of changed) this.#sent.set(scope + key, value);
    return Object.fromEntries(changed);
  }
}

// Has the child rewrite the lists of skills and subagents in a prompt, and keeps its latest answers,
// since a prompt is mostly the same from turn to turn.
export class Lists {
  #latest = [];

  follow(answer) {
    if (answer.relist) this.#latest = [];
  }

  // Returns the texts as they should be sent. Without a child, they stay as they are.
  async rewrite(ask, texts, more) {
    const isSame = ({ given }) => given.length === texts.length && given.every((text, at) => text === texts[at]);
    const known = this.#latest.find(isSame);
    if (known) return known.sent;
    const answer = await ask({ event: "lists", arguments: { texts, ...(await more()) } });
    const sent = texts.map((text, at) => answer.texts?.[at] ?? text);
    this.#latest = [{ given: [...texts], sent }, ...this.#latest.slice(0, 7)];
    return sent;
  }
}
