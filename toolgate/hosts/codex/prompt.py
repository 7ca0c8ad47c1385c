"""The lists of skills and subagents in Codex's request. A skill there is a file to read."""

from toolgate.hosts.prompts import ListForm, Prompt

SKILLS = ListForm(
    kind="skill",
    opening=r"^### Available skills\n",
    closing=r"(?!\n- )",
    head=r"- (?P<name>[^\n]+?): ",
    tail=r"\(file: (?P<file>[^\n]*)\)$",
)
AGENTS = ListForm(
    kind="agent",
    opening=r"^Available roles:\n",
    closing=r"\Z",
    head=r"(?P<name>[^\n]+): \{\n",
    tail=r"\n\}",
    tool="spawn_agent",
    arguments=("agent_type",),
    is_in_tool=True,
)
PROMPT = Prompt((SKILLS, AGENTS), 4_800, ("AGENTS.override.md", "AGENTS.md"))
