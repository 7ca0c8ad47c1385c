"""Which tools pi has active, and which it would have without the gate."""

from collections.abc import Iterable, Set


class Loadout:
    """pi's active tools, and those that the gate has taken from it.

    The gate only takes tools out of pi's active list, and gives back only those that it took.
    """

    def __init__(self) -> None:
        self.active: set[str] = set()
        self.withheld: set[str] = set()
        self.loaders: set[str] = set()  # the gate's own, active or not

    @property
    def offered(self) -> set[str]:
        return (self.active | self.withheld) - self.loaders

    @property
    def narrowed(self) -> bool:
        """Whether another extension has set a list of its own, as a read-only mode does."""
        return bool(self.loaders) and self.loaders.isdisjoint(self.active)

    def observe(self, active: Iterable[str], loaders: Iterable[str]) -> list[str]:
        """Take in pi's list, and return the tools that something other than the gate activated."""
        activated = [name for name in active if name not in self.active]
        self.active, self.loaders = set(active), set(loaders)
        self.withheld -= self.active
        return activated

    def restore(self, taken: Iterable[str]) -> None:
        """pi sets a resumed session's tools from its transcript, which lacks what was withheld."""
        self.withheld |= set(taken) - self.active - self.loaders

    def move(self, wanted: Iterable[str], barred: Set[str]) -> tuple[list[str], list[str]]:
        """Return the tools to add, in the order wanted, and those to remove."""
        add = [] if self.narrowed else [n for n in wanted if n in self.withheld and n not in barred]
        remove = self.active & barred
        self.active = self.active.union(add) - remove
        self.withheld = (self.withheld.difference(add) | remove) - self.loaders
        return add, sorted(remove)
