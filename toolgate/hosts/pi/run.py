"""`toolgate run pi`."""

from toolgate.hosts.pi.install import extension
from toolgate.hosts.spec import Launch

# These start no session, and must be the first argument.
_COMMANDS = ("install", "remove", "uninstall", "update", "list", "config", "auth", "mcp")


def launch(arguments: list[str]) -> Launch:
    """The extension is named as an argument wherever pi would not find it by itself."""
    if arguments and arguments[0] in _COMMANDS:
        return Launch(arguments)
    installed = extension()
    folder = installed.for_one_run()
    if not folder and {"--no-extensions", "-ne"} & set(arguments):
        folder = installed.folder
    return Launch(["-e", str(folder / "index.js"), *arguments] if folder else arguments)
