"""Framing, parsing and routing, on input that no client or server should send."""

import json
import random

from hypothesis import given
from hypothesis import strategies as st

from tests.gateway.wire import text_of
from toolgate.protocol import messages
from toolgate.protocol.framing import Framer, Overlong

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(st.text(), values, max_size=3)
ids = st.integers(-(2**53), 2**53) | st.text("abc-123")


@given(st.lists(st.text("ab{\r", max_size=60).map(str.encode)), st.data())
def test_lines_are_the_same_however_the_stream_is_cut(lines, data):
    stream, framer, found = b"".join(line + b"\n" for line in lines), Framer(10), []
    while stream:
        size = data.draw(st.integers(1, 80))
        found += framer.feed(stream[:size])
        stream = stream[size:]
    shown = [None if isinstance(line, Overlong) else line for line in found]
    assert shown == [line if len(line) <= 10 else None for line in lines]


@given(ids, objects, st.booleans())
def test_a_result_survives_parsing(id, result, ascii):
    line = json.dumps({"jsonrpc": "2.0", "id": id, "result": result}, ensure_ascii=ascii)
    message = messages.parse(line.encode())
    assert (message.id, messages.plain(message.outcome)) == (id, result)


@given(ids, objects, st.permutations(["jsonrpc", "id", "result"]), st.binary(max_size=3), st.data())
def test_a_damaged_result_never_fails_another_call(id, result, order, junk, data):
    parts = {"jsonrpc": "2.0", "id": id, "result": {"x": [result, "DAMAGE"], "id": "decoy"}}
    line = json.dumps({key: parts[key] for key in order}).encode()
    damage = data.draw(st.sampled_from([b'"', b"\\", b"[" * 5000, b"\x01"])) + junk
    message = messages.parse(line.replace(b"DAMAGE", damage))
    assert message is None or message.id in (id, None)


def test_every_request_is_answered_and_none_reaches_an_off_tool(user, servers, gateway):
    servers.add("one", capabilities={"resources": {}, "prompts": {}, "completions": {}})
    user.write(user.config, 'userDisabled = ["one__destroy"]')
    chance = random.Random(7)
    names = ["gate_call", "gate_read", "gate_tools", "one__look", "one__destroy", "destroy", ""]
    keys = ["name", "arguments", "uri", "ref", "_meta", "requestState", "activate", "query"]
    keys += ["progressToken", "level", "inputResponses", "limit", messages.VERSION_KEY]
    methods = ["tools/call"] * 8 + ["tools/list", "prompts/get", "resources/read", "ping"]
    methods += ["completion/complete", "resources/subscribe", "logging/setLevel", "initialize"]

    def value(depth):
        leaf = chance.choice([*names, None, True, -1, 1e99, "toolgate://", "toolgate:0", "\ud800"])
        return chance.choice([leaf, leaf, [leaf], table(depth - 1)]) if depth else leaf

    def table(depth):
        return {key: value(depth) for key in chance.sample(keys, chance.randrange(4))}

    for mode in ("call", "host"):
        wire = gateway("--mode", mode)
        for number in range(1000, 1600):
            params = {"name": chance.choice(names), "arguments": {"name": value(0)}} | table(2)
            wire.write(chance.randbytes(chance.randrange(20)) + b"\n")
            wire.send(method=chance.choice(["notifications/cancelled", "x"]), params=value(1))
            wire.send(id=wire.expect(number), method=chance.choice(methods), params=params)
            assert "could not handle" not in str(wire.reply(number)), params
        assert "look" in text_of(wire.call("one__look"))
    assert {call["params"]["name"] for call in servers.heard("one", "tools/call")} == {"look"}
