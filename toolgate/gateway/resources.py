"""Servers' resources and prompts: listed from the cache, and routed to their servers. No I/O.

Where two servers claim one URI, the client is given it behind a prefix that names the server.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from toolgate.core.tools.naming import label_of
from toolgate.core.tools.tool import Json, Tool
from toolgate.protocol import messages
from toolgate.protocol.messages import Fields, RpcError, encode, plain, table
from toolgate.protocol.views import view_of, with_view
from toolgate.upstream.server import Upstream

MAX_LINKS = 10_000  # the number of links whose server a session remembers

_PREFIX, _VIEW_PREFIX = "toolgate://", "ui://toolgate/"  # hosts show a view only under ui://
_LINKING = ("content", "messages")  # the parts of a result that hold links

Route = tuple[Upstream, str]  # a server, and its own name or URI for the thing


class Directory:
    """The prompts and resources of some servers, and the way to each.

    With `own_names`, prompts go by the names that their server gave them. `links` is the session's
    record of which server gave out a URI, by the server's label.
    """

    def __init__(self, servers: Sequence[Upstream], own_names: bool, links: dict[str, str]) -> None:
        self._servers, self._links = {each.endpoint.label: each for each in servers}, links
        self._with_resources = [
            s for s in servers if s.catalog and "resources" in s.catalog.capabilities
        ]
        self._views = {
            view: each
            for each in servers
            for view in map(view_of, each.catalog.tools if each.catalog else ())
            if view
        }
        self._patterns = [
            (each, _literals(template["uriTemplate"]))
            for each in servers
            for template in (each.catalog.templates if each.catalog else ())
        ]
        self._routes: dict[str, dict[str, Route]] = {}
        self.lists: dict[str, list[Json]] = {}
        shapes = Counter(shape for _, shape in set(self._patterns))
        for key, field, identity in (
            ("prompts", "prompts", "name"),
            ("resources", "resources", "uri"),
            ("resourceTemplates", "templates", "uriTemplate"),
        ):
            routes, listed = self._routes.setdefault(key, {}), self.lists.setdefault(key, [])
            for label, server in self._servers.items():
                prefix = server.endpoint.account if own_names else label.replace(":", "_")
                for item in getattr(server.catalog, field, ()):
                    own = shown = item[identity]
                    if key == "prompts" and prefix:
                        shown = f"{prefix}__{own}"
                    is_shared = field == "templates" and shapes[_literals(own)] > 1
                    if shown in routes or is_shared:
                        shown = _with_server(label, own)
                    routes[shown] = server, own
                    listed.append(item | {identity: shown})
        # Beginnings of URIs that the templates of more than one server may have.
        stems = {(each, parts[0]) for each, parts in self._patterns if parts[0]}
        self._contested = {
            stem
            for one, stem in stems
            if any(other is not one and stem.startswith(start) for other, start in stems)
        }

    def has_prompt(self, name: object) -> bool:
        return isinstance(name, str) and name in self._routes["prompts"]

    def prompt(self, name: object) -> Route:
        if not self.has_prompt(name):
            raise RpcError(messages.INVALID_PARAMS, f"Unknown prompt: {str(name)[:200]}")
        return self._routes["prompts"][str(name)]

    def resource(self, uri: object) -> list[Route]:
        """Return where a URI may be found, the likeliest first."""
        if not isinstance(uri, str):
            raise RpcError(messages.INVALID_PARAMS, "The request needs a uri.")
        if route := self._routes["resources"].get(uri) or self._routes["resourceTemplates"].get(
            uri
        ):
            return [route]
        for prefix in (_PREFIX, _VIEW_PREFIX):
            if uri.startswith(prefix):
                name, _, own = uri.removeprefix(prefix).partition("/")
                server = self._servers.get(name.replace(".", ":"))
                return [(server, own)] if server else []
        if uri in self._links:
            server = self._servers.get(self._links[uri])
            return [(server, uri)] if server else []
        if uri in self._views:
            return [(self._views[uri], uri)]
        if fitting := self._fitting(uri):
            best = [each for each, fit in fitting.items() if fit == max(fitting.values())]
            if len(best) > 1:
                choices = " or ".join(_with_server(each.endpoint.label, uri) for each in best)
                why = f"More than one server may have this resource. Ask for {choices}."
                raise RpcError(messages.INVALID_PARAMS, why)
            return [(best[0], uri)]
        # A tool may have named it in its text. The server that was called last is the likeliest.
        used = sorted(
            (each for each in self._with_resources if each.last_used), key=lambda s: -s.last_used
        )
        return [
            (each, uri)
            for each in (self._with_resources if len(self._with_resources) == 1 else used)
        ]

    def relink(self, server: Upstream, result: Fields) -> Fields:
        """Rewrite the links in a server's result, so that they lead back to that server."""
        if len(self._with_resources) < 2 or server not in self._with_resources:
            return result
        data = encode(result)
        for stem in self._contested:
            for uri in re.findall(rf"{re.escape(stem)}[^\s\"'`\\<>)]*", data.decode()):
                if server in self._fitting(uri := uri.rstrip(".,;:")):
                    self._remember(uri, server)
        if b'"uri"' not in data:
            return result
        return result | {
            k: self._relink_part(server, plain(result[k])) for k in _LINKING if k in result
        }

    def _relink_part(self, server: Upstream, part: Any) -> Any:
        if isinstance(part, list):
            return [self._relink_part(server, each) for each in part]
        if "content" in table(part):  # a prompt's message
            return part | {"content": self._relink_part(server, part["content"])}
        uri = table(part).get("uri") or table(table(part).get("resource")).get("uri")
        if not isinstance(uri, str):
            return part
        if listed := self._routes["resources"].get(uri):
            claiming = {listed[0]}
        else:
            linked = self._servers.get(self._links.get(uri, ""))
            claiming = {*self._fitting(uri), *filter(None, (linked, self._views.get(uri)))}
        if claiming <= {server}:
            self._remember(uri, server)
        elif "uri" in part:
            return part | {"uri": _with_server(server.endpoint.label, uri)}
        return part

    def _remember(self, uri: str, server: Upstream) -> None:
        self._links[uri] = server.endpoint.label
        if len(self._links) > MAX_LINKS:
            del self._links[next(iter(self._links))]

    def _fitting(self, uri: str) -> dict[Upstream, int]:
        """Return the servers with a template that fits, and its number of fixed characters."""
        fits: dict[Upstream, int] = {}
        for server, parts in self._patterns:
            if uri.startswith(parts[0]) and fnmatchcase(uri, _glob(parts)):
                fits[server] = max(fits.get(server, 0), sum(map(len, parts)))
        return fits


def with_distinct_views(tools: list[Tool]) -> list[Tool]:
    """Return the tools, with a URI of its own for each view that several servers claim."""
    claims: dict[str, set[str]] = defaultdict(set)
    for tool in tools:
        if view := view_of(tool):
            claims[view].add(tool.server)
    if not (shared := {view for view, servers in claims.items() if len(servers) > 1}):
        return tools
    return [
        with_view(tool, _with_server(label_of(tool), view))
        if (view := view_of(tool)) in shared
        else tool
        for tool in tools
    ]


def _literals(template: str) -> tuple[str, ...]:
    """Return the fixed parts of a URI template."""
    return tuple(re.split(r"\{[^}]*\}", template))


def _glob(literals: tuple[str, ...]) -> str:
    return "*".join(re.sub(r"[*?[]", r"[\g<0>]", part) for part in literals)


def _with_server(label: str, uri: str) -> str:
    return f"{_VIEW_PREFIX if uri.startswith('ui://') else _PREFIX}{label.replace(':', '.')}/{uri}"
