// /tool-gate: toolgate's own commands, or pi's picker when there is none.

import { launching } from "../../parts/protocol.js";

const SUBCOMMANDS = "status list why search stats on off defer all protect unprotect profile reset undo doctor help";
const TAKES_TARGETS = /^\s*(on|off|defer|protect|unprotect|why|list)\s/;
const ACTIONS = {
  "on: always sent": "on",
  "defer: the model loads it on demand": "defer",
  "off: never sent, loaded or run": "off",
};

export function registerCommand(pi, installation, gateOf, runningGate) {
  async function run(words, ctx) {
    if (words[0] === "edit" || (words[0] === "server" && words[1] === "login")) {
      return show(ctx, `That needs a terminal of its own: run \`toolgate ${words.join(" ")}\` in a shell.`, "warning");
    }
    const [program, ...args] = launching(installation, "command", ...words);
    const { stdout, stderr, code } = await pi.exec(program, args, { cwd: ctx.cwd, timeout: 120_000 });
    if (code === 127) {
      const fix = "Run `toolgate connect pi` in a shell, then /reload.";
      return show(ctx, `toolgate has been moved or removed: ${stderr.trim()}. ${fix}`, "error");
    }
    await gateOf(ctx).ask();
    // pi puts "Error:" before an error by itself.
    const output = (stdout + (ctx.hasUI ? stderr.replace(/^error: /im, "") : stderr)).trimEnd();
    if (output || code) show(ctx, output || "toolgate can't be run.", code ? "error" : "info");
  }

  async function pick(ctx) {
    const last = {};
    for (;;) {
      const { rows = [] } = await gateOf(ctx).ask({ event: "menu" });
      if (rows.length === 0) return run(["status"], ctx);
      const row = await pickTool(ctx, rows, last);
      if (!row) return undefined;
      const actions = row.state.startsWith("protected") ? { "unprotect: let rules apply to it": "unprotect" } : ACTIONS;
      const action = await ctx.ui.select(`${printable(row.name)} is ${row.state}`, Object.keys(actions));
      if (action) await run([actions[action], "--", row.name], ctx);
    }
  }

  async function completions(before, start) {
    if (!before) return SUBCOMMANDS.split(" ").filter((word) => start && word.startsWith(start) && word !== start);
    if (!TAKES_TARGETS.test(before)) return [];
    return (await runningGate()?.ask({ event: "complete", name: start }))?.targets ?? [];
  }

  pi.registerCommand("tool-gate", {
    description: "Switch tools on, off or to load on demand",
    // pi replaces all the arguments with a completion's value.
    async getArgumentCompletions(typed) {
      const [, before, start] = typed.match(/^(.*?)(\S*)$/s);
      const matches = await completions(before, start);
      return matches.length ? matches.map((word) => ({ value: before + word, label: printable(word) })) : null;
    },
    async handler(args, ctx) {
      const words = (args.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) => word.replace(/(["'])(.*?)\1/g, "$2"));
      await gateOf(ctx).prepareCommand();
      if (words[0] === "help") return run([...words.slice(1), "--help"], ctx);
      return words.length === 0 && ctx.hasUI ? pick(ctx) : run(words, ctx);
    },
  });
}

// pi's picker has no search, so a long list goes by category. `last` remembers the choices.
async function pickTool(ctx, rows, last) {
  const among = async (tools) => {
    const widthOf = (key) => Math.min(44, Math.max(...tools.map((row) => row[key].length)));
    const [names, states] = [widthOf("name"), widthOf("state")];
    const line = ({ name, state, tokens }) =>
      `${printable(name).padEnd(names)}  ${state.padEnd(states)}  ${tokens.toLocaleString("en").padStart(6)}`;
    const sorted = tools.toSorted((a, b) => b.tokens - a.tokens);
    // pi's cursor always starts on the first line, so the list starts at the tool chosen last.
    const at = Math.max(
      0,
      sorted.findIndex((row) => row.name === last.tool),
    );
    const row = await choose(ctx, "Tools, their states and estimated tokens", [...sorted.splice(at), ...sorted], line);
    last.tool = row?.name;
    return row;
  };
  if (rows.length <= 40) return among(rows);
  const categories = Map.groupBy(rows, (row) => row.category);
  const label = (name) => `${printable(name)} (${categories.get(name).length})`;
  for (;;) {
    if (!categories.has(last.category)) last.category = await choose(ctx, "Categories", [...categories.keys()], label);
    const row = last.category && (await among(categories.get(last.category)));
    if (row || !last.category) return row;
    last.category = undefined;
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
