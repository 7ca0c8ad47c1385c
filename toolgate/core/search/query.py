"""What a query asks for: each of its terms, with the catalog's terms that can stand for it."""

from functools import cache
from itertools import pairwise
from string import ascii_lowercase

from msgspec import Struct

from toolgate.core.search import vocabulary
from toolgate.core.search.chinese import glossary
from toolgate.core.search.postings import Postings
from toolgate.core.search.terms import Analyser

MAX_TERMS = 150

# What a term is worth beside the very word of the query.
EQUIVALENT = 0.75
MISSPELLED = 0.7
SAME_ROOT = 0.6
FILLER = 0.3

MIN_ROOT = 4
MAX_ENDING = 3
MAX_LONGER_FORMS = 8
MIN_MISSPELLED = 5


class Need(Struct, frozen=True):
    """One term of a query."""

    weight: float  # how well it tells tools apart
    stand_ins: dict[str, float]  # the catalog's terms that meet it, and how fully


class Query(Struct, frozen=True):
    """The terms of a query that some tool meets."""

    needs: list[Need]
    weight: float  # with the terms that no tool meets


class _Lexicon:
    """The word lists of vocabulary.py, turned into search terms."""

    def __init__(self) -> None:
        analyser = Analyser()

        def terms(words: str) -> list[str]:
            return [[*analyser.terms(word)][-1] for word in words.split()]

        self.filler = set(terms(vocabulary.FILLER))
        self.actions = set(terms(vocabulary.ACTIONS))
        self.equivalents: dict[str, list[str]] = {}
        groups = ";".join((vocabulary.ACTIONS, vocabulary.EQUIVALENTS, vocabulary.TOPICS))
        for group in groups.split(";"):
            general, _, particular = group.partition(":")
            stand_ins = terms(general)
            for term in terms(particular) or stand_ins:
                self.equivalents.setdefault(term, []).extend(stand_ins)
        self._add_chinese(analyser)

    def _add_chinese(self, analyser: Analyser) -> None:
        """Let these words find Chinese text too. The other direction is `in_english`."""
        by_english: dict[str, list[str]] = {}
        for word, english in glossary().items():
            if len(word) == 2 and len(terms := list(analyser.terms(english))) == 1:
                by_english.setdefault(terms[0], []).append(word)
        for term, alike in list(self.equivalents.items()):
            chinese = [word for each in (term, *alike) for word in by_english.get(each, ())]
            alike += chinese
            self.equivalents |= dict.fromkeys(by_english.get(term, ()), chinese)
        self.actions.update(*(by_english.get(term, ()) for term in list(self.actions)))


_lexicon = cache(_Lexicon)


def read_query(text: str, postings: Postings) -> Query:
    terms = list(Analyser().terms(text))[:MAX_TERMS]
    found = {term: _stand_ins(term, postings) for term in dict.fromkeys(terms)}
    for first, second in pairwise(terms):  # "screen shot"
        if (joined := first + second) in postings.terms:
            found[first][joined] = found[second][joined] = 1
    if len(text) == 1 and not text.isascii():  # one character is a word in Chinese, but no pair
        found = {text: {term: SAME_ROOT for term in postings.terms if text in term}}
    needs: list[Need] = []
    total = 0.0
    for term, stand_ins in found.items():
        weight = postings.rarity(term)
        if term in _lexicon().actions:  # to "view" says no more than to "get", though it is rarer
            weight = min(map(postings.rarity, stand_ins), default=0)
        elif term not in postings.terms:
            weight = max(map(postings.rarity, stand_ins), default=weight)
        if term in _lexicon().filler:
            weight *= FILLER
        total += weight
        if stand_ins:
            needs.append(Need(weight, stand_ins))
    return Query(needs, total)


def _stand_ins(term: str, postings: Postings) -> dict[str, float]:
    found = dict.fromkeys(_lexicon().equivalents.get(term, ()), EQUIVALENT)
    known = bool(found) or term in _lexicon().filler
    if len(term) >= MIN_ROOT and term.isalpha() and term not in _lexicon().filler:
        # Stems fall short of roots ("financ", "financi"), and names run words together.
        shorter = [term[:end] for end in range(max(MIN_ROOT, len(term) - MAX_ENDING), len(term))]
        root = shorter[0] if shorter and not term.isascii() else term  # only English is stemmed
        longer = postings.starting_with(root)[:MAX_LONGER_FORMS]
        found = dict.fromkeys(longer + shorter, SAME_ROOT) | found
    found[term] = 1
    found = {other: worth for other, worth in found.items() if other in postings.terms}
    if found or known or len(term) < MIN_MISSPELLED or not term.isalpha():
        return found
    return dict.fromkeys(sorted(_one_slip_away(term) & postings.terms), MISSPELLED)


def _one_slip_away(term: str) -> set[str]:
    """Return the spellings with one letter added, dropped or swapped with the next.

    A replaced letter is not tried, because it too often makes another real word.
    """
    cuts = [(term[:at], term[at:]) for at in range(1, len(term))]
    return {
        *(head + tail[1:] for head, tail in cuts),
        *(head + tail[1:2] + tail[0] + tail[2:] for head, tail in cuts),
        *(head + letter + tail for head, tail in cuts for letter in ascii_lowercase),
    }
