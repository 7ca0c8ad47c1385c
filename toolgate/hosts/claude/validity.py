"""Whether Claude Code accepts a settings file. It skips all of one that has a single mistake."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec

from toolgate.core.tools.tool import Json

_MODES = Literal["acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "manual", "plan"]

# The keys whose wrong value costs the whole file, by the type that they need. Claude Code forgives
# a mistake in the others. A dot leads into a table.
_KEYS: dict[Any, str] = {
    str: (
        "attribution.commit attribution.pr statusLine.command"
        " $schema advisorModel agent apiKeyHelper attributionProject autoMemoryDirectory"
        " autoUpdatesChannel awsAuthRefresh awsCredentialExport claudeMd customHeadersHelper"
        " daemonColdStart defaultShell defaultView disableAutoMode disableDeepLinkRegistration"
        " downloadsMirrorUrl feedbackDrafts gcpAuthRefresh language managedSourcesBehavior"
        " minimumVersion model otelHeadersHelper outputStyle parentSettingsBehavior plansDirectory"
        " pluginTrustMessage prUrlTemplate processWrapper proxyAuthHelper requiredMaximumVersion"
        " requiredMinimumVersion timeFormat timeZone tui workflowSizeGuideline"
    ),
    Json: (
        "attribution permissions sandbox statusLine"
        " autoMode env fileSuggestion modelOverrides pluginConfigs remote skillOverrides"
        " spinnerVerbs voice worktree"
    ),
    bool: (
        "sandbox.enabled sandbox.autoAllowBashIfSandboxed sandbox.allowUnsandboxedCommands"
        " agentPushNotifEnabled allowAllClaudeAiMcps allowClaudeInChromeWithManagedMcp"
        " allowManagedHooksOnly allowManagedMcpServersOnly allowManagedPermissionRulesOnly"
        " allowNestedModelAccessUnderForceLogin alwaysThinkingEnabled autoCompactEnabled"
        " autoContinueAtUsageLimit autoDreamEnabled autoMemoryEnabled autoScrollEnabled"
        " autoUploadSessions axScreenReader bashEditDiffEnabled channelsEnabled disableAgentView"
        " disableAllHooks disableArtifact disableBundledSkills disableClaudeAiConnectors"
        " disableCommandPluginSources disableDirectMcpSkills disableMcpEvents disableRemoteControl"
        " disableReplyCheck disableSideloadFlags disableSkillShellExecution"
        " disableWindowsBashCommandSplit disableWorkflows emojiCompletionEnabled"
        " enableAllProjectMcpServers enableArtifact enableWorkflows enforceAvailableModels"
        " fastMode fastModePerSessionOptIn fileCheckpointingEnabled forceRemoteSettingsRefresh"
        " idleCompaction includeCoAuthoredBy includeGitInstructions inputNeededNotifEnabled"
        " isolatePeerMachines precomputeCompactionEnabled prefersReducedMotion"
        " promptSuggestionEnabled remoteControlAtStartup respectGitignore respondToBashCommands"
        " showClearContextOnPlanAccept showMessageTimestamps showThinkingSummaries"
        " showTurnDuration skipAutoPermissionPrompt skipDangerousModePermissionPrompt"
        " skipWebFetchPreflight spinnerTipsEnabled switchModelsOnFlag syncClaudeAiPlugins"
        " syncClaudeAiSkills syntaxHighlightingDisabled terminalProgressBarEnabled"
        " terminalTitleFromRename todoFeatureEnabled useAutoModeDuringPlan verbose voiceEnabled"
        " wheelScrollAccelerationEnabled workflowKeywordTriggerEnabled wslInheritsWindowsSettings"
    ),
    int: ("desktopSessionCleanupPeriodDays skillListingMaxDescChars"),
    float: ("feedbackSurveyRate skillListingBudgetFraction"),
    list[str]: (
        "permissions.additionalDirectories sandbox.excludedCommands"
        " allowedHttpHookUrls availableModels claudeMdExcludes companyAnnouncements"
        " disabledMcpjsonServers enabledMcpjsonServers fallbackModel httpHookAllowedEnvVars"
        " pluginSuggestionMarketplaces"
    ),
    list[Json]: ("allowedChannelPlugins blockedMarketplaces sshConfigs strictKnownMarketplaces"),
    list[Any]: "permissions.allow permissions.ask permissions.deny",
    dict[str, bool | list[str]]: "enabledPlugins",
    Annotated[int, msgspec.Meta(gt=0)]: "cleanupPeriodDays",
    Literal["command"]: "statusLine.type",
    Literal["disable"]: "permissions.disableBypassPermissionsMode",
    _MODES: "permissions.defaultMode",
}
TYPES = {key: kind for kind, keys in _KEYS.items() for key in keys.split()}


def mistake_in(data: bytes) -> str:
    """Say what makes Claude Code skip a file, or return an empty string."""
    try:
        content = msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf").strip() or b"{}")
    except ValueError:
        return "it is not plain JSON, which has no comments or trailing commas"
    for key, value in _values(content):
        try:
            msgspec.convert(value, TYPES.get(key, Any))
        except msgspec.ValidationError:
            return f"the value of {key} is not valid"
    return ""


def _values(content: object, start: str = "") -> Iterator[tuple[str, object]]:
    for key, value in content.items() if isinstance(content, dict) else ():
        yield start + key, value
        if not start:
            yield from _values(value, f"{key}.")
