"""The decisions for Claude Code's mod."""

import os
from contextlib import suppress

from toolgate.core.errors import ToolgateError
from toolgate.core.hosted import hosted_tool
from toolgate.core.tools.naming import safe_spelling
from toolgate.core.tools.tool import Tool
from toolgate.hosts.claude.spec import SPEC
from toolgate.hosts.claude.table import SEARCH, SEARCH_VARIABLE, allows_search
from toolgate.hosts.parts.child import serve
from toolgate.hosts.parts.filtering import Conversation, Filter
from toolgate.hosts.parts.messages import Answer, Question, Report
from toolgate.store import catalogs
from toolgate.store.reports import is_in
from toolgate.store.servers import read_servers


class ClaudeFilter(Filter):
    """Makes the decisions for Claude Code's mod.

    `servers` holds the providers that Claude Code has named: `mcp:SERVER` or `PLUGIN@SOURCE`.
    """

    loader_prefix = "mcp__toolgate__"

    def read_known(self) -> None:
        """The gateway's tools get the states that it gives them, so they can be deferred."""
        self._gateways: set[str] = set()
        with suppress(ToolgateError):  # then the gateway offers nothing
            servers = {
                n: each for n, each in read_servers().items() if each.is_offered_to(self.host)
            }
            for tool in catalogs.served_tools(servers):
                entry = servers[tool.server].origins.get(self.host, tool.server)
                parts = filter(None, ("mcp", entry, tool.account, tool.remote_name))
                self.known[safe_spelling("__".join(parts))] = tool
                self._gateways.add(tool.name)
        super().read_known()

    def answer(self, question: Question) -> Answer:
        """The mod does not see model requests, but one follows each prompt and each call."""
        answer = super().answer(question)
        if question.event in ("call", "load"):
            self.note_request(self.conversation(question.session))
        return answer

    def tool(self, report: Report) -> Tool:
        name = report.name
        if not name.startswith("mcp__"):
            return Tool(name, report.description)
        rest, server, plugin = name.removeprefix("mcp__"), "", ""
        for provider in sorted(self.servers, key=len):
            if provider.startswith("mcp:"):
                if name.startswith(prefix := f"mcp__{safe_spelling(provider[4:])}__"):
                    rest, server, plugin = name.removeprefix(prefix), provider[4:], ""
            elif name.startswith(prefix := f"mcp__plugin_{safe_spelling(provider.split('@')[0])}_"):
                rest, server, plugin = name.removeprefix(prefix), "", provider.split("@")[0]
        if not server:
            server, _, rest = rest.partition("__")
        definition = {"name": rest or server, "description": report.description}
        return hosted_tool(server, definition, name, plugin)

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
