import msgspec
from msgspec.structs import replace

from tests.user import definition
from toolgate.core.tools.naming import server_tool
from toolgate.core.tools.tool import Tool
from toolgate.store.tool_files import LazyTool


def test_a_lazy_tool_reads_copies_and_encodes_like_the_tool():
    for tool in server_tool("notes", definition("look")), Tool("bare"):
        lazy = msgspec.json.decode(msgspec.json.encode(tool), type=LazyTool)
        for each in lazy, replace(lazy, idle=False):
            assert (each.parameters, each.definition()) == (tool.parameters, tool.definition())
            assert msgspec.json.decode(msgspec.json.encode(each), type=Tool) == tool
        assert replace(lazy, parameters={"type": "object"}).parameters == {"type": "object"}
