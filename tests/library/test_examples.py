import json
import subprocess
import sys

import pytest

from tests.model import Call, Model, tool_names
from tests.user import ROOT

EXAMPLES = {
    "openai": (
        "people at a company",
        "knowledge",
        Call("entity_search", {"query": "acme"}),
        "billing team",
    ),
    "anthropic": (
        "celsius",
        "units",
        Call("convert_temperature", {"degrees": 100, "to": "fahrenheit"}),
        "212.0",
    ),
}


@pytest.mark.parametrize("package", EXAMPLES)
def test_an_example_searches_loads_calls_and_unloads(user, package):
    query, category, call, answer = EXAMPLES[package]
    steps = [
        Call("tool_catalog_search", {"query": query}),
        Call("tool_catalog_load", {"category": category}),
        call,
        Call("tool_catalog_unload", {"category": category}),
        "All done.",
    ]
    with Model(*steps) as model:
        env = {f"{package.upper()}_BASE_URL": model.url, f"{package.upper()}_API_KEY": "made-up"}
        script = ROOT / f"examples/{package}_agent.py"
        out = subprocess.check_output([sys.executable, script, "m", "Hello"], env=user.env | env)
    assert out == b"All done.\n"
    assert [call.name in tool_names(r) for r in model.requests] == [False, False, True, True, False]
    results = [json.dumps(request["messages"][-1]) for request in model.requests]
    assert call.name in results[1]
    assert answer in results[3]
    assert not list(user.home.iterdir())
