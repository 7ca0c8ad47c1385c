"""Finding the parts of a server's definition that may be secret.

Every part is secret unless it plainly is not. So this module recognizes what is public, such as a
program, a flag, a folder or a host name, and reports all the rest, in whichever field it stands.
A definition is a decoded table, from servers.toml or from a host's config.
"""

import json
import os
import re
import shlex
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple

from toolgate.upstream import plain_text as plain


class Risk(IntEnum):
    """How likely a part is to be a secret, which decides where it is hidden."""

    WORD = 1  # A short word, which a tool's description may use by chance.
    NAME = 2  # A longer name or an id, which a tool may need as an argument.
    KEY = 3  # A password, or text that looks random.


class SecretPart(NamedTuple):
    """A stretch of a definition that may be secret."""

    text: str
    risk: Risk


SecretParts = Iterator[SecretPart]

# A setting with more layers or characters than this is secret as a whole, and is not taken apart.
_MAX_DEPTH, _MAX_LENGTH = 8, 128 * 1024
_GAP = "\0"  # Stands for a reference to a variable. No real setting can hold this character.
_REFERENCE = re.compile(
    r"\$\{(?:env:|input:)?(?P<name>[A-Za-z_][\w-]*)(?::-(?P<default>[^}$]*))?\}|\{env:\w+\}"
    r"|(?<![\w$])\$(?:[A-Z]+(?:_[A-Z0-9]+)+|HOME|TOKEN|KEY)\b"
)
# These fields only describe a server, or name its hosts, tools and variables.
_PUBLIC_FIELD = re.compile(
    r"description|hosts|origins|exclude|env_vars|env_http_headers|\w+_env_var|\w*[tT]ools"
)

