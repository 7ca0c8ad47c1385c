"""The lists of skills and subagents in Gemini CLI's prompt."""

from toolgate.hosts.prompts import ListForm, Prompt, tagged_list

SKILLS = tagged_list(
    "skill",
    "skill",
    opening=r"^# Available Agent Skills\n(?:[^\n]*\n){1,6}?<available_skills>\n",
    closing=r"\n</available_skills>",
    tool="activate_skill",
    arguments=("name",),
)
AGENTS = ListForm(
    kind="agent",
    opening=r"^The following sub-agents are available:\n\n",
    closing=r"(?=\n\nRemember that)",
    head=r"- (?P<name>\S+) -> ",
    tool="invoke_agent",
    arguments=("agent_name",),
)
PROMPT = Prompt((SKILLS, AGENTS), 5_600, ("GEMINI.md",))
