"""MCP's JSON-RPC messages, with no I/O. Payloads stay raw, so they are relayed as they came."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from toolgate.core.tools.tool import Json
from toolgate.version import __version__

STATELESS = "2026-07-28"
HANDSHAKES = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
IDENTITY = {"name": "toolgate", "version": __version__}

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
SERVER_KEY = "io.modelcontextprotocol/serverInfo"
LEVEL_KEY = "io.modelcontextprotocol/logLevel"
SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"

INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022
RESOURCE_NOT_FOUND = -32002
URL_ELICITATION_REQUIRED = -32042

# What a server may ask of a client, and the capability that allows it.
QUESTIONS = {
    "elicitation/create": "elicitation",
    "sampling/createMessage": "sampling",
    "roots/list": "roots",
}

MAX_MESSAGE = 64 * 1024 * 1024
EDGE = 200  # bytes at each end of a message in which its id is looked for

T = TypeVar("T")
Id = int | float | str
Fields = dict[str, Any]  # a JSON object whose values may still be Raw

encode = msgspec.json.Encoder().encode


class RpcError(Exception):
    """A JSON-RPC error, received or to be sent."""

    def __init__(self, code: int, message: str, /, **more: Any) -> None:
        super().__init__(message)
        self.code = code
        self.error: Json = more | {"code": code, "message": message}

    @classmethod
    def of(cls, error: Any) -> "RpcError":
        """Make an RpcError from an error object, however badly it is formed."""
        error = error if isinstance(error, dict) else {"message": error}
        code = error.get("code")
        return cls(
            code if type(code) is int else INTERNAL_ERROR, str(error.get("message")), **error
        )


class Request(Struct):
    """A request or a notification."""

    id: Id | None  # None for a notification
    method: str
    params: Fields  # decoded, except for `arguments`


class Response(Struct):
    """A result or an error."""

    id: Id | None  # None for an error that names no request
    outcome: Fields | RpcError


class Unreadable(Struct):
    """A message that can't be used, and as much as its ends tell about it."""

    id: Id | None
    is_request: bool
    problem: str


class _Envelope(Struct):
    jsonrpc: Any = None
    id: Id | None = None
    method: str | None = None
    params: dict[str, Raw] | None = None
    result: dict[str, Raw] | None = None
    error: Any = None


_decode_envelope = msgspec.json.Decoder(_Envelope).decode
_decode_batch = msgspec.json.Decoder(list[Raw]).decode
_decode = msgspec.json.Decoder().decode

_ID = rb'"id"\s*:\s*(0|-?[1-9]\d{0,18}|"[ !#-\[\]-~]*")\s*'
_ID_FIRST = re.compile(rb'\s*\{\s*(?:"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*,\s*)*' + _ID + rb",")
_ID_LAST = re.compile(rb"[,{]\s*" + _ID + rb'(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$')
# How a log line leads up to a message that it quotes.
_QUOTING = re.compile(rb"(?s)\s*+.+[\s:='\"]")
_FIRST_KEY = re.compile(rb'"(method|params|result|error)"\s*:')
_BATCH = re.compile(rb"\s*\[\s*\{")
# An escaped backslash and a whole surrogate pair are matched too, so that they are passed over.
_SURROGATES = rb"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f][\da-f]{2}"


def parse(line: bytes) -> Request | Response | Unreadable | None:
    """Parse the message on a line. Return None if the line holds no message."""
    start = line.find(b"{")
    if start < 0 or (start and _QUOTING.fullmatch(line, 0, start)):
        return None
    line = line[start:]  # past a byte order mark, or a log line that lacked its line feed
    try:
        message = _read(_decode_envelope, line)
        if message.jsonrpc is None:  # a log line in JSON
            return None
        if message.method is not None:
            given = (message.params or {}).items()
            params = {key: raw if key == "arguments" else decode(raw) for key, raw in given}
            return Request(message.id, message.method, params)
    except (ValueError, RecursionError) as error:
        why = "nested too deeply" if isinstance(error, RecursionError) else f"not valid ({error})"
        return unreadable(line[:EDGE], line[-EDGE:], why) if b'"jsonrpc"' in line else None
    if message.error is not None:
        return Response(message.id, RpcError.of(message.error))
    if message.id is None:
        return None
    if message.result is None:
        return unreadable(line[:EDGE], line[-EDGE:], "without a method or a result")
    return Response(message.id, message.result)


def unbatched(line: bytes) -> list[bytes]:
    """Return the messages in a batch, which version 2025-03-26 allows. Empty for any other line."""
    try:
        return list(map(bytes, _read(_decode_batch, line))) if _BATCH.match(line) else []
    except (ValueError, RecursionError):
        return []


def repaired(data: bytes) -> bytes:
    """Replace each stray byte and each lone half of a surrogate pair with U+FFFD.

    JavaScript leaves such a half when it cuts text. Strict decoders refuse the whole message.
    """
    data = _as_utf8(data)
    if b"\\ud" in data or b"\\uD" in data:
        data = re.sub(_SURROGATES, lambda found: found[1] or rb"\ufffd", data)
    return data


def _as_utf8(data: bytes) -> bytes:
    return data if data.isascii() else data.decode(errors="replace").encode()


def _read(decoder: Callable[[bytes], T], line: bytes) -> T:
    try:
        return decoder(_as_utf8(line))  # raw parts aren't checked, and would be relayed as they are
    except msgspec.DecodeError:
        return decoder(repaired(line))


def unreadable(head: bytes, tail: bytes, problem: str) -> Unreadable:
    """Describe a message that can't be parsed. Its id is taken from its start or its end."""
    found, key = _ID_FIRST.match(head) or _ID_LAST.search(tail), _FIRST_KEY.search(head)
    is_request = bool(key and key[1] in (b"method", b"params"))
    return Unreadable(_decode(found[1]) if found else None, is_request, problem)


def decode(data: Raw | bytes) -> Any:
    try:
        return _decode(data)
    except msgspec.DecodeError:
        import json  # it takes numbers that are out of msgspec's range

        text = json.dumps(json.loads(bytes(data)), ensure_ascii=False)
        return _decode(text.encode(errors="replace"))


def plain(value: Any) -> Any:
    """Decode all parts of a value that are still raw JSON."""
    return decode(encode(value))


def table(value: Any) -> Json:
    """Return `value` if it is a JSON object, or else an empty one. A peer may send anything."""
    return value if isinstance(value, dict) else {}


def is_stateless(params: Fields) -> bool:
    return VERSION_KEY in table(params.get("_meta"))


def with_envelope(params: Fields, capabilities: Json) -> Fields:
    """Add to `params` the `_meta` that a stateless server needs with every request."""
    meta = {CLIENT_KEY: IDENTITY, CAPABILITIES_KEY: capabilities} | table(params.get("_meta"))
    return params | {"_meta": meta | {VERSION_KEY: STATELESS}}


def without_envelope(params: Fields) -> Fields:
    """Remove from `params` the `_meta` that only a stateless server takes."""
    if not is_stateless(params):
        return params
    envelope = (VERSION_KEY, CAPABILITIES_KEY, CLIENT_KEY, LEVEL_KEY)
    meta = {key: value for key, value in params["_meta"].items() if key not in envelope}
    rest = {key: value for key, value in params.items() if key != "_meta"}
    return rest | {"_meta": meta} if meta else rest


def needs_input(result: Fields) -> bool:
    return "resultType" in result and plain(result["resultType"]) == "input_required"


def text_result(text: str, is_error: bool = False) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": is_error}
