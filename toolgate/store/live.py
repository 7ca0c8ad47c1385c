"""The policy of a running gate, which follows the rules file and survives a broken one."""

from collections.abc import Mapping, Sequence, Set
from pathlib import Path

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.config import Config
from toolgate.core.rules.layers import Place, Rules, names_new
from toolgate.core.rules.policy import Policy
from toolgate.core.session.session import Grants, Loading, SessionGate
from toolgate.core.tools.tool import Tool
from toolgate.store import files, paths, semantic
from toolgate.store.config import decode_config, keep_rules, kept_rules, read_config_if_there
from toolgate.store.new_tools import NewTools
from toolgate.store.places import find_place
from toolgate.store.recorder import Recorder


class LivePolicy:
    """The user's rules applied to a gate's tools, kept current.

    `rules` are the last good ones, or allow only the hard floor if there have been none.
    `problem` says what is wrong with the file now, and is empty while it is sound.
    `counted_as` is the name under which the statistics count its sessions, such as a host's name.
    While a rule names `@new`, the policy also follows the tools that are new. Otherwise the
    baselines are never looked at.
    """

    def __init__(
        self,
        counted_as: str,
        profile: str | None = None,
        folder: Path | None = None,
        host: str | None = None,
    ) -> None:
        self._host = host
        self._recorder = Recorder(counted_as)
        self._profile, self._folder = profile, (folder or Path.cwd()).resolve()
        self._path = paths.config_file()
        self._stamp = files.stamp(self._path)
        self._had_file = False
        self._fault = ""
        self.problem = ""
        self.rules = Rules(Config(), Place(), "The rules have not been read.")
        self._tools: Sequence[Tool] = ()
        self._described: Mapping[str, str] | None = None
        self._new: NewTools | None = None
        self._inside = None if counted_as == "gateway" else host  # the gateway only serves its host
        self._read()
        self.policy = Policy(self.rules, ())

    def refresh(self) -> bool:
        """Follow the files, and say whether `policy` changed. Cheap enough for every call."""
        stamp, rules, policy = files.stamp(self._path), self.rules, self.policy
        if stamp != self._stamp:
            self._stamp = stamp
            self._read()
        if self._new and self._new.is_outdated():
            self.set_tools(self._tools, self._described, self._fault)
        elif self.rules is not rules:
            self.policy = policy.with_rules(self._in_force())
        return self.policy is not policy

    def set_tools(
        self, tools: Sequence[Tool], described: Mapping[str, str] | None = None, fault: str = ""
    ) -> None:
        """Use these tools from now on. A `fault` in their source counts like broken rules."""
        self._tools, self._described, self._fault = tools, described, fault
        marked = self._new.mark_all(tools) if self._new else tools
        self.policy = Policy(self._in_force(), marked, described)

    def judge(self, tools: Sequence[Tool]) -> Policy:
        """Return a policy for just these tools, under the current rules. `policy` is unchanged."""
        return Policy(self._in_force(), self._new.mark(tools) if self._new else tools)

    def session(
        self,
        offered: Set[str] | None = None,
        loading: Loading = "grant",
        grants: Grants | None = None,
        number: int = 0,
    ) -> SessionGate:
        """Start a session that counts in the usage statistics. `number` is from fingerprints.py."""
        session = SessionGate(
            self.policy, offered, loading, grants=grants, meaning=semantic.shared()
        )
        return self._recorder.attach(session, number)

    def close(self) -> None:
        """Write out what the statistics still hold."""
        self._recorder.flush()

    def _in_force(self) -> Rules:
        rules = self.rules
        return Rules(rules.config, rules.place, self._fault) if self._fault else rules

    def _read(self) -> None:
        try:
            data = read_config_if_there()
            if data is None and self._had_file:
                # Editors and dotfile managers remove a file for a moment before they replace it.
                raise ToolgateError(f"{paths.shown(self._path)} is gone.")
            self._had_file = data is not None
            # A host starts a hook for each call, and restarts other gates, within one session.
            config = decode_config(kept_rules() if data is None else data)
            if self._host:
                keep_rules(data)
            rules = Rules(config, find_place(config, self._folder, self._profile, self._host))
        except ToolgateError as error:
            rules = Rules(Config(), Place(), str(error))
        self.problem = rules.error
        if not rules.error or self.rules.error:
            self.rules = rules
            self._new = (self._new or NewTools(self._inside)) if names_new(rules.config) else None
