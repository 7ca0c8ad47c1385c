"""Home folders with 30, 387 and 5,000 tools, made from the tools of real servers."""

import json
import random
import re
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

    stream = iter({tool["name"]: tool for tool in tools}.values())
    small = {f"server{n}": list(islice(stream, 10)) for n in range(3)}
    mixed = _recombined(tools)
    large = {f"server{n}": list(islice(mixed, 50)) for n in range(100)}
    return {30: small, len(tools): real, 5000: large}


def _recombined(tools: list[Json]) -> Iterator[Json]:
    """Make tools of real sizes from the real ones' parts. No two share a name, text or schema."""
    chance = random.Random(1)
    words = sorted({w for t in tools for w in re.findall("[a-z]{3,}", t.get("description", ""))})
    fields = [f for t in tools for f in t["inputSchema"].get("properties", {}).items()]

    def reworded(text: str) -> str:
        kept = [chance.choice(words) if chance.random() < 0.3 else word for word in text.split()]
        return " ".join([*kept, *chance.sample(words, 2)])

    for number, tool in enumerate(cycle(tools)):
        drawn = chance.sample(fields, len(tool["inputSchema"].get("properties", {})) or 1)
        properties = {
            name: field | {"description": reworded(field.get("description", ""))}
            for name, field in drawn
            if "$ref" not in json.dumps(field)
        }
        yield tool | {
            "name": f"{tool['name'][:30]}_{chance.choice(words)[:12]}_{number}",
            "description": reworded(tool.get("description", "")),
            "inputSchema": {"type": "object", "properties": properties or {f"id{number}": {}}},
        }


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
