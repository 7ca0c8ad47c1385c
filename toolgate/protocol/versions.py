"""Answers in the form that a client's version of the protocol expects. No I/O."""

import os

from toolgate.core.tools.tool import Json
from toolgate.protocol import messages
from toolgate.protocol.messages import Fields, RpcError, encode, plain, table

# What a stateless client may not ask for, because its version of the protocol removed it.
REMOVED = {
    "initialize",
    "ping",
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
    "tasks/list",
    "tasks/result",
}

_VERSIONS = [messages.STATELESS, *messages.HANDSHAKES]
# Stale at once, so that a change of the rules reaches a client that doesn't listen for it.
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


def capabilities_of(params: Fields) -> Json:
    """Return what a stateless request says that its client can do.

    Raises if its envelope is wrong.
    """
    meta = table(params.get("_meta"))
    version, capabilities = meta.get(messages.VERSION_KEY), meta.get(messages.CAPABILITIES_KEY)
    if isinstance(version, str) and version != messages.STATELESS:
        data = {"supported": _VERSIONS, "requested": version}
        raise RpcError(messages.UNSUPPORTED_VERSION, "Unsupported protocol version.", data=data)
    if version != messages.STATELESS or not isinstance(capabilities, dict):
        needed = f"{messages.VERSION_KEY} and {messages.CAPABILITIES_KEY}"
        raise RpcError(messages.INVALID_PARAMS, f"_meta needs {needed}.")
    return capabilities


def agreed(asked: object) -> str:
    """Return the version to answer `initialize` with."""
    return str(asked) if asked in messages.HANDSHAKES else messages.HANDSHAKES[0]


def greeting(version: str, capabilities: Json, instructions: str) -> Json:
    """Return the result of `server/discover` or of `initialize`."""
    hello = {"capabilities": capabilities} | (
        {"instructions": instructions} if instructions else {}
    )
    if version == messages.STATELESS:
        return hello | {
            "supportedVersions": _VERSIONS,
            "_meta": {messages.SERVER_KEY: messages.IDENTITY},
        }
    return hello | {"protocolVersion": version, "serverInfo": messages.IDENTITY}


def result_for(method: str, result: Fields, stateless: bool) -> Fields:
    if stateless and plain(result.get("resultType", "complete")) != "complete":
        return result
    if method == "tools/call" and "content" not in result and "task" not in result:
        result = result | {"content": []}
    if stateless:
        cacheable = method.endswith(("/list", "/read", "/discover"))
        return {"resultType": "complete"} | (_UNCACHED if cacheable else {}) | result
    if "resultType" not in result:
        return result
    result = {key: value for key, value in result.items() if key != "resultType"}
    if "structuredContent" in result and not encode(result["structuredContent"]).startswith(b"{"):
        value = plain(result.pop("structuredContent"))  # older versions allow only an object
        if value is not None:
            result["structuredContent"] = {"result": value}
    return result


def error_for(error: RpcError, stateless: bool) -> RpcError:
    """Adapt an error to the client. The stateless version has no code for a missing resource."""
    if stateless and error.code == messages.RESOURCE_NOT_FOUND:
        return RpcError.of(error.error | {"code": messages.INVALID_PARAMS})
    return error


def question_for(params: Json, stateless: bool) -> Json:
    """Adapt a server's question to the client.

    A request to open a URL has an id in the older versions, and none in the stateless one.
    """
    if params.get("mode") != "url":
        return params
    if stateless:
        return {key: value for key, value in params.items() if key != "elicitationId"}
    return {"elicitationId": os.urandom(16).hex()} | params
