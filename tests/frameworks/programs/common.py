"""What the programs of every framework share."""

from dataclasses import dataclass, field

from tests.model import Call

LOOK, ERASE = Call("look"), Call("erase")
KEY = "made-up"


class Load(Call):
    """A call of the loader, which a conversation leaves out if the agent has no gate."""

    def __init__(self, *names):
        super().__init__("gate_tools", {"activate": list(names)})


@dataclass
class World:
    """What a program is given. Without a `gate` it runs as its framework's docs have it."""

    url: str
    gate: object = None
    ran: list = field(default_factory=list)

    def __post_init__(self):
        def look() -> str:
            """Look around."""
            self.ran.append("look")
            return "A room."

        def erase() -> str:
            """Erase everything."""
            self.ran.append("erase")
            return "Erased."

        self.look, self.erase = look, erase

    def server(self):
        """An MCP server in this process, with both tools."""
        from mcp.server.mcpserver import MCPServer

        server = MCPServer("notes")
        server.tool()(self.look)
        server.tool()(self.erase)
        return server


@dataclass
class Program:
    run: object  # an async function from a World to the final answer
    steps: tuple  # what the model answers
    rule: str = "erase"  # for a route: the entry of user_disabled that closes it
    tool: str = "erase"  # and a word that a request holds only while it is open

    @property
    def id(self):
        return f"{self.run.__module__.rpartition('.')[2]}-{self.run.__name__}"


ROUTES = []  # the ways by which a tool reaches an agent
PATTERNS = []  # the ways in which programs run an agent


def route(*steps, **options):
    return lambda run: ROUTES.append(Program(run, steps, **options))


def pattern(*steps):
    return lambda run: PATTERNS.append(Program(run, steps))
