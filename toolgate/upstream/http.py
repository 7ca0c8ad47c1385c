"""A server at a URL, over the official SDK's transports. Slow to import, so imported late."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from typing import Any

import httpx2
from mcp.client.oauth import AuthorizationRequiredError, Challenge, OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import CONNECTION_CLOSED, PARSE_ERROR, JSONRPCError, jsonrpc_message_adapter

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Endpoint, Server
from toolgate.core.tools.tool import Json
from toolgate.protocol import messages
from toolgate.protocol.messages import MAX_MESSAGE, Id, RpcError, encode, plain, table
from toolgate.protocol.peer import TOO_LARGE, Failure, NeedsLogin, NotDelivered, Peer
from toolgate.upstream import oauth

# The SDK's warnings quote URLs, which may hold secrets.
logging.getLogger("mcp").addHandler(logging.NullHandler())

_CLOSING_SECONDS = 1.0


class _Refused(httpx2.RequestError):
    """Passes through the SDK as the cause of one request's failure."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(str(failure))
        self.failure = failure


class _Client(httpx2.AsyncClient):
    """Says why a response is of no use, where the SDK would say only that it is."""

    def __init__(self, endpoint: Endpoint, server: Server) -> None:
        has_token = "authorization" in map(str.lower, server.headers)
        super().__init__(
            headers=server.headers,
            auth=None if has_token else oauth.stored_login(endpoint, server),
            timeout=httpx2.Timeout(server.start_timeout, read=None),
            limits=httpx2.Limits(max_connections=None),
        )
        self._endpoint, self._url, self._has_token = endpoint, server.url, has_token

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        _limit_messages(response)
        status = response.status_code
        if status < 400 or (request.method != "POST" and status != 401):
            return response
        try:
            body = await response.aread()
        finally:
            await response.aclose()
        if challenge := Challenge.from_response(response, self._url):
            if self._has_token:
                raise _Refused(Failure(f"refused the Authorization header (HTTP {status})"))
            raise _Refused(oauth.login_needed(self._endpoint, challenge))
        if MCP_SESSION_ID in request.headers and _ends_session(request, status, body):
            raise _Refused(NotDelivered("has ended the session"))
        if b'"jsonrpc"' not in body:
            raise _Refused(Failure(f"answered HTTP {status} {response.reason_phrase}"))
        return response


def _ends_session(request: httpx2.Request, status: int, body: bytes) -> bool:
    """Say whether a response says that the session has ended.

    The protocol says 404 for that, and the TypeScript SDK's examples answer 400.
    """
    asked, answer = messages.parse(request.content), messages.parse(body)
    # An error under the request's own id is a tool's, which has run.
    is_own = isinstance(answer, messages.Response) and asked and answer.id == asked.id
    names_session = b"session" in body.lower()
    if is_own:
        return status == 404 and names_session
    return status == 404 or (status == 400 and names_session)


def _limit_messages(response: httpx2.Response) -> None:
    """Limit each message of a body, after decompression, and repair what the SDK would refuse."""
    read = response.aiter_bytes
    is_stream = "text/event-stream" in response.headers.get("content-type", "")

    async def guarded(chunk_size: int | None = None) -> AsyncGenerator[bytes, None]:
        pending = bytearray()
        async for chunk in read(chunk_size):
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1 if is_stream else 0
            if end:  # A character or an escape may be cut in two, so only whole lines go on.
                yield messages.repaired(bytes(pending) + chunk[:end])
                pending.clear()
            pending += chunk[end:]
            if len(pending) > MAX_MESSAGE:
                raise _Refused(Failure(f"sent an answer that is {TOO_LARGE}"))
        yield messages.repaired(bytes(pending))

    response.aiter_bytes = guarded  # type: ignore[method-assign]


