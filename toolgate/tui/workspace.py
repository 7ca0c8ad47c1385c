"""The workspace of a menu, which asks for the same views many times."""

from toolgate.core.edits.change import Change
from toolgate.core.rules.layers import Rules
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.view import View
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store.catalogs import KnownTools


class MenuWorkspace(HostsWorkspace):
    """A workspace that caches each host's view, since views are the slowest part of a key press."""

    def look_again(self) -> None:
        super().look_again()
        self._latest: dict[str, View] = {}
        self._before: dict[str, View] = {}

    def known(self) -> KnownTools:
        self._latest, self._before = {}, {}
        return super().known()

    def take_in(self, change: Change) -> None:
        """Read the hosts again after a change, and keep the old views to compare with."""
        shown = self._latest
        self.look_again()  # a host may have been connected since the menu opened
        self._before = shown if change.written else {}

    def view(self, host: Snapshot, rules: Rules) -> View:
        name, rules = host.name, rules.for_host(host.name)
        if _is_under(self._before.get(name), rules):
            return self._before.pop(name)
        if not _is_under(self._latest.get(name), rules):
            self._latest[name] = super().view(host, rules)
        return self._latest[name]


def _is_under(view: View | None, rules: Rules) -> bool:
    if view is None:
        return False
    own = view.policy.rules
    return (own.config, own.place, own.error) == (rules.config, rules.place, rules.error)
