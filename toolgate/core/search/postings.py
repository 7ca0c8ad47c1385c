"""Which tools hold a term, and how much it says about each: BM25 over weighted fields."""

from collections import defaultdict
from collections.abc import Sequence
from math import log
from typing import Any

from toolgate.core.search.terms import Analyser, chunks
from toolgate.core.text import starting_with
from toolgate.core.tools.tool import CONNECTOR, Tool

MAX_TEXT = 4_000  # characters of one field that are indexed
MAX_SCHEMA_NODES = 200
LEAD = 150  # a description says what the tool does first, and how to use it after that
SATURATION = 1.0
UNSEEN_TOOLS = 10  # keeps a term worth something in a catalog where most tools hold it


class _Field:
    """The index of one text of every tool, such as its name or its description.

    `damping` is how far a longer text lowers the worth of each of its terms.
    """

    def __init__(self, texts: list[str], analyser: Analyser, weight: float, damping: float) -> None:
        # By chunk first, so that the loop over every word of every tool does the least.
        places: defaultdict[bytes, list[int]] = defaultdict(list)
        for at, text in enumerate(texts):
            for chunk in chunks(text):
                places[chunk].append(at)
        self.holders: defaultdict[str, list[int]] = defaultdict(list)
        for chunk, holders in places.items():
            for term in analyser[chunk]:
                self.holders[term] += holders
        mean = sum(map(len, texts)) / (sum(map(bool, texts)) or 1) or 1
        self.worth = [weight / (1 - damping + damping * len(text) / mean) for text in texts]


class Postings:
    """An inverted index from each term to the positions of the tools that contain it.

    A term's weights are worked out when it is first searched for.
    """

    def __init__(self, tools: Sequence[Tool]) -> None:
        analyser = Analyser()
        self._fields = [
            _Field(list(map(bare_name, tools)), analyser, 3, 0.5),
            _Field(list(map(_origin, tools)), analyser, 3, 0),
            _Field(list(map(_lead, tools)), analyser, 1, 0.5),
            _Field([tool.description[:MAX_TEXT] for tool in tools], analyser, 0.7, 0.5),
            _Field([_parameters(tool.parameters) for tool in tools], analyser, 0.4, 0.75),
        ]
        self._tools, self._analyser = tools, analyser
        self.terms = set[str]().union(*(field.holders for field in self._fields))
        self._spelled = sorted(term for term in self.terms if len(term) > 2)  # no CJK pairs
        self._strengths: dict[str, dict[int, float]] = {}
        self._counts: dict[str, int] = {}

    def name_terms(self, at: int) -> set[str]:
        """Return the terms of a tool's name, without its server's terms unless that leaves none."""
        # Every chunk of both has been analysed, so any thread may ask.
        tool, terms = self._tools[at], self._analyser.terms
        name = set(terms(bare_name(tool)))
        return name.difference(terms(_origin(tool))) or name

    def strengths(self, term: str) -> dict[int, float]:
        """Say how well one of `terms` describes each tool that holds it, from 0 to 1."""
        if term not in self._strengths:
            sums: dict[int, float] = {}
            for field in self._fields:
                worth = field.worth
                for at in field.holders.get(term, ()):
                    sums[at] = sums.get(at, 0) + worth[at]
            self._strengths[term] = {at: each / (each + SATURATION) for at, each in sums.items()}
        return self._strengths[term]

    def count(self, term: str) -> int:
        """Say how many tools hold the term."""
        if term in self.terms and term not in self._counts:
            holders = (field.holders.get(term, ()) for field in self._fields)
            self._counts[term] = len(set[int]().union(*holders))
        return self._counts.get(term, 0)

    def rarity(self, term: str) -> float:
        """Say how well the term tells tools apart, from 0 to 1 for a term that no tool holds."""
        tools = len(self._tools) + UNSEEN_TOOLS
        return log(tools / (self.count(term) + 0.5), tools / 0.5)

    def starting_with(self, prefix: str) -> list[str]:
        return starting_with(prefix, self._spelled)


def bare_name(tool: Tool) -> str:
    """Return the name without its server's."""
    return tool.remote_name or tool.own_name


def _origin(tool: Tool) -> str:
    return f"{tool.category.removeprefix(CONNECTOR)} {tool.account}"


def _lead(tool: Tool) -> str:
    name = bare_name(tool).replace("_", " ").replace("-", " ")
    title = "" if tool.display_name.casefold() == name.casefold() else tool.display_name[:LEAD]
    return f"{title} {tool.description[:LEAD]}"


def _parameters(schema: Any) -> str:
    """Return the names, descriptions and choices in a schema, the outermost first."""
    texts: list[Any] = []
    nodes = [schema]
    for at, node in enumerate(nodes):
        if at == MAX_SCHEMA_NODES:
            break
        if not isinstance(node, dict):
            continue
        if "description" in node:
            texts.append(node["description"])
        if "enum" in node and isinstance(node["enum"], list):
            texts += node["enum"]
        if "properties" in node and isinstance(node["properties"], dict):
            texts += node["properties"]
            nodes += node["properties"].values()
        if "items" in node:
            nodes.append(node["items"])
    return " ".join([text for text in texts if isinstance(text, str)])[:MAX_TEXT]
