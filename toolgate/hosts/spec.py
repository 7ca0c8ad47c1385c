"""The base classes for hosts, and for the integrations that gate them."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence, Set
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from toolgate.core.cost import Effect
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy, State
from toolgate.core.tools.built_in import Table, tools_in_host
from toolgate.core.tools.tool import Tool
from toolgate.hosts.plans import Overtaken, Plan, Step, write_all
from toolgate.store import paths

if TYPE_CHECKING:
    from toolgate.hosts.parts.transcripts import Transcripts

_ATTEMPTS = 5

# Gives a host's policy in a folder, with the tools that are known at that moment.
PolicyIn = Callable[[Path], Policy]


class Problem(Struct, frozen=True):
    """One finding of `doctor`, and how to fix it."""

    what: str
    mend: str  # the fix, under the name that it has in `doctor --json`
    serious: bool = True  # otherwise it may well be what the user wants


class Size(Struct, frozen=True):
    """The tools in a request that a host really sent."""

    tools: int
    bytes: int
    tokens: int  # with the names of the tools that the host defers


class Learned(Struct, frozen=True):
    """The outcome of learning a host's tools. The tools themselves are saved in the cache."""

    ungated: Size | None = None
    obstacle: str = ""  # why the host was not run, in which case the shipped table is used
    steps: list[Step] = []


class Launch(Struct, frozen=True):
    """How `toolgate run` starts a host."""

    arguments: list[str]
    variables: dict[str, str] = {}  # beside those of the shell
    unenforced: list[str] = []  # the tools that are off, and can run all the same
    steps: list[Step] = []


class Integration(ABC):
    """One way in which toolgate gates a host: an extension, a hook, settings or the gateway.

    Every command calls `installed`, `fault` and `effect`, so they must be quick and never raise. A
    `policy` argument holds this host's tools, under the rules that apply to this host.
    """

    label: str  # how `status` names it
    follows_rules = False  # whether each change of the rules has to bring it up to date

    @abstractmethod
    def installed(self) -> bool: ...

    def fault(self) -> str:
        """Why it does nothing although it is installed. Empty while it works."""
        return ""

    @abstractmethod
    def effect(self, tool: Tool) -> Effect:
        """What it can do to a tool while it works: refuse it, hide it or defer it."""

    def effects(self, policy: Policy) -> Callable[[Tool], Effect]:
        """A function like `effect`. An integration overrides this if the rules matter to it."""
        return self.effect

    def promises(self, tool: Tool) -> Effect:
        """The effect that `connect` would probably add by moving the tool's server."""
        return Effect.NONE

    def overrules(self, tool: Tool) -> str:
        """Why the host keeps a tool from the model whatever the rules say, if it is known to."""
        return ""

    def served(self) -> Set[str]:
        """The servers of servers.toml that it brings to the host."""
        return frozenset()

    def is_behind(self, policy: Policy) -> bool:
        """Whether it has yet to follow a change of the rules or of the servers."""
        return False

    def folders(self) -> dict[str, str]:
        """The XDG variables with which it was installed, if it knows them."""
        return {}

    @abstractmethod
    def plan(self, policy: Policy) -> Plan:
        """What it takes to install it, or to bring it up to date."""

    @abstractmethod
    def revert(self) -> Plan:
        """What it takes to leave the host as it was."""

    def apply(self, plan: Plan) -> None:
        write_all(plan)

    @abstractmethod
    def check(self, policy: Policy) -> list[Problem]:
        """What is wrong with it, and what escapes it."""

    def carry_out(self, make_plan: Callable[[], Plan]) -> Plan:
        """Apply a plan. If one of its files changes meanwhile, plan again and retry."""
        for _ in range(_ATTEMPTS):
            try:
                plan = make_plan()
                self.apply(plan)
            except Overtaken as overtaken:
                path = overtaken.path
            else:
                return plan
        raise ToolgateError(f"{paths.shown(path)} keeps changing. Quit its program first.")


