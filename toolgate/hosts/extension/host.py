"""A host that an extension gates in place, and whose requests can be captured."""

from abc import abstractmethod
from contextlib import suppress
from typing import TYPE_CHECKING

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.hosts.learning.host import HostWithLearner
from toolgate.hosts.plans import Step
from toolgate.hosts.spec import Problem
from toolgate.store import reports

if TYPE_CHECKING:
    from toolgate.hosts.parts.trial import Learner


class CapturedHost(HostWithLearner):
    """A host that an extension gates, and whose requests toolgate can capture.

    The hosts' hooks for extensions are new and may change, so a trial run checks that they work.
    """

    _verified = False

    @abstractmethod
    def make_learner(self, as_installed: bool = False) -> "Learner":
        """With `as_installed`, trial runs use the installed extension and not the package's."""

    def gate_holds(self) -> bool:
        """Whether the gate is known to work, from a trial run just now or from a real session."""
        return self._verified or reports.has_run(self.name)

    def prepare(self, policy: Policy, dry_run: bool) -> list[Step]:
        leak = None
        with suppress(ToolgateError):  # `learn` meets the same trouble, and reports it
            leak = None if self.learner.obstacle() else self.learner.leak()
        if leak:
            raise ToolgateError(
                f"The gate would not hold in this version of {self.title}: {leak}."
                " Nothing was changed. Upgrade it and toolgate, and try again."
            )
        self._verified = leak is not None
        return []

    def check(self) -> list[Problem]:
        learner, fix = self.make_learner(as_installed=True), f"Run `toolgate connect {self.name}`."
        if not self.integrations[0].installed():
            what = f"{self.title} lacks the extension, so its own tools are not gated."
            return [Problem(what, fix, serious=False)] if self.connected() else []
        try:
            obstacle = learner.obstacle()
            leak = "" if obstacle else learner.leak()
        except ToolgateError as error:
            obstacle, leak = str(error), ""
        if obstacle:
            what = f"toolgate could not check that the gate holds, because {obstacle}."
            return [Problem(what, "Check in a session that a tool which is off is gone.", False)]
        return [Problem(f"The gate does not hold in {self.title}: {leak}.", fix)] if leak else []
