// pi starts a server even if it is off. But the model need not hear of it.

// Each of these sections of the system prompt has a line for a server, with its instructions. In
// the second, the declarations of the server's tools follow that line.
const SECTIONS = ["mcp_servers", "codemode"];
const SERVER = /^- mcp__(\w+)(?: \([^)]*\))?(?:: |$)/;

// Returns the servers that the system messages name, as pi spells them.
export function serversIn(messages) {
  const texts = messages.flatMap(({ sections }) => SECTIONS.map((name) => sections?.[name] ?? ""));
  return [...new Set(texts.flatMap((text) => text.split("\n").flatMap((line) => SERVER.exec(line)?.[1] ?? [])))];
}

export function withoutServers(messages, off) {
  if (off.length === 0) return messages;
  return messages.map((message) => {
    const named = SECTIONS.filter((name) => message.sections?.[name]);
    const edited = named.map((name) => [name, withoutEntries(message.sections[name], name, off)]);
    return named.length > 0
      ? { ...message, sections: { ...message.sections, ...Object.fromEntries(edited) } }
      : message;
  });
}

function withoutEntries(text, section, off) {
  let isKept = true;
  const lines = text.split("\n").filter((line) => {
    const server = SERVER.exec(line)?.[1];
    if (server || line.startsWith("- … ") || line === `</${section}>`) isKept = !off.includes(server);
    return isKept;
  });
  return lines.join("\n");
}
