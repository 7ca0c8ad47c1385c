import pytest

from tests.user import definition


@pytest.fixture
def user(user):
    user.know(
        definition("create_issue", "Open a new issue"),
        definition("delete_issue", "Remove an issue \x1b[31mfor good[/bold]"),
        definition("list_issues", "Every issue of a project. " * 20),
        category="tracker",
    )
    return user


def test_search_shows_what_is_loaded_and_what_is_only_named(user):
    lines = user.run("search", "remove", "a", "ticket").stdout.splitlines()
    assert lines[0].split()[:2] == ["loads", "delete_issue"]
    assert {line.split()[0] for line in lines[1:]} == {"named"}
    assert "\x1b" not in lines[0]
    assert max(map(len, lines)) <= 80


def test_json_gives_the_matches_in_order(user):
    first, *rest = user.json("search", "create_issue")
    assert first.pop("tokens") > 0
    assert first == {
        "name": "create_issue",
        "state": "demand",
        "category": "tracker",
        "score": 1,
        "strong": True,
    }
    assert rest
    assert not any(row["strong"] for row in rest)


def test_a_tool_that_is_off_is_not_found(user):
    user.run("off", "delete_issue")
    assert "delete_issue" not in user.run("search", "delete_issue").stdout


def test_no_match_is_an_answer_and_no_query_a_usage_error(user):
    assert user.json("search", "trombone") == []
    assert "No tool matches" in user.run("search", "trombone").stdout
    assert "QUERY" in user.run("search", " ", code=2).stderr


def test_semantic_without_its_parts_says_so_and_searches_by_words(user):
    user.write(user.config, "semantic = true\n")
    done = user.run("search", "remove a ticket")
    assert "delete_issue" in done.stdout
    assert "Semantic search needs" in done.stderr
    assert not list(user.home.rglob("*.onnx"))
