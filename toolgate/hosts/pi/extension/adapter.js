// pi-mcp-adapter's `mcp` and `mcpScript` call servers' tools without pi seeing it. Before each such
// call, the adapter asks for approval on this channel, and the first extension to claim it decides.

const CHANNEL = "pi-mcp-adapter:tool-approval-request";

// `outrun` is called if another extension has claimed the request first.
export function checkProxiedCalls(pi, refusal, outrun) {
  pi.events.on(CHANNEL, (request) => {
    if (request.origin === "iframe") return; // a person's click, not the model's call
    let next;
    // The gate never approves. What it doesn't refuse goes to whoever would have decided.
    const decide = async () => ((await refusal(request)) ? "deny" : next ? next() : "abstain");
    if (!request.claim(decide)) return outrun(request);
    request.claim = (handler) => !next && Boolean((next = handler));
  });
}
