"""Where Claude Code's mod starts its Python child."""

from toolgate.hosts.claude.gate import ClaudeFilter
from toolgate.hosts.claude.install import Mod
from toolgate.hosts.parts.child import serve

if __name__ == "__main__":
    serve(ClaudeFilter, Mod())
