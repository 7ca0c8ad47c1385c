import pytest

from tests.model import Model, tool_names

pytestmark = pytest.mark.external


def test_connect_takes_over_the_old_rules_and_disconnect_leaves_pi_as_it_was(pi, user):
    pi.package("mine", 'tool("deploy"); tool("lint");')
    pi.write("config/tool-gate.json", {"userDisabled": ["deploy"]})
    assert "Imported the rules" in pi.connect().stdout
    assert (user.states()["deploy"], user.states()["lint"]) == ("off", "on")

    user.run("on", "deploy")
    assert "already connected" in pi.connect().stdout
    assert user.states()["deploy"] == "on"

    user.run("off", "deploy")
    user.run("disconnect", "pi")
    assert not (pi.folder / "extensions/toolgate").exists()
    with Model() as model:
        pi.print(model, "-p", "hi")
    names = tool_names(model.requests[0])
    assert "deploy" in names and "gate_tools" not in names


def test_connect_leaves_no_empty_store_of_pi_s_and_keeps_the_user_s(pi):
    mine = pi.write("auth.json", {})
    before = set(pi.folder.iterdir())
    pi.connect()
    assert set(pi.folder.iterdir()) == before | {pi.folder / "extensions"}
    assert mine.read_text() == "{}"


def test_connect_stops_where_another_extension_has_the_loader(pi):
    pi.package("rival", 'tool("gate_tools");')
    advice = " ".join(pi.connect(code=1).stderr.split())
    assert "rival" in advice and "pi config" in advice
    assert not (pi.folder / "extensions/toolgate").exists()
