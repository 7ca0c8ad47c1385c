"""`toolgate run codex`: the switches as arguments, which outrank every file."""

import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.tool import Json
from toolgate.hosts.codex.config import (
    SERVERS,
    config_file,
    in_force,
    layered,
    plugin_servers,
    project_layers,
    system_defaults,
    version_fault,
)
from toolgate.hosts.codex.hook import HOOK, obstacle
from toolgate.hosts.codex.switches import (
    DAEMON,
    SKILLS,
    has_transport,
    hidden_by,
    server_switches,
    settings_for,
    skill_setting,
)
from toolgate.hosts.codex.table import SWITCHES, unhooked
from toolgate.hosts.files.documents import at, list_at, table_at
from toolgate.hosts.files.entries import Entry, with_entries
from toolgate.hosts.parts.run import know_servers, left_listed
from toolgate.hosts.parts.script import python_fault
from toolgate.hosts.parts.settings import is_server_off, switched_off
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Launch, PolicyIn, lazy
from toolgate.store.reports import is_in

# These commands start no session, and some of them refuse settings as arguments.
_SESSIONLESS = (
    "agents login logout mcp plugin completion update doctor sandbox queue archive delete unarchive"
    " migrate-rollouts migrate-nfs-db exec-server features help apply"
)
_WITHOUT_SERVER = ("exec", "e", "review", "debug")
_HEADLESS = (*_WITHOUT_SERVER, "app-server", "remote-control")
_SHORT = {"-c": "--config", "-p": "--profile", "-C": "--cd", "-m": "--model", "-i": "--image"}
_SHORT |= {"-s": "--sandbox", "-a": "--ask-for-approval", "-o": "--output-last-message"}
_WITH_VALUE = {*_SHORT.values(), "--enable", "--disable", "--add-dir", "--local-provider"}
_WITH_VALUE |= {"--remote", "--remote-auth-token-env", "--env"}


class _Line:
    """A Codex command line that can be read and added to. Words after `--` are never options."""

    def __init__(self, arguments: list[str]) -> None:
        end = arguments.index("--") if "--" in arguments else len(arguments)
        self.words, self.rest = arguments[:end], arguments[end:]

    def options(self) -> Iterator[tuple[int, str, str]]:
        """Return each option's position, long name and value. A plain word has no name."""
        words = enumerate(self.words)
        for position, word in words:
            name, _, value = word.partition("=")
            if word[:2] in _SHORT:
                name, value = _SHORT[word[:2]], word[2:].removeprefix("=")
            if not word.startswith("-"):
                name, value = "", word
            elif name in _WITH_VALUE and not value:
                value = next(words, (0, ""))[1]
            yield position, name, value

    def values(self, option: str) -> list[str]:
        return [value for _, name, value in self.options() if name == option]

    def settings(self) -> Json:
        given = [each.partition("=") for each in self.values("--config")]
        layers = [_nested(key.strip().split("."), _parsed(value)) for key, _, value in given]
        for option, value in (("--enable", True), ("--disable", False)):
            layers += [{"features": {name: value}} for name in self.values(option)]
        return layered(*layers)

    def set(self, keys: tuple[str, ...], value: Any) -> None:
        if keys[0] == "features" and len(keys) == 2:
            # Codex heeds these before a subcommand or after it, but not in both places.
            option = "--enable" if value else "--disable"
            last = max((at for at, name, _ in self.options() if name == option), default=0)
            self.words[last:last] = [option, keys[1]]
            return
        # Codex splits a key at every dot, so a name that holds one has to go into the value.
        end = next((at for at, key in enumerate(keys) if "." in key), len(keys))
        if end < len(keys):
            value = layered(table_at(self.settings(), *keys[:end]), _nested(keys[end:], value))
        self.words += ["-c", f"{'.'.join(keys[:end])}={_inline(value)}"]


