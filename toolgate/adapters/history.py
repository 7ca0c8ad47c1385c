"""The calls in a conversation, from which its loads are worked out.

Frameworks keep no object for a conversation, but they do keep its messages. Loads that are read
from those can't reach another conversation, and they are still there in another process.
"""

import json
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from toolgate.core.rules import defaults

LOADERS = frozenset(defaults.LOADERS)


class ModelCall(NamedTuple):
    """A call that the model made. Calling a tool on demand loads it, as a loader does."""

    id: str
    name: str
    arguments: str = ""  # JSON, and only for a loader


History = tuple[ModelCall, ...]


def as_call(id: str | None, name: str, arguments: Any) -> ModelCall:
    if name not in LOADERS:
        return ModelCall(id or "", name)
    return ModelCall(
        id or "", name, arguments if isinstance(arguments, str) else json.dumps(arguments)
    )


def join(earlier: History, calls: Iterable[ModelCall], failed: Container[str] = ()) -> History:
    """Return the calls that decide what is loaded, with the earlier ones that were trimmed away.

    `failed` has the ids of calls that ended in an error, or that a person rejected.
    """
    calls = list(calls)
    present, used, history = set(calls), set[str](), []
    for call in (*(call for call in earlier if call not in present), *calls):
        if call.name not in LOADERS:
            if call.name not in used:
                history.append(call)
            used.add(call.name)
        elif call.id not in failed:
            history.append(call)
            used.clear()  # it may have unloaded them
    return tuple(history)
