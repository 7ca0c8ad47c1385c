"""The decisions for Claude Code's mod."""

import os
from contextlib import suppress

from toolgate.core.errors import ToolgateError
from toolgate.core.hosted import (
    guessed_tool,
    owners,
    usual_name,
)
from toolgate.core.tools.naming import safe_spelling
from toolgate.core.tools.tool import Tool
from toolgate.hosts.claude.spec import SPEC
from toolgate.hosts.claude.table import LOADER_PREFIX, SEARCH, SEARCH_VARIABLE, allows_search
from toolgate.hosts.files.gateway_line import ENTRY
from toolgate.hosts.parts.child import serve
from toolgate.hosts.parts.filtering import Conversation, Filter
from toolgate.hosts.parts.messages import Answer, Question, ToolReport
from toolgate.store import catalogs
from toolgate.store.reports import is_in
from toolgate.store.servers import read_servers

_LISTED_LENGTH = 300  # in JavaScript's characters, of which a cut may drop one more


class ClaudeFilter(Filter):
    """Makes the decisions for Claude Code's mod.

    `servers` holds the providers that Claude Code has named: `mcp:SERVER` or `PLUGIN@SOURCE`.
    """

    loader_prefix = LOADER_PREFIX

    def read_known(self) -> None:
        # The gateway's tools get the states that it gives them, so they can be deferred.
        self._gateways: set[str] = set()
        self._served: dict[str, str] = {}
        with suppress(ToolgateError):  # then the gateway offers nothing
            servers = {
                n: each for n, each in read_servers().items() if each.is_offered_to(self.host)
            }
            for tool in catalogs.served_tools(servers):
                entry = servers[tool.server].origins.get(self.host, tool.server)
                if entry not in self.project_servers:
                    own = "__".join(filter(None, (tool.account, tool.remote_name)))
                    self.known.setdefault(usual_name(self.spell, entry, own), []).append(tool)
                    self._gateways.add(tool.name)
                    self._served[entry] = tool.server
        super().read_known()

    def answer(self, question: Question) -> Answer:
        # The mod does not see model requests, but one follows each prompt and each call.
        if (question.event, question.name) == ("server", ENTRY):
            question.event = "sync"  # the loader and the gateway are no servers to the rules
        answer = super().answer(question)
        if question.event in ("call", "load"):
            self.note_request(self.conversation(question.session))
        return answer

    def meanings(self, report: ToolReport) -> list[Tool]:
        name = report.name
        if not name.startswith("mcp__"):
            return [Tool(name, report.description)]
        servers = [each[4:] for each in self.servers if each.startswith("mcp:")]
        if rests := owners(self.spell, name, servers):
            return [guessed_tool(self.spell, *each, name) for each in rests.items()]
        # A plugin's server is called `plugin:PLUGIN:SERVER`, and only the plugin has been named.
        starts = {
            f"mcp__plugin_{safe_spelling(p)}_": p for p in (s.split("@")[0] for s in self.servers)
        }
        start = max(filter(name.startswith, starts), key=len, default="mcp__")
        server, _, rest = name.removeprefix(start).partition("__")
        return [guessed_tool(self.spell, server, rest, name, starts.get(start, ""), is_exact=False)]

    def description_of(self, report: ToolReport) -> str:
        """Claude Code's own tools differ with the model, and its list cuts long descriptions."""
        if not report.name.startswith("mcp__"):
            return ""
        is_whole = len(report.description.encode("utf-16-le", "replace")) < 2 * _LISTED_LENGTH - 2
        return report.description if is_whole else self.descriptions.get(report.name, "")

    def server_names(self, label: str) -> list[str]:
        """Rules know `plugin:PLUGIN:SERVER` as SERVER, and a gateway's entry by what it serves."""
        name = label.split(":", 2)[-1] if label.startswith("plugin:") else label
        return super().server_names(self._served.get(name, name))

    def searches(self, conversation: Conversation) -> bool:
        chosen = os.environ.get(SEARCH_VARIABLE, "")
        return SEARCH in (conversation.active or ()) and allows_search(chosen)

    def instructions(self, conversation: Conversation) -> str:
        """Claude Code names what a mod defers only in its list of what it defers itself."""
        offer = conversation.session.offer
        has_list = any(tool.deferred or tool.server for tool in offer.tools.values())
        if self.searches(conversation) and offer.loadable and not has_list:
            return f"Load these tools with {SEARCH} when you need them: {', '.join(offer.loadable)}"
        return super().instructions(conversation)

    def seen(self, conversation: Conversation) -> tuple[list[Tool], bool]:
        """Claude Code does not show the tools that its settings deny, as toolgate's do."""
        active, policy = conversation.active or set(), conversation.session.policy
        tools = [
            tool
            for name, tool in self.tools.items()
            if name in active
            or (policy.state(name) == "off" and not tool.idle and is_in(tool, self.folder))
        ]
        return [t for t in tools if t.called or t.name not in self._gateways], self.start.attended


if __name__ == "__main__":  # as the scripts of earlier releases start it
    serve(SPEC)
