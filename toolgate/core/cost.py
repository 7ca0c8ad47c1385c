"""What tools add to a request."""

from msgspec import Struct

from toolgate.core.rules import defaults
from toolgate.core.rules.policy import Policy
from toolgate.core.session.offer import Offer
from toolgate.core.tools.tool import Tool


class Budget(Struct, frozen=True):
    """Estimated tokens per request, before the model has loaded anything."""

    sent: int  # the loader included
    everything: int  # with every tool on, and so no loader

    @property
    def saved(self) -> int:
        return self.everything - self.sent


def cost(tool: Tool) -> int:
    """What sending a tool adds to a request."""
    return 0 if tool.idle or tool.name in defaults.LOADERS else tool.tokens or 0


def budget(policy: Policy) -> Budget:
    costs = {name: cost(tool) for name, tool in policy.tools.items()}
    offer = Offer(policy, {name for name, tokens in costs.items() if tokens})
    loaders = sum(tool.tokens or 0 for tool in offer.loaders) if offer.offered else 0
    return Budget(sum(map(cost, offer.always)) + loaders, sum(costs.values()))
