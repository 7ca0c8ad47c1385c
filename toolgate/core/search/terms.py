"""Text as the terms that search compares: stems of words, and pairs of characters in CJK."""

import re
import string
import unicodedata
from collections.abc import Iterable
from itertools import chain, pairwise

import snowballstemmer

from toolgate.core.search.vocabulary import ABBREVIATIONS, STOP_WORDS

MAX_WORD = 40

# Scripts without spaces between words: Thai to Lao, Myanmar, Khmer, kana, Han; and Hangul,
# whose endings no stemmer here removes.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_RUN = re.compile(f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")
_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_SPACES = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))


class Analyser(dict[bytes, list[str]]):
    """Turns text into search terms, and caches them by chunk. It is not thread-safe."""

    def __init__(self) -> None:
        self.stem = snowballstemmer.stemmer("english").stemWord

    def terms(self, text: str) -> Iterable[str]:
        return chain.from_iterable(map(self.__getitem__, chunks(text)))

    def __missing__(self, chunk: bytes) -> list[str]:
        terms: list[str] = []
        for unspaced, word in _RUN.findall(unicodedata.normalize("NFKC", chunk.decode())):
            if unspaced:
                terms += map(str.__add__, unspaced, unspaced[1:]) if unspaced[1:] else unspaced
            else:
                terms += (self.stem(each) for each in _words(word) if each not in STOP_WORDS)
        self[chunk] = terms
        return terms


def chunks(text: str) -> list[bytes]:
    """Split text at spaces and punctuation. Bytes split several times faster than a regex."""
    return text.encode(errors="replace").translate(_SPACES).split()


def wording(text: str) -> set[str]:
    """Return the words as they are written, alone and in pairs, with their endings."""
    words = [word.lower() for word in _PART.findall(text)]
    return {*words, *map(" ".join, pairwise(words))}


def _words(word: str) -> list[str]:
    """Return a word in lower case without accents. `getUser` gives both its parts and the whole."""
    if not word.isascii():
        word = _ACCENT.sub("", unicodedata.normalize("NFD", word))
    whole = word.casefold()
    parts = [whole]
    if word.isascii() and whole not in ABBREVIATIONS and len(found := _PART.findall(word)) > 1:
        parts += map(str.lower, found)
    return [
        each for part in parts if len(part) <= MAX_WORD for each in ABBREVIATIONS.get(part, [part])
    ]
