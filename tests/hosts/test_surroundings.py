"""Machines that differ from a plain Linux one, and files that are not what they seem."""

import os
import socket
import sys
import unicodedata

import pytest

from tests import node
from tests.hosts.agents import AGENTS
from tests.hosts.hooked import HookedCodex, HookedGemini
from tests.user import BIN
from toolgate.core.rules.config import parse_config
from toolgate.core.tools.tool import Tool
from toolgate.hosts.parts.endpoint import CaptureServer
from toolgate.store import programs, reports
from toolgate.store.places import find_place, project_key


@pytest.mark.parametrize("kind", [HookedCodex, HookedGemini])
def test_a_hook_keeps_the_rules_while_their_file_is_away(user, kind):
    host = kind(user)
    host.connect()
    user.run("off", "--force", "notes__change")
    away = user.config.rename(user.home / "away")
    assert "switched notes__change off" in host.hook(host.event("notes", "change"))
    assert not host.hook(host.event("notes", "look"))

    user.write(user.config, away.read_text().replace("notes__change", "notes__look"))
    assert not host.hook(host.event("notes", "change"))
    user.config.unlink()
    assert host.hook(host.event("notes", "look"))


def test_no_command_takes_a_lost_file_for_the_defaults(user):
    host = HookedCodex(user)
    host.connect()
    user.run("off", "subagent")
    user.write(user.config, user.config.read_text() + "# Added by hand.\n")
    assert host.hook({"tool_name": host.subagent})
    rules, settings = user.config.read_text(), (user.home / host.path).read_text()
    user.config.unlink()
    for line in ("status", "list", "off @web", "reset", "edit", "connect codex", "run codex"):
        assert "is gone" in user.run(*line.split(), code=1).stderr
    assert not user.config.exists() and (user.home / host.path).read_text() == settings
    assert "is gone" in user.json("connect", "codex", code=1)["error"]
    assert "Now off" not in user.run("undo").stdout
    assert user.config.read_text() == rules


@pytest.mark.external
def test_a_trial_run_starts_what_a_version_managers_shims_would(user):
    """The manager, like the real ones, finds its programs through the home folder."""
    for name, program in (("node", node.NODE), ("gemini", node.program("gemini"))):
        installed = user.home / ".asdf/installs" / name / name
        installed.parent.mkdir(parents=True)
        installed.symlink_to(program)
        shim = f'#!/bin/sh\nexec "$HOME/.asdf/installs/{name}/{name}" "$@"\n'
        user.write(f".asdf/shims/{name}", shim).chmod(0o755)
    user.write(".asdf/bin/asdf", '#!/bin/sh\necho "$HOME/.asdf/installs/$2/$2"\n').chmod(0o755)
    found = user.json("scan", "gemini", env={"PATH": f"{user.home}/.asdf/shims:{BIN}:/bin"})
    assert found["obstacle"] is None


@pytest.mark.parametrize("platform", ["darwin", "linux"])
def test_macos_finds_a_project_in_any_letter_case(user, monkeypatch, platform):
    folder = user.write(unicodedata.normalize("NFD", "Code/Café/.git/HEAD"), "").parents[1]
    config = parse_config({"projects": {"~/code/café": {"userDisabled": ["x"]}}})
    tool, matches = Tool("x", folders=(str(user.home / "code/café"),)), platform == "darwin"
    monkeypatch.setattr(sys, "platform", platform)
    place = find_place(config, folder / "src")
    assert bool(place.projects) == reports.is_in(tool, folder) == matches and not place.unlinked
    assert (project_key(config, folder) == "~/code/café") == matches
    (user.home / "code/café").mkdir(parents=True)  # so this volume does tell them apart
    assert not find_place(config, folder).projects


def test_a_trial_runs_endpoint_looks_up_no_name(monkeypatch):
    for name in ("getfqdn", "gethostbyaddr"):
        monkeypatch.setattr(socket, name, lambda *_: pytest.fail("That is slow on macOS."))
    with CaptureServer({}, bool) as endpoint:
        assert endpoint.url.startswith("http://127.0.0.1:")


def test_a_program_without_a_script_is_known_where_there_is_no_proc(monkeypatch):
    exists = os.path.exists
    monkeypatch.setattr(os.path, "exists", lambda p: "/proc" not in os.fsdecode(p) and exists(p))
    assert programs.exists(programs.register(None))
    monkeypatch.setattr(os, "getpid", lambda: 2**22 + 1)
    assert not programs.exists(programs.register(None))


def test_a_git_folder_without_a_head_is_no_repository(user):
    (user.home / "work/.git").mkdir(parents=True)
    folder = user.write("work/notes/file", "").parent
    user.run("off", "subagent", "--project", cwd=folder)
    assert user.json("status", cwd=folder)["project"] == "~/work/notes"


@pytest.mark.parametrize("name", AGENTS)
def test_scan_names_a_broken_config_and_does_not_recommend_connect(user, name):
    user.write(AGENTS[name].path, "{ broken")
    found = user.json("scan", name)
    assert os.path.basename(AGENTS[name].path) in found["obstacle"] and not found["suggestions"]
