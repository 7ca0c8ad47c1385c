import os
import resource
import signal
import subprocess
import sys
import tomllib

import pytest

from tests.user import TOOLGATE
from toolgate.store.live import LivePolicy

WRITTEN = """\
# My rules
version = 1
profile = "work"  # for now
userDisabled = [
    # costly
    "advisor",  # see $NOTES
    "image_gen",  # never
]
disabled = ["subagent"]  # loaded when needed

[modified.work]  # a trial
pinned = ["subagent"]

# Kept by hand
[profiles]
work = ["recall", "subagent"]  # the usual
"quiet one" = { userDisabled = ["@web"] }

[projects."~"]  # everywhere
pinned = ["tg_attach"]
"""


def comments(text):
    return [line[line.index("#") :] for line in text.splitlines() if "#" in line]


@pytest.mark.parametrize(
    "command",
    [
        "off recall",
        "on advisor",
        "on all",
        "defer all",
        "off all --project",
        "protect recall",
        "unprotect grep",
        "profile lean",
        "profile --clear",
        "profile work --save",
        "profile new --save",
        "profile work --delete",
        "reset",
        "reset --project",
    ],
)
def test_comments_and_order_survive(user, command):
    user.write(user.config, WRITTEN)
    user.run(*command.split())
    text = user.config.read_text()
    assert text != WRITTEN
    assert comments(text) == comments(WRITTEN)
    before, after = list(tomllib.loads(WRITTEN)), list(tomllib.loads(text))
    assert [key for key in after if key in before] == [key for key in before if key in after]


def test_only_the_changed_key_changes(user):
    user.write(user.config, WRITTEN)
    user.run("off", "recall")
    assert user.config.read_text() == WRITTEN.replace("# never\n", '# never\n    "recall",\n')


@pytest.mark.parametrize(
    "text",
    [
        'profiles = { a = ["recall"] }\nmodified = {}\nprojects = {}',
        'profiles.a.disabled = ["recall"]\nprojects."/x".pinned = []\nversion = 1',
        '[profiles.a]\n[categories.c]\n[profiles.b]\npinned = ["*"]',
        '[Profiles.A]\nDISABLED = ["recall"]\n[PROJECTS."~"]\nUserDisabled = []',
    ],
)
def test_any_layout_can_be_edited(user, text):
    user.write(user.config, text)
    for command in (
        "profile a",
        "on advisor",
        "off recall --project",
        "profile c --save",
        "profile c",
    ):
        user.run(*command.split())
    assert (user.states()["advisor"], user.states()["recall"]) == ("on", "off")


def test_a_file_as_windows_saves_it_reads_the_same_and_stays_so(user):
    user.write(user.config, WRITTEN)
    clean = user.states()
    typed = WRITTEN.replace("userDisabled", "UserDisabled").replace('"advisor"', '" Advisor "')
    user.write(user.config, "\ufeff" + typed.replace("\n", "\r\n"))
    assert user.states() == clean
    user.run("on", "advisor")
    data = user.config.read_bytes()
    assert data.startswith(b"\xef\xbb\xbf# My rules")
    assert data.count(b"\n") == data.count(b"\r\n")
    assert user.states() == clean | {"advisor": "on"}


def test_a_symlinked_file_stays_a_link_and_keeps_its_mode(user):
    target = user.write("dotfiles/gate.toml", WRITTEN)
    target.chmod(0o640)
    user.config.parent.mkdir(parents=True)
    user.config.symlink_to(os.path.relpath(target, user.config.parent))
    user.run("off", "recall")
    user.run("undo")
    user.run("off", "subagent")
    assert user.config.is_symlink()
    assert "subagent" in tomllib.loads(target.read_text())["userDisabled"]
    assert target.stat().st_mode & 0o777 == 0o640
    assert os.listdir(target.parent) == ["gate.toml"]
    target.chmod(0o444)
    assert "read-only" in user.run("off", "recall", code=1).stderr
    target.unlink()
    assert "which is missing" in user.run("list", code=1).stderr


def test_a_long_list_keeps_its_comments_and_the_rest_when_most_of_it_goes(user):
    names = [f"tool_{n}" for n in range(150)]
    user.know(*names)
    lines = "".join(f'  "{name}",  # about {name}\n' for name in [*names, "advisor"])
    user.write(user.config, f"userDisabled = [\n{lines}]\n")
    user.run("on", *names)
    assert tomllib.loads(user.config.read_text())["userDisabled"] == ["advisor"]
    assert user.config.read_text().count("# about") == 151


