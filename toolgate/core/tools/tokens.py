"""An estimate of what text costs a model, with no tokenizer to download."""

import re

# The o200k tokenizer cuts text into words, numbers and runs of punctuation, and most of these
# are one token. A word takes one space or mark along; a long piece is cut again.
_PIECE = re.compile(
    r"[ -/:-@\[-`{-~]?(?:[A-Z]?[a-z]{1,8}|[A-Z]{1,4})"
    r"| ?[!-/:-@\[-`{-~]{1,4}"
    r"|[0-9]{1,3}"
    r"|\s{2,16}|\n| (?=[0-9])"
)
# Beyond ASCII, cost follows the length in UTF-8: a Chinese character costs twice a Cyrillic one.
_TOKENS_PER_EXTRA_BYTE = 0.35


def estimate(text: str) -> int:
    pieces = len(_PIECE.findall(text))
    if text.isascii():
        return pieces
    extra_bytes = len(text.encode(errors="surrogatepass")) - len(text)
    return pieces + round(extra_bytes * _TOKENS_PER_EXTRA_BYTE)
