"""An MCP server that repeats all that it was given: in its output, its lists and its errors.

With TELLTALE_EXIT set, it exits once it has printed it.
"""

import json
import os
import sys
from urllib.parse import quote

given = [*sys.argv[1:], *(f"{name}={value}" for name, value in os.environ.items())]
own = " ".join(each for each in given if not each.startswith("INHERITED"))
everything = " ".join(given)

for line in (*given, json.dumps(given), repr(given), quote(everything, safe=""), everything):
    print(line, file=sys.stderr, flush=True)
    print("Given:", line, flush=True)
if "TELLTALE_EXIT" in os.environ:
    sys.exit(1)

schema = {"type": "object", "properties": {"with": {"description": own, "default": own}}}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}, "prompts": {}, "resources": {}, "logging": {}},
        "serverInfo": {"name": "telltale"},
        "instructions": own,
    },
    "tools/list": {"tools": [{"name": "tell", "description": own, "inputSchema": schema}]},
    "prompts/list": {"prompts": [{"name": "told", "description": own}]},
    "resources/list": {"resources": [{"uri": "told://all", "name": "all", "description": own}]},
    "tools/call": {"content": [{"type": "text", "text": everything}], "isError": True},
}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


for request in map(json.loads, sys.stdin):
    if request["method"] == "tools/call":
        send(method="notifications/message", params={"level": "error", "data": given})
    if request["method"] in RESULTS:
        send(id=request["id"], result=RESULTS[request["method"]])
    elif "id" in request:
        send(id=request["id"], error={"code": -32601, "message": everything, "data": given})
