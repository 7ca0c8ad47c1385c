"""When a host's settings may let go of a tool that a project or profile lifts.

Settings are the same in every folder and profile. So they let go of such a tool only if a guard,
which is an extension, the gateway or a hook that runs, refuses it everywhere else.
"""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from toolgate.core.cost import Effect
from toolgate.core.rules.layers import lifting_layers
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.tool import Tool
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.hosts.spec import Part


@lru_cache(maxsize=4)  # it is asked for each entry
def left_to_guards(host: Snapshot, policy: Policy) -> dict[str, Part]:
    """Return the tools that are off and that the settings let go of, each with its guard."""
    if not lifting_layers(policy.rules.config):
        return {}
    guard = guard_of(host, policy)
    lifted = filter(policy.is_lifted_elsewhere, policy.tools)
    return {name: part for name in lifted if (part := guard(policy.tools[name]))}


def guard_of(host: Snapshot, policy: Policy) -> Callable[[Tool], Part | None]:
    """Return a function that finds the part which refuses a tool wherever it is off."""
    usual = outside_projects(host)
    guards = [(part, part.effects(usual, policy)) for part in usual.working if part.is_guard]

    def guard(tool: Tool) -> Part | None:
        refusing = (part for part, effect in guards if effect(tool) & Effect.REFUSES)
        return None if tool.name in host.spec.unguarded else next(refusing, None)

    return guard


@derived
def outside_projects(host: Snapshot) -> Snapshot:
    # The folder in which a command is typed must not decide what the settings hold.
    return host.seen_from(Path.home())
