"""Translates a Chinese query into English, which is the language of most tools."""

import re
from functools import cache

from toolgate.core.search.chinese_words import GLOSSARY, TRADITIONAL

_HAN = re.compile("[\u3400-\u9fff]+")
_UNKNOWN = "某"  # stands for a word that isn't in the glossary, as a term that no tool meets
_KANA = re.compile("[\u3040-\u30ff]")


@cache
def glossary() -> dict[str, str]:
    """Return the English for each Chinese word."""
    return {
        word: " ".join(_HAN.sub("", entry).split())
        for entry in GLOSSARY.split(";")
        for word in _HAN.findall(entry)
    }


@cache
def _simplified() -> dict[int, str]:
    return {ord(pair[0]): pair[1] for pair in TRADITIONAL.split()}


@cache
def _longer_words() -> re.Pattern[str]:
    words = [word for word in glossary() if len(word) > 1]
    return re.compile("|".join(sorted(words, key=len, reverse=True)))


def in_english(text: str) -> str:
    """Translate Chinese text word for word. Text in any other language stays as it is."""
    if not _HAN.search(text) or _KANA.search(text):
        return text
    words = glossary()

    def characters(run: re.Match[str]) -> str:
        # Beside an unknown character, a known one is more likely to be half of another word.
        parts = [part if words.keys() >= {*part} else _UNKNOWN for part in run[0].split("的")]
        return f" {' '.join(words.get(each, each) for each in ''.join(parts))} "

    text = _longer_words().sub(lambda word: f" {words[word[0]]} ", text.translate(_simplified()))
    return " ".join(_HAN.sub(characters, text).split())
