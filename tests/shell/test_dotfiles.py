"""The recipes in docs/dotfiles.md."""

import subprocess

import pytest


@pytest.fixture
def user(user):
    user.write(user.config, '[profiles]\nwork = { userDisabled = ["advisor"] }\nhome = []\n')
    return user


def bash(user, script):
    command = ["bash", "--rcfile", user.home / ".bashrc", "-i", "-c", script]
    options = {"env": user.env, "stdin": subprocess.DEVNULL, "start_new_session": True}
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def test_a_start_up_file_chooses_the_profile_and_writes_nothing(user):
    before = user.config.read_bytes()
    user.write(".bashrc", "export TOOLGATE_PROFILE=work\n")
    assert "advisor: off" in bash(user, "toolgate why advisor")
    assert user.config.read_bytes() == before


@pytest.mark.external
def test_direnv_chooses_the_profile_for_a_folder(user):
    user.write("api/.envrc", "export TOOLGATE_PROFILE=work\n")
    user.write(".bashrc", "")
    shown = bash(
        user, "direnv allow api; direnv exec api toolgate why advisor; toolgate why advisor"
    )
    assert shown.index("advisor: off") < shown.index("advisor: on demand")
