"""Claude Code's built-in tools. Those that a plain headless session lacks are idle."""

from toolgate.core.tools.built_in import BuiltIn

LOADER_PREFIX = "mcp__toolgate__"
SEARCH = "ToolSearch"
SEARCH_VARIABLE = "ENABLE_TOOL_SEARCH"
# The provider runs this tool. No deny rule reaches it, and only the variable switches it off.
ADVISOR = "advisor"
NO_ADVISOR = "CLAUDE_CODE_DISABLE_ADVISOR_TOOL"

# Tools that depend on the account, the surface or a feature flag, by their category.
_OCCASIONAL = {
    "agents": (
        "OtherAgentsCheck SendFile FetchInboxMessage ThreadsReadMessages ThreadsSendMessage"
        " SendToProject SendToProjectContext"
    ),
    "code": "LSP CodeHost GitStatusCheck DesignSync",
    "interaction": (
        "PushNotification ReadNotifications SendUserMessage SendUserFile MarkChapter Artifact"
        " ArtifactCheck ArtifactComments ArtifactData ShowOnboardingRolePicker"
        " ShareOnboardingGuide OfferChromeSetup ReadWidgetContext read_app_message"
    ),
    "memories": "memory_list memory_read memory_write Projects",
    "planning": "GetGoal SetGoal PauseGoal ProposeGoal",
    "resources": (
        "ListConnectors SearchMcpRegistry SuggestConnectors McpEvents"
        " McpTaskResumePolling McpTaskShowQuestion WaitForMcpServers RefreshMcpTools"
    ),
    "skills": (
        "ListSkills SearchSkills SuggestSkills ListPlugins SearchPlugins SuggestPluginInstall"
        " SavePlugin PublishPlugin propose_skills"
    ),
}
_TO_DO = "TodoWrite TaskCreate TaskGet TaskList TaskUpdate"
_ENDINGS = "StructuredOutput EndConversation NoReplyNeeded WrapUp Yield"

TABLE = {
    "Read": BuiltIn("filesystem", "read", 502),
    "Write": BuiltIn("filesystem", "write", 146),
    "Edit": BuiltIn("filesystem", "edit", 220),
    "Bash": BuiltIn("shell", "bash", 957),
    "Grep": BuiltIn("filesystem", "grep", idle=True),
    "Glob": BuiltIn("filesystem", "find", idle=True),
    "PowerShell": BuiltIn("shell", optional=True),
    "Monitor": BuiltIn("shell", "", 1845, deferred=True),
    "TaskStop": BuiltIn("shell", "", 186, deferred=True),
    "NotebookEdit": BuiltIn("code", "", 389, deferred=True),
    "EnterWorktree": BuiltIn("code", "", 906, deferred=True),
    "ExitWorktree": BuiltIn("code", "", 668, deferred=True),
    "Agent": BuiltIn("agents", "subagent", 1184),
    "Workflow": BuiltIn("agents", "subagent", 1322),
    "RemoteTrigger": BuiltIn("agents", "subagent", optional=True),
    "ListAgents": BuiltIn("agents", "", 440),
    "SendMessage": BuiltIn("agents", "", 1434, deferred=True),
    ADVISOR: BuiltIn("agents", idle=True, deferred=True),
    "WebSearch": BuiltIn("web", "web_search", 195, deferred=True),
    "WebFetch": BuiltIn("web", "web_fetch", 252, deferred=True),
    "AskUserQuestion": BuiltIn("interaction", "ask_user", 960, idle=True),
    "ReportFindings": BuiltIn("interaction", "", 551),
    "Skill": BuiltIn("skills", "skill", 401),
    "ScheduleWakeup": BuiltIn("scheduling", "", 1078),
    "CronCreate": BuiltIn("scheduling", "", 1226, deferred=True),
    "CronDelete": BuiltIn("scheduling", "", 97, deferred=True),
    "CronList": BuiltIn("scheduling", "", 65, deferred=True),
    "ListMcpResourcesTool": BuiltIn("resources", "", 141, idle=True, deferred=True),
    "ReadMcpResourceTool": BuiltIn("resources", "", 135, idle=True, deferred=True),
    "ReadMcpResourceDirTool": BuiltIn("resources", "", 203, idle=True, deferred=True),
    "McpTaskCheck": BuiltIn("resources", deferred=True, optional=True),
    "EnterPlanMode": BuiltIn("planning", deferred=True, optional=True),
    "ExitPlanMode": BuiltIn("planning", deferred=True, plumbing=True, optional=True),
    SEARCH: BuiltIn("resources", "", 340, plumbing=True),
    "DeferredToolPlaceholder": BuiltIn("resources", "", 40, plumbing=True),
    **{name: BuiltIn("planning", "todo", optional=True) for name in _TO_DO.split()},
    **{name: BuiltIn("interaction", plumbing=True, optional=True) for name in _ENDINGS.split()},
    **{
        name: BuiltIn(group, optional=True)
        for group, names in _OCCASIONAL.items()
        for name in names.split()
    },
}


def allows_search(setting: str) -> bool:
    """With "auto", Claude Code may send every deferred tool, so its search can't be relied on."""
    return not setting.strip().lower().startswith(("false", "0", "no", "off", "auto"))
