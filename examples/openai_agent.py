"""An agent on the `openai` package: python openai_agent.py MODEL "Who works at Acme?" """

import sys

from openai import OpenAI

from toolgate import Catalog, Gate


def entity_search(query: str) -> list[str]:
    """Search the people and companies in the knowledge graph."""
    return [fact for fact in ["The billing team works at Acme."] if query.lower() in fact.lower()]


catalog = Catalog()
catalog.register_category("knowledge", description="People, companies and facts")
catalog.register_tools("knowledge", [entity_search])
session = Gate(catalog, loader="catalog").session()

client, (model, question) = OpenAI(), sys.argv[1:]
messages = [
    {"role": "system", "content": session.instructions()},
    {"role": "user", "content": question},
]
while True:
    reply = client.chat.completions.create(
        model=model, messages=messages, tools=session.tools("openai")
    )
    message = reply.choices[0].message
    if not message.tool_calls:
        break
    messages.append(message)
    for call in message.tool_calls:
        result = session.call(call.function.name, call.function.arguments)
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result.text})
print(message.content)
