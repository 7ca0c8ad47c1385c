"""Servers' resources and prompts: listed from the cache, and routed by table. No I/O."""

import re
from collections.abc import Sequence

from toolgate.core.tools.tool import Json
from toolgate.protocol import messages
from toolgate.protocol.messages import RpcError
from toolgate.upstream.server import Upstream

# Where two servers list one URI, the second's is given behind this and its name.
_APART = "toolgate://"

Route = tuple[Upstream, str]  # a server, and its own name or URI for the thing


class Directory:
    """With `own_names`, prompts go by the names that their server gave them."""

    def __init__(self, servers: Sequence[Upstream], own_names: bool) -> None:
        self._servers = {each.endpoint.label: each for each in servers}
        self._routes: dict[str, dict[str, Route]] = {}
        self.lists: dict[str, list[Json]] = {}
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
                    if shown in routes:
                        shown = f"{_APART}{server.endpoint.file_name}/{own}"
                    routes[shown] = server, own
                    listed.append(item | {identity: shown})

    def prompt(self, name: object) -> Route:
        if not isinstance(name, str) or name not in self._routes["prompts"]:
            raise RpcError(messages.INVALID_PARAMS, f"Unknown prompt: {str(name)[:200]}")
        return self._routes["prompts"][name]

    def resource(self, uri: object) -> list[Route]:
        """Where a URI may be found, the likeliest first."""
        if not isinstance(uri, str):
            raise RpcError(messages.INVALID_PARAMS, "The request needs a uri.")
        templates = self._routes["resourceTemplates"]
        if route := self._routes["resources"].get(uri) or templates.get(uri):
            return [route]
        if uri.startswith(_APART):
            name, _, own = uri.removeprefix(_APART).partition("/")
            server = self._servers.get(name.replace(".", ":"))
            return [(server, own)] if server else []
        stems = {re.split(r"[{]", template)[0]: each for template, (each, _) in templates.items()}
        if fitting := [stem for stem in stems if stem and uri.startswith(stem)]:
            return [(stems[max(fitting, key=len)], uri)]
        # Tools link to resources that no list holds. The server called last made the link.
        having = [
            each
            for each in self._servers.values()
            if each.catalog and "resources" in each.catalog.capabilities
        ]
        used = sorted((each for each in having if each.last_used), key=lambda s: -s.last_used)
        return [(each, uri) for each in (having if len(having) == 1 else used)]
