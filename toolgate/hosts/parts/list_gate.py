"""The decisions about skills and subagents, which are the same for every extension."""

import os
from contextlib import suppress
from functools import cached_property
from html import unescape
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.session.session import UsageEvent
from toolgate.core.tools.skills import ListKind, list_entry, without_kind
from toolgate.core.tools.tool import Tool
from toolgate.hosts.parts.messages import Answer, Question, Start
from toolgate.hosts.prompts import FILE, ListForm, read_list, those_off, use_refusal
from toolgate.hosts.spec import HostSpec
from toolgate.store import catalogs, reports
from toolgate.store.fingerprints import session_number
from toolgate.store.live import LivePolicy


class _Texts(Struct):
    """The arguments of the event `lists`."""

    texts: list[str]
    whole: list[ListKind] = []  # the kinds of which these texts hold all that the folder has
    described: dict[str, str] = {}  # the descriptions of subagents, by name


class ListGate:
    """Rewrites a host's lists, refuses what is off, and records what the lists hold."""

    def __init__(self, spec: HostSpec, start: Start, live: LivePolicy) -> None:
        self._record, self._forms = spec.record(spec.chosen()), spec.prompt.lists
        self._start, self._live = start, live
        self._followed = live.policy.rules, list[bool]()
        self._seen: dict[str, Tool] = {}
        self._whole: set[ListKind] = set()
        self._unsaved = False

    def add_to(self, answer: Answer, question: Question) -> None:
        """Complete the answer that the host's own decider has given, which follows the rules."""
        match question.event:
            case "lists":
                answer.texts = self._rewrite(msgspec.convert(question.arguments, _Texts))
            case "agents":
                agents = [list_entry("agent", *each) for each in question.arguments.items()]
                self._learn(agents)
                states = self._live.policy.states_of(agents)
                answer.states = dict(zip(question.arguments, states, strict=True))
            case "use":
                answer.text = self._refusal(question)
        followed = self._live.policy.rules, list(map(self._is_unusable, self._forms))
        answer.relist = followed[0] is not self._followed[0] or followed[1] != self._followed[1]
        self._followed = followed

    def save(self) -> None:
        """Record the entries for the commands. It is only a cache, so a failure is ignored.

        A list that can't be read counts as empty, so that no saving is claimed for it.
        """
        if self._unsaved:
            self._unsaved, folder = False, Path(self._start.folder).resolve()
            with suppress(ToolgateError):
                reports.record(self._record, self._seen.values(), folder=folder, lists=self._whole)

    def _rewrite(self, given: _Texts) -> list[str | None]:
        """Return each text as the model should get it, or None if it stays as it is."""
        texts = list(given.texts)
        for form in self._forms:
            for at, text in enumerate(texts):
                if found := read_list(form, text, given.described if form.kind == "agent" else {}):
                    self._learn(entries := found.entries())
                    states = self._live.policy.states_of(list(map(_unescaped, entries)))
                    if self._is_unusable(form):
                        states = ["off"] * len(entries)
                    names = (item.name for item in found.items)
                    texts[at] = found.rewrite(dict(zip(names, states, strict=True)))
        # A host may leave out the list of a tool that is off, which says nothing of its entries.
        whole = set(given.whole) - {form.kind for form in self._forms if self._is_unusable(form)}
        self._unsaved |= not whole <= self._whole
        self._whole |= whole
        return [None if new == old else new for new, old in zip(texts, given.texts, strict=True)]

    def _learn(self, entries: list[Tool]) -> None:
        self._unsaved |= any(self._seen.get(entry.name) != entry for entry in entries)
        self._seen |= {entry.name: entry for entry in entries}
        for outdated in ("_known", "_files"):
            vars(self).pop(outdated, None)

    def _is_unusable(self, form: ListForm) -> bool:
        verdict = self._live.policy.verdicts.get(form.tool)
        return verdict is not None and verdict.state == "off"

    def _refusal(self, question: Question) -> str:
        """Say why a call may not use the skill, subagent or file that it names, if it may not."""
        given, forms = question.arguments, [f for f in self._forms if f.tool == question.name]
        used = [(form.kind, name) for form in forms for name in form.names_in(given)]
        if not question.name and (name := self._files.get(os.path.realpath(given))):
            used = [("skill", name)]
        off = those_off(self._live.policy, used, self._known) if used else []
        for name in [each.name for each in off] or [f"{kind}:{name}" for kind, name in used]:
            self._count("refusal" if off else "call", name, question.session)
        return use_refusal(off[0]) if off else ""

    def _count(self, event: Literal["call", "refusal"], name: str, session: str) -> None:
        if name in self._seen:  # any other name is the model's own text
            number = session_number(session or self._start.session)
            self._live.session(set(), number=number).record(UsageEvent(event, name))

    @cached_property
    def _known(self) -> dict[str, Tool]:
        """The entries by name, with the saved ones. A subagent may not have been shown the list."""
        saved = {each.name: each for each in catalogs.host_tools(self._record) if not each.is_tool}
        return saved | self._seen

    @cached_property
    def _files(self) -> dict[str, str]:
        """The skills by their files."""
        return {
            os.path.realpath(unescape(each.extra[FILE])): without_kind(each.name)
            for each in self._known.values()
            if each.kind == "skill" and FILE in each.extra
        }


def _unescaped(entry: Tool) -> Tool:
    """Return an entry of a list in XML under the name that a rule would have for it."""
    return replace(entry, name=unescape(entry.name)) if "&" in entry.name else entry
