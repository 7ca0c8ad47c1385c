"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess

import pytest

from tests.user import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(f"(?s)```{language}\n(.*?)```", (ROOT / "docs" / page).read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_its_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (path or page.name)).read_text())
        anchors = [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings]
        assert not anchor or anchor in anchors, path


@pytest.mark.parametrize("page", ["commands.md", "rules.md", "dotfiles.md"])
def test_the_shell_examples_run(user, page):
    user.know("create_issue", "get_issue", category="connector:github")
    user.know("web_search")
    user.run("profile", "work", "--save")
    script = "\n".join(blocks(page, "sh"))
    assert "toolgate" in script
    subprocess.run(["bash", "-ec", script], env=user.env, check=True)


@pytest.mark.parametrize("page", ["files.md", "rules.md", "search.md", "servers.md"])
def test_the_files_in_the_examples_are_valid(user, page):
    examples = blocks(page, "toml")
    assert examples
    for example in examples:
        user.write(user.servers if page == "servers.md" else user.config, example)
        user.run("status")


def test_the_library_examples_run(capsys):
    exec("\n".join(blocks("library.md", "python")), {})
    assert "Acme" in capsys.readouterr().out
