"""Skills and subagents in the real hosts."""

import json
import re
import subprocess

import pytest

from tests import node
from tests.gateway.wire import eventually
from tests.hosts.claude_session import interactive
from tests.hosts.hooked import HookedCodex, HookedGemini, run_with
from tests.hosts.in_place import ClaudeInPlace
from tests.hosts.opencodes import Installed, Kilo, Opencode2
from tests.hosts.shelf import AGENTS, SKILLS, assert_close, parts_of, size, stock, write_skill
from tests.hosts.test_claude_holds import managed
from tests.model import Call, Model
from tests.pi.agent import Setup, last_result
from tests.user import TOOLGATE

pytestmark = pytest.mark.external

OFF_SKILL, USED_SKILL, LOCAL_SKILL = SKILLS[0], SKILLS[1], SKILLS[-1]
OFF_AGENT, USED_AGENT = AGENTS[:2]
REFUSED = "off in toolgate"
INSTRUCTIONS = "Notes are kept by day. " + "Look before you change one of them. " * 20
TOLD = r"(Notes are kept by day.*one of them\.)"
TAGGED = r"<available_skills>\n(.*)</available_skills>"


def shorten(user, folder, *off):
    user.run("defer", "skill:*", "agent:*", cwd=folder)
    return user.run("off", *off, cwd=folder).stdout


def check_lists(request, *gone):
    text = json.dumps(request)
    assert all(name in text for name in SKILLS[1:])
    assert not [each for each in ("About ", "oddness", "no entry", *gone) if each in text]


def check_parts(user, host, folder, before, after, **patterns):
    """Check both what `status` works out and what `scan` measures."""
    status = user.json("status", cwd=folder)["byHost"][host]
    found = user.json("scan", host, cwd=folder)
    print(host, "bytes:", size(before), size(after))
    for reported in (status["parts"], found["parts"]):
        assert_close(reported, "ungated", parts_of(before, **patterns))
        assert_close(reported, "sent", parts_of(after, **patterns))
    stats = user.json("stats", "--host", host, cwd=folder)
    return {row["name"]: row["calls"] for row in stats["skills"] + stats["agents"] if row["calls"]}


def test_claude_code(user, servers):
    claude, user.env = ClaudeInPlace(user), node.environment(user)
    claude.configure({"notes": claude.entry(*servers.command("notes", instructions=INSTRUCTIONS))})
    stock(user, ".claude/skills", ".claude/agents", ".claude/skills")
    user.write("project/CLAUDE.md", "Keep every change small. " * 200)
    ran = user.home / "ran"
    hook = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]}
    user.write(".claude/skills/kit/.claude-plugin/plugin.json", '{"name": "kit"}')
    user.write(".claude/skills/kit/hooks/hooks.json", json.dumps({"hooks": hook}))
    write_skill(user, ".claude/skills/kit/skills", "pack")
    user.write(
        ".claude/skills/folder/SKILL.md", "---\nname: alias\ndescription: x\n---\nBody of it."
    )
    [before] = claude.run()
    ran.unlink()  # the plugin's hook runs in a session, and must not in a trial
    user.run("connect", "claude", cwd=claude.folder)
    assert not ran.exists()
    listed = {row["name"] for row in user.json("list", "skill:*", "agent:*", cwd=claude.folder)}
    assert listed >= {"skill:kit:pack", f"skill:{LOCAL_SKILL}", "skill:simplify", "agent:Explore"}

    off = OFF_SKILL, "kit:pack", "simplify", "skill:folder", OFF_AGENT, "general-purpose"
    assert "saves an estimated" in shorten(user, claude.folder, *off)
    task = {"description": "x", "prompt": "Go.", "run_in_background": False}
    refused = [Call("Skill", {"skill": name}) for name in (f"/{OFF_SKILL}", "kit:pack", "simplify")]
    refused += [Call("Agent", task | {"subagent_type": OFF_AGENT.upper()}), Call("Agent", task)]
    first, *answers, by_alias, _, used, inner, inner_refused, _ = claude.run(
        *refused,
        Call("Skill", {"skill": "alias"}),
        Call("Skill", {"skill": "pack"}),
        Call("Skill", {"skill": USED_SKILL}),
        Call("Agent", task | {"subagent_type": USED_AGENT}),
        Call("Skill", {"skill": OFF_SKILL}),
        "Done.",
        args=["--allowedTools", "Skill"],
    )
    assert size(first) <= size(before) / 2
    for request in (first, inner):
        check_lists(request, OFF_SKILL, "kit:pack", "- simplify", OFF_AGENT)
    assert f"- {USED_AGENT}\\n" in json.dumps(first)
    assert all(REFUSED in claude.last_result(each) for each in (*answers, inner_refused))
    assert "skill folder off" in json.dumps(by_alias)
    assert json.dumps(used).count("Body of") == 1 and f"Body of {USED_SKILL}" in json.dumps(used)
    patterns = {
        "skills": r"with the Skill tool:\n\n(.*?)\n\n",
        "agents": r"for the Agent tool:\n(.*?)\n\nWhen you launch",
        "in_prompt": r"before calling them:\n(.*?)\n\n",
    }
    calls = check_parts(user, "claude", claude.folder, before, first, instructions=TOLD, **patterns)
    assert calls == {f"skill:{USED_SKILL}": 1, f"agent:{USED_AGENT}": 1}


