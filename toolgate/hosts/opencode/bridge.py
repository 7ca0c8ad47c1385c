"""Where opencode's plugin starts its Python child."""

from toolgate.hosts.opencode.gate import OpencodeFilter
from toolgate.hosts.opencode.install import Plugin
from toolgate.hosts.parts.child import serve

if __name__ == "__main__":
    serve(OpencodeFilter, Plugin())
