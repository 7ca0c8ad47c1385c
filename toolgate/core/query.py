"""What a query asks for: each of its terms, with the catalog's terms that can stand for it."""

from functools import cache
from itertools import pairwise

from msgspec import Struct

from toolgate.core import vocabulary
from toolgate.core.postings import Postings
from toolgate.core.terms import Analyser

MAX_QUERY = 1_000  # characters that are read
MAX_NEEDS = 48

# What a stand-in is worth beside the term itself.
EQUIVALENT = 0.7
MISSPELLED = 0.7
SAME_ROOT = 0.6
FILLER = 0.3

MIN_ROOT = 4
MAX_ENDING = 3
MAX_LONGER_FORMS = 8
MIN_MISSPELLED = 5


class Need(Struct, frozen=True):
    term: str
    weight: float
    stand_ins: dict[str, float]  # the catalog's terms that meet it, and how fully


def read_query(query: str, postings: Postings) -> list[Need]:
    terms = list(Analyser().terms(query[:MAX_QUERY]))
    found = {term: _stand_ins(term, postings) for term in dict.fromkeys(terms)}
    for first, second in pairwise(terms):  # "screen shot"
        if (joined := first + second) in postings.terms:
            found[first][joined] = found[second][joined] = 1
    needs = [
        Need(term, FILLER if term in _filler() else 1, stand_ins)
        for term, stand_ins in found.items()
        if stand_ins
    ]
    return needs[:MAX_NEEDS]


def _stand_ins(term: str, postings: Postings) -> dict[str, float]:
    found = dict.fromkeys(_equivalents().get(term, ()), EQUIVALENT)
    if len(term) >= MIN_ROOT and term.isalpha() and term not in _filler():
        # Stems fall short of roots ("financ", "financi"), and names run words together.
        longer = postings.starting_with(term)[:MAX_LONGER_FORMS]
        shorter = [term[:end] for end in range(max(MIN_ROOT, len(term) - MAX_ENDING), len(term))]
        found = dict.fromkeys(longer + shorter, SAME_ROOT) | found
    found = {
        other: worth for other, worth in (found | {term: 1}).items() if other in postings.terms
    }
    if not found and len(term) >= MIN_MISSPELLED and term.isalpha():
        return dict.fromkeys(_one_slip_away(term) & postings.terms, MISSPELLED)
    return found


def _one_slip_away(term: str) -> set[str]:
    """With a letter doubled, dropped or out of turn. A changed letter is too often a real word."""
    cuts = [(term[:at], term[at:]) for at in range(1, len(term))]
    return {
        *(head + tail[1:] for head, tail in cuts),
        *(head + tail[1:2] + tail[0] + tail[2:] for head, tail in cuts),
        *(head + letter + tail for head, tail in cuts for letter in "abcdefghijklmnopqrstuvwxyz"),
    }


@cache
def _equivalents() -> dict[str, list[str]]:
    analyser = Analyser()
    table: dict[str, list[str]] = {}
    for group in f"{vocabulary.ACTIONS};{vocabulary.THINGS}".split(";"):
        # A longer Chinese word is known by its last pair of characters.
        terms = [[*analyser.terms(word)][-1] for word in group.split()]
        for term in terms:
            table.setdefault(term, []).extend(terms)
    return table


@cache
def _filler() -> frozenset[str]:
    return frozenset(Analyser().terms(vocabulary.FILLER))
