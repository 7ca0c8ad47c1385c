"""The error for problems that the user can fix."""

from collections.abc import Iterable


class ToolgateError(Exception):
    """A refusal or a failure. Its message names the cause and, where possible, the fix."""


def unknown(kind: str, word: str, known: Iterable[str]) -> ToolgateError:
    """Return the error for a name that is not among the known ones, with the nearest spellings."""
    close = nearest(word, known)
    hint = f" Did you mean {', '.join(close)}?" if close else ""
    return ToolgateError(f"Unknown {kind} '{word[:100]}'.{hint}")


def nearest(word: str, known: Iterable[str], limit: int = 3) -> list[str]:
    from difflib import get_close_matches

    word = word.casefold()[:100]
    spellings: dict[str, list[str]] = {}
    for name in known:
        folded = name.casefold()
        # People leave out the server or the "@connector:" as often as they mistype the rest.
        for key in {folded, folded.rpartition("__")[2].rpartition(":")[2].lstrip("@")}:
            spellings.setdefault(key, []).append(name)
    # Comparing with thousands of names is slow, so shared letter pairs pick the finalists.
    pairs = [word[at : at + 2] for at in range(len(word) - 1)]
    finalists = sorted(spellings, key=lambda key: len(key) / 8 - sum(map(key.__contains__, pairs)))
    close = get_close_matches(word, finalists[:60], limit, 0.65)
    return list(dict.fromkeys(name for key in close for name in spellings[key]))[:limit]
