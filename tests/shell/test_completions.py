"""Each script in its real shell, typed at in a real terminal."""

import pytest

from tests.terminal import Terminal
from tests.user import ROOT

pytestmark = pytest.mark.external

SCRIPTS = ROOT / "completions"
SHELLS = {
    "bash": (["bash", "--norc"], f"source {SCRIPTS}/toolgate.bash"),
    "zsh": (["zsh", "-f"], f"fpath+=({SCRIPTS}); autoload -U compinit; compinit -u -D"),
    "fish": (["fish", "--no-config", "--private"], f"source {SCRIPTS}/toolgate.fish"),
}
HOSTILE = "odd$(touch pwned)`touch pwned`'; x"
CASES = {
    "discon": "disconnect",
    "off --dry": "off --dry-run",
    "off advis": "off advisor",
    "on advisor github__cr": "on advisor github__create_issue",
    "defer @connector:g": "defer @connector:github",
    "why 天": "why 天气",
    "list --state dem": "list --state demand",
    "list --state=dem": "list --state=demand",
    "--profile=rev": "--profile=review",
    "off advisor --host=cod": "off advisor --host=codex",
    "off advisor --to-profile rev": "off advisor --to-profile review",
    "profile rev": "profile review",
    "--profile rev": "--profile review",
    "--profile review undo --q": "--profile review undo --quiet",
    "all de": "all defer",
    "connect gem": "connect gemini",
    "server ref": "server refresh",
    "server remove no": "server remove notes",
    "import tools.j": "import tools.json",
    "off od": f"off {HOSTILE}",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_and_live_names(user, shell):
    user.know("create_issue", category="connector:github")
    user.know("天气", "advisor", HOSTILE)
    user.run("profile", "review", "--save")
    user.write(user.servers, '[servers.notes]\ncommand = "notes"\n')
    command, load = SHELLS[shell]
    # The function shows what the shell made of the line; completion itself runs the real command.
    echo = 'printf "<%s>" "$*"'
    stand_in = f"toolgate() {{ {echo}; }}"
    if shell == "fish":
        stand_in = f"function toolgate; {echo.replace('$*', '$argv')}; end"
    with Terminal(user, *command, size=(200, 100)) as terminal:
        terminal.type(f"{load}; {stand_in}; toolgate ready\n")
        terminal.wait_for("<ready>")
        for typed, whole in CASES.items():
            terminal.type(f"toolgate {typed}\t\n")
            terminal.wait_for(f"<{whole}>")
    assert not (user.home / "pwned").exists()
