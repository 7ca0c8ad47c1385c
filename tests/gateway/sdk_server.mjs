// A server on the official TypeScript SDK, over stdio. Its argument is the node_modules folder.
import { createRequire } from "node:module";

const require = createRequire(`${process.argv[2]}/`);
const sdk = require("@modelcontextprotocol/server");
const { serveStdio } = require("@modelcontextprotocol/server/stdio");
const { z } = require("zod");

const text = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });
const person = { type: "object", properties: { name: { type: "string" } } };
const form = { message: "Who?", requestedSchema: person };
const sample = { messages: [{ role: "user", content: { type: "text", text: "Who?" } }], maxTokens: 9 };
const questions = {
  elicitation: ["elicitation/create", form],
  sampling: ["sampling/createMessage", sample],
  roots: ["roots/list", {}],
};

serveStdio(() => {
  const server = new sdk.McpServer({ name: "sdk", version: "1" }, { instructions: "Add first." });
  const numbers = z.object({ a: z.number(), b: z.number() });
  const what = z.object({ what: z.string() });

  const sum = { inputSchema: numbers, outputSchema: z.object({ total: z.number() }) };
  server.registerTool("add", sum, ({ a, b }) => ({ ...text(a + b), structuredContent: { total: a + b } }));
  server.registerTool("ask", { inputSchema: what }, ({ what }, { mcpReq }) => {
    const [method, params] = questions[what];
    const answer = mcpReq.inputResponses?.it;
    return answer ? text(answer) : sdk.inputRequired({ inputRequests: { it: { method, params } } });
  });
  server.registerTool("ask_directly", { inputSchema: what }, async ({ what }, { mcpReq }) => {
    const [method, params] = questions[what];
    return text(await mcpReq.send({ method, params }));
  });

  const notes = new sdk.ResourceTemplate("note://{title}", {
    list: () => ({ resources: [{ uri: "note://tea", name: "tea" }] }),
    complete: { title: () => ["tea"] },
  });
  server.registerResource("note", notes, {}, (uri, { title }) => ({
    contents: [{ uri: uri.href, text: `About ${title}` }],
  }));
  server.registerPrompt("review", { argsSchema: z.object({ code: z.string() }) }, ({ code }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Review ${code}` } }],
  }));
  return server;
});
