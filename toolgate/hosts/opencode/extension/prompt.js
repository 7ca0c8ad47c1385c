// Edits of the text that opencode 2 puts into a request. It writes that text once for a session, so
// the text may describe what has been switched off since.

const CATALOG_ENTRY = /\n {2}- tools((?:\.[\w$]+|\["[^"\n]+"\])+)\(.*(?:\n(?! {2}- tools|- |<\/|\n).+)*/g;
const INSTRUCTIONS =
  /\n {2}<server name="(.*)">(\n {4}Use tools from this server through `execute`.*)?((?:\n {4}.*)*)\n {2}<\/server>/g;

// Applies `edit` to the system prompt, and to the messages in which opencode has updated it.
export function editPrompt({ system, messages }, edit) {
  const edited = (part) => (part.type === "text" ? { ...part, text: edit(part.text) } : part);
  system.splice(0, system.length, ...system.map(edited));
  messages.forEach((message, at) => {
    if (message.role === "system") messages[at] = { ...message, content: message.content.map(edited) };
  });
}

// Takes the tools that may not be called from `execute` out of the catalog of Code Mode.
export function trimCatalog(text, isListed) {
  return text.replace(CATALOG_ENTRY, (entry, path) => (isListed(path.match(/[\w$-]+/g).join("_")) ? entry : ""));
}

// Takes out the instructions of servers that are off, and points to `execute` only where that works.
export function trimInstructions(text, isOff, isInCatalog) {
  return text.replace(INSTRUCTIONS, (whole, server, pointer) => {
    if (isOff(server)) return "";
    return pointer && !isInCatalog(server) ? whole.replace(pointer, "") : whole;
  });
}
