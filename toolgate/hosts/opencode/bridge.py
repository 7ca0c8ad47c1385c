"""Where opencode's plugin starts its Python child."""

from toolgate.hosts.extension.child import serve
from toolgate.hosts.opencode.gate import OpencodeFilter
from toolgate.hosts.opencode.install import Plugin

if __name__ == "__main__":
    serve(OpencodeFilter, Plugin())
