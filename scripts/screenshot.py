"""Makes docs/menu.svg: the menu in tmux, over the real Claude Code, opencode and three servers.

.ci/hosts && .ci/offline python -m scripts.screenshot
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.svg import svg
from tests import node
from tests.hosts.in_place import ClaudeInPlace, OpencodeInPlace
from tests.terminal import Terminal
from tests.user import ROOT, TOOLGATE, User

SERVERS = ("filesystem", "github", "memory")
# The menu opens on Claude Code. Go to a server's tool, and clear the filter that found it.
KEYS = ("/", *"search_nodes", "Enter", "Escape")


def set_up(user: User) -> None:
    user.env = node.environment(user)
    claude, opencode = ClaudeInPlace(user), OpencodeInPlace(user)
    lines, note = node.five_servers(user.home), user.write("project/note.txt", "A note.")
    for host in (claude, opencode):
        host.configure({name: host.entry(*lines[name]) for name in SERVERS})
        user.run("connect", host.name)
    user.run("off", "Workflow", "@scheduling", "memory__delete_*")
    user.run("on", "search_nodes", "WebFetch")
    claude.run(*[claude.read(note)] * 5, *[claude.use("memory", "search_nodes", query="note")] * 2)


def main() -> None:
    with TemporaryDirectory() as home:
        user = User(Path(home))
        set_up(user)
        with Terminal(user, TOOLGATE, size=(118, 34)) as terminal:
            terminal.wait_for("enforced in")
            terminal.press(*KEYS)
            terminal.wait_for("memory__search_nodes")
            (ROOT / "docs/menu.svg").write_text(svg(terminal.screen(colour=True)))


if __name__ == "__main__":
    main()
