"""A server that is off in pi, and on in one project."""

import json

import pytest

from tests.hosts.in_place import TOOLS, with_worktree
from tests.model import Call, Model
from tests.pi.agent import last_result

pytestmark = pytest.mark.external


@pytest.mark.parametrize("exposure", ["codemode", "deferred"])
def test_a_server_is_neither_heard_of_nor_run_outside_the_project_that_lifts_it(
    pi, user, servers, exposure
):
    entries = {}
    for name in ("my-notes", "other"):
        command, *args = servers.command(name, tools=TOOLS, instructions=f"Advice of {name}.")
        entries[name] = {"command": command, "args": args, "exposure": exposure}
    pi.write("mcp.json", {"mcpServers": entries})
    pi.connect()
    project = user.home / "project"
    tree = with_worktree(user, project)
    user.run("off", "my-notes")
    user.run("on", "my-notes", "--project", cwd=project)

    def converse(folder):
        """The second prompt comes when the servers have connected, and pi has their advice."""
        steps = [Call("codemode", {"code": "return await tools.mcp__my_notes__look({})"})]
        if exposure == "deferred":
            steps = [Call("tool_search", {"query": "tide"}), Call("mcp__my_notes__look")]
        with Model(*steps) as model:
            pi.print(model, "-p", "hi", "again", cwd=folder)
        prompts = [m for m in model.requests[-1]["messages"] if m["role"] == "system"]
        return json.dumps(prompts), last_result(model.requests[-1])

    prompt, result = converse(user.home)
    assert "Advice of other" in prompt and "switched off" in result
    assert "my-notes" not in prompt and "my_notes" not in prompt
    assert not servers.heard("my-notes", "tools/call")
    assert "Advice of my-notes" in converse(tree)[0] and servers.heard("my-notes", "tools/call")
