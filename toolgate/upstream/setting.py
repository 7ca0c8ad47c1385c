"""The circumstances in which a server would run now, which decide whether its catalog is valid."""

import os
import re
from functools import lru_cache

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Endpoint, Server, digest, expand
from toolgate.store.server_catalogs import Setting
from toolgate.upstream.connection import Audience

# Terminals, shells and hosts give these a new value in every session. PATH counts only through
# the program that it leads to.
_PASSING = re.compile(
    r"_$|(?:OLD)?PWD$|SHLVL$|PATH$|COLUMNS$|LINES$|STY$|TERM|COLORTERM|TMUX|ZELLIJ|SSH_|DIRENV_"
    r"|KITTY_|WEZTERM_|ALACRITTY_|VSCODE_|GNOME_|TOOLGATE_|WINDOW|INVOCATION_ID|JOURNAL_STREAM"
    r"|CLAUDE_CODE_|npm_config_user_agent|.*(?:SESSION_ID|SESSION|THREAD_ID|RUN_ID|PID|TTY|SOCK|SOCKET|SSE_PORT)$"
)


def setting_of(endpoint: Endpoint, audience: Audience) -> Setting:
    try:
        server = expand(endpoint.server, os.environ)
    except ToolgateError:
        server = endpoint.server
    folder, client = _real("."), digest(audience.capabilities, audience.is_stateless)
    definition = repr((server.command, server.args, server.env, server.url, server.headers))
    if server.url:
        return Setting(digest(endpoint.fingerprint, definition), digest(ascii(folder)), client)
    own_folder = _real(os.path.expanduser(server.cwd)) if server.cwd else folder
    return Setting(
        launch=digest(endpoint.fingerprint, definition, ascii(own_folder)),
        folder=digest(ascii(folder)),
        client=client,
        program=digest(_program_files(server, own_folder)),
        inherited=_inherited(tuple(os.environb.items()), endpoint.withheld),
    )


def _program_files(server: Server, folder: str) -> list[object]:
    """Stamps of the executable, and of the first argument that is a file, such as a script."""
    command = os.path.expanduser(server.command)
    on_path = [os.path.join(each, command) for each in os.get_exec_path(os.environ | server.env)]
    stamps: list[object] = []
    for candidates in ([command] if "/" in command else on_path, server.args):
        paths = (os.path.join(folder, each) for each in candidates)
        if path := next(filter(os.path.isfile, paths), None):
            try:
                status = os.stat(path)
            except OSError:
                continue
            stamps.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return stamps


@lru_cache(maxsize=1)
def _inherited(variables: tuple[tuple[bytes, bytes], ...], withheld: tuple[str, ...]) -> int:
    named = ((os.fsdecode(name), name, value) for name, value in sorted(variables))
    return digest([pair for name, *pair in named if not (name in withheld or _PASSING.match(name))])


def _real(folder: str) -> str:
    try:
        return os.path.realpath(folder)
    except (OSError, ValueError):  # it has been deleted, or can't be a path
        return folder
