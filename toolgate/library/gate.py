"""Rules for a catalog, given in code or read from the user's files."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.config import Config, LoaderName, parse_config
from toolgate.core.rules.layers import Place, Rules
from toolgate.core.rules.policy import Policy
from toolgate.core.session.session import Grants, SessionGate
from toolgate.core.tools.naming import portable
from toolgate.core.tools.tool import Json, Tool
from toolgate.library.catalog import Catalog
from toolgate.library.code_rules import CodePolicy, unmatched_entries
from toolgate.library.given import Dispatch, Given, as_tool, by_name
from toolgate.library.locks import Lock
from toolgate.library.session import Session, saved_grants

if TYPE_CHECKING:
    from toolgate.core.search.index import Meaning
    from toolgate.library.user_files import UserFiles

_FILE_KEYS = dict(zip(Config.__struct_fields__, Config.__struct_encode_fields__, strict=True))


class Settings(TypedDict, total=False):
    """The keys of tool-gate.toml, in snake_case."""

    disabled: Sequence[str]
    user_disabled: Sequence[str]
    pinned: Sequence[str]
    protected: Sequence[str]
    tool_categories: Sequence[str] | Mapping[str, Sequence[str]]
    identities: Sequence[str]
    auto_load_categories: Sequence[str]
    max_loaded_categories: int
    heavy_tokens: int
    loader: LoaderName
    semantic: bool
    categories: Mapping[str, Mapping[str, Any]]
    profiles: Mapping[str, Sequence[str] | Mapping[str, Any]]
    profile: str


class Gate:
    """Rules applied to a program's tools.

    `tools` are always on and stand outside the catalog. `handler` runs those that have none.
    """

    def __init__(
        self,
        catalog: Catalog | None = None,
        tools: Iterable[Given] = (),
        handler: Dispatch | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        self._catalog = catalog or Catalog()
        self._always = [replace(as_tool(tool, handler), kind="always") for tool in tools]
        self._rules = Rules(parse_config(_as_in_the_file(settings)), Place())
        self._files: UserFiles | None = None
        self._lock = Lock()
        self._sizes = (-1, -1)
        self._reported: dict[str, Tool] = {}
        self._has_checked = False
        self._current().check()

    @classmethod
    def from_config(
        cls,
        catalog: Catalog | None = None,
        tools: Iterable[Given] = (),
        handler: Dispatch | None = None,
        profile: str | None = None,
    ) -> Self:
        """Return a gate that follows the user's rules and MCP servers as they change."""
        from toolgate.library.user_files import UserFiles

        gate = cls(catalog, tools, handler)
        gate._files, gate._sizes = UserFiles(profile), (-1, -1)
        gate._current()
        return gate

    def session(self, state: Json | None = None) -> Session:
        """Return a new conversation, or with the result of `Session.save` the same one again."""
        opened = self._open(None if state is None else saved_grants(state))
        return Session(opened, self._current, self._check_rules)

    def close(self) -> None:
        """Stop the MCP servers that this gate started. Leaving the program does the same."""
        if self._files:
            self._files.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    # The adapters for frameworks use these four as well.

    def _open(self, grants: Grants | None = None) -> SessionGate:
        policy = self._current()
        if self._files:
            return self._files.live.session(grants=grants)
        return SessionGate(policy, grants=grants, meaning=_meaning(policy))

    def _report(self, tools: Iterable[Tool]) -> None:
        if self._files:
            self._files.report(tools)
        elif not self._has_checked:
            self._reported |= {tool.name: tool for tool in tools}

    def _check_rules(self, is_used: Callable[[str], bool] = lambda entry: False) -> None:
        """Warn of rules in code that match nothing. Tools may arrive up to the first request."""
        if self._files or self._has_checked:
            return
        self._has_checked = True
        policy = self._current()
        if self._reported:
            policy = policy.with_tools(self._reported.values())
        for keyword, entry in unmatched_entries(policy):
            if not is_used(entry):
                message = f"{entry!r} in {keyword} matches no tool that the gate has seen so far."
                warnings.warn(message, stacklevel=3)

    def _current(self) -> Policy:
        """Return the policy now. It is the same object until something changes."""
        with self._lock:
            catalog, files = self._catalog, self._files
            sizes = len(catalog.tools), len(catalog.categories)  # a catalog only grows
            if sizes != self._sizes:
                own = [*by_name(self._always, catalog.tools).values(), *catalog.tools.values()]
                tools = list(by_name(map(portable, own), {}).values())
                if files:
                    files.add_own(tools, catalog.categories)
                else:
                    self._policy = CodePolicy(self._rules, tools, dict(catalog.categories))
                self._sizes = sizes
            return files.policy() if files else self._policy


def _meaning(policy: Policy) -> "Meaning | None":
    if not policy.rules.config.semantic:
        return None
    from toolgate.store import semantic

    if missing := semantic.missing():
        raise ToolgateError(missing)
    return semantic.shared()


def _as_in_the_file(settings: Mapping[str, Any]) -> Json:
    def spelled(table: Mapping[str, Any]) -> Json:
        return {_FILE_KEYS.get(key, key): value for key, value in table.items()}

    table = spelled(settings)
    if {"hosts", "projects"} & set(map(str.casefold, table)):
        raise ToolgateError(
            "Rules in code have no hosts or projects. Use keywords such as user_disabled."
        )
    if isinstance(profiles := table.get("profiles"), Mapping):
        table["profiles"] = {
            name: spelled(each) if isinstance(each, Mapping) else {"disabled": each}
            for name, each in profiles.items()
        }
    return table
