"""The lists of skills and subagents in Claude Code's prompt."""

from toolgate.hosts.claude.config import state_file
from toolgate.hosts.claude.managed import managed_layers
from toolgate.hosts.files.documents import at
from toolgate.hosts.prompts import ListForm, Prompt
from toolgate.hosts.snapshot import Snapshot, derived

SKILLS = ListForm(
    kind="skill",
    opening=r"^The following skills are available[^\n]*:\n\n",
    closing=r"(?=\n\n|\n</system-reminder>|\n?\Z)",
    # Other names may follow in brackets. Over its budget, it lists no description.
    head=r"- (?P<name>[^\n]+?)(?: \((?P<others>[^\n]*?)\))?(?:: |$)",
    brief="- {name}",
    tool="Skill",
    arguments=("skill",),
)
AGENTS = ListForm(
    kind="agent",
    opening=r"^(?:Available|New) agent types[^\n]*:\n",
    closing=r"(?=\n(?!- )|\Z)",
    head=r"- (?P<name>[^\n]+?): ",
    tail=r" \(Tools: [^\n]*\)",
    brief="- {name}",
    tool="Agent",
    arguments=("subagent_type",),
)


@derived
def obstacle(host: Snapshot) -> str:
    """Say why Claude Code would skip the mod's edits of its prompt."""
    plan = str(at(host.settings(state_file(host)), "oauthAccount", "organizationType"))
    if plan.endswith(("team", "enterprise")):
        return "under a Team or Enterprise plan it lets no extension edit its lists"
    if any(content for path, content in managed_layers(host).items() if "mcp" not in path.name):
        return "under managed settings it lets no extension edit its lists"
    return ""


PROMPT = Prompt((SKILLS, AGENTS), 2_700, ("CLAUDE.md",), obstacle)
