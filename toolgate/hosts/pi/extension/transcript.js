// pi fixes a request's tools before extensions that load after this one have had their say, and
// some models are sent every past declaration. So each request is checked on its way out.

// A tool that the gate has taken keeps only its latest declaration, and that only while it is
// active, so loading it again appends to the prompt. A loader keeps its first place, as it is now.
export function gated(messages, gate, active) {
  const latest = new Map();
  for (const message of messages) {
    for (const tool of message.toolsAdded ?? []) {
      if (!(gate.loaders.has(tool.name) && latest.has(tool.name))) latest.set(tool.name, tool);
    }
  }
  const ours = ({ name }) => gate.taken.has(name) || gate.loaders.has(name);
  const stays = (tool) => !ours(tool) || (active.has(tool.name) && latest.get(tool.name) === tool);
  const current = (tool) => {
    const definition = gate.loaders.has(tool.name) && gate.definitions.get(tool.name);
    return definition ? { ...tool, description: definition.description } : tool;
  };
  return messages.map((message) => {
    if (!message.toolsAdded && !message.toolsRemoved) return message;
    const { toolsAdded = [], toolsRemoved = [], ...rest } = message;
    const added = toolsAdded.filter(stays).map(current);
    const removed = toolsRemoved.filter((tool) => !ours(tool));
    return { ...rest, ...(added.length && { toolsAdded: added }), ...(removed.length && { toolsRemoved: removed }) };
  });
}
