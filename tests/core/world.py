"""A small world of tools, and the commands as pure functions over it."""

import tomllib
from contextlib import suppress

from tests.user import definition
from toolgate.core.edits import profiles, switches
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.config import parse_config
from toolgate.core.rules.layers import Place, Rules, Source
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.targets import resolve_target
from toolgate.core.tools.definitions import parse_tool
from toolgate.core.tools.naming import server_tool

HOST = ["read", "write", "edit", "bash", "grep", "subagent", "advisor", "fetch_content", "process"]
TOOLS = [
    *(parse_tool(definition(name)) for name in HOST),
    parse_tool(definition("web_search", "Search the web", heavy=True), package="web-pack"),
    parse_tool(definition("recall", heavy=True)),
    parse_tool(definition("entity_search"), kind="catalog", category="knowledge"),
    server_tool("github", definition("get_issue", read_only=True)),
    server_tool("github", definition("create_issue")),
    server_tool("github", definition("delete_issue")),
    server_tool("github", definition("delete_repo")),
    server_tool("gitlab", definition("create_issue")),
    server_tool("files", definition("read", read_only=True)),
    server_tool("mail", definition("send"), "work"),
    server_tool("mail", definition("send"), "home"),
]
PROJECT = "~/api"
LAYERS = {
    "--project": Source("projects", PROJECT),
    "--host": Source("hosts", "here"),
    "--to-profile=writing": Source("profiles", "writing"),
    "--to-profile=new": Source("profiles", "new"),
}


def policy_of(text="", tools=TOOLS, profile=None, projects=(PROJECT,)):
    return Policy(Rules(parse_config(tomllib.loads(text)), Place(profile, projects, "here")), tools)


def run(policy, *commands):
    """The policy after commands such as "off github" or "on x --project"."""
    for command in commands:
        verb, *words = command.split()
        project = next((LAYERS[word] for word in words if word in LAYERS), None)
        words = [word for word in words if word not in LAYERS]
        if verb == "reset":
            config = switches.reset(policy, project)
        elif verb == "profile":
            config = profiles.select(policy, None if words == ["--clear"] else words[0], project)
        elif verb in ("save", "delete"):
            config = getattr(profiles, verb)(policy, words[0])
        else:
            selectors = [resolve_target(policy, word, force=True) for word in words]
            if verb in ("protect", "unprotect", "restore"):
                config = getattr(switches, verb)(policy, selectors)
            else:
                state = "demand" if verb == "defer" else verb
                config = switches.switch(policy, state, selectors, project)
        policy = policy.with_config(config)
    return policy


def accepted(policy, commands):
    """The policy after those of the commands that are not refused, and those commands."""
    done = []
    for command in commands:
        with suppress(ToolgateError):
            policy = run(policy, command)
            done.append(command)
    return policy, done


def states(policy):
    return {name: policy.state(name) for name in policy.tools}


def having(policy, state):
    return {name for name in policy.tools if policy.state(name) == state}
