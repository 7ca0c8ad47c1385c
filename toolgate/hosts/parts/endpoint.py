"""An endpoint on loopback that takes a host's first request, and stands in for its MCP servers.

The servers are replayed from their listings. So the host needs none of the user's variables or
secrets, and no server is started twice.
"""

import json
import threading
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self
from urllib.parse import quote, unquote

from msgspec import Struct

from toolgate.core.tools.tool import Json

_SERVERS = "/mcp/"


class Replay(Struct, frozen=True):
    """What one server has said about itself."""

    definitions: list[Json]
    has_resources: bool = False
    instructions: str = ""


class CaptureServer:
    """An HTTP server on loopback that stands in for a model provider and for MCP servers.

    `request` is the first model request for which `is_wanted` is true. Every model request is
    answered with an error.
    """

    def __init__(self, replays: Mapping[str, Replay], is_wanted: Callable[[Json], bool]) -> None:
        self.request: Json | None = None
        self.captured = threading.Event()
        self._replays, self._is_wanted = replays, is_wanted
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"] or 0))
                status, answer = endpoint._answer(self.path, json.loads(body or b"{}"))
                data = json.dumps(answer).encode() if answer else b""
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            def do_GET(self) -> None:
                self.send_error(405)

            def log_message(self, *args: Any) -> None:
                pass

        # An HTTPServer would look up this machine's name, which can take 30 seconds on macOS.
        class QuietServer(ThreadingTCPServer):
            daemon_threads = True
            request_queue_size = 256

            def handle_error(self, *args: Any) -> None:
                """Ignore errors, since the host is stopped in the middle of its requests."""

        self._server = QuietServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        self.server_urls = {name: self.url + _SERVERS + quote(name, safe="") for name in replays}

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, path: str, message: Json) -> tuple[int, Json | None]:
        if path.startswith(_SERVERS):
            if "id" not in message:
                return 202, None
            replay = self._replays[unquote(path.removeprefix(_SERVERS))]
            return 200, {"jsonrpc": "2.0", "id": message["id"]} | _replayed(replay, message)
        if self.request is None and self._is_wanted(message):
            self.request = message
            self.captured.set()
        return 400, {"error": {"type": "invalid_request_error", "message": "This is not a model."}}


def _replayed(replay: Replay, message: Json) -> Json:
    match message.get("method"):
        case "initialize":
            capabilities: Json = {"tools": {}} | ({"resources": {}} if replay.has_resources else {})
            about = {"name": "toolgate", "version": "0"}
            version = message["params"]["protocolVersion"]
            result = {"protocolVersion": version, "capabilities": capabilities, "serverInfo": about}
            told = {"instructions": replay.instructions} if replay.instructions else {}
            return {"result": result | told}
        case "tools/list":
            return {"result": {"tools": replay.definitions}}
        case "resources/list":
            # Some hosts send their tools for resources only if there is one to read.
            return {"result": {"resources": [{"uri": "toolgate:example", "name": "example"}]}}
    return {"error": {"code": -32601, "message": "Method not found."}}
