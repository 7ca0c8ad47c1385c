"""opencode's built-in tools. Those that depend on the model, a server or a flag are idle."""

from toolgate.core.tools.built_in import BuiltIn, BuiltInTable

VERSION_1 = {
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

# The deferred tools are those in the catalog of Code Mode.
VERSION_2 = {
    "read": BuiltIn("filesystem", "read", 215),
    "write": BuiltIn("filesystem", "write", 115),
    "edit": BuiltIn("filesystem", "edit", 328),
    "patch": BuiltIn("filesystem", "edit", 330, idle=True),
    "shell": BuiltIn("shell", "bash", 306),
    "grep": BuiltIn("filesystem", "grep", 235),
    "glob": BuiltIn("filesystem", "find", 137),
    "subagent": BuiltIn("agents", "subagent", 588, formerly="task"),
    "websearch": BuiltIn("web", "web_search", 89),
    "webfetch": BuiltIn("web", "web_fetch", 171),
    "question": BuiltIn("interaction", "ask_user", 322),
    "skill": BuiltIn("skills", "skill", 104),
    "execute": BuiltIn("code", "", 246, plumbing=True),
    "experimental_image_generate": BuiltIn("images", optional=True),  # with some providers' keys
    "opencode_list_mcp_resources": BuiltIn(
        "resources", "", 136, deferred=True, formerly="list_mcp_resources"
    ),
    "opencode_read_mcp_resource": BuiltIn(
        "resources", "", 136, deferred=True, formerly="read_mcp_resource"
    ),
    "opencode_models": BuiltIn("agents", "", 257, deferred=True),
    "opencode_session_move": BuiltIn("planning", "", 129, deferred=True),
    "opencode_session_rename": BuiltIn("planning", "", 99, deferred=True),
    "opencode_worktree_create": BuiltIn("planning", "", 47, deferred=True),
    "opencode_worktree_list": BuiltIn("planning", "", 36, deferred=True),
    "opencode_worktree_remove": BuiltIn("planning", "", 105, deferred=True),
}


def _with_names_of_both(own: BuiltInTable) -> BuiltInTable:
    """Add the other version's tools, so that the same rules and the same plugin serve both."""
    both = VERSION_1 | VERSION_2
    return {name: own.get(name, row._replace(optional=True)) for name, row in both.items()}


TABLE_1, TABLE_2 = _with_names_of_both(VERSION_1), _with_names_of_both(VERSION_2)
