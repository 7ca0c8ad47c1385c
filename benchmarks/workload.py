"""Home folders with 30, 387 and 5,000 tools, made from the tools of real servers."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.gateway.wire import Servers
from tests.user import User
from toolgate.core.tools.tool import Json

Catalogs = dict[str, list[Json]]


def workloads(data: Path) -> dict[int, Catalogs]:
    """`data` holds servers/*.json, each a server's tools/list result."""
    real = {
        f.stem: json.loads(f.read_bytes())["tools"] for f in sorted(data.glob("servers/*.json"))
    }
    tools = [tool for each in real.values() for tool in each]

    def spread(servers: int, each: int) -> Catalogs:
        stream = cycle({tool["name"]: tool for tool in tools}.values())
        return {f"server{n}": list(islice(stream, each)) for n in range(servers)}

    return {30: spread(3, 10), len(tools): real, 5000: spread(100, 50)}


@contextmanager
def home(catalogs: Catalogs) -> Iterator[User]:
    """A user whose servers list these tools and echo every call."""
    with TemporaryDirectory() as folder:
        user = User(Path(folder))
        servers = Servers(user)
        for name, tools in catalogs.items():
            servers.add(name, tools=tools, forgetful=True)
        user.servers.chmod(0o600)
        servers.refresh()
        yield user


def last_tool(catalogs: Catalogs) -> str:
    server, tools = list(catalogs.items())[-1]
    return f"{server}__{tools[-1]['name']}"