class Host(ABC):
    """An agent program that toolgate can gate, such as Claude Code.

    Every command creates all hosts, so each imports its slower modules only when it needs them.
    """

    name: str  # as typed in `toolgate connect NAME`, and the name of its program
    title: str
    table: Table

    @abstractmethod
    def places(self) -> list[Path]:
        """The files and folders that show that the host is used here."""

    @abstractmethod
    def make_integrations(self) -> list[Integration]:
        """The host's integrations, in the order in which they are installed."""

    def searches(self) -> bool:
        """Whether the host has a tool search of its own, behind which it keeps servers' tools."""
        return False

    def tools(self, reported: list[Tool]) -> list[Tool]:
        """All of its tools: those of its table, and those that it has reported."""
        return tools_in_host(self.table, reported)

    def weigh(self, tool: Tool) -> int:
        """The tokens of a tool's definition in the form in which the host sends it."""
        return tool.tokens or 0

    def surcharge(self, policy: Policy) -> int:
        """The tokens that the host adds to its other tools because the gate took some away."""
        return 0

    def limit(self, tool: Tool, state: State) -> str:
        """Why no integration of this host could keep a tool in this state. Empty if one can."""
        return ""

    def remarks(self, policy: Policy) -> list[str]:
        """What the user of a connected host should know about its gate."""
        return []

    def launch(self, arguments: Sequence[str], policy_in: PolicyIn) -> Launch:
        """What it takes to gate one process, without a change to the host's settings."""
        return Launch(list(arguments))

    def why_idle(self, tool: Tool) -> str:
        """Why the host does not send an idle tool even if it is on. Empty if that isn't certain."""
        return ""

    def prepare(self, policy: Policy, dry_run: bool) -> list[Step]:
        """Check the host before `connect` changes anything. Raises if the gate would not hold."""
        return []

    def learn(self, folder: Path) -> Learned:
        """Record the tools that the host has, without a model call."""
        return Learned(obstacle="toolgate has no way to run it without a model")

    def measure(self) -> Size | None:
        """The request that the host sends with the gate, if it can be captured."""
        return None

    def transcripts(self) -> "Transcripts | None":
        """The reader for the host's records of past sessions, if it keeps any."""
        return None

    def check(self) -> list[Problem]:
        """What `doctor` finds in a connected host, beyond its integrations."""
        return []

    @cached_property
    def integrations(self) -> list[Integration]:
        return self.make_integrations()

    @cached_property
    def program(self) -> str | None:
        paths_to_try = (os.path.join(folder, self.name) for folder in os.get_exec_path())
        runnable = (p for p in paths_to_try if os.path.isfile(p) and os.access(p, os.X_OK))
        return next(map(os.path.abspath, runnable), None)

    def found(self) -> bool:
        return any(map(os.path.exists, self.places())) or bool(self.program)

    def connected(self) -> bool:
        return self.found() and any(each.installed() for each in self.integrations)

    def working(self) -> list[Integration]:
        """The integrations that exist, point to a program that is there, and are switched on."""
        installed = (each for each in self.integrations if each.installed())
        return [each for each in installed if not each.fault()] if self.found() else []

    def served(self) -> set[str]:
        """The servers of servers.toml that the host gets."""
        return {name for each in self.working() for name in each.served()}


def chosen_folder(variable: str, default: Path) -> Path:
    """A host's folder, which the user may have moved with an environment variable."""
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(variable) or default)))


def system_folder(on_linux: str, on_macos: str) -> Path:
    if sys.platform == "darwin":
        return Path("/Library/Application Support", on_macos)
    return Path("/etc", on_linux)


def skipped_by(*variables: str) -> str:
    """Why a host would not load its extension, if this shell has one of these variables on."""
    for name in variables:
        if os.environ.get(name, "").strip().lower() in ("1", "true", "yes", "on"):
            return f"{name} in this shell keeps its extension from loading"
    return ""
