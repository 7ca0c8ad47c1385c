"""The official SDK on both sides, in all four pairings of a stateless and an older version."""

import asyncio
import sys

import psutil
import pytest
from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult, ListRootsResult, Root

from tests import node
from tests.gateway.wire import SDK_SERVER, eventually
from tests.user import TOOLGATE_MCP

OLD, NEW = "2025-11-25", "2026-07-28"
client_eras = pytest.mark.parametrize("client_era", [OLD, NEW])


def talk(user, era, conversation, *options):
    async def elicit(context, params):
        return ElicitResult(action="accept", content={"name": "world"})

    async def list_roots(context):
        return ListRootsResult(roots=[Root(uri=(user.home / "root").as_uri())])

    async def run():
        gateway = StdioServerParameters(command=TOOLGATE_MCP, args=list(options), env=user.env)
        async with Client(
            gateway,
            mode="legacy" if era == OLD else "auto",
            elicitation_callback=elicit,
            list_roots_callback=list_roots,
            read_timeout_seconds=60,
        ) as client:
            assert client.protocol_version == era
            await conversation(client)

    asyncio.run(run())


def add_sdk_server(user, version):
    """The SDK speaks both versions, so it is told to refuse the other."""
    user.run("server", "add", "sdk", "--", sys.executable, SDK_SERVER, "stdio", version)


async def call(client, tool, progress_callback=None, **arguments):
    target = {"name": tool, "arguments": arguments}
    return await client.call_tool("gate_call", target, progress_callback=progress_callback)


async def said(client, tool, **arguments):
    result = await call(client, tool, **arguments)
    assert not result.is_error, result
    return "\n".join(part.text for part in result.content)


@client_eras
@pytest.mark.parametrize("server_era", [OLD, NEW])
def test_everything_crosses_between_the_eras(user, client_era, server_era):
    add_sdk_server(user, server_era)

    async def conversation(client):
        found = await client.call_tool("gate_tools", {"query": "add"})
        assert "Add before you draw." in found.content[0].text
        assert await said(client, "sdk__era") == server_era
        assert (await call(client, "sdk__add", a=1, b=2)).structured_content == {"total": 3}
        assert (await call(client, "sdk__add", a="one")).is_error
        assert (await call(client, "sdk__draw")).content[0].mime_type == "image/png"

        steps = []

        async def progress(step, total, message):
            steps.append(step)

        await call(client, "sdk__count", progress)
        assert await said(client, "sdk__greet") == "Greeting 1 for world"
        assert (await said(client, "sdk__roots")).endswith("/root")
        assert steps == [0, 1, 2]

        [template] = (await client.list_resource_templates()).resource_templates
        assert template.uri_template == "note://{title}"
        assert (await client.read_resource("note://tea")).contents[0].text == "About tea"
        prompt = await client.get_prompt("sdk__review", {"code": "x"})
        assert prompt.messages[0].content.text == "Review x"

    talk(user, client_era, conversation)


def test_a_stateless_servers_change_reaches_a_stateless_client(user):
    user.run("server", "add", "sdk", "--", sys.executable, SDK_SERVER, "stdio")

    async def conversation(client):
        async with asyncio.timeout(60), client.listen(tools_list_changed=True) as changes:
            await client.call_tool("sdk__grow")
            await anext(aiter(changes))
        assert "sdk__grown" in [tool.name for tool in (await client.list_tools()).tools]

    talk(user, NEW, conversation, "--mode", "host")


@pytest.mark.external
@client_eras
def test_server_everything(user, client_era):
    user.env = node.environment(user)
    user.run("server", "add", "all", "--", node.program("mcp-server-everything"))

    async def conversation(client):
        assert "5" in await said(client, "all__get-sum", a=2, b=3)
        assert "image" in [
            part.type for part in (await call(client, "all__get-tiny-image")).content
        ]
        weather = await call(client, "all__get-structured-content", location="Chicago")
        assert "temperature" in weather.structured_content
        assert "world" in await said(client, "all__trigger-elicitation-request")
        link = (await call(client, "all__get-resource-links", count=1)).content[-1]
        assert (await client.read_resource(link.uri)).contents
        first = (await client.list_resources()).resources[0]
        assert (await client.read_resource(first.uri)).contents[0].text
        assert (await client.get_prompt("all__simple-prompt")).messages

    talk(user, client_era, conversation)


@pytest.mark.external
@client_eras
def test_server_filesystem_works_in_the_clients_roots(user, client_era):
    user.env = node.environment(user)
    file = user.write("root/note.txt", "茶" * 100_000)
    user.run("server", "add", "files", "--", node.program("mcp-server-filesystem"))
    user.run("off", "write_file")

    async def conversation(client):
        assert await said(client, "files__read_text_file", path=str(file)) == file.read_text()
        assert (await call(client, "files__write_file", path=str(file), content="")).is_error
        assert len(file.read_text()) == 100_000

    talk(user, client_era, conversation)


def test_a_call_is_not_begun_again_when_its_server_dies_between_two_rounds(user, gateway):
    add_sdk_server(user, NEW)
    questions = []

    def answer(question):
        questions.append(question)
        for child in psutil.Process(wire.process.pid).children():
            if SDK_SERVER in child.cmdline():
                child.kill()
        eventually(lambda: "signal 9" in user.run("server", "list").stdout)
        return {"action": "accept", "content": {"name": "world"}}

    wire = gateway("--mode", "host", capabilities={"elicitation": {}}, answer=answer)
    assert "Server sdk" in wire.refusal("sdk__greet") and len(questions) == 1


def test_a_tool_switched_off_during_its_question_does_not_run(user, gateway):
    add_sdk_server(user, NEW)
    commands = [("off", "greet"), ("status",)]

    def answer(question):
        user.run(*commands.pop(0))
        return {"action": "accept", "content": {"name": "world"}}

    wire = gateway("--mode", "host", capabilities={"elicitation": {}}, answer=answer)
    assert "switched off" in wire.refusal("sdk__greet")
    user.run("on", "greet")
    assert wire.said("sdk__greet") == "Greeting 1 for world"
