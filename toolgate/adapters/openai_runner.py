"""All that the adapter for the OpenAI Agents SDK takes from the runner's private side.

The SDK has one list for the tools that it sends and those that it runs, and no hook sees the tools
of an agent that another one starts. So the adapter wraps some of the runner's functions. Outside a
gated run, the wrappers change nothing.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from agents import FunctionTool
from agents.run import AgentRunner
from agents.run_internal import run_loop, turn_resolution

from toolgate.adapters.base import require

require("openai-agents", FunctionTool, "_mcp_tool_binding", "_mcp_annotations")

Wrapper = Callable[..., Any]  # takes the original function, and then its arguments


def _wrapping(owner: object, name: str) -> Callable[[Wrapper], None]:
    require("openai-agents", owner, name)

    def install(wrapper: Wrapper) -> None:
        original = getattr(owner, name)

        @wraps(original)
        def wrapped(*args: Any, **options: Any) -> Any:
            return wrapper(original, *args, **options)

        setattr(owner, name, wrapped)

    return install


when_running = _wrapping(AgentRunner, "run")
when_streaming = _wrapping(AgentRunner, "run_streamed")
when_collecting_for_a_request = _wrapping(run_loop, "get_all_tools")
when_collecting_to_resume = _wrapping(turn_resolution, "get_all_tools")
when_reading_an_answer = _wrapping(turn_resolution, "_classify_model_response")
when_looking_for_a_final_output = _wrapping(turn_resolution, "check_for_final_output_from_tools")


def server_of(tool: FunctionTool) -> tuple[str, str]:
    """Return the name of the tool's MCP server and the tool's name there, or two empty names."""
    server, name = (tool._mcp_tool_binding or ("", ""))[:2]
    # A server without a name goes by its command or URL, which may hold a secret.
    return "mcp" if ":" in server else server, name


def is_read_only(tool: FunctionTool) -> bool:
    """Read the private hint, since `mcp_annotations` is too slow to copy for every request."""
    return bool(tool._mcp_annotations and tool._mcp_annotations.read_only_hint)
