"""What each server offered when it last ran, so that listing never has to start it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Endpoint
from toolgate.core.tools.naming import also_of, distinct
from toolgate.core.tools.tool import Json, Tool
from toolgate.store import files, paths

VERSION = 1


class ToolList(msgspec.Struct, frozen=True):
    """The part of a catalog that every command reads."""

    fingerprint: int  # of the definition that it was made with
    tools: list[Tool]
    version: int = VERSION


class ServerCatalog(ToolList, frozen=True):
    protocol: str = ""
    capabilities: Json = {}
    instructions: str = ""
    prompts: list[Json] = []
    resources: list[Json] = []
    templates: list[Json] = []


class _Failure(msgspec.Struct):
    fingerprint: int
    text: str
    version: int = VERSION


C = TypeVar("C", bound=ToolList)


def read_catalog(endpoint: Endpoint, kind: type[C]) -> C | None:
    """It is only a cache, so one that can't be read counts as missing."""
    with suppress(ToolgateError, msgspec.DecodeError, ValueError, RecursionError):
        catalog = msgspec.json.decode(files.read_bytes(catalog_file(endpoint)) or b"", type=kind)
        if catalog.version == VERSION:
            return catalog
    return None


def save_catalog(endpoint: Endpoint, catalog: ServerCatalog | None) -> None:
    """None forgets it."""
    path = catalog_file(endpoint)
    with files.locked(path):
        data = msgspec.json.encode(catalog) if catalog else None
        files.write(path, data, files.PRIVATE, durable=False)


def read_failure(endpoint: Endpoint) -> str:
    """Why the server, as it is now defined, last failed. Empty if it has started since."""
    with suppress(ToolgateError):
        failure: _Failure | None = files.read_json(_failure_file(endpoint), _Failure)
        if failure and failure.fingerprint == endpoint.fingerprint:
            return failure.text
    return ""


def save_failure(endpoint: Endpoint, text: str | None) -> None:
    data = msgspec.json.encode(_Failure(endpoint.fingerprint, text)) if text else None
    files.write(_failure_file(endpoint), data, files.PRIVATE, durable=False)


def tools_of(catalogs: Iterable[tuple[Endpoint, ToolList | None]]) -> list[Tool]:
    """The catalogs' tools under distinct names, with those that `exclude` holds marked."""
    tools: list[Tool] = []
    for endpoint, catalog in catalogs:
        server, listed = endpoint.server, catalog.tools if catalog else []
        if server.exclude:
            listed = [replace(tool, excluded=server.excludes(tool.remote_name)) for tool in listed]
        tools += [also_of(tool, server.origins.values()) for tool in listed]
    return distinct(tools)


def catalog_stamps() -> dict[str, files.Stamp]:
    """By file name."""
    folder = _folder()
    try:
        return {name: files.stamp(folder / name) for name in os.listdir(folder) if name[0] != "."}
    except OSError:
        return {}


def catalog_file(endpoint: Endpoint) -> Path:
    return _folder() / f"{endpoint.file_name}.json"


def _failure_file(endpoint: Endpoint) -> Path:
    return paths.cache_dir() / "failures" / f"{endpoint.file_name}.json"


def _folder() -> Path:
    return paths.cache_dir() / "servers"
