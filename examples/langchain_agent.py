"""A gated LangChain agent: python langchain_agent.py MODEL "Where is order 7?" """

import sys

from langchain.agents import create_agent
from langchain.tools import ToolRuntime

from toolgate import Gate
from toolgate.adapters.langchain import ToolGateMiddleware


def order_status(order: int, runtime: ToolRuntime[str]) -> str:
    """Tell where an order is."""
    return f"Order {order} of {runtime.context} has shipped."


def refund_order(order: int) -> str:
    """Pay an order back."""
    return f"Order {order} is refunded."


model, question = sys.argv[1:]
agent = create_agent(
    f"openai:{model}",
    tools=[order_status, refund_order],
    middleware=[ToolGateMiddleware(Gate.from_config())],
)
print(agent.invoke({"messages": [question]}, context="Acme")["messages"][-1].text)
