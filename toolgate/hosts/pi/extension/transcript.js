// pi declares tools to the model in the conversation's system messages.

// Extensions that load after this one, pi's MCP client among them, activate tools after the gate's
// last chance to deactivate them. They are kept out of the message before pi records it.
export function withoutLateTools(message, gate, active) {
  const { toolsAdded, toolsRemoved = [] } = message;
  // The loader's description lists those tools, so the one in the message may be out of date.
  const outdated = (tool) => gate.loaders.has(tool.name) && gate.loaders.get(tool.name) !== tool.description;
  const redeclared = (tool) => toolsRemoved.some(({ name }) => name === tool.name);
  const needless = new Set(toolsAdded.filter((tool) => outdated(tool) && redeclared(tool)).map(({ name }) => name));
  const added = toolsAdded
    .filter(({ name }) => !needless.has(name) && (active.has(name) || !gate.taken.has(name)))
    .map((tool) => (outdated(tool) ? { ...tool, description: gate.loaders.get(tool.name) } : tool));
  return declaring(
    message,
    added,
    toolsRemoved.filter(({ name }) => !needless.has(name)),
  );
}

// Some models are sent every past declaration. A tool that the gate has taken keeps only its
// latest, and that only while it is active, so that loading it again appends to the prompt.
export function withoutPastTools(messages, gate, active) {
  const latest = new Map(messages.flatMap(({ toolsAdded = [] }) => toolsAdded.map((tool) => [tool.name, tool])));
  const untouched = (tool) => !gate.taken.has(tool.name);
  const stays = (tool) => untouched(tool) || (active.has(tool.name) && latest.get(tool.name) === tool);
  return messages.map((message) => {
    const { role, toolsAdded = [], toolsRemoved = [] } = message;
    return role === "system" ? declaring(message, toolsAdded.filter(stays), toolsRemoved.filter(untouched)) : message;
  });
}

function declaring({ toolsAdded: _added, toolsRemoved: _removed, ...message }, toolsAdded, toolsRemoved) {
  return { ...message, ...(toolsAdded.length && { toolsAdded }), ...(toolsRemoved.length && { toolsRemoved }) };
}
