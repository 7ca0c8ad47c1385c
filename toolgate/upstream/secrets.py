"""Finding the secrets in a server's definition, and keeping them out of what is shown or saved."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

from toolgate.core.servers import Server, variables

HIDDEN = "[hidden]"

SECRET_NAME = re.compile(
    r"(?i)token|secret|passw|passphrase|credential|cookie|authorization|api.?key"
    r"|(?:^|[^a-z])(?:key|auth|pass|pwd|pat|dsn|sig)(?:$|[^a-z])"
)
_PLACE_NAME = re.compile(r"(?i)[_-](?:file|path|dir|sock|url|uri|mode|type|method)$")
# In scheme://user:PASSWORD@host, user:PASSWORD@host, user/PASSWORD@host and -pPASSWORD.
PASSWORD = re.compile(
    r"(?:(?:://|^)[\w.%-]*:(?!//)|^\w+/(?=[^/]*@)|^-p(?=[^@]{4,}$))(\S+(?=@)|(?<=^-p)\S+)"
)
_PAIR = re.compile(r"([\w-]+)(?:=|: )([^&;]+)")
_KEY_LIKE = re.compile(r"(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{24,}")
_ORDINARY = re.compile(r"(?i)true|false|none|null|bearer|basic|\d{1,5}")


class Secrets:
    """`hide` is for logs and toolgate's own errors, and takes whatever might be a secret.

    `hide_in` is for what a model works with, where hiding a folder's name would do harm.
    """

    def __init__(self, written: Server, expanded: Server, environ: Mapping[str, str]) -> None:
        used = {name: environ.get(name, "") for name in variables(written)}
        named = [*environ.items(), *_settings(expanded)]
        sure = [value for name, value in named if _is_secret(name, value)]
        sure += [found for _, value in named for found in PASSWORD.findall(value[:4096])]
        sure += _KEY_LIKE.findall("".join(expanded.url.split("/", 3)[3:]))
        likely = [*used.values(), *expanded.env.values(), *expanded.headers.values()]
        likely += [arg for arg in expanded.args if _KEY_LIKE.fullmatch(arg)]
        # A password such as "postgres" is a word of the server's own tool names and descriptions.
        self._sure = _forms([value for value in sure if not _is_word(value)], shortest=6)
        likely = [value for value in likely if not value.startswith("/")]
        self._all = sorted({*_forms(sure, 4), *_forms(likely, 8)}, key=len, reverse=True)

    def hide(self, text: str) -> str:
        return _replaced(text, self._all)

    def hide_in(self, value: Any, keep: tuple[str, ...] = ()) -> Any:
        """A decoded JSON value, but for the names under the keys in `keep`."""
        if not self._sure:
            return value
        if isinstance(value, str):
            return _replaced(value, self._sure)
        if isinstance(value, dict):
            return {
                key: each
                if key in keep and not isinstance(each, dict)
                else self.hide_in(each, keep)
                for key, each in value.items()
            }
        return [self.hide_in(each, keep) for each in value] if isinstance(value, list) else value


def _settings(server: Server) -> Iterator[tuple[str, str]]:
    """Each value that a server is given, with the name that it is given under."""
    yield from server.env.items()
    yield from server.headers.items()
    for before, argument in zip(("", *server.args), server.args, strict=False):
        yield before if before.startswith("-") and "=" not in before else "", argument
    yield "", server.url
    for text in (server.url, *server.args, *server.env.values()):
        yield from _PAIR.findall(text[:4096])


def _is_secret(name: str, value: str) -> bool:
    return bool(SECRET_NAME.search(name)) and not (
        _PLACE_NAME.search(name) or value.startswith(("/", "~/", "--"))
    )


def _is_word(value: str) -> bool:
    return bool(re.fullmatch(r"[a-z]{1,12}|[a-z]{1,8}[_-][a-z]{1,8}|\d{1,8}", value))


def _forms(values: list[str], shortest: int) -> list[str]:
    """Each as it is, line by line, without a "Bearer", and as URLs and JSON spell it."""
    forms = set()
    for value in values:
        for part in (value, *value.splitlines(), re.sub(r"(?i)^(bearer|basic|token) +", "", value)):
            escaped = part.replace("\\", "\\\\").replace('"', '\\"')
            forms |= {part.strip(), quote(part, safe="", errors="replace"), unquote(part), escaped}
    kept = (form for form in forms if len(form) >= shortest and not _ORDINARY.fullmatch(form))
    return sorted(kept, key=len, reverse=True)


def _replaced(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        if secret in text:
            text = text.replace(secret, HIDDEN)
    return text