@pytest.mark.parametrize("loss", [os.unlink, lambda file: os.truncate(file, 0)])
def test_undo_brings_back_a_file_that_was_removed_or_emptied(user, loss):
    user.run("off", "advisor")
    before = user.config.read_bytes()
    loss(user.config)
    user.run("undo")
    assert user.config.read_bytes() == before
    assert "Undid `off advisor`" in user.run("undo").stdout


def test_twenty_commands_at_once_lose_no_change(user):
    names = {f"tool_{n}" for n in range(20)}
    running = [subprocess.Popen([TOOLGATE, "off", n, "--force", "-q"], env=user.env) for n in names]
    assert [process.wait() for process in running] == [0] * 20
    assert set(tomllib.loads(user.config.read_text())["userDisabled"]) == names


@pytest.mark.parametrize("call", ["os.fsync", "os.replace"])
def test_a_kill_in_the_middle_of_a_write_leaves_the_old_file(user, call):
    user.run("off", "advisor")
    before = user.config.read_bytes()
    program = f"import os; {call} = lambda *_: os.kill(os.getpid(), 9); import toolgate.__main__"
    killed = subprocess.run([sys.executable, "-c", program, "off", "recall"], env=user.env)
    assert killed.returncode == -signal.SIGKILL
    assert user.config.read_bytes() == before
    assert "Undid `off advisor`" in user.run("undo").stdout
    assert os.listdir(user.config.parent) == [user.config.name]


def test_a_full_disk_leaves_the_old_file(user):
    user.write(user.config, WRITTEN)
    done = user.run(
        "off",
        "recall",
        code=1,
        installed=True,
        env={"PYTHONDONTWRITEBYTECODE": "1"},  # Python would leave its own files cut short
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)),
    )
    assert "Can't write" in done.stderr
    assert user.config.read_text() == WRITTEN
    assert not list(user.home.rglob("*.tmp"))


def test_a_read_only_folder_leaves_the_old_file(user):
    user.write(user.config, WRITTEN)
    user.config.parent.chmod(0o555)
    # Root ignores modes unless it gives up the right to.
    plain_user = ["setpriv", "--bounding-set=-dac_override"] * (os.getuid() == 0)
    done = subprocess.run(
        [*plain_user, TOOLGATE, "off", "recall"], env=user.env, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "Can't write ~/.config/toolgate/tool-gate.toml: Permission denied" in done.stderr
    assert user.config.read_text() == WRITTEN
    assert "nothing to undo" in user.run("undo", code=1).stderr


BROKEN = {
    "line 2": 'version = 1\nuserDisabled = ["a" "b"]\n',
    "Did you mean userDisabled": 'userDisabeld = ["a"]',
    "unknown key profiles.a.protected": "[profiles.a]\nprotected = []",
    "Upgrade toolgate": "version = 2\nnewKey = 1",
    "userDisabled: expected a list": 'userDisabled = "a"',
    "pinned[1]": 'pinned = ["a", 2]',
    '"gate" or "catalog"': 'loader = "both"',
    "given again": "pinned = []\nPinned = []",
    "start the folder with": "[projects.api]",
    "is empty": "",
    "UTF-8": "version = 1".encode("utf-16"),
    "nested too deeply": "a = " + "[" * 5000,
    "too deeply": "a." * 200_000 + "a = 1",
    "limit of 1 MB": "#" * 1_100_000,
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_file_is_named_and_never_overwritten_or_ignored(user, message):
    before = user.write(user.config, BROKEN[message]).read_bytes()
    for command in (["list"], ["reset"]):
        done = user.run(*command, code=1)
        assert message in done.stderr
        assert "tool-gate.toml" in done.stderr
    assert user.config.read_bytes() == before
    assert message in LivePolicy("test").rules.error


def test_a_running_gate_keeps_its_last_good_rules(user):
    user.run("off", "advisor")
    live = LivePolicy("test")
    for damage in ("userDisabled = [", "", 'profile = "nope"', None):
        user.config.unlink()
        if damage is not None:
            user.write(user.config, damage)
        assert not live.refresh()
        assert live.problem
        assert live.rules.config.user_disabled == ("advisor",)
    user.write(user.config, 'userDisabled = ["recall"]')
    assert live.refresh()
    assert (live.problem, live.rules.config.user_disabled) == ("", ("recall",))
