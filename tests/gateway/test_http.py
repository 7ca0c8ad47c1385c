"""Servers at a URL: headers, restarts and OAuth, against the official SDK on loopback."""

import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.gateway.wire import SDK_SERVER, TOOLS, eventually, text_of

BROWSER = f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])\n"


class Remote:
    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}/mcp"

    def start(self, kind):
        fd = self.listener.fileno()
        self.process = subprocess.Popen([sys.executable, SDK_SERVER, kind, str(fd)], pass_fds=[fd])

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def remote():
    remote = Remote()
    yield remote
    remote.stop()
    remote.listener.close()


@pytest.fixture
def logged_in(user, remote):
    remote.start("oauth")
    assert "server login far" in user.run("server", "add", "far", "--url", remote.url).stdout
    browser = user.write("browser", BROWSER)
    browser.chmod(0o700)
    assert (
        "Logged in" in user.run("server", "login", "far", env={"BROWSER": f"{browser} %s &"}).stdout
    )


@pytest.mark.parametrize("era", ["2025-11-25", "2026-07-28"])
def test_a_server_at_a_url_gets_its_headers_and_outlasts_a_restart(user, gateway, remote, era):
    remote.start("http")
    user.env["TEAM"] = "blue"
    user.run("server", "add", "far", "--url", remote.url, "-H", "X-Team: ${TEAM}")
    cached = user.cache / "servers/far.json"
    cached.write_text(json.dumps(json.loads(cached.read_text()) | {"protocol": era}))
    person = {"action": "accept", "content": {"name": "world"}}
    wire = gateway("--mode", "host", capabilities={"elicitation": {}}, answer=lambda _: person)

    assert wire.said("far__era") == era
    assert wire.said("far__header", name="x-team") == "blue"
    assert wire.said("far__greet") == "Greeting 1 for world"
    wire.result("tools/call", name="far__count", _meta={"progressToken": 1})
    assert len(wire.told("notifications/progress")) == 3
    if era == "2026-07-28":
        assert wire.said("far__header", name="mcp-param-region", region="west") == "west"

    remote.stop()
    remote.start("http")
    assert wire.said("far__greet") == "Greeting 1 for world"


def test_a_wrong_url_or_token_is_named_and_not_added(user, remote):
    remote.start("oauth")
    add = ["server", "add", "far", "--url"]
    assert "HTTP 404" in user.run(*add, remote.url + "x", code=1).stderr
    refused = user.run(*add, remote.url, "-H", "Authorization: Bearer stale-1234", code=1).stderr
    assert "HTTP 401" in refused and "stale-1234" not in refused
    assert user.json("server", "list") == []


def test_a_login_is_private_and_goes_with_its_server(user, gateway, logged_in):
    def holders():
        files = (file for file in user.home.rglob("*") if file.is_file())
        return [file for file in files if b"access-" in file.read_bytes()]

    assert gateway("--mode", "host").call("far__add", a=1, b=2)["structuredContent"]["total"] == 3
    [file] = holders()
    assert file.is_relative_to(user.servers.parent) and file.stat().st_mode & 0o077 == 0
    user.run("server", "remove", "far")
    assert not holders()


def test_gateways_that_refresh_at_once_keep_the_grant(gateway, logged_in):
    wires = [gateway("--mode", "host") for _ in range(3)]
    for wire in wires:
        wire.said("far__era")
    for _ in range(2):
        wires[0].said("far__expire")
        calls = [(wire, wire.start("tools/call", name="far__era")) for wire in wires * 2]
        assert {text_of(wire.reply(number)["result"]) for wire, number in calls} == {"2026-07-28"}


def test_a_revoked_login_says_how_to_log_in_and_a_new_one_reaches_the_gateway(
    user, gateway, logged_in
):
    wire = gateway("--mode", "host")
    wire.said("far__expire", everything=True)
    assert "toolgate server login far" in wire.refusal("far__era")
    user.run("server", "login", "far", env={"BROWSER": f"{user.home}/browser %s &"})
    eventually(lambda: not wire.call("far__era").get("isError"))


@pytest.mark.parametrize(("status", "words"), [(404, "No such issue"), (400, "No browser session")])
def test_a_tools_error_under_an_http_status_is_not_replayed(servers, gateway, status, words):
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
            code, answer = 200, {"result": hello | {"tools": TOOLS}}
            if asked["method"] == "tools/call":
                calls.append(asked)
                code, answer = status, {"error": {"code": -32602, "message": words}}
            self.send_response(code if "id" in asked else 202)
            self.send_header("Content-Type", "application/json")
            self.send_header("Mcp-Session-Id", "1")
            self.end_headers()
            self.wfile.write(
                json.dumps({"jsonrpc": "2.0", "id": asked.get("id")} | answer).encode()
            )

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        servers.define("far", url=f"http://127.0.0.1:{server.server_port}")
        wire = gateway("--mode", "host")
        assert words in str(wire.reply(wire.start("tools/call", name="far__change")))
        server.shutdown()
    assert len(calls) == 1
