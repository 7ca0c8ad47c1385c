"""Decide which tools an AI agent always gets, loads on demand or never sees."""

# Every command imports this package, so the names below are imported on first use.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from toolgate.core.errors import ToolgateError
    from toolgate.core.tools.tool import Tool
    from toolgate.library.catalog import Catalog
    from toolgate.library.gate import Gate
    from toolgate.library.result import Result
    from toolgate.library.session import Call, Session
    from toolgate.version import __version__ as __version__

__all__ = ["Call", "Catalog", "Gate", "Result", "Session", "Tool", "ToolgateError"]

_MODULES = {
    "Call": "library.session",
    "Catalog": "library.catalog",
    "Gate": "library.gate",
    "Result": "library.result",
    "Session": "library.session",
    "Tool": "core.tools.tool",
    "ToolgateError": "core.errors",
    "__version__": "version",
}

if not TYPE_CHECKING:  # type checkers would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _MODULES:
            raise AttributeError(f"module 'toolgate' has no attribute {name!r}")
        return getattr(import_module(f"toolgate.{_MODULES[name]}"), name)
