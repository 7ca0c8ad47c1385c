"""The lists of skills and subagents in the requests of both versions of opencode."""

from msgspec.structs import replace

from toolgate.hosts.prompts import ListForm, Prompt, tagged_list

SKILLS = tagged_list(
    "skill",
    "skill",
    opening=r"^Skills provide specialized(?:[^\n]*\n){1,6}?<available_skills>\n",
    closing=r"\n</available_skills>",
    brief="  <skill>{name}</skill>",
    tool="skill",
    arguments=("name", "id"),
)
AGENTS_1 = ListForm(
    kind="agent",
    opening=r"^Available agent types and the tools[^\n]*:\n",
    closing=r"\Z",
    head=r"- (?P<name>[^\n]+?): ",
    brief="- {name}: ",
    tool="task",
    arguments=("subagent_type", "agent"),
    is_in_tool=True,
)
AGENTS_2 = replace(AGENTS_1, opening=r"^Available subagents:\n", brief="- {name}", tool="subagent")
PROMPT = Prompt((SKILLS, AGENTS_1, AGENTS_2), 2_000, ("AGENTS.md", "CLAUDE.md"))
