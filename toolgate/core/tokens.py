"""An estimate of what text costs a model, with no tokenizer to download."""

import re

_PIECE = re.compile(r" ?[A-Za-z][a-z]*|\d{1,3}|[^\w\s]{1,3}|\w")


def estimate(text: str) -> int:
    return len(_PIECE.findall(text))