def test_claude_code_under_managed_settings(user):
    claude = ClaudeInPlace(user)
    claude.configure({})
    stock(user, ".claude/skills", ".claude/agents", ".claude/skills")
    claude.connect()
    claude.run()  # no trial run is made under managed settings, but any session reports the lists
    under = managed(user, {"verbose": False})
    for words in (["defer", "skill:*"], ["off", OFF_SKILL, OFF_AGENT]):
        subprocess.check_output([*under, TOOLGATE, *words], env=user.env, cwd=claude.folder)
    task = {"description": "x", "prompt": "Go.", "subagent_type": OFF_AGENT}
    first, *refused = claude.run(
        Call("Skill", {"skill": OFF_SKILL}), Call("Agent", task), through=under
    )
    assert f"- {USED_SKILL}\\n" in json.dumps(first) and f"- {OFF_AGENT}: " in json.dumps(first)
    assert all(REFUSED in claude.last_result(each) for each in refused)


@pytest.mark.parametrize("version", [Installed, Opencode2], ids=["1", "2"])
def test_opencode(user, version):
    host, is_2 = version(user), version is Opencode2
    host.configure({})
    stock(user, ".agents/skills", ".config/opencode/agents", ".agents/skills", "mode: subagent\n")
    user.write("bin/rg", "#!/bin/sh\n").chmod(0o755)  # version 1 lists a skill's files with it
    [before] = host.run()
    user.run("connect", "opencode", cwd=host.folder)
    bundled = "skill:report" if is_2 else "skill:customize-opencode"
    shorten(user, host.folder, OFF_SKILL, OFF_AGENT, bundled, "agent:explore")

    def skill(name):
        return Call("skill", {"id" if is_2 else "name": name})

    def delegate(name):
        which = {"agent" if is_2 else "subagent_type": name}
        return Call(host.subagent, {"description": "x", "prompt": "Go."} | which)

    def switch_skills_off(request):
        said.append(user.run("off", "skill", cwd=host.folder).stdout)
        return host.read(user.write("project/note", "A note."))

    said = []
    first, loaded, *refused, used, inner, inner_refused, _, last = host.run(
        host.load(host.subagent),
        skill(OFF_SKILL),
        delegate(OFF_AGENT),
        skill(USED_SKILL),
        delegate(USED_AGENT),
        skill(OFF_SKILL),
        "Done.",
        switch_skills_off,
    )
    assert size(first) <= size(before) / 2
    for request in (first, loaded, inner):
        check_lists(request, OFF_SKILL, OFF_AGENT, "- explore", f">{bundled[6:]}<")
    assert f"- {USED_AGENT}" in json.dumps(loaded["tools"])
    assert all(REFUSED in host.last_result(each) for each in (*refused, inner_refused))
    assert f"Body of {USED_SKILL}" in host.last_result(used)
    saved = int(re.search(r"saves an estimated ([\d,]+)", said[0])[1].replace(",", ""))
    assert saved > 2 * len(SKILLS) + 300  # the tool alone has about 150
    assert LOCAL_SKILL not in json.dumps(last) and "available_skills" not in json.dumps(last)
    user.run("undo")
    patterns = {
        "skills": TAGGED,
        "agents": r"\nAvailable (?:agent types|subagents)[^\n]*\n(.*)",
        "in_prompt": r"(# Code Mode\n.*?)\n\nSkills provide" * is_2,
    }
    calls = check_parts(user, "opencode", host.folder, before, first, **patterns)
    assert calls == {f"skill:{USED_SKILL}": 1, f"agent:{USED_AGENT}": 1}


