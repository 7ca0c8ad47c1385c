"""The real Claude Code as a person uses it, in a terminal."""

import json
from contextlib import contextmanager

from tests import node
from tests.model import Model
from tests.terminal import Terminal


class Session:
    def __init__(self, terminal, model):
        self.terminal, self.model = terminal, model

    def prompt(self, *steps):
        """Type a prompt, which the model answers with these steps. Return its requests."""
        before = len(self.model.requests)
        self.model.steps += [*steps, f"Answer {before} is complete."]
        self.enter(f"Prompt {before}")
        self.terminal.wait_for(f"Answer {before} is complete.", 60)
        return self.model.requests[before:]

    def enter(self, text):
        self.terminal.type(text)
        self.terminal.wait_for(text)
        self.terminal.press("Enter")


@contextmanager
def interactive(claude, *args, through=(), env=None):
    """Start Claude Code in a folder that it trusts, past all that it asks a newcomer."""
    state = json.loads(claude.file.read_text()) | {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["made-up"], "rejected": []},
        "projects": {str(claude.folder): {"hasTrustDialogAccepted": True}},
    }
    claude.file.write_text(json.dumps(state))
    with Model() as model:
        (_, _, *options), variables = claude.launch(model.url)
        variables |= node.environment(claude.user) | (env or {})
        variables["CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION"] = "false"  # it would take a step
        line = ["-c", str(claude.folder), *through, node.program("claude"), *options, *args]
        with Terminal(claude.user, *line, size=(120, 50), env=variables) as terminal:
            terminal.wait_for("❯", 60)  # noqa: RUF001
            yield Session(terminal, model)
