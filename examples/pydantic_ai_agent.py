"""A gated Pydantic AI agent: python pydantic_ai_agent.py MODEL "Where is order 7?" """

import sys

from pydantic_ai import Agent, RunContext

from toolgate import Gate
from toolgate.adapters.pydantic_ai import ToolGate


def order_status(ctx: RunContext[str], order: int) -> str:
    """Tell where an order is."""
    return f"Order {order} of {ctx.deps} has shipped."


def refund_order(order: int) -> str:
    """Pay an order back."""
    return f"Order {order} is refunded."


model, question = sys.argv[1:]
agent = Agent(
    f"openai-chat:{model}",
    deps_type=str,
    tools=[order_status, refund_order],
    capabilities=[ToolGate(Gate.from_config())],
)
print(agent.run_sync(question, deps="Acme").output)
