"""Makes docs/menu.svg: the menu in tmux, over five real servers that have had some calls.

.ci/hosts && .ci/offline python -m scripts.screenshot
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.svg import svg
from tests import node
from tests.gateway.wire import Wire
from tests.hosts.agents import Opencode
from tests.terminal import Terminal
from tests.user import ROOT, TOOLGATE, User


def set_up(user: User) -> None:
    host, note = Opencode(user), user.write("note.txt", "A note.")
    lines = node.five_servers(user.home)
    host.configure({name: host.entry(*line) for name, line in lines.items()})
    user.run("connect", "opencode")
    user.run("on", "read_text_file", "list_directory", "search_files", "edit_file", "search_nodes")
    user.run("off", "everything", "move_file", "write_file")
    gateway = Wire(user, "--mode", "host", "--host", "opencode")
    for _ in range(12):
        gateway.said("filesystem__read_text_file", path=str(note))
    for _ in range(4):
        gateway.said("filesystem__list_directory", path=str(user.home))
    gateway.said("memory__search_nodes", query="note")
    gateway.close()


def main() -> None:
    with TemporaryDirectory() as home:
        user = User(Path(home))
        set_up(user)
        with Terminal(user, TOOLGATE, size=(118, 27)) as terminal:
            terminal.wait_for("enforced in")
            terminal.press("z", "j", "Enter", *"j" * 12)
            terminal.wait_for("filesystem__read_text_file")
            (ROOT / "docs/menu.svg").write_text(svg(terminal.screen(colour=True)))


if __name__ == "__main__":
    main()