def test_kilo(user):
    kilo = Kilo(user)
    kilo.configure({})
    stock(user, ".agents/skills", ".config/kilo/agents", ".agents/skills", "mode: subagent\n")
    kilo.connect()
    user.run("on", "subagent")
    user.run("off", f"skill:{OFF_SKILL}", f"agent:{OFF_AGENT}", "--force")
    task = {"description": "x", "prompt": "Go.", "subagent_type": OFF_AGENT}
    first, *refused = kilo.run(Call("skill", {"name": OFF_SKILL}), Call("task", task))
    listed = [name in json.dumps(first) for name in (OFF_SKILL, OFF_AGENT, USED_SKILL, USED_AGENT)]
    assert listed == [False, False, True, True]
    assert [REFUSED in kilo.last_result(each) for each in refused] == [True, True]


def test_pi(user):
    pi = Setup(user)
    user.env, folder = pi.env, user.home / "project"
    stock(user, ".agents/skills", ".pi/agent/agents", ".agents/skills", "advertise: true\n")

    def run(*steps):
        with Model(*steps) as model:
            pi.print(model, "--approve", "-p", "hi", cwd=folder)
        return model.requests

    def read(name, start="~"):
        return Call("read", {"path": f"{start}/.agents/skills/{name}/SKILL.md"})

    [before] = run()
    pi.connect()
    assert "shell can still read" in shorten(user, folder, OFF_SKILL)
    first, *refused, used = run(read(OFF_SKILL), read(OFF_SKILL, ".."), read(USED_SKILL))
    assert size(first) <= size(before) / 2
    check_lists(first, OFF_SKILL)
    assert f"{user.home}/.agents/skills/{USED_SKILL}/SKILL.md" in json.dumps(first)
    assert all(REFUSED in last_result(each) for each in refused)
    assert f"Body of {USED_SKILL}" in last_result(used)
    calls = check_parts(user, "pi", folder, before, first, skills=TAGGED, agents="")
    assert calls == {f"skill:{USED_SKILL}": 1}

    pi.install("pi-subagents")
    user.run("on", "subagent", "--force")
    user.run("off", f"agent:{OFF_AGENT}", "skill:council-mode", "--force")
    several = {"workflow": "parallel", "args": {"tasks": [{"agent": OFF_AGENT, "task": "Go."}]}}
    one = {"agent": USED_AGENT, "task": "Go.", "async": False}
    first, refused, _, inner_refused, _ = run(
        Call("subagent", several), Call("subagent", one), read(OFF_SKILL), "Done."
    )
    check_lists(first, OFF_AGENT, "council-mode")
    assert "<subagent><name>" in json.dumps(first)
    assert REFUSED in last_result(refused) and REFUSED in last_result(inner_refused)


