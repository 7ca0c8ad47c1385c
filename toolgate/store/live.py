"""The rules for a running gate, which follows the file and outlives its breakage."""

from collections.abc import Set
from pathlib import Path

from toolgate.core.config import Config
from toolgate.core.errors import ToolgateError
from toolgate.core.policy import Policy
from toolgate.core.rules import Place, Rules
from toolgate.core.session import Grants, Loading, Session
from toolgate.store import files, paths, semantic
from toolgate.store.config import decode_config, read_config
from toolgate.store.places import find_place
from toolgate.store.recorder import Recorder


class LiveRules:
    """`rules` are the last good ones, or allow only the hard floor if there have been none.

    `problem` says what is wrong with the file now, and is empty while it is sound.
    """

    def __init__(self, face: str, profile: str | None = None, folder: Path | None = None) -> None:
        self._recorder = Recorder(face)
        self._profile, self._folder = profile, (folder or Path.cwd()).resolve()
        self._path = paths.config_file()
        self._stamp = files.stamp(self._path)
        self._had_file = False
        self.problem = ""
        self.rules = Rules(Config(), Place(), "The rules have not been read.")
        self._read()

    def refresh(self) -> bool:
        """Follow the file, and say whether `rules` changed. Cheap enough for every call."""
        stamp = files.stamp(self._path)
        if stamp == self._stamp:
            return False
        self._stamp, before = stamp, self.rules
        self._read()
        return self.rules is not before

    def session(
        self,
        policy: Policy,
        offered: Set[str] | None = None,
        loading: Loading = "grant",
        grants: Grants | None = None,
    ) -> Session:
        """A session that counts in the usage statistics."""
        session = Session(policy, offered, loading, grants=grants, meaning=semantic.shared())
        return self._recorder.attach(session)

    def close(self) -> None:
        """Write out what the statistics still hold."""
        self._recorder.flush()

    def _read(self) -> None:
        try:
            data = read_config()
            if data is None and self._had_file:
                # Editors and dotfile managers remove a file for a moment before they replace it.
                raise ToolgateError(f"{paths.shown(self._path)} is gone.")
            self._had_file = data is not None
            config = decode_config(data)
            rules = Rules(config, find_place(config, self._folder, self._profile))
        except ToolgateError as error:
            rules = Rules(Config(), Place(), str(error))
        self.problem = rules.error
        if not rules.error or self.rules.error:
            self.rules = rules
