"""One scripted client gets the same answers from a real server directly and through the gateway."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests import node
from tests.gateway.wire import SDK_SERVER, Wire

STATELESS = "2026-07-28"
OLDER = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]
CAPABILITIES = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}}
KINDS = ("elicitation", "sampling", "roots")
ANSWERS = {
    "elicitation/create": {"action": "accept", "content": {"name": "world"}},
    "sampling/createMessage": {
        "role": "assistant",
        "model": "m",
        "content": {"type": "text", "text": "world"},
    },
    "roots/list": {"roots": [{"uri": "file:///project"}]},
}
# Who answered, and how long a list may be kept: the rules can change at any moment.
OWN_KEYS = ("io.modelcontextprotocol/serverInfo", "ttlMs", "cacheScope")


def call(tool, **arguments):
    return "tools/call", {"name": tool, "arguments": arguments, "_meta": {"progressToken": tool}}


def completion(ref, argument, value):
    return "completion/complete", {"ref": ref, "argument": {"name": argument, "value": value}}


LISTS = [(f"{kind}/list", {}) for kind in ("tools", "prompts", "resources", "resources/templates")]
ON_AN_SDK = [
    call("add", a=1, b=2),
    call("add", a="one"),
    *(call("ask_directly", what=kind) for kind in KINDS),
    ("resources/read", {"uri": "note://tea"}),
    ("resources/read", {"uri": "other://tea"}),
    ("prompts/get", {"name": "review", "arguments": {"code": "x"}}),
    ("no/such", {}),
]
SCRIPTS = {
    "python": [*ON_AN_SDK, *map(call, ("era", "draw", "count", "greet", "roots"))],
    "typescript": [
        *ON_AN_SDK,
        *(call("ask", what=kind) for kind in KINDS),
        completion({"type": "ref/resource", "uri": "note://{title}"}, "title", "t"),
    ],
    "everything": [
        call("echo", message="茶"),
        call("get-sum", a=2, b="x"),
        call("get-tiny-image"),
        call("get-annotated-message", messageType="error", includeImage=True),
        call("get-structured-content", location="Chicago"),
        call("get-resource-links", count=2),
        call("trigger-long-running-operation", duration=0.1, steps=2),
        call("trigger-elicitation-request"),
        call("trigger-sampling-request", prompt="Who?"),
        call("get-roots-list"),
        ("resources/read", {"uri": "demo://resource/static/document/features.md"}),
        ("resources/read", {"uri": "demo://nothing"}),
        ("prompts/get", {"name": "args-prompt", "arguments": {"city": "Oslo"}}),
        completion({"type": "ref/prompt", "name": "completable-prompt"}, "department", "E"),
        ("logging/setLevel", {"level": "error"}),
        ("ping", {}),
    ],
}


def command(server):
    if server == "python":
        return [sys.executable, SDK_SERVER, "stdio"]
    everything = node.program("mcp-server-everything")
    script = Path(SDK_SERVER).with_suffix(".mjs")
    return [
        str(node.NODE),
        *([everything] if server == "everything" else [str(script), str(node.MODULES)]),
    ]


def connect(user, version, *args, **options):
    return Wire(
        user,
        *args,
        stateless=version == STATELESS,
        version=version,
        capabilities=CAPABILITIES,
        answer=lambda question: ANSWERS[question["method"]],
        **options,
    )


def comparable(value):
    if isinstance(value, list):
        return list(map(comparable, value))
    if not isinstance(value, dict):
        return value
    kept = {key: comparable(each) for key, each in value.items() if key not in OWN_KEYS}
    if isinstance(kept.get("tools"), list):  # the gateway sorts them, so that prompt caches hold
        kept["tools"].sort(key=lambda tool: tool["name"])
    return {
        key: each
        for key, each in kept.items()
        if (key, each) not in (("_meta", {}), ("description", ""))
    }


def transcript(wire, script):
    """The answer to each request, and then the questions and the progress that came meanwhile."""
    seen = {
        "instructions": wire.hello.get("instructions"),
        "version": wire.hello.get("protocolVersion"),
    }
    try:
        for method, params in [*LISTS, *script]:
            reply = wire.last_round(method, **params)
            seen[f"{method} {params}"] = reply.get("result") or reply.get("error")
    finally:
        wire.close()
    # server-everything asks for roots on a timer too, so how often it does is a matter of luck.
    seen["asked"] = [each.get("params") for each in wire.asked if each["method"] != "roots/list"]
    return comparable(seen | {"progress": wire.told("notifications/progress")})


def without_prefix(seen):
    return json.loads(re.sub(r"\breal__", "", json.dumps(seen)))


def with_prefix(script):
    return json.loads(
        re.sub(r'(, \{"name": |"ref/prompt", "name": )"', r'\1"real__', json.dumps(script))
    )


@pytest.mark.external
@pytest.mark.parametrize(
    ("server", "version"),
    [
        (server, version)
        for server in SCRIPTS
        for version in (STATELESS, *OLDER)
        if (server, version) != ("everything", STATELESS)  # which it can't speak directly
    ],
)
def test_the_answers_are_the_same_but_for_names(user, server, version):
    user.env, line, script = node.environment(user), command(server), SCRIPTS[server]
    direct = transcript(connect(user, version, line=line), script)
    assert direct["asked"] or version != OLDER[0]
    user.run("server", "add", "real", "--", *line)

    alone = connect(user, version, "--mode", "host", "--server", "real")
    assert transcript(alone, script) == direct

    script = [step for step in script if step[0] != "no/such"]  # only a stand-in passes it on
    shared = without_prefix(
        transcript(connect(user, version, "--mode", "host"), with_prefix(script))
    )
    assert shared.pop("instructions").endswith(direct["instructions"])
    assert shared.items() <= direct.items()


@pytest.mark.external
@pytest.mark.parametrize("options", [["--server", "real"], []])
def test_a_task_runs_as_it_does_directly(user, options):
    user.env, line = node.environment(user), command("everything")
    user.run("server", "add", "real", "--", *line)
    through = connect(user, OLDER[0], "--mode", "host", *options)
    wires = {connect(user, OLDER[0], line=line): "", through: "" if options else "real__"}
    research = {"arguments": {"topic": "tea"}, "task": {"ttl": 60_000}}
    tasks = {
        wire: wire.result("tools/call", name=f"{prefix}simulate-research-query", **research)["task"]
        for wire, prefix in wires.items()
    }
    # A client that knows nothing of tasks gets the result too.
    plain = through.start(
        "tools/call", name=f"{wires[through]}simulate-research-query", arguments={"topic": "tea"}
    )
    seen = []
    for wire, task in tasks.items():
        named = {"taskId": task["taskId"]}
        result = wire.result("tasks/result", **named)
        assert result.pop("_meta") == {"io.modelcontextprotocol/related-task": named}
        assert task["taskId"] in [each["taskId"] for each in wire.result("tasks/list")["tasks"]]
        seen.append(
            (
                wire.hello["capabilities"]["tasks"],
                result,
                wire.result("tasks/get", **named)["status"],
            )
        )
    assert seen[0] == seen[1]
    assert through.reply(plain)["result"]["content"] == result["content"]
    for wire in wires:
        wire.process.terminate()  # the server would stay until its tasks expire
        wire.close()
