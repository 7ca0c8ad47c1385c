"""The one ranker behind every loader, `Catalog.search` and `toolgate search`."""

from collections.abc import Callable, Container, Sequence
from heapq import nlargest

from msgspec import Struct

from toolgate.core.postings import Postings, own_name
from toolgate.core.query import MAX_QUERY, Need, read_query
from toolgate.core.tools import Tool

# How close in meaning a query is to each tool, from -1 to 1; None while that can't be told.
Similarity = Callable[[str, Sequence[Tool]], Sequence[float] | None]

FINALISTS = 60
NAME_BONUS = 0.6
MEANING = 0.5
STRONG = 0.8
STRONG_STEP = 0.04


class Match(Struct, frozen=True):
    tool: Tool
    score: float  # 1 for the best match
    strong: bool  # worth loading, rather than only naming


class Index:
    """Never changes once built, so any thread may search it."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        self._postings = Postings(tools)
        self._by_name: dict[str, list[int]] = {}
        for at, tool in enumerate(tools):
            spellings = (tool.name, *tool.aliases, own_name(tool), tool.name.partition("__")[2])
            for name in set(map(str.casefold, filter(None, spellings))):
                self._by_name.setdefault(name, []).append(at)

    def search(
        self,
        query: str,
        limit: int,
        among: Container[str] | None = None,
        similarity: Similarity | None = None,
    ) -> list[Match]:
        """The best matches among the named tools, best first."""
        tools, query = self._tools, query.strip()[:MAX_QUERY]

        def allowed(at: int) -> bool:
            return among is None or tools[at].name in among

        scores = self._by_words(read_query(query, self._postings), allowed, max(limit, FINALISTS))
        if similarity and (closeness := similarity(query, tools)):
            scores = {
                at: (1 - MEANING) * scores.get(at, 0) + MEANING * close
                for at, close in enumerate(closeness)
                if allowed(at)
            }
        named = self._named(query, allowed)
        for at in named:
            scores.pop(at, None)
        ranked = nlargest(limit, scores, key=scores.__getitem__)
        matches = [Match(tools[at], 1.0, True) for at in named]
        for place, at in enumerate(ranked):
            score = scores[at] / scores[ranked[0]]
            strong = not named and score >= min(STRONG + STRONG_STEP * place, 1)
            matches.append(Match(tools[at], score, strong))
        return matches[:limit]

    def _named(self, query: str, allowed: Callable[[int], bool]) -> list[int]:
        name = query.strip("`'\" ")
        found = list(filter(allowed, self._by_name.get(name.casefold(), ())))
        return sorted(
            found,
            key=lambda at: (
                self._tools[at].name != name,
                self._tools[at].name.casefold() != name.casefold(),
            ),
        )

    def _by_words(
        self, needs: list[Need], allowed: Callable[[int], bool], count: int
    ) -> dict[int, float]:
        postings = self._postings
        totals: dict[int, float] = {}
        for need in needs:
            for at, score in self._meet(need).items():
                totals[at] = totals.get(at, 0) + score
        finalists = nlargest(count, filter(allowed, totals), key=totals.__getitem__)
        said: dict[str, tuple[float, str]] = {}
        for need in needs:
            for term, worth in need.stand_ins.items():
                said[term] = max(said.get(term, (0, "")), (worth, need.term))
        scores = {}
        for at in finalists:
            name = set(postings.names[at]).difference(postings.origins[at]) or set(
                postings.names[at]
            )
            met = {need: worth for worth, need in sorted(said[term] for term in name & said.keys())}
            scores[at] = totals[at] * (1 + NAME_BONUS * sum(met.values()) / (len(name) or 1))
        return scores

    def _meet(self, need: Need) -> dict[int, float]:
        postings = self._postings
        best: dict[int, float] = {}
        ceiling = postings.rarity(need.term)
        for term, worth in need.stand_ins.items():
            factor = need.weight * worth * min(ceiling, postings.rarity(term))
            for at, strength in postings.strengths(term).items():
                if strength * factor > best.get(at, 0):
                    best[at] = strength * factor
        return best
