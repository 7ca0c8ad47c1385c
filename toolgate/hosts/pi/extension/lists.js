// pi's skills, which are files that the model reads, and the subagents of pi-subagents.

import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

// pi-subagents writes its section last, so both lists are edited on their way to the model.
export async function withLists(messages, gate, isWhole) {
  const prompts = messages.filter(({ role }) => role === "system");
  const texts = prompts.flatMap(({ content, sections }) => [content, ...Object.values(sections ?? {})]).filter(isText);
  const more = () => ({ whole: isWhole ? ["skill", "agent"] : [] });
  const sent = (await gate.lists.rewrite((question) => gate.ask(question), texts, more)).values();
  const next = (value) => (isText(value) ? sent.next().value : value);
  return messages.map((message) => {
    if (message.role !== "system") return message;
    const content = next(message.content);
    const sections = Object.entries(message.sections ?? {}).map(([name, value]) => [name, next(value)]);
    return { ...message, content, ...(message.sections && { sections: Object.fromEntries(sections) }) };
  });
}

// Returns why a call may not use the skill or subagent that it names, if it may not.
export async function refuseUse(gate, name, input, cwd) {
  if (name === "subagent") return (await gate.ask({ event: "use", name, arguments: input })).text;
  if (name !== "read" || !isText(input.path)) return undefined;
  // These are the spellings that pi takes.
  const path = input.path.replace(/^@/, "").replace(/^~(?=\/)/, homedir());
  const file = path.startsWith("file://") ? fileURLToPath(path) : resolve(cwd, path);
  const { text, error } = await gate.ask({ event: "use", arguments: file });
  return error ? undefined : text; // without a child, read still works
}

function isText(value) {
  return typeof value === "string";
}
