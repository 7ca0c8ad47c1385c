"""The default rules and the built-in categories."""

FLOOR = ("read", "write", "edit", "bash")
LOADERS = (
    "gate_tools",
    "tool_catalog_search",
    "tool_catalog_load",
    "tool_catalog_unload",
    "gate_read",
    "gate_call",
)

DISABLED = (
    "subagent",
    "subagent_wait",
    "image_gen",
    "image_review",
    "tg_attach",
    "process_thought",
    "generate_summary",
    "clear_history",
    "export_session",
    "import_session",
    "get_thinking_history",
    "get_thinking_status",
    "sequential_think",
    "advisor",
    "skill_manage",
    "@heavy",
    # A model doesn't go looking for a memory that it can't see.
    "!memory_search",
    "!session_search",
    "!recall",
)

PROTECTED = (
    *FLOOR,
    "grep",
    "find",
    "ffgrep",
    "fffind",
    "ls",
    "gate_tools",
    "tool-gate",
    "get_goal",
    "create_goal",
    "update_goal",
    "memory",
)

NAMES = tuple(entry.lstrip("!") for entry in PROTECTED + DISABLED if entry != "@heavy")

# A host's prompt tells the model to use these, and a model doesn't look for what it can't see.
NEVER_HEAVY = ("todo", "ask_user", "skill")

HEAVY_TOKENS = 150
MAX_LOADED_CATEGORIES = 10

# Each built-in category: its description, and the host tools that it holds.
CATEGORIES = {
    "filesystem": (
        "Read, write and find files",
        "read write edit grep find ls glob ffgrep fffind read_file write_file edit_file"
        " list_directory apply_patch",
    ),
    "shell": ("Run commands and processes", "bash powershell shell process run_command"),
    "web": (
        "Search and fetch the web",
        "web_* webfetch websearch fetch_content get_search_content source_check",
    ),
    "code": ("Run and analyse code", "code_* codemode execute_* lsp lsp_* ast_*"),
    "desktop": ("Control the screen, mouse and keyboard", "desktop_* computer* screenshot"),
    "agents": ("Delegate to other agents", "subagent subagent_* advisor"),
    "images": ("Make and review images", "image_*"),
    "memories": ("Remember and recall", "memory memory_* session_search recall"),
    "planning": ("Goals and to-do lists", "get_goal create_goal update_goal todo todo_*"),
    "thinking": (
        "Structured reasoning",
        "process_thought generate_summary clear_history export_session import_session"
        " get_thinking_* sequential_think",
    ),
    "interaction": ("Ask and notify the user", "ask_user"),
    "skills": ("Load and manage skills and plugins", "skill"),
    "scheduling": ("Run work later or repeatedly", "cron_*"),
    "resources": ("Find MCP servers and read their resources", "read_mcp_resource"),
}
OTHER = "other"
COMPUTED = ("heavy", "writes")
NEW = "new"  # computed too, unless the user has a category of that name
