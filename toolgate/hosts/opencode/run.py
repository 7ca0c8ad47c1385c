"""`toolgate run opencode`."""

import json
import os
from pathlib import Path

from toolgate.core.errors import ToolgateError
from toolgate.hosts.files.documents import Document
from toolgate.hosts.files.values import list_at
from toolgate.hosts.opencode.install import PURE_VARIABLE, Plugin
from toolgate.hosts.spec import Launch, skipped_by

_CONTENT = "OPENCODE_CONFIG_CONTENT"


def launch(arguments: list[str]) -> Launch:
    """The plugin joins whatever settings the user passes in the same variable."""
    if {"--pure", "--pure=true"} & set(arguments) or skipped_by(PURE_VARIABLE):
        raise ToolgateError(
            f"With --pure or {PURE_VARIABLE}, opencode loads no plugin, so nothing would be gated."
        )
    folder = Plugin().for_one_run()
    if folder is None:
        return Launch(arguments)
    given = Document(Path(_CONTENT), os.environb.get(_CONTENT.encode()) or None).content
    entry = folder.with_name("toolgate.js").as_uri()
    plugins = [*(each for each in list_at(given, "plugin") if each != entry), entry]
    return Launch(arguments, {_CONTENT: json.dumps(given | {"plugin": plugins})})
