// pi's tools, as the child is told about them.

export function report(tools, registered = []) {
  const labels = new Map(registered.map((tool) => [tool.name, tool.label]));
  return tools.map((tool) => {
    const namespace = tool.name.startsWith("mcp__") && tool.namespace?.name.startsWith("mcp__") && tool.namespace;
    const server = namespace ? (namespace.aliases?.[0] ?? namespace.name.slice("mcp__".length)) : "";
    const label = labels.get(tool.name);
    return {
      name: tool.name,
      description: String(tool.description ?? ""),
      parameters: tool.parameters,
      source: tool.sourceInfo.source,
      path: tool.sourceInfo.path,
      exposure: tool.exposure,
      read_only: tool.annotations?.readOnlyHint === true,
      finder: Boolean(tool.reachesTools),
      server,
      label: server && label?.startsWith(`${server}/`) ? label : "",
      guidelines: [tool.promptGuidelines ?? []].flat().map(String),
    };
  });
}

export function sameTool(a, b) {
  return (
    a.name === b.name && a.parameters === b.parameters && a.description === b.description && a.exposure === b.exposure
  );
}

export function sameList(a, b, same = Object.is) {
  return a?.length === b.length && a.every((item, at) => same(item, b[at]));
}