def test_gemini_cli(user):
    gemini, user.env = HookedGemini(user), node.environment(user)
    stock(user, ".agents/skills", ".gemini/agents", ".gemini/skills")
    user.write(".gemini/extensions/kit/gemini-extension.json", '{"name": "kit", "version": "1"}')
    write_skill(user, ".gemini/extensions/kit/skills", "pack")
    original, [before] = gemini.file.read_bytes(), gemini.run()
    gemini.connect(cwd=gemini.folder)
    assert "counts as on" in user.run("defer", "skill:*", cwd=gemini.folder).stdout
    assert gemini.file.read_bytes() == original
    user.run("off", OFF_SKILL, "pack", "skill-creator", OFF_AGENT, "cli_help", cwd=gemini.folder)
    said = user.run("off", SKILLS[2], AGENTS[2], "--project", cwd=gemini.folder).stdout
    assert "Gemini CLI refuses" in said

    def skill(name):
        return Call("activate_skill", {"name": name})

    def delegate(name):
        return Call("invoke_agent", {"agent_name": name, "prompt": "Go."})

    steps = skill(OFF_SKILL), skill(SKILLS[2]), delegate(AGENTS[2]), skill(USED_SKILL)
    first, _, *refused, used = gemini.run(*steps)
    gone = OFF_SKILL, ">pack<", "skill-creator", OFF_AGENT, "cli_help ->"
    assert not [each for each in gone if each in json.dumps(first)]
    assert all(REFUSED in gemini.last_result(each) for each in refused)
    assert json.dumps(used).count("Body of") == 1
    patterns = {"skills": TAGGED, "agents": r"sub-agents are available:\n\n(.*)\n\nRemember that"}
    assert f"skill:{USED_SKILL}" in check_parts(
        user, "gemini", gemini.folder, before, first, **patterns
    )

    user.run("off", "skill", cwd=gemini.folder)
    assert user.json("status")["byHost"]["gemini"]["parts"]["skills"]["sent"] == 0
    user.run("on", OFF_AGENT, "--to-profile", "wide", cwd=gemini.folder)
    user.run("off", USED_AGENT, "--host", "gemini")
    [last] = gemini.run(through=run_with("wide"))
    assert USED_SKILL not in json.dumps(last) and f"- {OFF_AGENT} ->" in json.dumps(last)
    user.run("disconnect", "gemini")
    assert gemini.file.read_bytes() == original


def test_codex(user):
    codex, user.env = HookedCodex(user), node.environment(user)
    stock(user, ".agents/skills", ".codex/agents", ".agents/skills")
    [before] = codex.run()
    codex.connect(cwd=codex.folder)
    codex.trust_hook()
    said = user.run("off", OFF_SKILL, "skill:imagegen", OFF_AGENT, cwd=codex.folder).stdout
    assert f"Codex refuses agent:{OFF_AGENT}" in said and "shell can still read" in said
    said = user.run("off", SKILLS[2], "--project", cwd=codex.folder).stdout
    assert "toolgate run codex" in said
    spawn = Call("spawn_agent", {"message": "Go.", "agent_type": OFF_AGENT}, "multi_agent_v1")
    read = Call("exec_command", {"cmd": f"cat ~/.agents/skills/{USED_SKILL}/SKILL.md"})
    first, refused, _ = codex.run(spawn, read)
    assert not [each for each in (OFF_SKILL, "- imagegen") if each in json.dumps(first)]
    assert (
        REFUSED in codex.last_result(refused) and "toolgate" not in codex.printed.split("user")[0]
    )
    patterns = {"skills": r"### Available skills\n(.*)\n</", "agents": r"Available roles:\n(.*)"}
    assert f"skill:{USED_SKILL}" in check_parts(
        user, "codex", codex.folder, before, first, **patterns
    )

    assert "toolgate run codex" in user.run("on", OFF_SKILL, "--project", cwd=codex.folder).stdout
    [last] = codex.run(through=[TOOLGATE, "run"])
    listed = [name in json.dumps(last) for name in (OFF_SKILL, SKILLS[2], "- imagegen")]
    assert listed == [True, False, False]


