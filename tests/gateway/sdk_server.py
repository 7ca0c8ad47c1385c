"""A server on the official SDK: `stdio`, or on a listening socket `http FD` or `oauth FD`.

After `stdio VERSION`, it speaks only that version of the protocol.
"""

import asyncio
import json
import os
import secrets
import socket
import sys
import threading
import time
from typing import Annotated

import uvicorn
from mcp.server.auth import provider
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import Context, Elicit, Image, ListRoots, MCPServer, Resolve
from mcp.shared.auth import OAuthToken
from mcp_types import (
    ElicitRequest,
    ElicitRequestURLParams,
    InputRequiredResult,
    ListRootsResult,
    SamplingMessage,
    TextContent,
    ToolAnnotations,
)
from pydantic import BaseModel, Field


class Authority:
    """Approves everyone. A refresh token works once, and a second use revokes the whole grant."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.spent = set()

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex()
        given = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = provider.AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 60, client_id=client.client_id, **given
        )
        back = str(params.redirect_uri)
        return provider.construct_redirect_uri(back, code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(client)

    async def load_refresh_token(self, client, refresh_token):
        if refresh_token in self.spent:
            self.access.clear()
            self.refresh.clear()
        self.spent.add(refresh_token)
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        await asyncio.sleep(0.3)  # room for a race
        return self._issue(client)

    async def load_access_token(self, token):
        return self.access.get(token)

    def _issue(self, client):
        access, refresh = (f"{kind}-{secrets.token_hex(8)}" for kind in ("access", "refresh"))
        owner = {"client_id": client.client_id, "scopes": []}
        self.access[access] = provider.AccessToken(token=access, resource=f"{url}/mcp", **owner)
        self.refresh[refresh] = provider.RefreshToken(token=refresh, **owner)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


class Person(BaseModel):
    name: str


class Sum(BaseModel):
    total: int


transport, authority, guarded = sys.argv[1], Authority(), {}
if transport != "stdio":
    listener = socket.socket(fileno=int(sys.argv[2]))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
if transport == "oauth":
    settings = AuthSettings(
        issuer_url=url,
        resource_server_url=f"{url}/mcp",
        client_registration_options=ClientRegistrationOptions(enabled=True),
    )
    guarded = {"auth_server_provider": authority, "auth": settings}
server = MCPServer("sdk", instructions="Add before you draw.", log_level="ERROR", **guarded)
greeted = []


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> Sum:
    return Sum(total=a + b)


@server.tool()
def era(context: Context) -> str:
    return context.protocol_version


@server.tool()
def draw() -> Image:
    return Image(data=b"\x89PNG", format="png")


@server.tool()
async def count(context: Context) -> str:
    for step in range(3):
        await context.report_progress(step, 3)
    return "counted"


@server.tool()
def greet(person: Annotated[Person, Resolve(lambda: Elicit("Who?", Person))]) -> str:
    greeted.append(person)
    return f"Greeting {len(greeted)} for {person.name}"


@server.tool()
def roots(listed: Annotated[ListRootsResult, Resolve(lambda: ListRoots())]) -> str:
    return str(listed.roots[0].uri)


@server.tool()
async def ask_directly(context: Context, what: str) -> str:
    """Puts its question the older way, which works only in a session."""
    if what == "roots":
        return str((await context.session.list_roots()).roots[0].uri)
    if what == "sampling":
        question = SamplingMessage(role="user", content=TextContent(text="Who?"))
        return (await context.session.create_message([question], max_tokens=9)).content.text
    return (await context.elicit("Who?", Person)).data.name


@server.tool()
def sign_in(context: Context) -> str | InputRequiredResult:
    if context.input_responses:
        return context.input_responses["visit"].action
    params = ElicitRequestURLParams(message="Sign in", url="https://example.com/sign-in")
    return InputRequiredResult(input_requests={"visit": ElicitRequest(params=params)})


@server.tool()
def header(
    name: str,
    context: Context,
    region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})] = "",
) -> str:
    return context.headers.get(name, "")


@server.tool()
async def grow(context: Context) -> None:
    server.add_tool(lambda: "new", name="grown")
    await context.notify_tools_changed()


@server.tool()
def expire(everything: bool = False) -> None:
    authority.access.clear()
    if everything:
        authority.refresh.clear()


@server.resource("note://{title}")
def note(title: str) -> str:
    return f"About {title}"


@server.prompt()
def review(code: str) -> str:
    return f"Review {code}"


def refuse_first(method):
    """The first request decides the version, so this one must never reach the SDK."""
    source, (pipe, sink) = os.fdopen(os.dup(0), "rb"), os.pipe()
    os.dup2(pipe, 0)
    output = os.dup(1)

    def sift():
        with open(sink, "wb") as passed:
            for line in source:
                if (message := json.loads(line)).get("method") == method:
                    error = {"code": -32601, "message": "Method not found"}
                    refusal = {"jsonrpc": "2.0", "id": message["id"], "error": error}
                    os.write(output, json.dumps(refusal).encode() + b"\n")
                else:
                    passed.write(line)
                    passed.flush()

    threading.Thread(target=sift, daemon=True).start()


if transport == "stdio":
    for version in sys.argv[2:]:
        refuse_first("initialize" if version == "2026-07-28" else "server/discover")
    server.run()
else:
    config = uvicorn.Config(server.streamable_http_app(), log_level="error")
    uvicorn.Server(config).run([listener])
