import os
import shutil
import signal
import time

import pytest

from tests.core.world import policy_of
from tests.user import ROOT, definition
from toolgate.core.errors import ToolgateError
from toolgate.core.session.loader import run_loader
from toolgate.core.session.session import SessionGate
from toolgate.core.tools.definitions import parse_tool
from toolgate.store import semantic

FETCHED = ROOT / ".hosts/data/toolgate/models"
DEFINITIONS = [
    definition("vet_finder", "Locates veterinarians who treat animals"),
    definition("tax_form", "Fills in a yearly income declaration"),
    definition("tide_table", "When the sea is high and low"),
]
TOOLS = [parse_tool(each, kind="catalog", category="misc") for each in DEFINITIONS]
QUERY = "a doctor for my dog"  # shares no word with any tool


@pytest.fixture
def model():
    model = semantic.Semantic()
    yield model
    if model._child:
        model._child.communicate()


@pytest.fixture
def fetched(user):
    assert FETCHED.exists(), "Run .ci/run first."
    shutil.copytree(FETCHED, semantic.model_dir().parent)


def loaded(session):
    return [tool.name for tool in run_loader(session, "gate_tools", {"query": QUERY}).tools]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(semantic, "find_spec", lambda name: None)
    assert "[semantic]" in semantic.missing()
    with pytest.raises(ToolgateError, match="extra"):
        semantic.fetch_model()


def test_without_the_model_nothing_starts(model, user):
    model.learn(TOOLS)
    assert not model.closeness(QUERY, TOOLS)
    assert model._child is None
    assert not list(user.home.iterdir())


@pytest.mark.external
def test_the_command_finds_by_meaning_only_with_the_key(user, fetched):
    user.know(*DEFINITIONS, category="misc")
    assert user.json("search", QUERY) == []
    user.write(user.config, "semantic = true\n")
    best = user.json("search", QUERY)[0]
    assert (best["name"], best["strong"]) == ("vet_finder", True)


@pytest.mark.external
def test_a_session_answers_by_words_until_the_model_is_ready(model, fetched):
    session = SessionGate(policy_of("semantic = true", TOOLS), loading="describe", meaning=model)
    assert loaded(session) == []
    deadline = time.monotonic() + 60
    while not loaded(session) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert loaded(session) == ["vet_finder"]
    session.follow(policy_of('semantic = true\nuserDisabled = ["vet_finder"]', TOOLS))
    assert "vet_finder" not in loaded(session)
    session.follow(policy_of("", TOOLS))
    assert loaded(session) == []


@pytest.mark.external
def test_vectors_are_cached_and_a_damaged_cache_costs_nothing(user, fetched):
    user.know(*DEFINITIONS, category="misc")
    user.write(user.config, "semantic = true\n")
    first = user.json("search", QUERY)
    [cache] = user.cache.glob("vectors-*")
    written = cache.stat().st_mtime_ns
    assert user.json("search", QUERY) == first
    assert cache.stat().st_mtime_ns == written
    cache.write_text("not a database" * 100)
    assert user.json("search", QUERY) == first


@pytest.mark.external
def test_a_damaged_model_is_reported_and_words_go_on(user, fetched):
    user.know(*DEFINITIONS, category="misc")
    user.write(user.config, "semantic = true\n")
    (semantic.model_dir() / semantic.WEIGHTS).write_text("cut short")
    done = user.run("search", "tides")
    assert "tide_table" in done.stdout
    assert "--fetch-model" in done.stderr


@pytest.mark.external
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_child_that_dies_or_stalls_is_given_up(model, fetched, fate):
    model.learn(TOOLS)
    assert len(model.closeness("\ud800 any\ntext", TOOLS)) == len(TOOLS)
    os.kill(model._child.pid, fate)
    assert not model.closeness(QUERY, TOOLS)
    assert model.problem


@pytest.mark.external
def test_a_forked_process_leaves_its_parents_child_alone(model, fetched):
    model.learn(TOOLS)
    if not (pid := os.fork()):
        os._exit(model._child is not None)
    assert os.waitpid(pid, 0)[1] == 0
    assert model.closeness(QUERY, TOOLS)
