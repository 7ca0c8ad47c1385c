"""The contents of tool-gate.toml, as values. None means that a key is absent."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.selectors import ALL, Entries
from toolgate.core.tables import KeyReader, check_version, read_named, read_struct
from toolgate.core.text import fold
from toolgate.core.tools.definitions import check_name
from toolgate.core.tools.tool import CONNECTOR, Json

VERSION = 1

LoaderName = Literal["gate", "catalog"]


class TomlTable(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """The base of every table in the file. Keys are in camel case, and defaults are not written."""


class Scope(TomlTable, frozen=True):
    """The categories that `toolCategories` includes and excludes."""

    include: Entries | None = None
    exclude: Entries = ()


class Category(TomlTable, frozen=True):
    """A category that the user defines: its description, and the selectors for its tools."""

    description: str = ""
    tools: Entries = ()


class Layer(TomlTable, frozen=True):
    """One set of rules: the top level, a profile, a host or a project."""

    disabled: Entries | None = None
    user_disabled: Entries | None = None
    user_enabled: Entries | None = None
    pinned: Entries | None = None
    tool_categories: Entries | Scope | None = None
    identities: Entries | None = None
    auto_load_categories: Entries | None = None
    max_loaded_categories: Annotated[int, Meta(ge=1)] | None = None
    loader: LoaderName | None = None
    heavy_tokens: Annotated[int, Meta(ge=0)] | None = None

    @property
    def category_scope(self) -> Scope:
        """`toolCategories` in its long form. A plain list is short for `include`."""
        scope = self.tool_categories
        return scope if isinstance(scope, Scope) else Scope(include=scope)


class Project(Layer, frozen=True):
    """The rules for one folder, which may also choose a profile."""

    profile: str | None = None


class Config(Layer, frozen=True):
    """The whole file: the top level's rules, and the tables of all other layers."""

    version: Annotated[int, Meta(ge=1)] | None = None
    profile: str | None = None
    protected: Entries | None = None
    semantic: bool | None = None
    categories: dict[str, Category] = {}
    profiles: dict[str, Layer] = {}
    modified: dict[str, Layer] = {}
    hosts: dict[str, Layer] = {}
    projects: dict[str, Project] = {}


BUILT_IN_PROFILES = {
    "lean": Layer(disabled=(ALL,), pinned=()),
    "full": Layer(disabled=(), pinned=(ALL,)),
}


def parse_config(table: Json) -> Config:
    check_version(table, VERSION)
    config = read_struct(Config, table, readers=_LAYER_READERS | _TABLE_READERS)
    if config.user_enabled:
        raise ToolgateError(
            "userEnabled belongs in a profile, a host or a project. At the top level, write an"
            ' exception such as "!name" in userDisabled.'
        )
    for name in config.categories:
        check_category(name)
    for folder in config.projects:
        if not folder.startswith(("/", "~")):
            raise ToolgateError(f'projects."{folder}": start the folder with / or ~.')
    return config


def config_table(config: Config) -> Json:
    """Do the reverse of `parse_config`."""
    table: Json = msgspec.to_builtins(config)
    return table


def check_category(name: str) -> None:
    """Refuse a name that a user's own category can't have."""
    check_name(name, "category")
    if fold(name) in defaults.COMPUTED or fold(name).startswith(CONNECTOR):
        raise ToolgateError(f"The category name '{name}' is toolgate's own. Choose another.")


def _read_scope(value: Any, where: str) -> Any:
    return read_struct(Scope, value, where) if isinstance(value, dict) else value


def _read_layer(value: Any, where: str) -> Layer:
    table = {"disabled": value} if isinstance(value, list) else value
    return read_struct(Layer, table, where, _LAYER_READERS)


def _read_loader(value: Any, where: str) -> str:
    if not isinstance(value, str) or fold(value) not in ("gate", "catalog"):
        raise ToolgateError(f'{where}: expected "gate" or "catalog".')
    return fold(value)


_LAYER_READERS: dict[str, KeyReader] = {"toolCategories": _read_scope, "loader": _read_loader}
_TABLE_READERS: dict[str, KeyReader] = {
    "categories": read_named(lambda value, where: read_struct(Category, value, where)),
    "profiles": read_named(_read_layer),
    "modified": read_named(_read_layer),
    "hosts": read_named(lambda value, where: read_struct(Layer, value, where, _LAYER_READERS)),
    "projects": read_named(lambda value, where: read_struct(Project, value, where, _LAYER_READERS)),
}
