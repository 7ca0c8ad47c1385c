"""The list of skills in pi's prompt, and that of the subagents which pi-subagents advertises."""

from toolgate.hosts.prompts import Prompt, tagged_list

SKILLS = tagged_list(
    "skill",
    "skill",
    opening=r"^The following skills provide(?:[^\n]*\n){1,6}?<available_skills>\n",
    closing=r"\n</available_skills>",
    brief="  <skill><name>{name}</name><location>{file}</location></skill>",
)
AGENTS = tagged_list(
    "agent",
    "subagent",
    opening=r"^The following file-defined subagents[^\n]*\n",
    closing=r"(?!\n  <subagent>)",
    brief="  <subagent><name>{name}</name></subagent>",
    tool="subagent",
    arguments=("agent",),
)
PROMPT = Prompt((SKILLS, AGENTS), 650, ("AGENTS.md", "CLAUDE.md"))