@pytest.mark.parametrize("kind", [ClaudeInPlace, Opencode2], ids=["claude", "opencode"])
def test_a_skill_that_is_listed_by_its_folder_is_off_by_its_own_name(user, kind):
    host = kind(user)
    host.configure({})
    skills = ".claude/skills" if kind is ClaudeInPlace else ".agents/skills"
    user.write(f"{skills}/folder/SKILL.md", "---\nname: own\ndescription: x\n---\nBody of it.")
    host.connect()
    user.run("off", "skill:own", "--force")
    call = Call("Skill", {"skill": "folder"}) if kind is ClaudeInPlace else None
    first, refused = host.run(call or Call("skill", {"id": "folder"}))
    assert not re.search("- folder|>folder<", json.dumps(first))
    assert REFUSED in host.last_result(refused) and "Body of" not in json.dumps(refused)
    assert "skill:folder: off, so not listed" in user.run("why", "own", cwd=host.folder).stdout


def test_claude_code_preloads_no_skill_that_is_off_but_runs_a_typed_one(user):
    claude = ClaudeInPlace(user)
    claude.configure({})
    for name in (OFF_SKILL, USED_SKILL):
        write_skill(user, ".claude/skills", name)
    head = f"name: docs\ndescription: x\nskills: {OFF_SKILL}, {USED_SKILL}"
    user.write(".claude/agents/docs.md", f"---\n{head}\n---\nWork.\n")
    claude.connect()
    user.run("on", "subagent")
    user.run("off", f"skill:{OFF_SKILL}", "--force")
    task = {"description": "x", "prompt": "Go.", "run_in_background": False}
    _, inner, _ = claude.run(Call("Agent", task | {"subagent_type": "docs"}), "Done.")
    assert re.findall("Body of ([\\w-]+)", json.dumps(inner)) == [USED_SKILL]
    write_skill(user, ".claude/skills", SKILLS[2], "context: fork\nagent: docs\n")
    user.write(".claude/skills/folder/SKILL.md", "---\nname: own\ndescription: x\n---\nBody of it.")
    user.run("off", "skill:own", "--force")
    with interactive(claude) as session:

        def bodies_after(typed, answer):
            session.model.steps.append(answer)
            before = len(session.model.requests)
            session.enter(f"/{typed} now")
            [request, *_] = eventually(lambda: session.model.requests[before:])
            return set(re.findall(r"Body of ([\w-]+)", json.dumps(request)))

        assert bodies_after("own", "Typed by its other name.") == {"it"}
        session.terminal.wait_for("Typed by its other name.", 60)
        assert bodies_after(SKILLS[2], "Forked.") == {SKILLS[2], USED_SKILL}


def test_an_entry_that_gemini_cli_has_saved_without_its_variable_still_goes(user):
    gemini, user.env = HookedGemini(user), node.environment(user)
    for name in SKILLS[1:4]:
        write_skill(user, ".agents/skills", name)
    ours, theirs, last = SKILLS[1:4]
    gemini.connect()
    user.run("off", ours, last)
    line = [node.program("gemini"), "skills", "disable", theirs, "--scope", "user"]
    subprocess.run(line, env=user.env, cwd=gemini.folder, input=b"", check=True)
    assert ours in json.loads(gemini.file.read_text())["skills"]["disabled"]
    assert "skills.disabled in" in user.run("why", theirs).stdout
    user.run("on", ours)
    [request] = gemini.run()
    assert [name in json.dumps(request) for name in (ours, theirs, last)] == [True, False, False]
    user.run("disconnect", "gemini")
    assert json.loads(gemini.file.read_text())["skills"] == {"disabled": [theirs]}