class Http:
    """The transport to a server at a URL. `lost` is told why the connection ended by itself."""

    def __init__(
        self,
        endpoint: Endpoint,
        server: Server,
        peer: Peer,
        lost: Callable[[Failure], None],
        sse: bool,
    ) -> None:
        self._endpoint, self._peer, self._lost = endpoint, peer, lost
        self._outbox: asyncio.Queue[Json | None] = asyncio.Queue()
        self._version = ""
        self._watched: dict[Id, str] = {}  # requests whose results decide later headers
        self._mirrored: dict[str, dict[tuple[str, ...], str]] = {}  # arguments, by tool
        self._running = asyncio.create_task(self._run(server, sse))

    def send(self, message: Json | list[Json]) -> None:
        for each in message if isinstance(message, list) else [message]:
            self._outbox.put_nowait(each)

    async def close(self) -> None:
        self._outbox.put_nowait(None)
        try:
            await asyncio.wait([self._running], timeout=_CLOSING_SECONDS)
        finally:
            self._running.cancel()

    async def _run(self, server: Server, sse: bool) -> None:
        why = Failure("closed the connection")
        try:
            client = _Client(self._endpoint, server)
            if sse:
                transport = sse_client(
                    server.url,
                    httpx_client_factory=lambda *args, **options: client,
                    max_sse_event_size=MAX_MESSAGE,
                )
            else:
                transport = streamable_http_client(
                    server.url,
                    http_client=client,
                    max_sse_event_size=MAX_MESSAGE,
                    keep_open_on_network_error=True,
                )
            try:
                async with transport as (incoming, outgoing), asyncio.TaskGroup() as group:
                    reading = group.create_task(self._read(incoming))
                    while message := await self._outbox.get():
                        await outgoing.send(self._prepare_to_send(message))
                    reading.cancel()
            finally:
                await client.aclose()
        except Exception as error:
            why = self._failure(error)
        self._lost(why)

    async def _read(self, incoming: Any) -> None:
        async for item in incoming:
            if not isinstance(item, SessionMessage):
                continue
            message, cause = item.message, getattr(item.metadata, "cause", None)
            if not isinstance(message, JSONRPCError):
                self._receive(message.model_dump(by_alias=True, mode="json", exclude_unset=True))
            elif message.id is None:
                self._receive({"jsonrpc": "2.0", "error": message.error.model_dump(mode="json")})
            elif cause:
                failure = self._failure(cause)
                self._peer.finish_request(message.id, failure)
                # A call that needs more scopes leaves the session good for the others.
                if isinstance(failure, NotDelivered | NeedsLogin) and not isinstance(
                    failure, oauth.NeedsScopes
                ):
                    self._lost(failure)
            elif item.metadata or _is_the_sdks(message):
                why = message.error.message.partition(": ")[0]  # the rest quotes the answer
                self._peer.finish_request(message.id, Failure(f"gave no answer: {why}"))
            else:
                error = message.error.model_dump(mode="json", exclude_unset=True)
                self._peer.finish_request(message.id, RpcError.of(error))
        self._outbox.put_nowait(None)

    def _prepare_to_send(self, message: Json) -> SessionMessage:
        message = plain(message)
        method, params = message.get("method"), table(message.get("params"))
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version} if self._version else {}
        if messages.is_stateless(params):
            headers[inbound.MCP_PROTOCOL_VERSION_HEADER] = messages.STATELESS
        if method:  # Only the stateless version needs these, but a first request may meet it too.
            headers[inbound.MCP_METHOD_HEADER] = inbound.encode_header_value(method)
            name = params.get(inbound.NAME_BEARING_METHODS.get(method, "taskId"))
            if isinstance(name, str):
                headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
                mirrored = self._mirrored.get(name, {}) if method == "tools/call" else {}
                headers |= inbound.mcp_param_headers(mirrored, table(params.get("arguments")))
        if method == "initialize" or (method == "tools/list" and messages.is_stateless(params)):
            self._watched[message["id"]] = method
        typed = jsonrpc_message_adapter.validate_python(message, by_name=False)
        return SessionMessage(typed, ClientMessageMetadata(headers=headers))

    def _receive(self, message: Json) -> None:
        result = message.get("result")
        method = self._watched.pop(message["id"], "") if result else ""
        if result and method == "initialize":
            self._version = str(result.get("protocolVersion", ""))
        elif result and method and isinstance(result.get("tools"), list):
            result["tools"] = list(filter(self._note_headers, result["tools"]))
        self._peer.receive(encode(message))

    def _note_headers(self, tool: Any) -> bool:
        """Note which of a tool's arguments go into headers, and say whether the tool is valid.

        The protocol says to drop a tool whose header marks are invalid.
        """
        schema = table(tool).get("inputSchema")
        if inbound.find_invalid_x_mcp_header(schema):
            return False
        self._mirrored[str(table(tool).get("name"))] = inbound.x_mcp_header_map(schema)
        return True

    def _failure(self, error: BaseException) -> Failure:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, _Refused):
            return error.failure
        if isinstance(error, Failure | ToolgateError):
            return Failure(str(error))
        if isinstance(error, AuthorizationRequiredError):
            return oauth.login_needed(self._endpoint, error.challenge)
        if isinstance(error, OAuthError):
            return Failure(f"could not renew its login: {error}")
        if isinstance(error, httpx2.ConnectError):
            return Failure(f"can't be reached: {error}")
        # Other errors' texts may quote a header or the URL.
        return Failure(f"could not be spoken to over HTTP ({type(error).__name__})")


def _is_the_sdks(message: JSONRPCError) -> bool:
    """Say whether an error is the SDK's report of a failed transport, and not the server's."""
    error = message.error
    words = {CONNECTION_CLOSED: "SSE stream", PARSE_ERROR: "Failed to parse"}.get(error.code)
    return bool(words and error.message.startswith(words))