_SUBCOMMANDS = ("run", "exec", "dlx", "tool", "x")  # These come before the package, as in `uv run`.
_SCHEME = re.compile(r"(?i)\s*(bearer|basic|token) +")
_URL_START = r"(?s)[a-zA-Z][\w+.:-]{0,30}://"
_URL_END = r"(?P<host>[\w.\0-]*|\[[\da-f:]+\])(?::[\d\0]{1,5})?(?:[/?#;,](?P<rest>.*))?"
_URL = re.compile(f"{_URL_START}(?:(?P<user>[^/?#;]*)@)?{_URL_END}")
# People leave characters such as "/" unescaped in a password, and many drivers accept that.
_LOOSE_URL = re.compile(f"{_URL_START}(?P<user>.{{0,999}}[^/])@{_URL_END}")
_LABELLED = re.compile(
    r"(?s)(?P<name>--?[a-zA-Z][\w.-]*(?==)|[A-Z][A-Z\d_]*(?==[^=])"
    r"|(?:[Aa]uthorization|[Cc]ookie|[Xx](?:-[A-Za-z]+)+|[A-Z][a-z]+(?:-[A-Z][A-Za-z]*)+)(?=:))"
    r"[=:]\s*(?P<value>.*)"
)
_PAIR = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]++)(?:["']?\ ?(?:=|:(?!//))\ ?|(?<=[a-z])\ (?=[^-]))"""
    r"""(?=(?P<value>"[^"]{0,200}"|'[^']{0,200}'|[^;&,\s]{1,200}))"""
)
# A secret may itself hold a separator, so a text is cut in several ways.
_SEPARATORS = [
    re.compile(r"""[\0\r\n;&,/@:=?#"'{}\[\]()]"""),
    re.compile(r"(?:^|[;&?\s])[a-zA-Z_]+=|;$"),
    *map(re.compile, ("\n", "/", ",")),
]
# As in user:PASSWORD@host and user/PASSWORD@host.
_LOGIN = re.compile(r"[\w.%-]+[:/](?!//)(\S+)@")


def secret_parts(definition: Any) -> SecretParts:
    """Return all that may be secret in one server's definition."""
    if not isinstance(definition, dict):
        yield from _field("", definition)
        return
    yield from _command_line(command_line(definition))
    for key, value in definition.items():
        if key == "accounts" and isinstance(value, dict):
            for account in value.values():
                yield from secret_parts(account)
        elif key not in ("command", "args") and not _PUBLIC_FIELD.fullmatch(key):
            yield from _field(key, value)


def command_line(definition: dict[str, Any]) -> list[str]:
    """Return the program and its arguments. People sometimes write them all in `command`."""
    command, args = definition.get("command") or "", definition.get("args") or []
    if not isinstance(command, list | tuple):
        command = str(command)
        command = [command] if plain.exists(command) else _split(command) or [""]
    return [str(word) for word in (*command, *(args if isinstance(args, list | tuple) else [args]))]


def setting_parts(name: str, text: str, depth: int = 0) -> SecretParts:
    """Return all that may be secret in one value.

    `name` is its variable, header, flag or key, if any.
    """
    if depth > _MAX_DEPTH or len(text) > _MAX_LENGTH:
        yield SecretPart(text, Risk.KEY)
        return
    for reference in _REFERENCE.finditer(text):
        if reference["default"]:
            for called in (name, reference["name"]):
                yield from setting_parts(called, reference["default"], depth + 1)
    text = _REFERENCE.sub(_GAP, text).strip()
    if scheme := _SCHEME.match(text):
        yield from _authorization(scheme[1], text[scheme.end() :], depth + 1)
    elif plain.is_public(name, text.replace(_GAP, ".")):
        return
    elif plain.names_credential(name, text):
        yield from _opaque(text, Risk.WORD if plain.is_ordinary(text) else Risk.KEY, depth + 1)
    elif url := _URL.fullmatch(text) or _LOOSE_URL.fullmatch(text):
        yield from _url(url, depth + 1)
        # What looks like a host without a domain may be the start of a password.
        if "." not in url["host"] and (loose := _LOOSE_URL.fullmatch(text)):
            yield from _url(loose, depth + 1)
    elif (pair := _LABELLED.fullmatch(text)) and not plain.looks_random(pair["name"]):
        yield from setting_parts(pair["name"], pair["value"], depth + 1)
    else:
        yield from _opaque(text, _risk(text, name), depth + 1)


def _field(name: str, value: Any, depth: int = 0) -> SecretParts:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _field(key, each, depth)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _field(name, each, depth)
    elif value is not None:
        yield from setting_parts(name, str(value), depth)


def _command_line(words: list[str], depth: int = 0) -> SecretParts:
    program, *args = words
    yield from setting_parts("program", program, depth)
    if os.path.basename(program) == "toolgate-mcp":  # None of its options takes a secret.
        return
    awaits_package = plain.is_launcher(program)
    for before, word in zip(["", *args], args, strict=False):
        flag = before if plain.takes_value(before) else ""
        if plain.names_credential(flag, word) and not word.startswith("--"):
            yield from setting_parts(flag, word, depth)
        elif plain.is_flag(word) or (flag in ("-e", "--env") and plain.is_variable(word)):
            continue
        elif re.fullmatch(r"-l?c", flag) and program.endswith("sh") and depth < _MAX_DEPTH:
            yield from _script(word, depth + 1)
        elif awaits_package and not flag and plain.is_package(word):
            awaits_package = plain.is_launcher(word) or word in _SUBCOMMANDS
        elif attached := re.fullmatch(r"(?s)-[a-zA-Z]([^=].*)", word):  # as in -pPASSWORD
            yield from setting_parts("", word, depth)
            yield from setting_parts("", attached[1], depth)
        else:
            awaits_package &= bool(flag) or word.startswith("-")
            yield from setting_parts(flag, word, depth)


def _script(text: str, depth: int) -> SecretParts:
    """Yield the secret parts of a shell script.

    The shell rewrites a script's quotes, so its text is hidden whole if any word is secret.
    """
    commands: list[list[str]] = [[]]
    for word in _split(text):
        if word in ("&&", "||", "|", ";", "exec"):
            commands.append([])
        elif "=" in word and not commands[-1]:  # A variable is set before the program.
            commands[-1:] = [[word], []]
        else:
            commands[-1].append(word)
    parts = [part for words in commands if words for part in _command_line(words, depth)]
    yield from parts
    if parts:
        yield SecretPart(text, Risk.NAME)


def _authorization(scheme: str, token: str, depth: int) -> SecretParts:
    yield from setting_parts("token", token, depth)
    if scheme.lower() == "basic":
        with suppress(ValueError):
            yield from _user(b64decode(token).decode(), depth)


def _url(url: re.Match[str], depth: int) -> SecretParts:
    if url["user"]:
        yield from _user(url["user"], depth)
    for label in url["host"].split("."):
        if len(label) >= 12 and plain.looks_random(label):  # A tunnel's address is its key.
            yield from _whole(label, Risk.NAME)
    if url["rest"] and not plain.is_ordinary(url["rest"].replace(_GAP, "/")):
        yield from _opaque(url["rest"], _risk(url["rest"]), depth)


def _user(login: str, depth: int) -> SecretParts:
    user, colon, password = login.partition(":")
    yield from _whole(login, Risk.KEY if colon else _risk(login))
    yield from setting_parts("user", user, depth)
    yield from setting_parts("password", password, depth)


def _opaque(text: str, risk: Risk, depth: int) -> SecretParts:
    """Yield a text that is secret as a whole, and each piece of it that a server may print."""
    yield from _whole(text, risk)
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            yield from _field("", json.loads(text.replace(_GAP, " ")), depth)
    if login := _LOGIN.match(text):
        yield from setting_parts("password", login[1], depth)
    labels = set()
    for pair in _PAIR.finditer(text):
        name, value = pair["name"], pair["value"].strip("\"'")
        if name.startswith("-") or pair[0] != f"{name} ":
            labels.add(name)
            if plain.names_credential(name, value):
                yield from _whole(value, Risk.WORD if plain.is_ordinary(value) else Risk.KEY)
            elif plain.is_public(name, value):
                labels.add(value)
    for piece in {piece.strip() for separator in _SEPARATORS for piece in separator.split(text)}:
        is_label = piece in labels and not plain.looks_random(piece)
        if len(piece) >= 4 and not is_label and not plain.is_public("", piece):
            yield from _whole(piece, min(risk, _risk(piece)))
    for run in {*re.findall(r"[^\W_]{6,}", text), *text.split()}:
        if len(run) >= 6 and plain.looks_random(run) and not plain.exists(run):
            yield from _whole(run, risk)


def _whole(text: str, risk: Risk) -> SecretParts:
    for stretch in text.split(_GAP):
        if stretch == text or not plain.is_ordinary(stretch):
            yield SecretPart(stretch, risk)


def _risk(text: str, name: str = "") -> Risk:
    if plain.looks_random(text):
        return Risk.NAME if plain.names_id(name) else Risk.KEY
    return Risk.WORD if plain.is_short_words(text) else Risk.NAME


def _split(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:  # A quote is not closed.
        return line.split()
