"""The decisions for a host whose extension is asked about each tool, and answers from a table."""

from abc import ABC, abstractmethod
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.hosted import (
    server_names,
)
from toolgate.core.rules import defaults
from toolgate.core.rules.layers import Rules, profiles
from toolgate.core.rules.policy import Policy
from toolgate.core.session.loader import is_loader, run_loader
from toolgate.core.session.session import SessionGate
from toolgate.core.tools.built_in import tools_in_host, with_table
from toolgate.core.tools.naming import as_called
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.parts.messages import Answer, Handling, Question, Start, ToolReport
from toolgate.hosts.prompts import read_lists
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import HostSpec
from toolgate.store import catalogs, reports
from toolgate.store.fingerprints import session_number
from toolgate.store.grants import read_grants, save_grants
from toolgate.store.live import LivePolicy

MAX_CONVERSATIONS = 100  # the number that is kept in memory


class Conversation(Struct):
    """One of the host's sessions, and what its extension was last told."""

    session: SessionGate
    active: set[str] | None = None  # None until the host has shown which tools it has
    permissions: list[Json] = []
    followed: object = None  # the policy that its session has
    told: bool = False  # whether the extension knows how to handle each tool now


class Filter(ABC):
    """Makes the decisions for an extension that filters its host's tools.

    Its policy uses the host's names for the tools, because those are the names that the model sees.
    """

    loader_prefix = ""  # what the host puts before the name of a loader

    def __init__(self, start: Start, spec: HostSpec) -> None:
        host = Snapshot(spec)
        self.host, self.table, self.spell = spec.name, host.table, spec.spell
        self._record = host.record
        self._forms = [form for form in spec.prompt.lists if form.is_in_tool]
        self.start, self.folder = start, Path(start.folder).resolve()
        self.project_servers = spec.project_servers(host, self.folder)
        self.live = LivePolicy(self.host, folder=self.folder, host=self.host)
        self.servers: dict[str, Json] = {}
        self.known: dict[str, list[Tool]] = {}  # those that a name may mean, from earlier listings
        self.tools: dict[str, Tool] = {}
        self.descriptions: dict[str, str] = {}  # whole ones, where a report has only the start
        self._reports: dict[str, ToolReport] = {}
        self._conversations: dict[str, Conversation] = {}
        self._unsaved: Conversation | None = None
        self._problem = ""
        self._is_ambiguous = False  # whether some name may mean several tools
        self._unstarted_servers: set[str] = set()  # the servers that the host was told not to start
        self.read_known()

    @abstractmethod
    def meanings(self, report: ToolReport) -> list[Tool]:
        """Return each tool that the report of a tool which was never listed may mean."""

    def description_of(self, report: ToolReport) -> str:
        """Return the description that the host shows, if it can tell that a tool has changed."""
        return report.description

    def passes(self, name: str) -> bool:
        """Say whether a tool is the gateway's, which has gated it already."""
        return False

    def searches(self, conversation: Conversation) -> bool:
        """Say whether the host's own tool search is there to load tools on demand."""
        return False

    def is_denied(self, name: str, conversation: Conversation) -> bool:
        """Say whether the host's own rules keep a tool from the model."""
        return False

    def expected(self) -> set[str]:
        """Return the tools that the host will probably have, for before it has shown them."""
        return set(self._reports)

    def missing_definitions(self, conversation: Conversation) -> list[Tool]:
        """Definitions for tools that are known by name alone, which a search needs."""
        return []

    def instructions(self, conversation: Conversation) -> str:
        """Return what the model should be told besides its tools."""
        session = conversation.session
        by_catalog = session.loading == "grant" and session.policy.rules.loader == "catalog"
        return session.offer.instructions if by_catalog or session.policy.rules.error else ""

    def seen(self, conversation: Conversation) -> tuple[list[Tool], bool]:
        """Return the tools to record for this folder, and whether those are all that it has."""
        active = conversation.active or ()
        return [tool for name, tool in self.tools.items() if name in active], bool(active)

    def server_names(self, label: str) -> list[str]:
        """Return the names by which rules may know a server, given the host's name for it."""
        return server_names(label)

    def read_known(self) -> None:
        saved = reports.as_listed_for(catalogs.host_tools(self._record), self.project_servers)
        # Earlier releases did not record where a name may have lost its punctuation.
        self._learn(tools_in_host(self.table, (t for t in saved if t.blurred or not t.unlisted)))

    def answer(self, question: Question) -> Answer:
        if self.live.refresh() and self._is_ambiguous:
            self._stale = True
        conversation, answer = self.conversation(question.session), Answer()
        self._observe(question, conversation)
        self._follow(conversation)
        session, name = conversation.session, question.name
        match question.event:
            case "meet":
                return Answer(text=self._meet(name, conversation))
            case "request":
                self.note_request(conversation)
            case "call" | "run":
                answer.text = self._refusal(name, session, strict=question.event == "call")
            case "found":
                session.grant(filter(None, map(session.offer.tools.get, question.arguments)))
            case "server" if self._is_server_off(name, question.in_any_profile):
                self._unstarted_servers.add(name)
                answer.text = f"The user has switched {name} off in toolgate."
            case "load":
                self._load(question, conversation, answer)
        self._tell_changes(conversation, answer)
        return answer

    def save(self) -> None:
        if conversation := self._unsaved:
            self._unsaved = None
            tools, complete = self.seen(conversation)
            # No listing has checked such a description for the secrets of its server.
            tools = [replace(t, description="") if t.unlisted else t for t in tools]
            with suppress(ToolgateError):  # only a cache
                reports.record(
                    self._record,
                    (replace(t, idle=False) for t in tools),
                    folder=self.folder,
                    complete=complete,
                )

    def close(self) -> None:
        self.save()
        self.live.close()

    def _learn(self, tools: list[Tool]) -> None:
        learned: dict[str, list[Tool]] = {}
        for tool in (each for each in tools if each.is_tool):
            for name in tool.called or (tool.name,):
                learned.setdefault(name, []).append(tool)
        for name, same in learned.items():
            self.known[name] = [tool for tool in same if not tool.unlisted] or same
        self._stale = True

    def conversation(self, key: str) -> Conversation:
        """Return the conversation with this id, which is created if it is new.

        The oldest can be forgotten, because an extension sends all that it knows again with a new
        prompt.
        """
        conversation = self._conversations.pop(key, None)
        if conversation is None:
            grants = read_grants(self.host, key) if key else None
            session = self.live.session(set(), grants=grants, number=session_number(key))
            conversation = Conversation(session)
        self._conversations[key] = conversation
        if len(self._conversations) > MAX_CONVERSATIONS:
            del self._conversations[next(iter(self._conversations))]
        return conversation

    def _observe(self, question: Question, conversation: Conversation) -> None:
        names = [*(question.active or ())]
        names += [question.name] if question.event in ("call", "run") else []
        reported = {name: ToolReport(name) for name in names if name not in self._reports}
        reported |= {report.name: report for report in question.tools or ()}
        if question.event == "describe":
            self._describe(question.name, question.arguments, conversation)
        if question.servers is not None or reported:
            self.servers = self.servers if question.servers is None else question.servers
            self._reports |= reported
            self._stale, self._unsaved = True, conversation
        if question.active is not None and set(question.active) != conversation.active:
            conversation.active, conversation.followed = set(question.active), None
            self._unsaved = conversation
        if question.permissions not in (None, conversation.permissions):
            conversation.permissions, conversation.followed = question.permissions or [], None

    def _describe(self, name: str, description: str, conversation: Conversation) -> None:
        """Take in a whole description. That makes a new policy only if it is a change."""
        self.descriptions[name] = description
        if tool := self.tools.get(name):
            tool = self.tools[name] = self._described(name, tool)
            self._unsaved = conversation
            self._stale |= self.live.judge([as_called(tool, name)]).tools[name].new

    def _follow(self, conversation: Conversation) -> None:
        if self._stale:
            self._stale = False
            own = {self.loader_prefix + name for name in defaults.LOADERS}
            met = (n for n in self._reports if n not in self.known and n not in own)
            fitting = self.known | {name: self.meanings(self._reports[name]) for name in met}
            self._is_ambiguous = any(len(each) > 1 for each in fitting.values())
            self.tools = {
                name: self._described(name, self._strictest(name, each))
                for name, each in fitting.items()
                if not self.passes(name)
            }
            self.live.set_tools([as_called(tool, name) for name, tool in self.tools.items()])
        if conversation.followed is self.live.policy:
            return
        session, active = conversation.session, conversation.active
        names = self.expected() if active is None else active
        session.follow(self.live.policy, {n for n in names if not self.is_denied(n, conversation)})
        loaders = [self.loader_prefix + tool.name for tool in session.offer.loaders]
        usable = not self.searches(conversation) and not any(
            self.is_denied(name, conversation) or (active is not None and name not in active)
            for name in loaders
        )
        session.loading = "grant" if usable else "none"
        conversation.followed, conversation.told = session.policy, False

    def _strictest(self, name: str, tools: list[Tool]) -> Tool:
        """Choose among the tools that a name may mean, so that it is off if any of them is."""
        off = (t for t in tools if self.live.judge([as_called(t, name)]).state(name) == "off")
        return with_table(next(off, tools[0]) if len(tools) > 1 else tools[0], self.table)

    def _described(self, name: str, tool: Tool) -> Tool:
        """Return a tool with what the host now says about it."""
        report = self._reports.get(name)
        if report and not tool.group and (tool.called or not tool.server):
            tool = replace(tool, shown=self.description_of(report))
        if report is None or tool.parameters is not None:
            return tool
        description, schema = (
            self._without_list(report.description) or tool.description,
            report.parameters or None,
        )
        tokens = None if schema else tool.tokens
        return replace(tool, description=description, parameters=schema, tokens=tokens)

    def _without_list(self, description: str) -> str:
        # The entries of a list are counted by themselves, also where a tool holds them.
        for found in read_lists(self._forms, description):
            description = found.rewrite(defaultdict(lambda: "off"))
        return description

    def _tell_changes(self, conversation: Conversation, answer: Answer) -> None:
        session = conversation.session
        if not conversation.told:
            policy = session.policy
            handling = {name: self._handling(name, policy, conversation) for name in policy.tools}
            handling |= {self.loader_prefix + name: "off" for name in defaults.LOADERS}
            handling |= {self.loader_prefix + tool.name: "pinned" for tool in session.loaders()}
            handling |= {name: "on" for name in self._reports if name not in handling}
            answer.handling, conversation.told = handling, True
            answer.instructions = self.instructions(conversation)
            loaders = () if self.searches(conversation) else session.offer.loaders
            answer.define = [tool.definition("anthropic") for tool in loaders]
        answer.start = sorted(
            name for name in self._unstarted_servers if not self._is_server_off(name)
        )
        self._unstarted_servers.difference_update(answer.start)
        if self.live.problem != self._problem:
            self._problem = self.live.problem
            answer.notices = [self._problem] if self._problem else []

    def _is_server_off(self, label: str, in_any_profile: bool = False) -> bool:
        policy, names = self.live.policy, self.server_names(label)
        config, place = policy.rules.config, policy.rules.place
        others = (
            policy.with_rules(Rules(config, replace(place, profile=name)))
            for name in (profiles(config) if in_any_profile else ())
        )
        return policy.is_server_off(*names) or any(each.is_server_off(*names) for each in others)

    def _handling(self, name: str, policy: Policy, conversation: Conversation) -> Handling:
        verdict, session = policy.verdicts[name], conversation.session
        if verdict.state == "off":
            return "off"
        if verdict.state == "demand":
            if self.searches(conversation):
                return "deferred"
            waits = session.loading == "grant" and name not in session.grants.tools
            return "waiting" if waits else "on"
        by_default = verdict.key == "protected" and verdict.entry in defaults.PROTECTED
        return "pinned" if verdict.entry and not by_default else "on"

    def _meet(self, name: str, conversation: Conversation) -> Handling:
        """Say how to handle a tool that was not reported yet.

        Its state depends on no other tool.
        """
        if self.passes(name):
            return "on"
        tool = self._strictest(name, self.meanings(ToolReport(name)))
        policy = self.live.judge([as_called(tool, name)])
        return self._handling(name, policy, conversation)

    def note_request(self, conversation: Conversation) -> None:
        conversation.session.note_request(self.searches(conversation))

    def _refusal(self, name: str, session: SessionGate, strict: bool) -> str:
        """Say why a call may not run; empty if it may."""
        if name not in self.tools:
            return ""
        try:
            if session.policy.state(name) == "off" or (strict and name in session.offer.offered):
                session.admit(name)
            else:
                session.note_call(session.policy.tools[name])
        except ToolgateError as refusal:
            return str(refusal)
        return ""

    def _load(self, question: Question, conversation: Conversation, answer: Answer) -> None:
        session, name = conversation.session, question.name.removeprefix(self.loader_prefix)
        if not is_loader(session, name):
            answer.text, answer.error = "There is nothing to load. Use the tools you have.", True
            return
        if found := self.missing_definitions(conversation):
            self._learn(found)
            self._follow(conversation)
            self._unsaved = conversation
        reply = run_loader(session, name, question.arguments)
        answer.text, answer.error = reply.text, reply.is_error
        conversation.told = False
        save_grants(self.host, question.session, session.grants)
