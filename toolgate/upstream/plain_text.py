"""Telling which words of a server's definition are plainly not secret."""

import os
import re

# Words that say how to run a server, and passwords that everybody knows.
_ORDINARY = re.compile(
    r"true|false|yes|no|on|off|none|null|auto|all|default|enabled|disabled|hidden|only|read|write"
    r"|readonly|stdio|sse|https?|streamable|mcp|api|v\d|run|exec|dlx|tool|start|serve|server|local"
    r"|remote|localhost|latest|main|trace|debug|info|warn|warning|error|verbose|json|text|utf|dev"
    r"|development|prod|production|staging|test|bearer|basic|oauth|postgres|mysql|redis|neo4j|root"
    r"|admin|guest|user|password|\d{1,5}"
)
# Each of these three is matched against a name in the form that `_spaced` gives.
_CREDENTIAL = re.compile(
    r"(token|secret|pass(word|wd|phrase|code)?|pwd?|credentials?|creds|cookie|authorization|auth"
    r"|\bpat|\bpin|\bsig(nature)?|(api|access|secret|private|license) ?key)( \d+)?$"
)
_SETTING = re.compile(
    r"\b(program|cwd|dir|directory|folder|file|root|home|host|hostname|port|region|model|mode|level"
    r"|format|type|transport|provider|version|locale|lang|timezone|tz|tools|toolsets|browser"
    r"|user|username|timeout( m?s| sec)?)$|^(max|min) "
)
_ID = re.compile(r"(?<!session )\b(id|project|workspace|database|bucket|org|team|tenant)$")

# A word may be in camel case and hold a small number, as GitHub, llama3 and text2image do.
_WORD = re.compile(
    r"(?:[A-Z]{0,5}[a-z]{2,}+(?:[A-Z][a-z]{2,}+){0,3}[A-Z]{0,3}|[A-Z]+|[a-z])(?:\d{1,2}[a-z]*)?"
    r"|\d{1,8}|\w{1,4}"
)
_LAUNCHER = re.compile(
    r"npx|npm|pnpx|pnpm|yarn|bunx?|deno|node|tsx|uvx?|pipx|python[\d.]*|docker|podman|go|cmd|env"
)
# These flags of a launcher take no value, or take the package.
_LAUNCHER_FLAG = re.compile(r"-([yqim]|it)|--(yes|quiet|rm|init|interactive|from|package)?")
_FILE = re.compile(r"[\w./-]+\.([cm]?[jt]s|py|sh|jar|json|ya?ml|toml|db|sqlite3?|txt|md|log|env)")
_ADDRESS = re.compile(r"(localhost|\d{1,3}(\.\d{1,3}){3})(:\d{1,5})?")


def is_public(name: str, text: str) -> bool:
    """Say whether a whole value is plainly not a secret.

    `name` is what it is given as, if anything.
    """
    if text.lower() in ("", ".", "true", "false", "0", "1") or exists(text):
        return True
    if all(map(exists, text.split(":"))):  # as in PATH
        return True
    if names_credential(name, text):
        return False
    if is_ordinary(text) or _ADDRESS.fullmatch(text):
        return True
    if not re.fullmatch(r"[\w.,/~+-]+(:\d{1,5})?", text):
        return False
    folder, missing = _split_path(text)
    if looks_random(missing):
        return False
    return bool(folder or _FILE.fullmatch(text) or _SETTING.search(_spaced(name)))


def is_ordinary(text: str) -> bool:
    """Say whether it is a few of the words that any definition may hold."""
    words = re.findall(r"[^\s/.,:=_-]+", text.lower())
    numbers = sum(map(len, filter(str.isdigit, words)))
    return len(words) <= 4 and numbers <= 5 and all(map(_ORDINARY.fullmatch, words))


def is_short_words(text: str) -> bool:
    """Say whether it is as short as "eu-west-1" or "user_id", and has no digit inside a word."""
    words = re.split(r"[ ./_,*-]", text)
    return len(text) < 16 and all(re.fullmatch(r"[^\W\d]*|\d{1,4}", word) for word in words)


def looks_random(text: str) -> bool:
    """Say whether it holds anything but words, small numbers and common punctuation."""
    runs = re.findall(r"[A-Za-z0-9]+", text)
    return bool(re.search(r"[!#$%^]", text)) or any(
        len(run) > 20 or not _WORD.fullmatch(run) for run in runs
    )


def names_credential(name: str, text: str) -> bool:
    """Say whether a name says that its value is secret. Many secrets have no such name."""
    name = _spaced(name)
    if name.endswith("key") and not is_short_words(text) and not name.endswith("partition key"):
        return True
    return bool(_CREDENTIAL.search(name))


def names_id(name: str) -> bool:
    return bool(_ID.search(_spaced(name)))


def is_flag(word: str) -> bool:
    return bool(re.fullmatch(r"-[a-zA-Z]{1,3}|--[a-zA-Z\d_.-]*", word)) and not looks_random(word)


def takes_value(word: str) -> bool:
    """Say whether the argument after this one may be its value."""
    return is_flag(word) and not _LAUNCHER_FLAG.fullmatch(word)


def is_variable(word: str) -> bool:
    return bool(re.fullmatch(r"[A-Z][A-Z\d_]*", word)) and not looks_random(word)


def is_launcher(program: str) -> bool:
    """Say whether its first argument, flags aside, is a package, a module or an image to run."""
    return bool(_LAUNCHER.fullmatch(os.path.basename(program)))


def is_package(word: str) -> bool:
    shape = r"@?[a-z][a-z\d_./-]*(?:(?:@|==|:)(?:latest|v?\d[\d.]*))?"
    return bool(re.fullmatch(shape, word)) and not looks_random(word)


def exists(text: str) -> bool:
    """Say whether it is the full path of something on this machine."""
    is_path = text.startswith(("/", "~/")) or text == "~"
    return is_path and os.path.exists(os.path.expanduser(text))


def _split_path(text: str) -> tuple[str, str]:
    """Return the folders at the start of a path that are really there, and the rest of it."""
    if text.startswith(("./", "../")):
        return ".", text
    folder = text[:4096]
    while folder and not exists(folder):
        folder = folder.rpartition("/")[0]
    return folder, text[len(folder) :]


def _spaced(name: str) -> str:
    """API_KEY, --api-key and apiKey all give "api key"."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()