def launch(host: Snapshot, arguments: list[str], policy_in: PolicyIn) -> Launch:
    line = _Line(arguments)
    names = {name for _, name, _ in line.options()}
    command = next(iter(line.values("")), "")
    if command in _SESSIONLESS.split() or names & {"-h", "--help", "-V", "--version"}:
        return Launch(arguments)
    if fault := version_fault(host):
        raise ToolgateError(f"toolgate can't gate {host.title}: {fault}.")

    folder, config = Path(*line.values("--cd")[-1:]).resolve(), host.shared(config_file(host))
    file, own = ({}, {}) if "--ignore-user-config" in names else (config.content, config.own)
    profiles = [host.settings(host.folder / f"{n}.config.toml") for n in line.values("--profile")]
    projects = project_layers(host, layered(file, *profiles, line.settings()), folder)
    upper = layered(*profiles, *projects.values(), line.settings())
    users, present = (layered(system_defaults(host), each, upper) for each in (own, file))

    entries = [table_at(users, SERVERS), *(each for _, _, each in plugin_servers(host, users))]
    trial = lazy("codex.trial:CodexTrial")
    policy, steps = know_servers(
        host.record, folder, entries, lambda: trial(host).servers_in(own, users, folder), policy_in
    )
    off = switched_off(policy)
    settings = settings_for(policy, off, users)
    settings += server_switches(host, policy, users, partial(is_server_off, policy))
    if command not in _WITHOUT_SERVER:
        outside = table_at(
            layered(system_defaults(host), file, *profiles, line.settings()), SERVERS
        )
        settings = _with_transports(settings, table_at(users, SERVERS), outside, line)
    wanted = with_entries(users, settings)[0]

    # What toolgate's own settings take away for another profile has to come back.
    defaults = {switch.keys: switch.default for switch in SWITCHES}
    held = [each for each in host.held("switch") if each.keys != SKILLS]
    for entry in {each.keys: each for each in (*held, *settings)}.values():
        if (keys := entry.keys) != DAEMON.keys and (value := at(wanted, *keys)) != at(
            present, *keys
        ):
            usual = [] if entry.listed else defaults.get(keys, True)
            line.set(keys, usual if value is None else value)
    if skills := _skills_to_change(host, policy):
        line.set(SKILLS, [*list_at(line.settings(), *SKILLS), *skills])
    if command not in _HEADLESS and not names & {"--no-daemon", "--remote", "--cloud"}:
        # The shared background server would have another session's profile and settings.
        line.words.insert(0, "--no-daemon")

    if any(tool.name == "web_search" for tool in off):
        line.words = [word for word in line.words if word != "--search"]
    is_hidden, unseen = hidden_by(host, in_force(host, wanted)), unhooked(host)
    hooked = bool(file) and HOOK in host.installed
    hooked = hooked and not (python_fault(host) or obstacle(host, in_force(host, present)))
    elsewhere = bool(names & {"--remote", "--cloud"})  # the session runs on another machine
    unenforced = [
        tool.name
        for tool in off
        if not tool.idle and is_in(tool, folder)
        if elsewhere or not (is_hidden(tool) or (hooked and tool.name not in unseen))
    ]
    unenforced += [] if hooked else left_listed(host, policy, ["agent"])
    return Launch([*line.words, *line.rest], {}, unenforced, steps if off and not hooked else [])


def _skills_to_change(host: Snapshot, policy: Policy) -> list[Json]:
    """Return the settings for the skills of which the user's file says otherwise than the rules."""
    held = {name for each in host.held("switch") if each.keys == SKILLS for name in each.tools}
    off = {each.name for each in switched_off(policy, "skill")}
    return [skill_setting(name, name in held) for name in sorted(held ^ off)]


def _with_transports(
    settings: list[Entry], servers: Json, outside: Json, line: _Line
) -> list[Entry]:
    """Repeat the command or URL of each project's server that the settings name.

    Interactive Codex also loads its config without the project's, and then needs that. Others can
    read a command line, so a server whose address holds a secret is left to the hook.
    """
    from toolgate.upstream.masking import holds_secret

    unnamed = set()
    for name in dict.fromkeys(each.keys[1] for each in settings if each.keys[0] == SERVERS):
        if not has_transport(outside.get(name)):
            key = "command" if "command" in servers[name] else "url"
            if holds_secret({key: servers[name][key]}):
                unnamed.add((SERVERS, name))
            else:
                line.set((SERVERS, name, key), servers[name][key])
    return [each for each in settings if each.keys[:2] not in unnamed]


def _nested(keys: "list[str] | tuple[str, ...]", value: Any) -> Any:
    return {keys[0]: _nested(keys[1:], value)} if keys else value


def _parsed(text: str) -> Any:
    """Return the value of a `-c` option. Codex reads it as TOML, or as a string if that fails."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()


def _inline(value: Any) -> str:
    """Return a value as TOML on one line. Apart from tables, that is JSON."""
    if isinstance(value, list):
        return f"[{','.join(map(_inline, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_inline(k)}={_inline(v)}" for k, v in value.items()) + "}"
    return msgspec.json.encode(value).decode()
