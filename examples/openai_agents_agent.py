"""A gated OpenAI Agents SDK agent: python openai_agents_agent.py MODEL "Where is order 7?" """

import sys

from agents import Agent, OpenAIChatCompletionsModel, RunContextWrapper, Runner, function_tool
from openai import AsyncOpenAI

from toolgate import Gate
from toolgate.adapters.openai_agents import gate_agent


@function_tool
def order_status(ctx: RunContextWrapper[str], order: int) -> str:
    """Tell where an order is."""
    return f"Order {order} of {ctx.context} has shipped."


@function_tool
def refund_order(order: int) -> str:
    """Pay an order back."""
    return f"Order {order} is refunded."


model, question = sys.argv[1:]
agent = Agent(
    "Support",
    model=OpenAIChatCompletionsModel(model, AsyncOpenAI()),
    tools=[order_status, refund_order],
)
gate_agent(agent, Gate.from_config())
print(Runner.run_sync(agent, question, context="Acme").final_output)
