"""`profile NAME --show`: what a profile switches, and what each host would send under it."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from toolgate.cli.output import Styled, say, say_json, tell
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.rules.layers import Rules, find_profile, profiles
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.review import shown
from toolgate.core.rules.selectors import ALL, is_exception
from toolgate.core.text import some
from toolgate.core.tools.tool import Json
from toolgate.hosts.presence import InRequest, presence
from toolgate.hosts.view import View, total_budget
from toolgate.hosts.workspace import HostsWorkspace

_NAMES_SHOWN = 20
_LISTS = {
    "userDisabled": "Switches off",
    "userEnabled": "Allows what is off elsewhere",
    "disabled": "Loads on demand",
    "pinned": "Keeps on",
}
_REQUESTS: dict[InRequest, str] = {"sent": "Sent", "demand": "On demand", "absent": "Left out"}


def rules_under(rules: Rules, name: str) -> Rules:
    """Return the rules as they are in this folder with a profile selected."""
    return Rules(rules.config, replace(rules.place, profile=name)).once_selected()


def show_profile(word: str, as_json: bool) -> None:
    workspace = HostsWorkspace()
    now = workspace.policy(checked=False)
    config = now.rules.config
    name = find_profile(config, word)
    policy = now.with_rules(rules_under(now.rules, name)).check()
    projects = {key: replace(each, profile=None) for key, each in config.projects.items()}
    plain = Rules(
        replace(config, profile=None, projects=projects), replace(now.rules.place, profile=None)
    )
    own: Json = msgspec.to_builtins(profiles(config)[name])
    views, without = workspace.views(policy.rules), workspace.views(plain)
    hosts = {
        view.host.name: _host_json(view, old) for view, old in zip(views, without, strict=True)
    }
    moved = _moved(now.with_rules(plain), policy)
    tokens = total_budget(policy, views).sent
    if as_json:
        return say_json(
            {"name": name, "rules": own, "switches": moved, "tokens": tokens, "byHost": hosts}
        )

    is_selected = name == now.rules.profile
    say(Styled(f"Profile {name}", "bold"), Styled(" (selected)" if is_selected else "", "dim"))
    for line in list(_rule_lines(own)) or ["It has no rules of its own."]:
        tell(line, indent="  ")
    if policy.rules.modified:
        tell("What you have switched since you selected it is counted below.", "dim", "  ")
    for view in views:
        _show_host(view, hosts[view.host.name])
    if not views:
        say()
        for state, words in STATE_WORDS.items():
            if names := [tool for tool, there in moved.items() if there == state]:
                tell(f"Would be {words}: {some(names, _NAMES_SHOWN)}", state)
        tell(f"A request would have about {tokens:,} tokens of tools.")
    if not is_selected:
        tell(f"\nTo select it: `toolgate profile {name}`")
    return None


def _moved(before: Policy, after: Policy) -> dict[str, str]:
    return {n: after.state(n) for n in shown(after) if after.state(n) != before.state(n)}


def _host_json(view: View, without: View) -> Json:
    found = {name: presence(view, name) for name in shown(view.policy)}
    found = {name: there for name, there in found.items() if not there.is_idle}
    return {
        "tokens": view.budget.sent,
        "withoutProfile": without.budget.sent,
        **{
            key: [name for name, there in found.items() if there.request == key]
            for key in _REQUESTS
        },
        "causes": {name: there.cause for name, there in found.items() if there.cause},
    }


def _rule_lines(rules: Json) -> Iterator[str]:
    def spelled(entry: str) -> str:
        if is_exception(entry):
            return f"except {entry.strip()[1:]}"
        return "every tool" if entry == ALL else entry

    for key, words in _LISTS.items():
        if rules.get(key):
            yield f"{words}: {', '.join(map(spelled, rules[key]))}"
    for key, value in rules.items():
        if key not in _LISTS and value is not None:
            yield f"Sets {key} to {msgspec.json.encode(value).decode()}"


def _show_host(view: View, facts: Json) -> None:
    say()
    figures = f": ~{facts['tokens']:,} tokens of tools, against {facts['withoutProfile']:,}"
    say(Styled(view.host.title, "bold"), f"{figures} with no profile")
    for key, words in _REQUESTS.items():
        if facts[key]:
            tell(f"{words}: {some(facts[key], _NAMES_SHOWN)}", indent="  ")
    causes: dict[str, list[str]] = {}
    for name, cause in facts["causes"].items():
        if view.policy.state(name) == "off":
            causes.setdefault(cause, []).append(name)
    for cause, names in causes.items():
        tell(f"Off, but not left out: {some(names)}, because {cause}.", "warning", "  ")
