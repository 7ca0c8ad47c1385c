"""The rules that a host's settings follow. Settings are the same for every folder and shell."""

from contextlib import suppress

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.layers import Place, Rules
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.tool import Tool
from toolgate.store.config import decode_config, read_config

# The key under which a learned tool names the model and settings with which it was seen.
SETUP = "setup"


def standing(policy: Policy) -> Policy:
    """A host's policy outside any project, and without TOOLGATE_PROFILE."""
    rules, place = policy.rules, Place(host=policy.rules.place.host)
    return policy if rules.place == place else policy.with_rules(Rules(rules.config, place)).check()


def switched_off(policy: Policy) -> set[str]:
    return {name for name, verdict in policy.verdicts.items() if verdict.state == "off"}


def is_hosted(tool: Tool) -> bool:
    """Whether the host runs a tool itself, and not through the gateway."""
    return not tool.server or bool(tool.called)


def is_saved(policy: Policy) -> bool:
    """Whether these are the rules in the file, and not those of before a change or of a dry run.

    For saved rules, what counts is what the settings say. For others, it is what they would say.
    """
    with suppress(ToolgateError):
        return decode_config(read_config()) == policy.rules.config
    return False
