import json
import resource

import pytest

from tests.stress import loads

CAP = 400 * 2**20
DEEP = "[" * 1_000_000


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))


def test_writers_beside_gateways(user):
    loads.writers_beside_gateways(user, writers=8, gateways=3)


def test_kills_during_writes(user):
    loads.kills_during_writes(user, kills=60)


def test_calls_while_servers_die(user):
    loads.calls_while_servers_die(user, calls=4000, between_kills=1000)


@pytest.mark.parametrize("kind", ["huge", "endless", "deep"])
@pytest.mark.parametrize(
    ("path", "command", "start"),
    [
        (".config/toolgate/tool-gate.toml", "list", "a = "),
        (".local/share/toolgate/servers.toml", "list", "a = "),
        (".codex/config.toml", "connect codex", "a = "),
        (".gemini/settings.json", "connect gemini", '{"mcpServers": '),
        ("tools.json", "import tools.json", ""),
    ],
)
def test_an_outsized_file_is_refused_under_a_memory_cap(user, path, command, start, kind):
    file = user.write(path, start + DEEP)
    if kind == "huge":
        with file.open("ab") as stream:
            stream.truncate(4 * 2**30)
    elif kind == "endless":
        file.unlink()
        file.symlink_to("/dev/zero")
    error = user.run(*command.split(), code=1, installed=True, preexec_fn=cap_memory).stderr
    is_hosts_device = kind == "endless" and command.startswith("connect")
    cause = "too deeply" if kind == "deep" else "not a file" if is_hosts_device else "limit of"
    assert file.name in error and cause in error


def test_a_deep_schema_is_refused(user):
    schema = json.loads('{"items":' * 200 + "{}" + "}" * 200)
    file = user.write("tools.json", json.dumps([{"name": "deep", "inputSchema": schema}]))
    assert (
        "100 levels"
        in user.run("import", file, code=1, installed=True, preexec_fn=cap_memory).stderr
    )


def test_outsized_messages_are_refused_under_a_memory_cap(servers, gateway):
    servers.add("one")
    wire = gateway("--mode", "host", installed=True, preexec_fn=cap_memory)
    head = b'{"jsonrpc":"2.0","id":"%s","method":"tools/call","params":{"name":"one__look",'
    wire.expect("deep")
    wire.write(head % b"deep" + b'"arguments":{"a":' + DEEP.encode() + b"\n")
    assert "too deeply" in wire.reply("deep")["error"]["message"]

    wire.expect("huge")
    wire.write(head % b"huge" + b'"arguments":{"a":"')
    for _ in range(2 * CAP // 2**20):
        wire.write(b"x" * 2**20)
    wire.write(b'"}}}\n')
    assert "limit of 64 MB" in wire.reply("huge")["error"]["message"]
    wire.said("one__look")
