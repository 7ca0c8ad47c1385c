"""Where opencode finds toolgate's plugin."""

import os
from pathlib import Path

from toolgate.core.rules.policy import Policy
from toolgate.hosts.opencode.table import TABLE
from toolgate.hosts.parts.extension import Extension
from toolgate.hosts.plans import Plan, Step, Write
from toolgate.hosts.spec import chosen_folder, skipped_by
from toolgate.store import files, paths

OPENCODE = "opencode"
PURE_VARIABLE = "OPENCODE_PURE"  # does what --pure does
PLUGIN_FOLDER = "plugins/toolgate"

# opencode loads each script directly in its plugins folder, and none of those further down.
_ENTRIES = {
    "../toolgate.js": 'export { Toolgate } from "./toolgate/opencode/extension/plugin.js";\n'
}
_NO_RETRIES = "fetch-retries=0"
_NPMRC = (
    f"# From toolgate, so that opencode starts quickly with no network.\n{_NO_RETRIES}\n".encode()
)


def config_folder() -> Path:
    return chosen_folder("XDG_CONFIG_HOME", Path.home() / ".config") / OPENCODE


class Plugin(Extension):
    """toolgate's plugin for opencode.

    With any plugin, opencode waits at its start for an npm install into its config folder.

    Until that has succeeded once, npm's retries would make each start without a network take over a
    minute. So an .npmrc there turns them off, unless the user has one of their own.
    """

    def __init__(self) -> None:
        super().__init__(OPENCODE, TABLE, config_folder() / PLUGIN_FOLDER, _ENTRIES)
        self._npmrc = config_folder() / ".npmrc"

    def fault(self) -> str:
        return super().fault() or skipped_by(PURE_VARIABLE)

    def plan(self, policy: Policy) -> Plan:
        plan = super().plan(policy)
        if os.path.lexists(self._npmrc):
            return plan
        step = Step("restrict", paths.shown(self._npmrc), (_NO_RETRIES,))
        return Plan([*plan.steps, step], [Write(self._npmrc, None, _NPMRC), *plan.writes])

    def revert(self) -> Plan:
        plan = super().revert()
        if files.read_bytes(self._npmrc) != _NPMRC:
            return plan
        return Plan(plan.steps, [*plan.writes, Write(self._npmrc, _NPMRC, None)])
