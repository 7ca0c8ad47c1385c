// /tool-gate: toolgate's own commands, or pi's picker when there is none.

import { python } from "../../extension/protocol.js";
import { installation } from "./child.js";

const SUBCOMMANDS = "status list why search stats on off defer all protect unprotect profile reset undo doctor";
const ACTIONS = {
  "on: always sent": "on",
  "defer: the model loads it on demand": "defer",
  "off: never sent, loaded or run": "off",
};

export function registerCommand(pi, gateOf) {
  async function run(words, ctx) {
    if (words[0] === "edit" || (words[0] === "server" && words[1] === "login")) {
      return show(ctx, `That needs a terminal of its own: run \`toolgate ${words.join(" ")}\` in a shell.`, "warning");
    }
    const installed = installation();
    const folders = Object.entries(installed.folders).map(([name, folder]) => `${name}=${folder}`);
    const line = [...folders, ...python(installed, "toolgate", ...words)];
    const { stdout, stderr, code } = await pi.exec("env", line, { cwd: ctx.cwd, timeout: 120_000 });
    await gateOf(ctx).ask();
    const output = (stdout + stderr).trimEnd();
    if (output || code) show(ctx, output || "toolgate can't be run.", code ? "error" : "info");
  }

  async function pick(ctx) {
    for (;;) {
      const { rows = [] } = await gateOf(ctx).ask({ event: "menu" });
      const row = rows.length && (await pickTool(ctx, rows));
      if (!row) return;
      const actions = row.state === "protected" ? { "unprotect: let rules apply to it": "unprotect" } : ACTIONS;
      const action = await ctx.ui.select(`${printable(row.name)} is ${row.state}`, Object.keys(actions));
      if (action) await run([actions[action], "--", row.name], ctx);
    }
  }

  pi.registerCommand("tool-gate", {
    description: "Switch tools on, off or to load on demand",
    getArgumentCompletions(prefix) {
      const matches = SUBCOMMANDS.split(" ").filter((word) => word.startsWith(prefix) && word !== prefix);
      return prefix && matches.length ? matches.map((word) => ({ value: word, label: word })) : null;
    },
    async handler(args, ctx) {
      const words = (args.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) => word.replace(/(["'])(.*?)\1/g, "$2"));
      await gateOf(ctx).prepareCommand();
      await (words.length === 0 && ctx.hasUI ? pick(ctx) : run(words, ctx));
    },
  });
}

// pi's picker has no search, so a long list goes by category.
async function pickTool(ctx, rows) {
  const line = (row, width) =>
    `${printable(row.name).padEnd(width)}  ${row.state.padEnd(9)}  ${row.tokens.toLocaleString("en").padStart(6)}`;
  const among = (tools) => {
    const width = Math.min(44, Math.max(...tools.map((row) => row.name.length)));
    const title = "Tools, their states and estimated tokens";
    return choose(ctx, title, tools.toSorted((a, b) => b.tokens - a.tokens), (row) => line(row, width));
  };
  if (rows.length <= 40) return among(rows);
  const categories = [...Map.groupBy(rows, (row) => row.category)];
  for (;;) {
    const chosen = await choose(ctx, "Categories", categories, ([name, tools]) => `${printable(name)} (${tools.length})`);
    const row = chosen && (await among(chosen[1]));
    if (row || !chosen) return row;
  }
}

async function choose(ctx, title, items, label) {
  const labels = items.map(label);
  return items[labels.indexOf(await ctx.ui.select(title, labels))];
}

function printable(text) {
  return text.replace(/[^\P{Cc}\n]|\p{Bidi_Control}/gu, " ");
}

export function show(ctx, text, level) {
  if (ctx.hasUI) ctx.ui.notify(printable(text), level);
  else console.error(printable(text));
}
