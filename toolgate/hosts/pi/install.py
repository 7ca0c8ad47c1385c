"""Where pi finds toolgate's extension."""

from pathlib import Path

from toolgate.hosts.parts.extension import Extension
from toolgate.hosts.pi.packages import PI
from toolgate.hosts.pi.table import TABLE
from toolgate.hosts.spec import chosen_folder


def agent_folder() -> Path:
    return chosen_folder("PI_CODING_AGENT_DIR", Path.home() / ".pi/agent")


def extension() -> Extension:
    entries = {"index.js": 'export { default } from "./pi/extension/index.js";\n'}
    return Extension(PI, TABLE, agent_folder() / "extensions" / "toolgate", entries)
