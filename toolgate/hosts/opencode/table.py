"""opencode's built-in tools. Those that depend on the model, a server or a flag are idle."""

from toolgate.core.tools.built_in import BuiltIn

TABLE = {
    "read": BuiltIn("filesystem", "read", 412),
    "write": BuiltIn("filesystem", "write", 229),
    "edit": BuiltIn("filesystem", "edit", 433),
    "apply_patch": BuiltIn("filesystem", "edit", 330, idle=True),
    "bash": BuiltIn("shell", "bash", 1258),
    "grep": BuiltIn("filesystem", "grep", 258),
    "glob": BuiltIn("filesystem", "find", 239),
    "task": BuiltIn("agents", "subagent", 844),
    "websearch": BuiltIn("web", "web_search", 432, idle=True),
    "webfetch": BuiltIn("web", "web_fetch", 292),
    "todowrite": BuiltIn("planning", "todo", 628),
    "question": BuiltIn("interaction", "ask_user", idle=True),
    "skill": BuiltIn("skills", "skill", 143),
    "lsp": BuiltIn("code", "", 520, idle=True),
    "list_mcp_resources": BuiltIn("resources", "", 82, idle=True),
    "list_mcp_resource_templates": BuiltIn("resources", "", 87, idle=True),
    "read_mcp_resource": BuiltIn("resources", "", 114, idle=True),
    # In code mode, this is the only way to the servers' tools.
    "execute": BuiltIn("code", plumbing=True, optional=True),
    "invalid": BuiltIn("interaction", plumbing=True, optional=True),
    "plan_exit": BuiltIn("planning", plumbing=True, optional=True),
    "StructuredOutput": BuiltIn("interaction", plumbing=True, optional=True),
}
