// What the extensions of all hosts share. It imports nothing, since a mod of Claude Code can't.

const VERSION = 1;

// How long the child may take to answer.
export const SECONDS = 10;

// -P and -E keep the current folder and PYTHONPATH out of imports: no repository changes the gate.
export function python(installation, module, ...args) {
  return [installation.python, "-E", "-P", "-X", "utf8", "-m", module, ...args];
}

// Half a surrogate pair, as in a description cut short, is not text to Python.
export function encode(value) {
  return JSON.stringify(value).replace(/\\\\|\\ud[89a-f]../g, (found) => (found.length > 2 ? "?" : found));
}

export function firstLine(installation, start) {
  return `${encode({ version: VERSION, folders: installation.folders, ...start })}\n`;
}

export function ended(how, stderr) {
  const lastLine = stderr.trim().split("\n").at(-1);
  return `its process ended${how && ` with ${how}`}${lastLine && ` (${lastLine})`}`;
}

export function stopped(host, error) {
  return (
    `The gate has stopped: ${error.message}. Only the hard floor of tools works.` +
    ` Run \`toolgate connect ${host}\` and start it again, or \`toolgate disconnect ${host}\`.`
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
