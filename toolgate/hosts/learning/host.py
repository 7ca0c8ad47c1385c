"""The base class of the hosts whose tools are learned in a trial run."""

from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from toolgate.hosts.spec import Host, Learned, Size

if TYPE_CHECKING:
    from toolgate.hosts.parts.trial import Learner


class HostWithLearner(Host):
    """A host that toolgate can run against an endpoint on loopback, to learn and measure it."""

    @abstractmethod
    def make_learner(self) -> "Learner": ...

    @cached_property
    def learner(self) -> "Learner":
        return self.make_learner()

    def learn(self, folder: Path) -> Learned:
        return self.learner.learn(folder)

    def measure(self) -> Size | None:
        return self.learner.measure()
