"""A bare JSON-RPC client of the installed gateway, and servers to put behind it."""

import json
import shutil
import subprocess
import sys
import threading
import time
from collections import defaultdict
from itertools import count
from pathlib import Path
from queue import Queue

import psutil
import tomli_w

from tests.user import TOOLGATE_MCP, definition
from tests.warm import Fork

UNRULY = str(Path(__file__).with_name("unruly_server.py"))
SDK_SERVER = str(Path(__file__).with_name("sdk_server.py"))
BROWSER = f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])\n"
PATIENCE = 30
TOOLS = [definition("look", read_only=True), definition("change"), definition("destroy")]


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never came about."
        time.sleep(0.02)
    return found


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def text_of(result):
    return "\n".join(part["text"] for part in result["content"])


class Servers:
    """The user's servers.toml."""

    def __init__(self, user):
        self.user, self.entries = user, {}

    def define(self, name, **entry):
        self.entries[name] = entry
        draft = self.user.write("servers.draft", tomli_w.dumps({"servers": self.entries}))
        self.user.servers.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(self.user.servers)

    def command(self, name, **habits):
        """How to start an unruly server with these habits."""
        file = self.user.write(f"{name}.json", json.dumps({"tools": TOOLS} | habits))
        return [sys.executable, "-S", UNRULY, str(file)]

    def add(self, name, entry=None, **habits):
        command, *args = self.command(name, **habits)
        self.define(name, command=command, args=args, **entry or {})

    def refresh(self):
        """Cache the catalogs, and forget what the servers heard meanwhile."""
        self.user.run("server", "refresh")
        self.forget()

    def cache(self, *args, **options):
        """Cache the catalogs as an earlier session of the same client does, so none is checked."""
        shutil.rmtree(self.user.cache, ignore_errors=True)
        Wire(self.user, *args, **options).close()
        self.forget()

    def forget(self):
        for file in self.user.home.glob("*.heard"):
            file.unlink()

    def heard(self, name, method=None):
        file = self.user.home / f"{name}.heard"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [each for each in map(json.loads, lines) if method in (None, each.get("method"))]

    def pids(self, name):
        return [each["started"] for each in self.heard(name) if "started" in each]


class Wire:
    """`answer` gives the result for a request that the gateway makes of its client.

    With `line`, it is the client of that command instead of the gateway. With `installed`, the
    gateway starts afresh and not as a fork, and takes any option of `subprocess.Popen`.
    """

    def __init__(
        self,
        user,
        *args,
        stateless=False,
        env=None,
        capabilities=None,
        answer=None,
        version="2025-11-25",
        installed=False,
        **popen,
    ):
        self.stateless, self._capabilities, self._answer = stateless, capabilities or {}, answer
        self.news, self.asked, self.last = [], [], None
        self._numbers, self._replies = count(1), defaultdict(Queue)
        self._writing = threading.Lock()
        start = subprocess.Popen if installed or "line" in popen else Fork
        with (user.home / "gateway.stderr").open("a") as errors:
            self.process = start(
                popen.pop("line", [TOOLGATE_MCP, *args]),
                env=user.env | (env or {}),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                **{"cwd": user.home} | popen,
            )
        threading.Thread(target=self._read, daemon=True).start()
        if stateless:
            self.hello = self.result("server/discover")
        else:
            hello = {"protocolVersion": version, "capabilities": self._capabilities}
            self.hello = self.result(
                "initialize", **hello, clientInfo={"name": "wire", "version": "1"}
            )
            self.send(method="notifications/initialized")

    def write(self, data):
        with self._writing:
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def start(self, method, /, **params):
        """Send a request, and give its id."""
        if self.stateless:
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": self._capabilities,
            } | params.get("_meta", {})
        number = self.expect(next(self._numbers))
        self.send(id=number, method=method, params=params)
        return number

    def expect(self, number):
        self._replies[number] = Queue()
        return number

    def reply(self, number):
        reply = self._replies[number].get(timeout=PATIENCE)
        del self._replies[number]
        return reply

    def result(self, method, /, **params):
        reply = self.last_round(method, **params)
        assert "result" in reply, reply
        return reply["result"]

    def last_round(self, method, /, **params):
        """The reply, after answering the questions that a stateless client gets on the way."""
        reply = self.reply(self.start(method, **params))
        while (
            self._answer
            and (result := reply.get("result", {})).get("resultType") == "input_required"
        ):
            questions = result.get("inputRequests", {})
            self.asked += questions.values()
            state = {key: result[key] for key in ("requestState",) if key in result}
            answers = {key: self._answer(question) for key, question in questions.items()}
            reply = self.reply(self.start(method, **params, **state, inputResponses=answers))
        return reply

    def error(self, method, /, **params):
        return self.reply(self.start(method, **params))["error"]

    def names(self):
        return [tool["name"] for tool in self.result("tools/list")["tools"]]

    def call(self, tool, /, **arguments):
        return self.result("tools/call", name=tool, arguments=arguments)

    def said(self, tool, /, **arguments):
        """The text of a call that succeeds."""
        result = self.call(tool, **arguments)
        assert not result.get("isError"), result
        return text_of(result)

    def refusal(self, tool, /, **arguments):
        """The text of a call that fails in a way that the model is shown."""
        result = self.call(tool, **arguments)
        assert result.get("isError"), result
        return text_of(result)

    def told(self, method):
        return [each.get("params") for each in self.news if each["method"] == method]

    def close(self):
        self.process.stdin.close()
        return self.process.wait(PATIENCE)

    def _read(self):
        with self.process.stdout:
            for line in self.process.stdout:
                self.last = message = json.loads(line.decode())
                if isinstance(message, list):
                    self._replies["batch"].put(message)
                elif "method" not in message:
                    self._replies[message["id"]].put(message)
                elif "id" in message:
                    self.asked.append(message)
                    self.send(id=message["id"], result=self._answer(message))
                else:
                    self.news.append(message)
