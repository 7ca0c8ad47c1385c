"""Servers at a URL: headers, restarts and OAuth, against the official SDK on loopback."""

import json
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.request import Request, urlopen

import pytest

from tests.gateway.wire import BROWSER, SDK_SERVER, TOOLS, eventually, text_of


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
    person = {"action": "accept", "content": {"name": "world"}}
    wire = gateway(
        "--mode",
        "host",
        stateless=era == "2026-07-28",
        capabilities={"elicitation": {}},
        answer=lambda _: person,
    )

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


def test_a_client_that_was_registered_in_advance_logs_in_and_refreshes(user, gateway, remote):
    remote.start("oauth")
    with socket.create_server(("127.0.0.1", 0)) as free:
        back = f"http://127.0.0.1:{free.getsockname()[1]}/back"
    wanted = json.dumps({"redirect_uris": [back]}).encode()
    request = Request(
        remote.url.replace("/mcp", "/register"), wanted, {"Content-Type": "application/json"}
    )
    with urlopen(request) as response:
        client = json.load(response)
    browser = user.write("browser", BROWSER)
    browser.chmod(0o700)
    user.env |= {"SECRET": client["client_secret"], "BROWSER": f"{browser} %s &"}
    options = ["--client-id", client["client_id"], "--client-secret", "${SECRET}"]
    user.run("server", "add", "far", "--url", remote.url, *options, "--redirect-uri", back)
    assert client["client_id"] in user.run("server", "login", "far", installed=True).stderr

    wire = gateway("--mode", "host")
    wire.said("far__expire")
    wire.said("far__era")
    saved = (file.read_bytes() for file in user.home.rglob("*") if file.is_file())
    assert not any(client["client_secret"].encode() in data for data in saved)


def test_gateways_that_refresh_at_once_keep_the_grant(gateway, logged_in):
    wires = [gateway("--mode", "host") for _ in range(3)]
    for wire in wires:
        wire.said("far__era")
    for _ in range(2):
        wires[0].said("far__expire")
        calls = [(wire, wire.start("tools/call", name="far__era")) for wire in wires * 2]
        assert {text_of(wire.reply(number)["result"]) for wire, number in calls} == {"2025-11-25"}


def test_a_revoked_login_says_how_to_log_in_and_a_new_one_reaches_the_gateway(
    user, gateway, logged_in
):
    wire = gateway("--mode", "host")
    wire.said("far__expire", everything=True)
    assert "toolgate server login far" in wire.refusal("far__era")
    user.run("server", "login", "far", env={"BROWSER": f"{user.home}/browser %s &"})
    eventually(lambda: not wire.call("far__era").get("isError"))


@pytest.fixture
def scripted(servers):
    """Defines `far`, a server with sessions. `script` may give a reply: status, type, body."""
    started = []

    def start(script):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                session = self.headers["Mcp-Session-Id"] or str(next(sessions))
                hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
                usual = 200, "application/json", reply(asked, result=hello | {"tools": TOOLS})
                status, kind, body = script(asked, session) or usual
                self.send_response(status if "id" in asked else 202)
                self.send_header("Content-Type", kind)
                self.send_header("Mcp-Session-Id", session)
                self.end_headers()
                self.wfile.write(body)

        sessions, server = count(), ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        servers.define("far", url=f"http://127.0.0.1:{server.server_port}")
        started.append(server)

    yield start
    for server in started:
        server.shutdown()
        server.server_close()


def reply(asked, **outcome):
    return json.dumps({"jsonrpc": "2.0", "id": asked.get("id")} | outcome).encode()


@pytest.mark.parametrize(("status", "words"), [(404, "No such issue"), (400, "No browser session")])
def test_a_tools_error_under_an_http_status_is_not_replayed(scripted, gateway, status, words):
    calls = []

    def script(asked, session):
        if asked["method"] != "tools/call":
            return None
        calls.append(asked)
        return status, "application/json", reply(asked, error={"code": -32602, "message": words})

    scripted(script)
    assert words in str(gateway("--mode", "host").last_round("tools/call", name="far__change"))
    assert len(calls) == 1


def test_every_call_that_an_ended_session_refuses_is_sent_again(scripted, gateway):
    both_arrived, ran = threading.Barrier(2), []

    def script(asked, session):
        if asked["method"] != "tools/call":
            return None
        if session == "0":
            time.sleep(0.3 * both_arrived.wait(10))  # one refusal comes well after the other
            return 404, "text/plain", b"Not found"
        ran.append(asked["params"]["name"])
        return None

    scripted(script)
    wire = gateway("--mode", "host")
    calls = [wire.start("tools/call", name=name) for name in ("far__change", "far__look")]
    assert not any(wire.reply(each)["result"].get("isError") for each in calls)
    assert sorted(ran) == ["change", "look"]


@pytest.mark.parametrize(
    ("kind", "frame"), [("application/json", b"%s"), ("text/event-stream", b"data: %s\r\n\r\n")]
)
def test_half_an_emoji_or_a_stray_byte_in_a_body_costs_only_itself(scripted, gateway, kind, frame):
    def script(asked, session):
        body = reply(asked, result={"content": [{"type": "text", "text": "cut \ud83d BYTE rest"}]})
        return (
            (200, kind, frame % body.replace(b"BYTE", b"\xff"))
            if asked["method"] == "tools/call"
            else None
        )

    scripted(script)
    assert gateway("--mode", "host").said("far__look") == "cut \ufffd \ufffd rest"


def test_a_client_secret_is_hidden_like_any_other(user, scripted, servers):
    secret = "s3cr3t-of-the-client"
    refusal = {"code": 1, "message": f"Unknown client {secret}"}
    scripted(lambda asked, session: (200, "application/json", reply(asked, error=refusal)))
    for written in (secret, "${CLIENT_SECRET}"):
        options = [
            "--url",
            servers.entries["far"]["url"],
            "--client-id",
            "me",
            "--client-secret",
            written,
        ]
        said = user.run(
            "server", "add", "new", *options, env={"CLIENT_SECRET": secret}, code=1
        ).stderr
        assert "Unknown client [hidden]" in said
    assert secret not in (user.state / "logs/new.log").read_text()
