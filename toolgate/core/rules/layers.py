"""Which layers of the file are in force, and the settings that follow from them."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.config import BUILT_IN_PROFILES, Config, Layer, LoaderName
from toolgate.core.rules.selectors import Entries, selector_of
from toolgate.core.tables import spelling
from toolgate.core.tools.definitions import check_name
from toolgate.core.tools.skills import kind_selected

LayerTable = Literal["top", "profiles", "modified", "hosts", "projects"]


class Place(Struct, frozen=True):
    """The profile, projects and host for which the rules are read."""

    profile: str | None = None  # from --profile or TOOLGATE_PROFILE
    projects: tuple[str, ...] = ()  # the keys of the projects that apply, outermost first
    host: str | None = None
    unlinked: tuple[str, ...] = ()  # those of them that only an unrecorded worktree leads to


class Source(Struct, frozen=True):
    """Identifies one layer of the rules file, by its table and its name."""

    table: LayerTable = "top"
    name: str = ""

    def __str__(self) -> str:
        return {
            "top": "the top level",
            "profiles": f"profile {self.name}",
            "modified": f"modified profile {self.name}",
            "hosts": f"host {self.name}",
            "projects": f"project {self.name}",
        }[self.table]


TOP = Source()


class Rules:
    """The layers that are in force in one place, and the settings that follow from them.

    `error` is set if the file can't be read, or if the chosen profile doesn't exist.
    """

    def __init__(self, config: Config, place: Place, error: str = "") -> None:
        self.config, self.place, self.error = config, place, error
        projects = {key: config.projects[key] for key in place.projects if key in config.projects}
        choices = [
            ("--profile or TOOLGATE_PROFILE", place.profile),
            *((f"project {key}", projects[key].profile) for key in reversed(projects)),
            ("the rules file", config.profile),
        ]
        self.chosen_by, wanted = next((choice for choice in choices if choice[1]), ("", None))
        self.profile: str | None = None
        try:
            self.profile = find_profile(config, wanted) if wanted else None
        except ToolgateError as unknown:
            self.error = error or f"{unknown} It is chosen by {self.chosen_by}."

        top = config if config.disabled is not None else replace(config, disabled=defaults.DISABLED)
        self.layers: dict[Source, Layer] = {TOP: top}
        if self.profile:
            profile = self.layers[Source("profiles", self.profile)] = profiles(config)[self.profile]
            replaced = [key for key in ("disabled", "pinned") if getattr(profile, key) is not None]
            self.layers[TOP] = replace(top, **dict.fromkeys(replaced))
            if modified := spelling(self.profile, config.modified):
                self.layers[Source("modified", modified)] = config.modified[modified]
        if host := spelling(place.host or "", config.hosts):
            self.layers[Source("hosts", host)] = config.hosts[host]
        self.layers |= {Source("projects", key): layer for key, layer in projects.items()}
        # Any folder can claim to be a worktree, so that claim alone lifts nothing.
        doubtful = {Source("projects", key) for key in place.unlinked}
        if self.chosen_by in map(str, doubtful):
            doubtful |= {each for each in self.layers if each.table in ("profiles", "modified")}
        for source in doubtful & self.layers.keys():
            self.layers[source] = replace(self.layers[source], user_enabled=None)

        self.projects = tuple(projects)
        self.modified = any(source.table == "modified" for source in self.layers)
        self.protected = defaults.PROTECTED if config.protected is None else config.protected
        self.loader: LoaderName = self._setting("loader", "gate")
        self.auto_load: Entries = self._setting("auto_load_categories", ())
        self.max_loaded: int = self._setting(
            "max_loaded_categories", defaults.MAX_LOADED_CATEGORIES
        )
        self.heavy_tokens: int = self._setting("heavy_tokens", defaults.HEAVY_TOKENS)

    def for_host(self, host: str | None) -> "Rules":
        """Return the rules of the same file and place, as one host gets them."""
        return Rules(self.config, replace(self.place, host=host), self.error)

    def once_selected(self) -> "Rules":
        """Return the rules as they are after `toolgate profile` has selected the profile in force.

        A host's settings follow the profile that the file selects, and no other.
        """
        return Rules(replace(self.config, profile=self.profile), self.place, self.error)

    def _setting(self, key: str, default: Any) -> Any:
        values = (getattr(layer, key) for layer in reversed(self.layers.values()))
        return next((value for value in values if value is not None), default)


def every_layer(config: Config) -> dict[Source, Layer]:
    """Return all layers of the file, in force or not."""
    tables: tuple[LayerTable, ...] = ("profiles", "modified", "hosts", "projects")
    named = {Source(t, name): layer for t in tables for name, layer in getattr(config, t).items()}
    return {TOP: config} | named


def lifting_layers(config: Config) -> dict[Source, Layer]:
    """Return the layers that have a `userEnabled`, in force or not."""
    return {source: layer for source, layer in every_layer(config).items() if layer.user_enabled}


def every_entry(config: Config) -> Iterator[str]:
    """Return all selectors in the file, in force or not."""
    yield from config.protected or ()
    for category in config.categories.values():
        yield from category.tools
    for layer in every_layer(config).values():
        switches = layer.disabled, layer.user_disabled, layer.user_enabled, layer.pinned
        for entries in (*switches, layer.identities):
            yield from entries or ()


def names_new(config: Config) -> bool:
    """Say whether any rule depends on which tools are new. `pinned` may leave out the `@`."""
    return any(
        selector == defaults.NEW
        or (selector[:1] == "@" and fnmatchcase(defaults.NEW, selector[1:]))
        for selector in map(selector_of, every_entry(config))
    )


def profiles(config: Config) -> dict[str, Layer]:
    """Return the user's profiles, and the built-in ones that they haven't redefined.

    Those are about tools, so they take over the top level's rules for skills and subagents.
    """

    def with_listed(own: Entries | None, top: Entries | None) -> Entries:
        return (*(own or ()), *(e for e in top or () if kind_selected(selector_of(e)) != "tool"))

    return config.profiles | {
        name: Layer(
            disabled=with_listed(layer.disabled, config.disabled),
            pinned=with_listed(layer.pinned, config.pinned),
        )
        for name, layer in BUILT_IN_PROFILES.items()
        if not spelling(name, config.profiles)
    }


def under_profile(config: Config, name: str) -> Rules:
    """Return the rules under one profile, outside any project. A new profile starts out empty."""
    check_name(name, "profile")
    layer = profiles(config).get(name, Layer())
    return Rules(replace(config, profiles=config.profiles | {name: layer}), Place(name))


def find_profile(config: Config, name: str) -> str:
    known = profiles(config)
    if found := spelling(name, known):
        return found
    raise ToolgateError(f"Unknown profile '{name}'. The profiles are {', '.join(known)}.")
