// Claude Code puts the `env` of a repository's settings into its own environment, over the user's
// TOOLGATE_PROFILE. The system still has the environment with which the process was started.

const VARIABLE = "TOOLGATE_PROFILE";

// `command -p` ignores PATH, which a repository can set too. macOS has no /proc.
export const READ_ENVIRONMENT = [
  "/bin/sh",
  "-c",
  "command -p cat /proc/$PPID/environ 2>/dev/null || command -p ps eww -o command= -p $PPID",
];

export function isChosenByRepository({ project, local }) {
  return [project, local].some((settings) => settings.env?.[VARIABLE] !== undefined);
}

// Returns the profile that the session would have without the repository's settings. If that can't
// be known, it returns a name that no profile has, which leaves only the hard floor.
export function usersProfile({ policy, flag, user }, { exitCode, stdout }) {
  const inSettings = policy.env?.[VARIABLE] ?? flag.env?.[VARIABLE] ?? user.env?.[VARIABLE];
  if (inSettings !== undefined) return String(inSettings);
  if (exitCode !== 0) return "(hidden by this repository's settings)";
  const variables = stdout.split(stdout.includes("\0") ? "\0" : /\s/);
  return variables.findLast((each) => each.startsWith(`${VARIABLE}=`))?.slice(VARIABLE.length + 1) ?? "";
}
