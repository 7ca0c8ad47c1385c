"""One host as the rules leave it: its tools' states, what it sends, and what escapes the gate."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from toolgate.core.cost import (
    Budget,
    Effect,
    Form,
    budget,
    budget_change,
    costs,
    list_budget,
    own_tokens,
    share,
)
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy, State
from toolgate.core.servers import safe_name
from toolgate.core.text import fold, some
from toolgate.core.tools.skills import ListKind, kind_selected
from toolgate.core.tools.tool import LIST_KINDS, Tool
from toolgate.hosts import reconcile
from toolgate.hosts.evidence import evidence, is_enforced, parts_in_force
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.files.gateway_line import runs_gateway
from toolgate.hosts.launcher import SCRIPT
from toolgate.hosts.parts import gateway
from toolgate.hosts.parts.servers import is_disabled
from toolgate.hosts.parts.settings import cannot_defer, is_server_off, settings_policy
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Problem
from toolgate.store import paths
from toolgate.store.prompt_sizes import measured_at


class View:
    """One host under the rules: what it sends, and which states it enforces.

    `policy` holds only this host's tools, under the rules that apply to this host.
    """

    def __init__(self, host: Snapshot, policy: Policy) -> None:
        self.host, self.policy = host, policy
        self.working, self.weigh = parts_in_force(host), host.spec.weigher(host)
        self._searches = host.spec.searches(host)

    def once_connected(self, policy: Policy) -> "View":
        """Return the host under `policy`, as it is gated now or would be after `connect`."""
        view = View(self.host, policy)
        if not view.working:
            view.working, servers = list(self.host.spec.parts), self.host.spec.servers
            if servers and servers.sends_every_tool(self.host):
                view._effects = [*view._effects, _once_borrowed]
        return view

    @cached_property
    def costs(self) -> dict[str, int]:
        """What each tool adds to a request."""
        return costs(self.policy, self.effect, self._searches, self.weigh)

    def list_budget(self, kind: ListKind) -> Budget:
        return list_budget(self.policy, kind, self.effect)

    def effect(self, tool: Tool) -> Effect:
        effect = self._effect_of_parts(tool)
        if tool.kind in LIST_KINDS:
            effect |= self._lists_gone.get(tool.kind, Effect.NONE)
        return effect

    @cached_property
    def _lists_gone(self) -> dict[str, Effect]:
        """The effect on each kind of entry whose list the gate leaves out with its tool."""
        gone: dict[str, Effect] = {}
        for form in self.host.spec.prompt.lists if self.working else ():
            if (tool := self.policy.tools.get(form.tool)) is None or tool.idle:
                continue
            state, can = self.policy.state(tool.name), self._effect_of_parts(tool)
            if state == "off" and can & Effect.HIDES and self._drops_list(tool):
                gone[form.kind] = Effect.ALL | Effect.DROPS
            elif form.is_in_tool and not self.is_sent(tool.name):
                gone[form.kind] = Effect.DROPS
        return gone

    def _drops_list(self, tool: Tool) -> bool:
        # Where an extension can't edit a list, only the host's own settings take it away.
        if not self.host.spec.prompt.obstacle(self.host):
            return True
        return any(effect(tool) not in (Effect.NONE, Effect.ALL) for effect in self._effects)

    def _effect_of_parts(self, tool: Tool) -> Effect:
        effect = Effect.NONE
        for effect_on in self._effects:
            if (more := effect_on(tool)) is Effect.ALL:
                return more  # the usual case, and this is asked for every tool
            effect |= more
        return effect

    def has(self, name: str) -> bool:
        """Say whether the host has a tool, and does not merely know its name."""
        return name in self.policy.tools and self.policy.tools[name].is_real

    def why_unsent(self, name: str) -> str:
        """Say why the host does not send a tool even if it is on. Empty if it does, or may."""
        tool = self.policy.tools[name]
        return self.host.spec.why_idle if tool.idle and tool.is_real and tool.is_tool else ""

    @cached_property
    def _effects(self) -> list[Callable[[Tool], Effect]]:
        host, parts = self.host, self.working
        if not host.installed and host.held("switch"):  # which another machine has written
            parts = [part for part in host.spec.parts if not (part.is_guard or part.fault(host))]
        return [part.effects(host, self.policy) for part in parts]

    @cached_property
    def budget(self) -> Budget:
        tokens = budget(self.policy, self.effect, self._searches, weigh=self.weigh)
        every = (tool for tool in self.policy.inventory.only_tools.values() if not tool.idle)
        overhead = self.host.spec.overhead(self.host, every)
        return Budget(tokens.sent + self._surcharge, tokens.everything + overhead)

    def added_since(self, before: "View") -> int:
        """Return the tokens that a change of the rules adds, without weighing every tool twice."""
        if before.policy.tools.keys() != self.policy.tools.keys():
            return self.sent - before.sent
        policies, effects = (before.policy, self.policy), (before.effect, self.effect)
        added = budget_change(policies, effects, self._searches, self.weigh)
        return added + self._surcharge - before._surcharge + self._added_to_lists(before)

    def _added_to_lists(self, before: "View") -> int:
        was, now = before.policy.verdicts, self.policy.verdicts
        names = self.policy.inventory.skills_and_agents
        if names and before._lists_gone == self._lists_gone:
            names = [name for name in names if was[name].state != now[name].state]
        return self._listed_tokens(names) - before._listed_tokens(names)

    def _listed_tokens(self, names: list[str]) -> int:
        tools, verdicts = self.policy.tools, self.policy.verdicts
        return sum(
            share(tools[n], verdicts[n].state, self.effect(tools[n]), False, own_tokens)
            for n in names
        )

    @property
    def sent(self) -> int:
        """The tokens of all that the rules decide: the tools, the skills and the subagents."""
        return self.budget.sent + self._listed_tokens(self.policy.inventory.skills_and_agents)

    @property
    def _surcharge(self) -> int:
        spec, tools = self.host.spec, self.policy.inventory.only_tools
        overhead = spec.overhead(self.host, (tools[name] for name in tools if self.is_sent(name)))
        return overhead + (spec.surcharge(self.policy) if self.working else 0)

    def is_sent(self, name: str) -> bool:
        """Say whether a request holds a tool's definition or its name."""
        tool = self.policy.tools[name]
        state, can = self.policy.state(name), self.effect(tool)
        return bool(share(tool, state, can, self._searches, self.weigh))

    def is_searched(self, tool: Tool, form: Form) -> bool:
        """Say whether the host sends a tool in this form only after the model's search."""
        if self._searches:
            return form == "ungated" and (tool.deferred or bool(tool.server))
        return tool.deferred and not self.weigh(tool)

    def gap(self, name: str, state: State) -> str:
        """Say why the host does not keep a tool in this state. Empty if it does."""
        needed = {"off": Effect.REFUSES | Effect.HIDES, "demand": Effect.DEFERS}.get(state)
        tool = self.policy.tools[name]
        if (
            state != "off"
            and self.working
            and (why := self.host.spec.own_rule_against(self.host, tool))
        ):
            return why
        if state != "off" and name in self.kept_off_here:
            if not self.host.spec.can_run_lift:
                return f"its settings keep that off everywhere, as {self._why_unguarded}"
            run = f"`toolgate run {self.host.name}`"
            return f"its settings are the same everywhere and keep that off, so start it with {run}"
        if needed is None or self.effect(tool) & needed:
            return ""
        if self.working and not tool.is_tool and state == "demand":
            return self.host.spec.prompt.obstacle(self.host) or cannot_defer(tool, state)
        if self.working and (why_impossible := self.host.spec.why_impossible(tool, state)):
            return why_impossible
        return self.faults[0] if self.faults else self._reconnect

    @property
    def _reconnect(self) -> str:
        return f"it needs `{self.host.connect_command}` again"

    @property
    def _why_unguarded(self) -> str:
        return self.faults[0] if self.faults else "they are behind the rules"

    @cached_property
    def kept_off_here(self) -> set[str]:
        """The tools that this folder or profile has, and that the host's settings keep off."""
        usual, here = settings_policy(self.host, self.policy), self.policy
        names = () if usual is here else usual.tools
        off = (usual.tools[name] for name in names if usual.state(name) == "off")
        on_here = (tool for tool in off if here.state(tool.name) != "off")
        return {tool.name for tool in on_here if Effect.DROPS in self._effect_of_parts(tool)}

    def unenforced(self) -> dict[str, str]:
        """Return the tools that are off and can run all the same, each with the reason."""
        tools, verdicts = self.policy.tools, self.policy.verdicts
        off = (name for name, verdict in verdicts.items() if verdict.state == "off")
        return {n: why for n in off if _can_run(tools[n]) and (why := self.gap(n, "off"))}

    @property
    def is_enforced(self) -> bool:
        """Whether the gate holds. While a hook waits for trust, the settings have to be enough."""
        if not is_enforced(self.host):
            return False
        if self.host.spec.parts[0] not in self.working and not self.faults:  # only the gateway runs
            return not self.unenforced()
        if self.faults and self.unlisted_servers and reconcile.off_rules(self.policy.rules.config):
            return False
        return {*self.faults, self._reconnect}.isdisjoint(self.unenforced().values())

    @cached_property
    def unlisted_servers(self) -> list[str]:
        """The user's servers whose tools are unknown, in a host that does not report them."""
        host, form = self.host, self.host.spec.servers
        if host.spec.extension or not form or not host.connection:
            return []
        known = {fold(tool.server) for tool in self.policy.tools.values() if not tool.unlisted}
        with suppress(ToolgateError):  # `doctor` reports a broken file
            return [
                name
                for name, entry in form.entries(host).items()
                if isinstance(entry, dict) and not (is_disabled(entry) or runs_gateway(entry))
                if fold(safe_name(name)) not in known and not is_server_off(self.policy, name)
            ]
        return []

    @cached_property
    def lapses(self) -> list[str]:
        """Name each session that ran without the gate, and is the newest in its folder."""
        return [
            f"its session of {time.strftime('%Y-%m-%d %H:%M', time.localtime(each.time))} in"
            f" {paths.shown(Path(each.folder))} ran without toolgate's"
            f" {'extension' if self.host.spec.extension else 'hook'}"
            for each in evidence(self.host).lapses
        ]

    def gaps(self) -> dict[str, list[str]]:
        """Return the unenforced tools, grouped by reason.

        Each fault is listed, even if no tool is off.
        """
        gaps: dict[str, list[str]] = {why: [] for why in self.faults if self.host.connected}
        for name, why in self.unenforced().items():
            gaps.setdefault(why, []).append(name)
        return gaps

    def remarks(self) -> list[str]:
        if not self.working:
            return []
        return [*self.host.spec.remarks(self.host, self.policy), *self._skills_as_files()]

    def _skills_as_files(self) -> list[str]:
        # Where no tool stands for using a skill, the gate can't refuse every way to it.
        if all(form.tool for form in self.host.spec.prompt.lists):
            return []
        title, policy, remarks = self.host.title, self.policy, []
        listed = (policy.tools[name] for name in policy.inventory.skills_and_agents)
        states = {policy.state(t.name) for t in listed if t.kind == "skill" and not t.idle}
        if "off" in states:
            remarks += [
                f"In {title} a skill is a file, so the shell can still read one that is off."
            ]
        if states - {"off"} and Policy(policy.rules, [Tool("skill")]).state("skill") == "off":
            remarks += [
                f"{title} needs no tool to use skills. For those, run `toolgate off 'skill:*'`."
            ]
        return remarks

    @cached_property
    def is_behind(self) -> bool:
        """Whether `connect` would change a file, short of listing the servers again."""
        host = self.host
        if not host.connected or host.other_rules:
            return False
        with suppress(ToolgateError):  # a broken file is one more thing to mend
            is_broken = any(host.shared(path).error for path in host.shared_kinds)
            return is_broken or bool(reconcile.differences(host, self._goal))
        return True

    @cached_property
    def left(self) -> list[Entry]:
        """The entries that another machine's rules have put into the host's files."""
        with suppress(ToolgateError):
            return self._goal.left if self.host.held("switch") else []
        return []

    def problems(self) -> list[Problem]:
        """Say what is wrong with the host's wiring, as both `status` and `doctor` report it."""
        host, connect = self.host, f"Run `{self.host.connect_command}`."
        found = []
        if (
            host.connection is None
            and (borrowed_here := _borrowed_by_another_machine(host)) is not None
        ):
            what = "Its files have toolgate's entries, but it is not connected on this machine."
            what += f" So these servers are off: {some(borrowed_here)}." if borrowed_here else ""
            found.append(Problem(what, f"{connect[:-1]}, or `toolgate disconnect {host.name}`."))
        elif host.connected and host.connection is host.earlier:
            what = "It was connected by an earlier release of toolgate, or by hand."
            found.append(Problem(what, connect, serious=False))
        elif host.trial_failure:
            what = f"The gate does not fully hold, because {host.trial_failure}."
            found.append(Problem(what, f"Upgrade {host.title} and toolgate. {connect}"))
        elif host.connection and not host.connected:
            found.append(
                Problem(f"toolgate's files in {paths.shown(host.folder)} are gone.", connect)
            )
        elif left_out := _left_out(host):
            found += [Problem(why.rpartition(" Run `")[0], connect) for why in left_out]
        elif self.is_behind:
            found.append(Problem("Its settings are behind the rules or the servers.", connect))
        if self.unlisted_servers:
            what = f"toolgate has not seen the tools of {some(self.unlisted_servers)}, so they are"
            what += " not counted, and those that are off are still sent."
            found.append(Problem(what, connect, serious=False))
        if unseen := self._unseen_entries():
            what = f"toolgate has not seen {some(unseen)}, so that is listed although it is off."
            found.append(Problem(what, connect, serious=False))
        if kept_off_here := sorted(n for n in self.kept_off_here if not self.policy.tools[n].idle):
            what = (
                f"Its settings keep {some(kept_off_here)} off, although your rules allow that here."
            )
            fix = f"Start it with `toolgate run {host.name}`."
            if not host.spec.can_run_lift:
                fix = "Switch that on everywhere, and off in a profile for `toolgate run`."
            found.append(Problem(what, fix, serious=False))
        if self.left:
            tools = sorted({name for entry in self.left for name in entry.tools})
            entries = some(list(map(str, self.left)))
            what = f"Another machine's rules have put these into its settings: {entries}."
            fix = f"`toolgate on {tools[0]}`" if tools else f"`toolgate disconnect {host.name}`"
            found.append(Problem(what, f"To remove such an entry, run {fix}.", serious=False))
        return found

    def _unseen_entries(self) -> list[str]:
        """Return the skills and subagents that are off, and were added since the last trial run.

        Only a host whose settings have to name each one needs to know them in advance.
        """
        host, rules = self.host, reconcile.off_rules(self.policy.rules.config)
        is_ruled = any(kind_selected(fold(rule)) != "tool" for rule in rules)
        if host.spec.extension or not (is_ruled and host.connection):
            return []
        added = host.spec.trial(host).entries_added_since(measured_at(host.record))
        unseen = [each for each in added if not self.policy.inventory.select(each.name)]
        unseen = [each for each in unseen if not host.spec.own_rule_against(host, each)]
        states = zip(unseen, self.policy.states_of(unseen), strict=True)
        return sorted({each.name for each, state in states if state == "off"})

    @cached_property
    def _goal(self) -> reconcile.Goal:
        host, policy = self.host, settings_policy(self.host, self.policy)
        wanted = [part.wants(host, policy) for part in host.parts]
        wanted += [gateway.wanted_gateway(host)] if host.spec.servers else []
        return reconcile.goal(host, policy, wanted, reconcile.Intent())

    @cached_property
    def faults(self) -> list[str]:
        """Why the host, or a part of it, is not gated at all."""
        host = self.host
        if not host.installed:
            return ["it is not connected"]
        if host.other_rules:
            return [f"it follows other rules, in {paths.shown(host.other_rules)}"]
        faults = [host.fault(part) for part in host.installed if part not in host.working]
        return list(dict.fromkeys(filter(None, [*faults, host.trial_failure, *self.lapses[:1]])))


