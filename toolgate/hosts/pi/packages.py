"""The category that a pi package's tools have."""

import re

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
