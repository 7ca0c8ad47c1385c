"""Where pi's extension starts its Python child."""

from toolgate.hosts.parts.child import serve
from toolgate.hosts.pi.gate import PiGate
from toolgate.hosts.pi.install import extension

if __name__ == "__main__":
    serve(PiGate, extension())
