"""The commands that would give some tools another state, in the place where the user is."""

from collections.abc import Collection
from shlex import quote

from toolgate.core.edits import lists
from toolgate.core.edits.switches import option_for
from toolgate.core.rules.layers import TOP, Source
from toolgate.core.rules.policy import Policy

EDIT = "toolgate edit"
# While a profile or an outer project has a tool off, `on` is refused in the layers after it.
_ORDER = ("profiles", "projects", "hosts")


def switching_on(policy: Policy, selector: str, names: Collection[str], project: str) -> list[str]:
    """Return the commands that get these tools sent, in the order in which they have to run.

    `selector` holds the tools, and `project` is the one to which --project writes here.
    """
    known, verdicts = policy.inventory, [policy.verdicts[name] for name in names]
    if any(each.state == "off" and each.key != "userDisabled" for each in verdicts):
        return [EDIT]
    offs = {
        source: entries
        for source, layer in policy.rules.layers.items()
        if (entries := layer.user_disabled) and not known.decide(entries).keys().isdisjoint(names)
    }
    is_enough = all(
        known.decide(lists.lift(entries, [selector], known)).keys().isdisjoint(names)
        for entries in offs.values()
    )
    on = " ".join(["toolgate on", *map(quote, [selector] if is_enough else sorted(names))])
    if any(source.table == "modified" for source in offs):
        return [EDIT]
    layers = [source for source in offs if source != TOP]
    # A host's or a project's `disabled` outranks what a plain `on` writes.
    for source, layer in policy.rules.layers.items():
        deferred = known.decide(layer.disabled or ()).keys()
        if source.table in ("hosts", "projects") and not deferred.isdisjoint(names):
            layers += [] if source in layers else [source]
    layers.sort(key=lambda source: _ORDER.index(source.table))
    return [_in_layer(on, source, project) for source in layers] or [on]


def switching_off(policy: Policy, selector: str, names: Collection[str]) -> list[str]:
    """Return the commands that switch these tools off. There are none if no rule can."""
    verdicts = {name: policy.verdicts[name] for name in names}
    if any(each.state != "protected" for each in verdicts.values()):
        return [f"toolgate off {quote(selector)}"]
    if any(each.key == "protected" for each in verdicts.values()):
        return [f"toolgate {verb} {quote(selector)}" for verb in ("unprotect", "off")]
    return []


def _in_layer(command: str, layer: Source, project: str) -> str:
    if layer.table != "projects" or layer.name == project:
        return command + option_for(layer)
    home, slash, rest = layer.name.partition("/")
    folder = f"~{slash}{rest and quote(rest)}" if home == "~" else quote(layer.name)
    return f"(cd {folder} && {command} --project)"
