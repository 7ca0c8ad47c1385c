"""Codex's built-in tools."""

from toolgate.core.tools.built_in import BuiltIn

TABLE = {
    "exec_command": BuiltIn("shell", "bash", 350),
    "write_stdin": BuiltIn("shell", "bash", 180),
    "exec": BuiltIn("shell", "bash", idle=True),
    "wait": BuiltIn("shell", "bash", idle=True),
    "apply_patch": BuiltIn("filesystem", "edit", idle=True),
    "spawn_agent": BuiltIn("agents", "subagent", 1250),
    "web_search": BuiltIn("web", "web_search", 15),
    "update_plan": BuiltIn("planning", "todo", idle=True),
    "request_user_input": BuiltIn("interaction", "ask_user", 300),
}