def _once_borrowed(tool: Tool) -> Effect:
    return Effect.ALL if tool.server and not (tool.folders or tool.package) else Effect.NONE


def _borrowed_by_another_machine(host: Snapshot) -> list[str] | None:
    """Return the borrowed servers of a host that has wiring, or None if it has no wiring."""
    has_entries = any(host.shared(path).held for path in host.shared_kinds)
    has_files = host.has(host.own_folder / SCRIPT) or any(
        (host.read(host.folder / name) or b"").startswith(start)
        for name, start in host.spec.files_outside.items()
    )
    return gateway.borrowed(host) if has_entries or has_files else None


def _left_out(host: Snapshot) -> list[str]:
    """Say why the gateway would not run borrowed servers in this folder."""
    if not gateway.borrowed(host):
        return []
    from toolgate.hosts.parts.borrowing import loan

    return list(loan(host).left_out.values())


def _can_run(tool: Tool) -> bool:
    # A server's tool that costs nothing may still be within reach of the host's search.
    return not tool.idle or bool(tool.server and not tool.folders)


def most_costs(policy: Policy, views: list[View]) -> dict[str, int]:
    """Return what each tool adds to a request, in the host where that is most."""
    if len(views) == 1 and views[0].policy is policy:
        return views[0].costs
    in_hosts = {name for view in views for name, t in view.policy.tools.items() if t.is_real}
    most = {name: tokens for name, tokens in costs(policy).items() if name not in in_hosts}
    for view in views:
        most |= {name: n for name, n in view.costs.items() if n > most.get(name, 0)}
    return most


def total_budget(policy: Policy, views: list[View]) -> Budget:
    """Return the sum over hosts. Without any, what a program would send for all known tools."""
    if not views:
        return budget(policy)
    return Budget(sum(v.budget.sent for v in views), sum(v.budget.everything for v in views))
