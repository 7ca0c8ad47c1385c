"""Gemini CLI's built-in tools. Those that a headless session with --yolo lacks are idle."""

from toolgate.core.tools.built_in import BuiltIn

_TRACKER = {
    f"tracker_{action}": f"Tracker{action.title().replace('_', '')}Tool"
    for action in [
        "create_task",
        "update_task",
        "get_task",
        "list_tasks",
        "add_dependency",
        "visualize",
    ]
}

TABLE = {
    "read_file": BuiltIn("filesystem", "read", 235),
    "write_file": BuiltIn("filesystem", "write", 136),
    "replace": BuiltIn("filesystem", "edit", 379),
    "run_shell_command": BuiltIn("shell", "bash", 521),
    "grep_search": BuiltIn("filesystem", "grep", 342),
    "glob": BuiltIn("filesystem", "find", 250),
    "list_directory": BuiltIn("filesystem", "ls", 191),
    "read_many_files": BuiltIn("filesystem", optional=True),
    "list_background_processes": BuiltIn("shell", "", 99),
    "read_background_output": BuiltIn("shell", "", 190),
    "invoke_agent": BuiltIn("agents", "subagent", 164),
    "google_web_search": BuiltIn("web", "web_search", 147),
    "web_fetch": BuiltIn("web", "web_fetch", 158),
    "write_todos": BuiltIn("planning", "todo", 1283, idle=True),
    "enter_plan_mode": BuiltIn("planning", "", 62),
    "ask_user": BuiltIn("interaction", "ask_user", 420, idle=True),
    "update_topic": BuiltIn("interaction", "", 211),
    "activate_skill": BuiltIn("skills", "skill", 147),
    "list_mcp_resources": BuiltIn("resources", "", 117, idle=True),
    "read_mcp_resource": BuiltIn("resources", "", 116, idle=True),
    "get_internal_docs": BuiltIn("resources", optional=True),
    "exit_plan_mode": BuiltIn("planning", plumbing=True, optional=True),
    "complete_task": BuiltIn("agents", plumbing=True, optional=True),
    **{name: BuiltIn("planning", "todo", optional=True) for name in _TRACKER},
}

# The models before Gemini 3 get other descriptions, and the to-do list.
_EARLIER = {"read_file": 211, "write_file": 127, "replace": 977, "google_web_search": 81}
_EARLIER |= {"web_fetch": 208, "write_todos": 1283}
EARLIER_TABLE = TABLE | {
    name: TABLE[name]._replace(tokens=tokens, idle=False) for name, tokens in _EARLIER.items()
}

# Excluding a built-in tool by its name would also exclude a server's tool of that name.
CLASSES = {name: (own,) for name, own in _TRACKER.items()} | {
    "grep_search": ("GrepTool", "RipGrepTool"),
    "glob": ("GlobTool",),
    "list_directory": ("LSTool",),
    "read_many_files": ("ReadManyFilesTool",),
    "list_background_processes": ("ListBackgroundProcessesTool",),
    "read_background_output": ("ReadBackgroundOutputTool",),
    "invoke_agent": ("AgentTool",),
    "google_web_search": ("WebSearchTool",),
    "web_fetch": ("WebFetchTool",),
    "write_todos": ("WriteTodosTool",),
    "enter_plan_mode": ("EnterPlanModeTool",),
    "ask_user": ("AskUserTool",),
    "update_topic": ("UpdateTopicTool",),
    "activate_skill": ("ActivateSkillTool",),
    "list_mcp_resources": ("ListMcpResourcesTool",),
    "read_mcp_resource": ("ReadMcpResourceTool",),
    "get_internal_docs": ("GetInternalDocsTool",),
}
