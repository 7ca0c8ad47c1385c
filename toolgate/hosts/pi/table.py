"""pi's built-in tools, those of its well-known packages, and the category of a package's tools.

A package's tool counts only once pi has reported it.
"""

import re

from toolgate.core.tools.built_in import BuiltIn

TABLE = {
    "read": BuiltIn("filesystem", "read", 152),
    "write": BuiltIn("filesystem", "write", 89),
    "edit": BuiltIn("filesystem", "edit", 244),
    "bash": BuiltIn("shell", "bash", 114),
    "powershell": BuiltIn("shell", "", 116, idle=True),
    "grep": BuiltIn("filesystem", "grep", 242, idle=True),
    "find": BuiltIn("filesystem", "find", 149, idle=True),
    "ls": BuiltIn("filesystem", "ls", 99, idle=True),
    "codemode": BuiltIn("code", optional=True),
    "tool_search": BuiltIn("resources", plumbing=True, optional=True),
    "list_mcp_resources": BuiltIn("resources", optional=True),
    "list_mcp_resource_templates": BuiltIn("resources", optional=True),
    "read_mcp_resource": BuiltIn("resources", optional=True),
    # pi-subagents
    "subagent": BuiltIn("agents", "subagent", optional=True),
    "subagent_launch": BuiltIn("agents", "subagent", optional=True),
    "subagents_enable": BuiltIn("agents", optional=True),
    "subagent_supervisor": BuiltIn("agents", optional=True),
    "contact_supervisor": BuiltIn("agents", optional=True),
    "bg_wait": BuiltIn("agents", optional=True),
    # pi-web-access
    "web_search": BuiltIn("web", "web_search", optional=True),
    "source_check": BuiltIn("web", optional=True),
    "fetch_content": BuiltIn("web", "web_fetch", optional=True),
    "get_search_content": BuiltIn("web", optional=True),
    "web_enable": BuiltIn("web", optional=True),
    # pi-processes
    "process": BuiltIn("shell", optional=True),
    # pi's example extensions, and the packages that follow them
    "todo": BuiltIn("planning", "todo", optional=True),
    "ask_user": BuiltIn("interaction", "ask_user", optional=True),
    "ask_user_question": BuiltIn("interaction", "ask_user", optional=True),
    "question": BuiltIn("interaction", "ask_user", optional=True),
    "questionnaire": BuiltIn("interaction", "ask_user", optional=True),
}


PI = "pi"
LOOSE = "extensions"

_NOT_PACKAGES = {"builtin": PI, "auto": LOOSE, "local": LOOSE, "cli": LOOSE, "sdk": LOOSE}


def package_name(source: str) -> str:
    """`pi-web-access` for `npm:pi-web-access@1.2`, so that rules outlast a version or a move."""
    source = source.strip()
    if source.casefold() in _NOT_PACKAGES:
        return _NOT_PACKAGES[source.casefold()]
    if re.match(r"(?i)(npm|git|https?|ssh):", source):
        # An @ starts a version, unless it starts a scope or ends the user of an address.
        source = re.sub(r"(?<![:/])@[^:@]*$", "", re.sub(r"\bgit@", "", source))
    last = re.split("[/:]", source.rstrip("/"))[-1]
    return re.sub(r"[^\w.-]", "_", re.sub(r"\.(git|[cm]?[jt]s)$", "", last)) or LOOSE
