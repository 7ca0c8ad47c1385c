"""Gemini CLI's built-in tools."""

from toolgate.core.tools.built_in import BuiltIn

TABLE = {
    "read_file": BuiltIn("filesystem", "read", 200),
    "write_file": BuiltIn("filesystem", "write", 130),
    "replace": BuiltIn("filesystem", "edit", 950),
    "run_shell_command": BuiltIn("shell", "bash", 540),
    "grep_search": BuiltIn("filesystem", "grep", 360),
    "glob": BuiltIn("filesystem", "find", 250),
    "list_directory": BuiltIn("filesystem", "ls", 210),
    "invoke_agent": BuiltIn("agents", "subagent", 170),
    "google_web_search": BuiltIn("web", "web_search", 85),
    "web_fetch": BuiltIn("web", "web_fetch", 200),
    "write_todos": BuiltIn("planning", "todo", 1270),
    "ask_user": BuiltIn("interaction", "ask_user", 420, idle=True),
    "activate_skill": BuiltIn("skills", "skill", 155),
}
