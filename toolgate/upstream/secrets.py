"""Keeping a server's secrets out of what is shown or saved."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import quote, quote_plus, unquote

import msgspec

from toolgate.core.servers import VARIABLE, Endpoint, variables
from toolgate.core.text import HIDDEN
from toolgate.upstream.plain_text import looks_random
from toolgate.upstream.secret_parts import Risk, SecretPart, secret_parts, setting_parts

_SHORTEST = 4  # Hiding anything shorter would only riddle a log with holes.
_DISTINCT = 8  # Anything shorter is hidden only where it is a word of its own.
_KEY_START = 12  # So much of a key is enough to know it when a server cuts it short.
# A color code or an escape, such as \n or %20, may end in a letter or digit just before a word.
_WORD_START = re.compile(r"(?:^|[\W_]|\\\w|%\w\w|[\[;]\d+m)\Z")

# Clients act on the values of these keys in a message.
_PROTOCOL_KEYS = ("type", "mimeType", "level", "resultType", "elicitations")
# Calls, rules and validators go by the values of these keys in a listing.
_NAMING_KEYS = ("name", "required", "dependentRequired", "type", "format", "$ref", "nextCursor")
# These keywords of a schema hold values for a call, so "[hidden]" would be sent to the server.
# A call can do without a hint, but may need a name that a constraint asks for.
_HINTS, _CONSTRAINTS = ("default", "examples"), ("enum", "const", "pattern")
# The keys of these tables are names that the server chose, and not keywords.
_NAMED_TABLES = ("properties", "patternProperties", "$defs", "definitions")


class Hider:
    """Replaces some secret parts wherever a text holds them, however they are spelled there."""

    def __init__(self, parts: Iterable[SecretPart], shortest: int = _SHORTEST) -> None:
        texts = {part.text for part in parts if len(part.text) >= shortest}
        self._spellings = {each for text in texts for each in _spellings(text) if each.strip()}

    def __bool__(self) -> bool:
        return bool(self._spellings)

    def hide(self, text: str) -> str:
        # All are found before any is replaced, because two secrets may overlap.
        found = (each for each in self._spellings if each in text)
        shown: list[str] = []
        position = 0
        for start, end in sorted(span for each in found for span in _spans(each, text)):
            if start > position or not shown:
                shown += [text[position:start], HIDDEN]
            position = max(position, end)
        return "".join(shown) + text[position:]

    def hide_in(self, value: Any, keep: tuple[str, ...] = ()) -> Any:
        """Hide in each text of a decoded JSON value, except under the keys in `keep`."""
        if isinstance(value, dict):
            return {k: each if k in keep else self.hide_in(each, keep) for k, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.hide_in(each, keep) for each in value]
        if isinstance(value, int) and self.hide(str(value)) == HIDDEN:
            return HIDDEN
        return self.hide(value) if isinstance(value, str) else value


class Secrets:
    """The secrets of one running server. They are looked for only once there is text to check."""

    def __init__(self, endpoint: Endpoint, environ: Mapping[str, str]) -> None:
        self._endpoint, self._environ = endpoint, dict(environ)

    def hide(self, text: str) -> str:
        """Hide all that may be secret in a line for a log or an error."""
        return self._everything.hide(text)

    def hide_in(self, message: Any) -> Any:
        """Hide all that may be secret in a server's error or log message, as decoded JSON."""
        return self._everything.hide_in(message, (*_PROTOCOL_KEYS, "code"))

    def hide_in_listing(self, value: Any) -> Any:
        """Hide secrets in what a server lists, but keep every name and schema usable.

        The result depends on the server's definition alone, and not on the shell's other variables.
        """
        return self._hide_in_listed(value) if self._names_and_keys else value

    def _hide_in_listed(self, value: Any, is_named_table: bool = False) -> Any:
        if isinstance(value, list):
            return [self._hide_in_listed(each) for each in value]
        if not isinstance(value, dict):
            return self._names_and_keys.hide(value) if isinstance(value, str) else value
        shown = {}
        for key, each in value.items():
            if is_named_table:
                shown[key] = self._hide_in_listed(each)
            elif key in _NAMING_KEYS:
                # A resource is read by its URI, and its name is only a title.
                shown[key] = self._keys.hide_in(each) if "uri" in value else each
            elif key in ("uri", "uriTemplate", "resourceUri"):
                shown[key] = self._keys.hide_in(each)
            elif key in _HINTS or key in _CONSTRAINTS:
                hider = self._names_and_keys if key in _HINTS else self._keys
                if hider.hide_in(each) == each:  # Otherwise the schema does without the keyword.
                    shown[key] = each
            else:
                shown[key] = self._hide_in_listed(each, key in _NAMED_TABLES)
        return shown

    @cached_property
    def _own(self) -> set[SecretPart]:
        """The parts of its definition, and of the variables that the definition refers to."""
        server = self._endpoint.server
        parts = set(secret_parts(self._fill_in(msgspec.to_builtins(server))))
        for name in variables(server):
            parts.update(setting_parts(name, self._environ.get(name, "")))
        # Errors must be able to name the server.
        return parts - {SecretPart(self._endpoint.name, risk) for risk in (Risk.WORD, Risk.NAME)}

    @cached_property
    def _everything(self) -> Hider:
        """A server also inherits the shell's variables, and may print the keys among them."""
        inherited = (part for pair in self._environ.items() for part in setting_parts(*pair))
        return Hider([*self._own, *(part for part in inherited if part.risk is Risk.KEY)])

    @cached_property
    def _names_and_keys(self) -> Hider:
        return Hider(part for part in self._own if part.risk >= Risk.NAME)

    @cached_property
    def _keys(self) -> Hider:
        return Hider(part for part in self._own if part.risk is Risk.KEY)

    def _fill_in(self, value: Any) -> Any:
        """Fill in the variables in every field. Unlike `expand`, pass over one that is not set."""
        if isinstance(value, dict):
            return {key: self._fill_in(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._fill_in(each) for each in value]
        if not isinstance(value, str):
            return value
        return VARIABLE.sub(lambda at: at[1] or self._environ.get(at[2]) or at[3] or at[0], value)


def _spellings(text: str) -> Iterator[str]:
    """Return a secret as it is, and as URLs, JSON, Python and basic authentication write it."""
    data = text.encode(errors="replace")
    yield from (text, unquote(text), quote(data), quote(data, safe=""), quote_plus(data))
    yield from (json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
    yield repr(text)[1:-1]
    if len(text) >= _DISTINCT:
        yield b64encode(data).decode().rstrip("=")
    if text.isalnum() and looks_random(text[:_KEY_START]):
        yield from (text[:_KEY_START], text.lower())


def _spans(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """Return where a text holds a secret. A long one takes the rest of its last word with it."""
    start = text.find(secret)
    while start >= 0:
        end = start + len(secret)
        if len(secret) >= _DISTINCT:
            while text[end - 1 : end + 1].isalnum() and text[end : end + 1].isalnum():
                end += 1
            yield start, end
        elif looks_random(secret) or _is_whole_word(text, start, end):
            yield start, end
        start = text.find(secret, end)


def _is_whole_word(text: str, start: int, end: int) -> bool:
    before = text[max(start - 6, 0) : start]
    return bool(_WORD_START.search(before)) and not text[end : end + 1].isalnum()
