"""The user's rules and known tools, as the CLI and the menu read and change them."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from toolgate.core.edits.change import Change
from toolgate.core.edits.switches import option_for
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.config import VERSION, Config
from toolgate.core.rules.layers import Rules, Source, profiles, under_profile
from toolgate.core.rules.policy import Policy
from toolgate.core.servers import endpoints
from toolgate.core.tables import spelling
from toolgate.store import baselines, catalogs, files, history, paths
from toolgate.store.config import (
    decode_config,
    encode_config,
    first_config,
    kept_rules,
    read_config,
)
from toolgate.store.places import find_place, project_key
from toolgate.store.servers import decode_servers

# Takes the policy in force, and the layer to write to if the user chose one.
Edit = Callable[[Policy, Source | None], Config]

THIS_PROJECT = Source("projects")


class Workspace:
    """The rules file, applied to all known tools in one folder."""

    def __init__(self, profile: str | None = None, folder: Path | None = None) -> None:
        self._profile, self.folder = profile, (folder or Path.cwd()).resolve()
        self._last: Policy | None = None
        self._known_stamp: object = None

    def policy(self, checked: bool = True) -> Policy:
        """Read the policy from the files. Raise if they are broken, or name an unknown profile."""
        policy = self._policy(decode_config(read_config()))
        return policy.check() if checked else policy

    def stamp(self) -> object:
        """Return a value that changes whenever `policy` may have changed."""
        return files.stamp(paths.config_file()), catalogs.known_stamp()

    def create(self) -> None:
        """Make the file on first run. Where that fails, the defaults hold all the same."""
        with suppress(ToolgateError):
            if not (paths.config_file().exists() or kept_rules()):
                files.update(
                    paths.config_file(), lambda old: first_config() if old is None else old
                )

    def change(
        self, edit: Edit, label: str, to: Source | None = None, dry_run: bool = False
    ) -> Change:
        """Read, edit and write the rules under their lock.

        `undo` names the change by `label` and the option that chooses `to`.
        """
        with history.locked(dry_run):
            data = read_config()
            old = decode_config(data)
            to = to and self._as_written(to, old)
            before = self._policy(old, to)
            new = edit(before, to)
            if new != old and new == Config():
                new = Config(version=VERSION)  # an empty file would read as one cut short
            change = Change(before, before if new == old else self._policy(new, to))
            change.after.check()
            if new != old:
                data = data or first_config()
                step = history.FileEdit(label + option_for(to), data, encode_config(data, old, new))
                if not dry_run:
                    history.commit(step)
            return change

    def undo(self, dry_run: bool = False) -> tuple[str, Change]:
        """Take back the last change of either file. Returns its label, and what undoing it did."""
        with history.locked(dry_run):
            label, step = history.undo(dry_run)
            if step.file == "servers":
                if not dry_run:
                    _bring_back_baselines(step)
                return label, Change(*[self.policy(checked=False)] * 2)
            in_force = step.after or kept_rules()  # the gates have kept the rules of a lost file
            before, after = (self._policy(decode_config(d)) for d in (in_force, step.before))
            return label, Change(before, after)

    def known(self) -> catalogs.KnownTools:
        """Return the tools that `policy` holds.

        It is asked again only when they may have changed.
        """
        return catalogs.known_tools()

    def _as_written(self, layer: Source, config: Config) -> Source:
        """Return the layer under the name that the file already has for it, if it has one."""
        if layer == THIS_PROJECT:
            return Source("projects", project_key(config, self.folder))
        names = config.hosts if layer.table == "hosts" else profiles(config)
        return Source(layer.table, spelling(layer.name, names) or layer.name.strip())

    def _rules(self, config: Config, to: Source | None) -> Rules:
        """Return the rules in a place where the layer that is being written is in force."""
        table, name = (to.table, to.name) if to else ("top", "")
        if table == "profiles":
            return under_profile(config, name)
        host = name if table == "hosts" else None
        project = name if table == "projects" else ""
        return Rules(config, find_place(config, self.folder, self._profile, host, project))

    def _policy(self, config: Config, to: Source | None = None) -> Policy:
        rules = self._rules(config, to)
        stamp = catalogs.known_stamp()
        if self._last and stamp == self._known_stamp:
            self._last = self._last.with_rules(rules)
        else:
            known = self.known()
            self._last, self._known_stamp = Policy(rules, known.tools, known.described), stamp
        return self._last


def _bring_back_baselines(undone: history.FileEdit) -> None:
    """Give the servers that `undo` has brought back the baselines that they had."""
    stayed = decode_servers(undone.after)
    for endpoint in endpoints(decode_servers(undone.before)):
        if endpoint.name not in stayed:
            baselines.bring_back(endpoint)
