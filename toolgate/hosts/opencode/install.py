"""Where opencode finds toolgate's plugin."""

from pathlib import Path

from toolgate.hosts.base import chosen_folder
from toolgate.hosts.extension.installer import Extension
from toolgate.hosts.opencode.table import TABLE

OPENCODE = "opencode"
PLUGIN_FOLDER = "plugins/toolgate"

# opencode loads each script directly in its plugins folder, and none of those further down.
_ENTRIES = {
    "../toolgate.js": 'export { Toolgate } from "./toolgate/opencode/extension/plugin.js";\n'
}


def config_folder() -> Path:
    return chosen_folder("XDG_CONFIG_HOME", Path.home() / ".config") / OPENCODE


def plugin() -> Extension:
    return Extension(OPENCODE, TABLE, config_folder() / PLUGIN_FOLDER, _ENTRIES)
