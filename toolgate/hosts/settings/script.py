"""The shell script that a host runs as its hook.

It lets the hard floor through by itself, so that those calls cost no Python, and go on working
after toolgate has been removed. The host's settings name only this script, so they stay the same
when toolgate moves.
"""

import json
import os
import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from toolgate.core.errors import ToolgateError
from toolgate.hosts.plans import Write, writing
from toolgate.hosts.settings.hook import REFUSED
from toolgate.hosts.spec import Problem
from toolgate.store import files, paths

_FACTS = "# Installed with: "
_START = "from toolgate.hosts.settings.hook import main; main()"
_TEXT = """\
# Written by `toolgate connect {host}`; `toolgate disconnect {host}` removes it.
{facts}
call=$(cat)
name=${{call#*'"tool_name"'}}
case ${{name#*'"'}} in {floor}) exit 0 ;; esac
said=$(printf %s "$call" | {python} 2>&1)
case $? in
  0) exit 0 ;;
  {refused}) printf '%s\\n' "$said" >&2; exit 2 ;;
esac
{excuse}printf '%s (%s)\\n' {message} "$(printf %s "$said" | tail -n 1)" >&2
exit 2
"""


class Script:
    """The shell script that a host runs as its hook.

    `floor` holds the names under which the hook sees the tools that no rule can take away.

    `removal` tells a user how to take the hook out by hand. Where the variable `sandbox` is set,
    toolgate is out of reach, and calls go through.
    """

    def __init__(
        self, host: str, path: Path, floor: Iterable[str], removal: str, sandbox: str = ""
    ) -> None:
        self.host, self.path, self._floor = host, path, list(floor)
        self._removal, self._sandbox = removal, sandbox
        self.command = shlex.join(["/bin/sh", str(path)])

    def exists(self) -> bool:
        return bool(self._facts)

    def fault(self) -> str:
        python = self._facts.get("python", "")
        return "" if os.path.exists(python) else f"its hook starts {python}, which is gone"

    def folders(self) -> dict[str, str]:
        return {name: value for name, value in self._facts.items() if name.startswith("XDG_")}

    def writing(self) -> Write:
        return writing(self.path, self._text().encode(errors="surrogateescape"))

    def removing(self) -> Write:
        return writing(self.path, None)

    def forget(self) -> None:
        """Read the file anew."""
        vars(self).pop("_facts", None)

    def check(self) -> list[Problem]:
        write, reconnect = self.writing(), f"Run `toolgate connect {self.host}`."
        if fault := self.fault():
            return [Problem(f"Only the hard floor works, because {fault}.", reconnect)]
        what = f"The hook {paths.shown(self.path)} is from another version or installation."
        return [Problem(what, reconnect)] * (write.before != write.after)

    def _text(self) -> str:
        folders, memos = paths.variables(), paths.cache_dir() / "hooks"
        module = f"toolgate.hosts.{self.host}.calls"
        # -E and -P keep PYTHONPATH and the current folder, and so a project, out of the imports.
        line = shlex.join([sys.executable, "-E", "-P", "-c", _START, module, str(memos)])
        message = (
            "toolgate can't run, so only reading, writing, editing and the shell work. Tell the"
            f" user to install it again and run `toolgate connect {self.host}`, or to"
            f" {self._removal}."
        )
        return _TEXT.format(
            host=self.host,
            facts=_FACTS + json.dumps({"python": sys.executable} | folders),
            floor=" | ".join(f"'{name}\"'*" for name in self._floor),
            python=" ".join([*(f"{n}={shlex.quote(v)}" for n, v in folders.items()), line]),
            refused=REFUSED,
            excuse=f'[ -n "${self._sandbox}" ] && exit 0\n' * bool(self._sandbox),
            message=shlex.quote(message),
        )

    @cached_property
    def _facts(self) -> dict[str, str]:
        with suppress(ToolgateError):
            for line in (files.read_bytes(self.path) or b"").splitlines():
                if line.startswith(_FACTS.encode()):
                    facts: dict[str, str] = files.parse_json(
                        line[len(_FACTS) :], self.path, dict[str, str]
                    )
                    return facts
        return {}
