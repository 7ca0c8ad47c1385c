"""Sixty skills and twenty subagents of ordinary length, and where each real host looks for them."""

import json
import re
from itertools import product

from tests.model import tools_in
from toolgate.core.tools.tokens import estimate

_SUBJECTS = "invoice schema backup release chart ticket budget survey license recipe".split()  # noqa: SIM905
SKILLS = [
    f"{verb}-{each}"
    for each, verb in product(_SUBJECTS, ["plan", "draft", "check", "sort", "ship", "mend"])
]
AGENTS = [f"{each}-{role}" for each, role in product(_SUBJECTS, ("auditor", "editor"))]
# The first of each has a description whose lines look like the entries that follow it.
TRICKY = "Odd.\n- {0}: no entry\n- {0} -> nor this\n\n</description></skill>\n- ghost: oddness."


def description(name):
    words = name.replace("-", " ")
    text = (
        f"About {name}: helps with any {words} task, from the first rough notes to a result that"
        " others can review. Use it when the user mentions this kind of work, attaches such a file,"
        " or asks how their team usually handles it."
    )
    names = SKILLS if name in SKILLS else AGENTS
    return text + TRICKY.format(names[1]) if name == names[0] else text


def write_skill(user, folder, name, head=""):
    text = f"---\nname: {name}\ndescription: {json.dumps(description(name))}\n{head}---\n"
    return user.write(f"{folder}/{name}/SKILL.md", f"{text}Body of {name}.\n")


def stock(user, skills, agents, project, agent_head=""):
    """Write them all. The last skill is the project's."""
    for name in SKILLS:
        write_skill(user, f"project/{project}" if name == SKILLS[-1] else skills, name)
    for name in AGENTS:
        about = json.dumps(description(name))
        if ".codex" in agents:
            text = f'name = "{name}"\ndescription = {about}\ndeveloper_instructions = "Work."\n'
            user.write(f"{agents}/{name}.toml", text)
        else:
            text = f"---\nname: {name}\ndescription: {about}\n{agent_head}---\nBody of {name}.\n"
            user.write(f"{agents}/{name}.md", text)


def size(request):
    return len(json.dumps(request, separators=(",", ":"), ensure_ascii=False).encode())


def texts(value):
    """Every string in a part of a request."""
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return [text for each in inner for text in texts(each)]
    return [value] if isinstance(value, str) else []


def parts_of(request, skills, agents, instructions="", in_prompt=""):
    """Count a request's parts. Each pattern matches one, and `in_prompt` belongs to the tools."""
    tools = json.dumps(tools_in(request), separators=(",", ":"), ensure_ascii=False)
    keys = "system", "messages", "instructions", "input", "systemInstruction", "contents"
    prompt = "\n".join(text for text in texts([request.get(key) for key in keys]) if " " in text)
    parts = {"tools": 0}
    patterns = {
        "skills": skills,
        "agents": agents,
        "instructions": instructions,
        "tools": in_prompt,
    }
    for part, pattern in patterns.items():
        within = (re.search(pattern or "$^", text, re.DOTALL) for text in texts(request))
        found = next((each[1] for each in within if pattern and each), "")
        parts[part] = estimate(found)
        prompt = prompt.replace(found, "")
        tools = tools.replace(json.dumps(found, ensure_ascii=False)[1:-1], "")
    return parts | {"tools": parts["tools"] + estimate(tools), "other": estimate(prompt)}


def assert_close(reported, key, counted):
    """Check that each reported part is within 10% of the request's, or within 50 tokens."""
    far = {
        part: (reported[part][key], tokens)
        for part, tokens in counted.items()
        if abs(reported[part][key] - tokens) > max(50, tokens / 10)
    }
    assert reported.keys() == counted.keys() and not far, far
