"""One pi session: keeps pi's active tools in step with the core's SessionGate."""

from collections.abc import Container, Set
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.targets import is_target
from toolgate.core.session.loader import Reply, is_loader, run_loader
from toolgate.core.session.session import SessionGate
from toolgate.core.tools.naming import server_tool
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.parts.child import serve
from toolgate.hosts.parts.messages import Answer, Memory, PickerRow, Question, Start
from toolgate.hosts.pi.loadout import Loadout
from toolgate.hosts.pi.spec import SPEC
from toolgate.hosts.pi.table import LOOSE, PI
from toolgate.hosts.pi.tools import SessionTools
from toolgate.hosts.spec import HostSpec
from toolgate.store import catalogs
from toolgate.store.fingerprints import session_number
from toolgate.store.live import LivePolicy


class PiGate:
    """Makes the decisions for pi's extension."""

    def __init__(self, start: Start, spec: HostSpec) -> None:
        self._start, self._record = start, spec.record(spec.chosen())
        self.live = LivePolicy(spec.name, folder=Path(start.folder), host=spec.name)
        self._known = SessionTools([], self.live, self._record)
        self._loadout = Loadout()
        # Loaded by a package's loader or by pi's. Leaving them out of the session keeps the
        # description of the gate's own loader, and with it the prompt cache, as it is.
        self._self_loaded = start.memory.self_loaded if start.memory else set()
        self._callers: set[str] = set()  # the packages whose tools ran since the last request
        self._opened: SessionGate | None = None
        self._offered: Set[str] = set()
        self._defined: list[Json] = []
        self._told: Set[str] = set()
        self._unsaved = False
        self._may_gain_tools = _may_gain_tools(spec, Path(start.folder), self._record)

    def answer(self, question: Question) -> Answer:
        answer = Answer()
        if changed := self._observe(question):
            self._follow(answer)
        if answer.define:
            return answer
        if question.event == "request":
            self._callers.clear()
            self._session.note_request()
            answer.silenced = list(filter(self._known.is_server_off, question.arguments or ()))
        elif question.event == "call":
            answer.text = self._refusal(question.name)
        elif question.event == "run":
            answer.text = self._proxied_refusal(question.name, **question.arguments)
        elif question.event == "load":
            reply = self._load(question)
            answer.text, answer.error, changed = reply.text, reply.is_error, True
        elif question.event == "menu":
            answer.rows = self._rows()
        elif question.event == "complete":
            answer.targets = self._completions(question.name)
        elif question.event == "save":
            self.save()
        if changed:
            self._decide(answer)
        problems = {self.live.problem, self._conflict()} - {""}
        answer.notices, self._told = sorted(problems - self._told), problems
        return answer

    def save(self) -> None:
        """Record pi's tools for the commands. It is only a cache, so a failure is ignored."""
        if self._unsaved:
            self._unsaved = False
            complete = self._start.attended and self._session.loading == "grant"
            with suppress(ToolgateError):
                self._known.save(
                    Path(self._start.folder).resolve(), self._loadout.offered, complete
                )

    def close(self) -> None:
        self.live.close()

    @property
    def _session(self) -> SessionGate:
        """Opened on first use, so that what loads at the start is chosen among pi's tools."""
        if self._opened is None:
            grants = self._start.memory.grants if self._start.memory else None
            number = session_number(self._start.session)
            self._opened = self.live.session(self._offered, grants=grants, number=number)
        return self._opened

    def _observe(self, question: Question) -> bool:
        """Take in what changed in the file and in pi, and say whether anything did."""
        new_rules, registered = self.live.refresh(), self._known.tools
        if question.tools is not None:
            self._known, self._unsaved = SessionTools(question.tools, self.live, self._record), True
        elif new_rules:
            self._known.follow()
        if question.active is not None:
            self._count_as_loaded(
                self._loadout.observe(question.active, question.loaders), registered
            )
        self._loadout.restore([*question.restore, *self._lost_with(question)])
        return new_rules or question != Question(question.event, question.name, question.arguments)

    def _lost_with(self, question: Question) -> list[str]:
        """Return the other tools of restored packages, which may drop all if they miss one."""
        tools = self._known.tools
        packages = {tools[name].package for name in question.restore if name in tools} - {PI, LOOSE}
        return [n for n in question.earlier if n in tools and tools[n].package in packages]

    def _count_as_loaded(self, activated: list[str], registered: Container[str]) -> None:
        """Count the tools that another tool activated as loaded, since the model asked for them.

        The tools of a server that merely connected at the same time do not count.
        """
        for name in activated if self._callers else ():
            tool = self._known.policy.tools.get(name)
            if tool and (name in registered or (tool.package in self._callers and not tool.server)):
                if name in self._offered:
                    self._session.grant([tool])
                else:
                    self._self_loaded.add(name)

    def _follow(self, answer: Answer) -> None:
        known, loadout = self._known, self._loadout
        offered = (loadout.offered & known.tools.keys()) - self._self_loaded - known.indirect
        moved, self._offered = offered != self._offered, offered
        session = self._session
        if moved or known.policy is not session.policy:
            session.follow(known.policy, offered)
        self._unsaved |= moved

        # pi can't forget a tool, so a loader that it has once been given stays.
        is_wanted = self._start.loader and (
            self._defined or self._may_gain_tools or session.offer.needs_loader
        )
        loaders = session.offer.loaders if is_wanted and not self._conflict() else []
        definitions = [tool.definition("anthropic") for tool in loaders]
        if definitions != self._defined and not loadout.narrowed:
            answer.define = self._defined = definitions
        usable = loaders and all(tool.name in loadout.active for tool in loaders)
        session.loading = "grant" if usable else "none"

    def _decide(self, answer: Answer) -> None:
        session, loadout = self._session, self._loadout
        sent = [tool.name for tool in session.active()]
        off = {name for name, verdict in session.policy.verdicts.items() if verdict.state == "off"}
        barred = off | (session.offer.offered - set(sent))
        if session.loading == "grant":
            barred |= loadout.loaders.difference(sent)
        outside = (loadout.withheld - self._offered) & self._known.tools.keys()
        answer.add, answer.remove = loadout.move([*sent, *sorted(outside)], barred)
        self._self_loaded -= off
        # A line in the system prompt that came with a loaded tool would end the prompt cache.
        deferred = session.offer.loadable.keys() if session.loading == "grant" else set()
        answer.quiet = list(off | deferred)
        answer.handling = dict.fromkeys(off, "off")
        by_catalog = session.loading == "grant" and session.policy.rules.loader == "catalog"
        answer.instructions = session.offer.instructions if by_catalog else ""
        answer.memory = Memory(session.grants, self._self_loaded)

    def _refusal(self, name: str) -> str:
        """Say why a call may not run; empty if it may."""
        session, tool = self._session, self._known.policy.tools.get(name)
        if tool is None:
            return ""
        try:
            if name in session.offer.offered or session.policy.state(name) == "off":
                session.admit(name)
            else:
                session.note_call(tool)
        except ToolgateError as refusal:
            return str(refusal)
        self._callers.add(tool.package)
        return ""

    def _proxied_refusal(self, name: str, server: str, tool: str) -> str:
        """Say why a call through pi-mcp-adapter may not run.

        Rules for its server apply to it too.
        """
        policy = self._known.policy
        direct = policy.tools.get(name, Tool(name))
        try:
            target = server_tool(server, {"name": tool})
        except ToolgateError as error:
            return str(error)
        target = replace(
            target, aliases=(*target.aliases, name), safe_by_default=direct.safe_by_default
        )
        states = {Policy(policy.rules, [target]).state(target.name)}
        states |= {policy.state(name)} if name in policy.tools else set()
        return f"{name} is switched off by the user." if "off" in states else ""

    def _load(self, question: Question) -> Reply:
        if not is_loader(self._session, question.name):
            return Reply(f"{question.name} has nothing to load. Use the tools that you have.", True)
        reply = run_loader(self._session, question.name, question.arguments)
        # They are kept out of the system prompt, but the model still has to know them.
        guidelines = (g for tool in reply.tools for g in self._known.reports[tool.name].guidelines)
        return replace(reply, text="\n".join([reply.text, *dict.fromkeys(guidelines)]))

    def _rows(self) -> list[PickerRow]:
        policy = self._known.policy
        loaded = self._session.grants.tools

        def state(name: str) -> str:
            word = STATE_WORDS[policy.state(name)]
            if policy.state(name) == "demand" and (name in loaded or name in self._self_loaded):
                return f"{word}, loaded"
            return word if name in self._loadout.offered else f"{word}, inactive"

        return [
            PickerRow(tool.name, state(n), policy.tools[n].category, tool.tokens or 0)
            for n, tool in self._known.tools.items()
        ]

    def _completions(self, typed: str) -> list[str]:
        """Offer nothing for a whole target, since Enter would replace it with the first offer."""
        policy = self._known.policy
        if typed and is_target(policy, typed):
            return []
        tools = [policy.tools[name] for name in self._known.tools]
        words = [tool.server for tool in tools if tool.server]
        words += [tool.name for tool in self._known.tools.values()]
        words += [f"@{tool.category}" for tool in tools]
        return [word for word in dict.fromkeys(words) if word.startswith(typed)]

    def _conflict(self) -> str:
        for tool in self._session.offer.loaders:
            if rival := self._known.reports.get(tool.name):
                return (
                    f"{rival.path} already provides {tool.name}, so tools on demand are not"
                    " deferred. Switch it off with `pi config`."
                )
        return ""


def _may_gain_tools(spec: HostSpec, folder: Path, record: str) -> bool:
    """Say whether pi has servers or packages.

    Their tools may come too late to bring a loader along.
    """
    configs = spec.folder(spec.chosen()) / "mcp.json", folder / ".pi/mcp.json"
    known = (tool for tool in catalogs.host_tools(record) if tool.is_tool)
    return any(map(Path.exists, configs)) or any(t.server or t.package != PI for t in known)


if __name__ == "__main__":  # as the scripts of earlier releases start it
    serve(SPEC)
