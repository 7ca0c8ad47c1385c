"""pi's built-in tools, and those of its well-known packages."""

from toolgate.core.tools.built_in import BuiltIn

TABLE = {
    "read": BuiltIn("filesystem", "read", 150),
    "write": BuiltIn("filesystem", "write", 90),
    "edit": BuiltIn("filesystem", "edit", 250),
    "bash": BuiltIn("shell", "bash", 120),
    "grep": BuiltIn("filesystem", "grep", idle=True),
    "find": BuiltIn("filesystem", "find", idle=True),
    "ls": BuiltIn("filesystem", "ls", idle=True),
    "tool_search": BuiltIn("resources", plumbing=True, optional=True),
    "powershell": BuiltIn("shell", optional=True),
    "codemode": BuiltIn("code", optional=True),
    "list_mcp_resources": BuiltIn("resources", optional=True),
    "list_mcp_resource_templates": BuiltIn("resources", optional=True),
    "read_mcp_resource": BuiltIn("resources", optional=True),
    "subagent": BuiltIn("agents", "subagent", optional=True),
    "contact_supervisor": BuiltIn("agents", optional=True),
    "web_search": BuiltIn("web", "web_search", optional=True),
    "fetch_content": BuiltIn("web", "web_fetch", optional=True),
    "todo": BuiltIn("planning", "todo", optional=True),
    "ask_user": BuiltIn("interaction", "ask_user", optional=True),
    "ask_user_question": BuiltIn("interaction", "ask_user", optional=True),
    "question": BuiltIn("interaction", "ask_user", optional=True),
}
