"""The contents of servers.toml, as values."""

import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Any
from zlib import crc32

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.selectors import Entries, holds, is_glob, selector_of
from toolgate.core.tables import KeyReader, check_version, read_named, read_struct
from toolgate.core.text import fold, one_line
from toolgate.core.tools.tool import Json, Tool

VERSION = 1
CALL_SECONDS = 600.0  # without an answer or progress, where a server sets no `timeout`
MAX_SECONDS = 86_400 * 365

Seconds = Annotated[float, Meta(gt=0, le=MAX_SECONDS)]

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}")
VARIABLE = re.compile(r"\$(\$\{)|\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")


class Account(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """One of several connections to a server.

    Its `env` and `headers` add to the server's, and its `args` and `url` replace the server's.
    """

    args: tuple[str, ...] | None = None
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}


class Server(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """A server's definition as it is written. Variables are expanded only when it starts."""

    description: str = ""
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    client_id: str = ""  # for OAuth: of a client registered in advance, or a document's URL
    client_secret: str = ""
    redirect_uri: str = ""
    timeout: Seconds | None = None  # for a call
    start_timeout: Seconds = 30.0
    hosts: tuple[str, ...] | None = None
    exclude: Entries = ()
    accounts: dict[str, Account] = {}
    origins: dict[str, str] = {}  # other names by which rules know it, by the host that used each

    def is_offered_to(self, host: str | None) -> bool:
        """Say whether a host gets this server. An unnamed client gets only those for all hosts."""
        return self.hosts is None or fold(host or "") in map(fold, self.hosts)

    def excludes(self, tool: str) -> bool:
        """Say whether `exclude` holds a tool, given by the server's own name for it."""
        name, (names, globs) = fold(tool), _positions(self.exclude)
        near = [self.exclude[at] for at in sorted([*globs, *names.get(name, ())])]
        return holds(
            near, lambda entry: name == (it := selector_of(entry)) or fnmatchcase(name, it)
        )


class Endpoint(Struct, frozen=True):
    """One thing to connect to: a server, or one of its accounts."""

    name: str
    account: str
    server: Server  # with the account's settings in it
    withheld: tuple[str, ...] = ()  # variables that it doesn't inherit
    lender: str = ""  # the host's folder that defines it, if it is not in servers.toml

    @property
    def label(self) -> str:
        return f"{self.name}:{self.account}" if self.account else self.name

    @property
    def file_name(self) -> str:
        if self.lender:
            return f"{safe_name(self.name)}@{self.lender}-{crc32(self.name.encode()):08x}"
        return self.label.replace(":", ".")

    @property
    def fingerprint(self) -> int:
        """A number that changes with any setting that decides which program answers."""
        s = self.server
        how = s.command, s.args, s.env, s.cwd, s.url, s.headers
        client = (s.client_id, s.client_secret) if s.client_id else ()
        return digest(*how, *client)


class Loan(Struct, frozen=True):
    """The servers that the gateway borrows from the host that has started it."""

    lender: str = ""
    servers: dict[str, Server] = {}
    defined: Sequence[Server] = ()  # all that the host has: a copy would get round its rules
    left_out: dict[str, str] = {}  # why it does not run the others, by their names
    withheld: tuple[str, ...] = ()  # the variables that no server inherits
    # Gives those of a server's tools that the host's rules allow, and why others are left out.
    admit: Callable[[str, list[Tool]], tuple[list[Tool], dict[str, str]]] = lambda _, t: (t, {})
    # Is told when a server has listed other tools than before.
    report: Callable[[str, list[Tool]], None] = lambda name, tools: None


class _File(Struct, frozen=True, omit_defaults=True, rename="camel"):
    version: Annotated[int, Meta(ge=1)] | None = None
    servers: dict[str, Server] = {}


def digest(*values: object) -> int:
    """Return a number that changes when any of these JSON values does."""
    return crc32(msgspec.json.encode(values, order="sorted"))


def parse_servers(table: Json) -> dict[str, Server]:
    check_version(table, VERSION)
    servers = read_struct(_File, table, readers={"servers": read_named(_read_server)}).servers
    check_servers(servers)
    return servers


def servers_table(servers: dict[str, Server]) -> Json:
    """Do the reverse of `parse_servers`."""
    table: Json = msgspec.to_builtins(_File(servers=servers))
    return table


def check_servers(servers: Mapping[str, Server]) -> None:
    """Raise if a definition is invalid. Messages never quote values, which may be secrets."""
    prefixes: dict[str, str] = {}
    for endpoint in endpoints(servers):
        for name in (endpoint.name, *servers[endpoint.name].accounts):
            if not _NAME.fullmatch(name):
                raise ToolgateError(
                    f"'{one_line(name, 70)}' can't name a server or an account:"
                    " use up to 64 of A-Z, a-z, 0-9, _ and -, and no - at the start."
                )
        if problem := _problem(endpoint.server):
            raise ToolgateError(f"servers.{endpoint.label.replace(':', '.accounts.')}: {problem}.")
        first = prefixes.setdefault(fold(endpoint.label.replace(":", "_")), endpoint.label)
        if first != endpoint.label:
            raise ToolgateError(
                f"{first} and {endpoint.label} would give their tools the same names. Rename one."
            )


def is_twin(one: Server, other: Server) -> bool:
    """Say whether two servers are the same.

    With other variables or headers, it is another account.
    """
    keys = "command", "args", "url", "env", "headers"
    return all(getattr(one, key) == getattr(other, key) for key in keys)


def safe_name(name: str) -> str:
    """Return the nearest name that a server can have."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:64] or "server"


def endpoints(servers: Mapping[str, Server], withheld: tuple[str, ...] = ()) -> list[Endpoint]:
    found = []
    for name, server in servers.items():
        if not server.accounts:
            found.append(Endpoint(name, "", server, withheld))
        for account, own in server.accounts.items():
            merged = replace(
                server,
                args=server.args if own.args is None else own.args,
                env=server.env | own.env,
                url=own.url or server.url,
                headers=server.headers | own.headers,
                accounts={},
            )
            found.append(Endpoint(name, account, merged, withheld))
    return found


def expand(server: Server, environ: Mapping[str, str]) -> Server:
    """Return the server with its variables filled in. Never save or show the result."""

    def value_of(found: re.Match[str]) -> str:
        literal, name, default = found.groups()
        if literal:
            return literal
        if default is not None:
            return environ.get(name) or default
        if not environ.get(name) and found[0] not in server.env.get(name, found[0]):
            return found[0]  # the server fills it in from its own `env`, as mcp-remote does
        if name not in environ:
            raise ToolgateError(f"the variable {name} is not set")
        return environ[name]

    def is_unset(text: str) -> bool:
        """Say whether a variable or header is just `${NAME:-}`, and NAME is not set."""
        found = VARIABLE.fullmatch(text)
        return bool(found and found[3] == "" and found[2] not in environ)

    env, headers = (
        {key: text for key, text in table.items() if not is_unset(text)}
        for table in (server.env, server.headers)
    )
    server = replace(server, env=env, headers=headers)
    filled = with_texts(server, lambda text: VARIABLE.sub(value_of, text))
    return replace(
        filled,
        command=filled.command.strip(),
        cwd=filled.cwd.strip(),
        url=filled.url.strip(),
        headers={key: value.strip() for key, value in filled.headers.items()},
        client_id=filled.client_id.strip(),
        client_secret=filled.client_secret.strip(),
        redirect_uri=filled.redirect_uri.strip(),
    )


def with_texts(server: Server, change: Callable[[str], str]) -> Server:
    """Apply `change` to each text of a server that may hold a variable, but not to accounts."""
    return replace(
        server,
        command=change(server.command),
        args=tuple(map(change, server.args)),
        env={key: change(value) for key, value in server.env.items()},
        cwd=change(server.cwd),
        url=change(server.url),
        headers={key: change(value) for key, value in server.headers.items()},
        client_id=change(server.client_id),
        client_secret=change(server.client_secret),
        redirect_uri=change(server.redirect_uri),
    )


def variables(server: Server) -> list[str]:
    """Return the variables that a server's definition, accounts included, refers to."""
    text = msgspec.json.encode(replace(server, description="")).decode()
    return list(dict.fromkeys(found[2] for found in VARIABLE.finditer(text) if found[2]))


def escape(text: str) -> str:
    """Escape `${` in a text, so that `expand` leaves it as it is."""
    return text.replace("${", "$${")


@lru_cache(maxsize=8)
def _positions(entries: Entries) -> tuple[dict[str, list[int]], list[int]]:
    """Return the positions of the names and of the globs in a list, which may hold many names."""
    selectors = list(enumerate(map(selector_of, entries)))
    return {each: [at] for at, each in selectors}, [at for at, each in selectors if is_glob(each)]


def _problem(server: Server) -> str:
    if bool(server.command.strip()) == bool(server.url.strip()):
        return "give either command or url"
    if server.url and not fold(server.url).startswith(("http://", "https://", "${")):
        return "url must start with http:// or https://"
    url_keys = {
        "headers": server.headers,
        "clientId": server.client_id,
        "clientSecret": server.client_secret,
        "redirectUri": server.redirect_uri,
    }
    command_keys = {"args": server.args, "env": server.env, "cwd": server.cwd}
    for key, value in (command_keys if server.url else url_keys).items():
        if value:
            return f"{key} goes with {'command' if server.url else 'url'}"
    if server.client_secret and not server.client_id:
        return "clientSecret needs a clientId"
    return ""


def _read_text(value: Any) -> Any:
    """Turn a number or a boolean into text, since people write PORT = 8080 and DEBUG = true."""
    return str(value).lower() if isinstance(value, int) else value


def _read_texts(value: Any, where: str) -> Any:
    if isinstance(value, dict):
        return {key.strip(): _read_text(each) for key, each in value.items()}
    return list(map(_read_text, value)) if isinstance(value, list) else value


def _read_server(value: Any, where: str) -> Server:
    accounts = read_named(lambda table, at: read_struct(Account, table, at, _READERS))
    return read_struct(Server, value, where, _READERS | {"accounts": accounts})


_READERS: dict[str, KeyReader] = dict.fromkeys(("args", "env", "headers"), _read_texts)
_READERS["clientId"] = lambda value, where: _read_text(value)
