"""The one ranker behind every loader, `Catalog.search` and `toolgate search`.

Scores share one unit: 1 is a word that only this tool holds, and that describes it fully.
"""

from collections.abc import Callable, Container, Sequence
from heapq import nlargest
from typing import Protocol

from msgspec import Struct

from toolgate.core.search.chinese import in_english
from toolgate.core.search.name_index import NameIndex
from toolgate.core.search.postings import Postings, bare_name
from toolgate.core.search.query import Need, read_query
from toolgate.core.search.terms import wording
from toolgate.core.tools.tool import Tool

MAX_QUERY = 1_000  # only this many characters of a query are read

MIN_TERMS = 8  # at least this many terms are scored, however common they are
MIN_EFFORT = 2_500  # at least this many pairs of a term and a tool are scored
FINALISTS = 40  # this many of the best matches can get a bonus for their names
NAME_BONUS = 1.0
WORDING_BONUS = 0.1
SHORT_QUERY = 4  # a query of more terms than this describes a task, and names no tool
MEANING = 4.5
CLEAR_MATCH = 2.0  # a Chinese query that scores this much as it is needs no translation

# A strong match must score MIN_SHARE of the query's weight, which is capped at MAX_WEIGHT.
MIN_SHARE = 0.3
MAX_WEIGHT = 2.0
# It must also score CLOSE times the best score, and CLOSER more for each place down the list.
CLOSE = 0.84
CLOSER = 0.04


class Match(Struct, frozen=True):
    """A tool that a search has found."""

    tool: Tool
    score: float  # relative to the best match, which has 1
    strong: bool  # worth loading, rather than only naming


class Meaning(Protocol):
    """A model that compares texts. Neither method waits for it to be ready."""

    def prepare(self, tools: Sequence[Tool]) -> None: ...

    def closeness(self, query: str, tools: Sequence[Tool]) -> Sequence[float]:
        """For each tool, from 0 for unrelated to 1; empty while the model isn't ready."""


class Index:
    """A search index over tools. Any thread may search it."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        self._postings = Postings(tools)
        self._names = NameIndex(tools)

    def search(
        self,
        query: str,
        limit: int,
        among: Container[str] | None = None,
        meaning: Meaning | None = None,
    ) -> list[Match]:
        """Return the best matches among the named tools, best first."""
        tools, text = self._tools, query.strip()[:MAX_QUERY]

        def allowed(at: int) -> bool:
            return among is None or tools[at].name in among

        def scored(reading: str) -> tuple[dict[int, float], float]:
            asked = read_query(reading, self._postings)
            scores = self._by_words(asked.needs, allowed)
            self._favour_names(scores, asked.needs, wording(reading), max(limit, FINALISTS))
            return scores, MIN_SHARE * min(asked.weight, MAX_WEIGHT)

        scores, enough = scored(text)
        best = max(scores.values(), default=0)
        english = in_english(text) if best < CLEAR_MATCH else text
        if english != text:  # each tool counts by the language in which it matches better
            translated, enough_in_english = scored(english)
            if max(translated.values(), default=0) > best:
                enough = enough_in_english
            scores |= {at: score for at, score in translated.items() if score > scores.get(at, 0)}
        for at, close in enumerate(meaning.closeness(text, tools) if meaning and text else ()):
            if close and allowed(at):
                scores[at] = scores.get(at, 0) + MEANING * close

        names, whole = self._names, english if english.isascii() else text
        exact = names.exact(text, allowed) or names.exact(whole, allowed)
        named = exact or names.implied(whole, allowed)
        matches = [Match(tools[at], 1.0, True) for at in named]
        ranked = nlargest(limit, scores, key=scores.__getitem__)
        for at in ranked:
            if at not in named:
                share = scores[at] / scores[ranked[0]]
                close = min(CLOSE + CLOSER * len(matches), 1)
                strong = not exact and share >= close and scores[at] >= enough
                matches.append(Match(tools[at], share, strong))
        return matches[: max(limit, 0)]

    def _by_words(self, needs: list[Need], allowed: Callable[[int], bool]) -> dict[int, float]:
        """Score the tools. Each term of the query counts once for a tool, by its best match."""
        postings = self._postings
        ways = [
            (worth * min(need.weight, postings.rarity(term)), number, term)
            for number, need in enumerate(needs)
            for term, worth in need.stand_ins.items()
        ]
        met: list[dict[int, float]] = [{} for _ in needs]
        # The commonest terms cost the most and say the least, so a long query does without them.
        effort = max(MIN_EFFORT, len(self._tools) // 2)
        for done, (factor, number, term) in enumerate(sorted(ways, reverse=True), 1):
            best = met[number]
            for at, strength in postings.strengths(term).items():
                if (score := strength * factor) > best.get(at, 0):
                    best[at] = score
            if (effort := effort - postings.count(term)) < 0 and done >= MIN_TERMS:
                break
        totals: dict[int, float] = {}
        for best in met:
            for at, score in best.items():
                totals[at] = totals.get(at, 0) + score
        return {at: total for at, total in totals.items() if allowed(at)}

    def _favour_names(
        self, scores: dict[int, float], needs: list[Need], written: set[str], finalists: int
    ) -> None:
        """Raise the score of tools whose names have few words that the query didn't ask for."""
        asked: dict[str, tuple[float, int]] = {}
        for number, need in enumerate(needs):
            for term, worth in need.stand_ins.items():
                asked[term] = max(asked.get(term, (0, 0)), (worth, number))
        for at in nlargest(finalists, scores, key=scores.__getitem__):
            name = self._postings.name_terms(at)
            # One need accounts for one word: "read" for the "get" or the "views" of get_page_views.
            met = {
                number: worth
                for worth, number in sorted(map(asked.__getitem__, name & asked.keys()))
            }
            spelled = wording(bare_name(self._tools[at]))
            bonus = NAME_BONUS * (sum(met.values()) / (len(name) or 1)) ** 2
            bonus += WORDING_BONUS * len(spelled & written) / (len(spelled) or 1)
            scores[at] *= 1 + bonus * min(SHORT_QUERY / len(needs), 1)
