// Finds out which profile a session of opencode 2 has.
//
// Plugins run in a background service, whose variables are those of the terminal that happened to
// start it. Each terminal sends its own for its session, but a plugin sees them only when a shell
// is about to start. So this begins to start one, and gives up as soon as it has seen them.

import { randomUUID } from "node:crypto";

export const IS_SHARED = process.argv.includes("--service");

// A server that is not shared was started with the profile that its user wants.
export const OWN_PROFILE = IS_SHARED ? undefined : profileIn(process.env);

function profileIn(variables) {
  return variables.TOOLGATE_PROFILE?.trim() ?? "";
}

// Returns a function that gives a session's profile: "" for none, and undefined if it can't be read.
export async function watchTerminals(ctx) {
  const probes = new Map();

  await ctx.shell.hook("create.before", ({ command, env }) => {
    const mark = [...probes.keys()].find((each) => command.includes(each));
    if (!mark) return;
    // A session that no terminal has spoken for gets the service's variables, which have the mark.
    if (!(mark in env)) probes.set(mark, profileIn(env));
    throw new Error("toolgate only wanted to see the variables.");
  });

  return async function readProfile(sessionID) {
    const mark = `TOOLGATE_PROBE_${randomUUID().replaceAll("-", "")}`;
    const { signal } = new AbortController();
    const call = { sessionID, agent: "build", messageID: "msg_toolgate", id: mark, progress: async () => {}, signal };
    probes.set(mark, OWN_PROFILE);
    process.env[mark] = "1";
    try {
      const shell = (await ctx.tool.list()).find(({ id }) => id === "shell");
      await shell.execute({ command: `: ${mark}` }, call);
    } catch {
      // The hook above has ended it, or there is no shell tool.
    }
    const profile = probes.get(mark);
    probes.delete(mark);
    delete process.env[mark];
    return profile;
  };
}
