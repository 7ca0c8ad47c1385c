"""toolgate as the client of one scenario of the official MCP conformance suite.

The suite runs it as `python -m tests.gateway.conformance_client VERSION URL`. It does what a user
would: adds the server, logs in when told to, and uses all that the gateway then offers.
It runs too few commands to gain from warming up a Python for them.
"""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.gateway.wire import BROWSER, Wire
from tests.user import User

SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
GIVEN = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
DOCUMENT = "https://conformance-test.local/client-metadata.json"  # the suite never fetches it
PATIENCE = 3  # logins, after which the user gives up
EXAMPLES = {"number": 2, "integer": 2, "boolean": True, "string": "west"}


class Person:
    def __init__(self, home):
        self.user, self.logins = User(home), 0
        browser = self.user.write("browser", BROWSER)
        browser.chmod(0o700)
        self.user.env |= {"BROWSER": f"{browser} %s &", "SECRET": GIVEN.get("client_secret", "")}

    def type(self, *args):
        done = self.user.run(*args, code=None, installed=True)
        print(done.stdout, done.stderr)
        return done

    def logs_in_after(self, text):
        """Whether `text` asked for a login, and one has succeeded."""
        while "toolgate server login" in text and self.logins < PATIENCE:
            self.logins += 1
            done = self.type("server", "login", "suite")
            if done.returncode == 0:
                return True
            text = done.stderr
        return False


def answer(question):
    if question["method"] == "roots/list":
        return {"roots": []}
    fields = question["params"].get("requestedSchema", {}).get("properties", {})
    content = {name: field.get("default", example(field)) for name, field in fields.items()}
    return {"action": "accept", "content": content}


def example(schema):
    return EXAMPLES.get(schema.get("type"), "west")


def use(wire, person):
    calls = GIVEN.get("toolCalls") or [
        {
            "name": tool["name"],
            "arguments": {
                name: example(each)
                for name, each in tool["inputSchema"].get("properties", {}).items()
            },
        }
        for tool in wire.result("tools/list")["tools"]
    ]
    for call in calls:
        while person.logs_in_after(reply := str(wire.last_round("tools/call", **call))):
            pass
        print(call, reply)
    for resource in wire.result("resources/list")["resources"]:
        wire.result("resources/read", uri=resource["uri"])
    for prompt in wire.result("prompts/list")["prompts"]:
        wire.result("prompts/get", name=prompt["name"])


def main(version, url, home):
    person, options = Person(home), []
    if "client_secret" in GIVEN:
        options = ["--client-id", GIVEN["client_id"], "--client-secret", "${SECRET}"]
    elif SCENARIO == "auth/basic-cimd":
        options = ["--client-id", DOCUMENT]
    added = person.type("server", "add", "suite", "--url", url, *options)
    if added.returncode or ("login" in added.stdout and not person.logs_in_after(added.stdout)):
        return 1
    wire = Wire(
        person.user,
        *("--mode", "host", "--server", "suite"),
        stateless=version == "2026-07-28",
        capabilities={"elicitation": {}, "roots": {}, "sampling": {}},
        answer=answer,
        installed=True,
    )
    try:
        use(wire, person)
    finally:
        wire.close()
    return 0


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        sys.exit(main(*sys.argv[1:], Path(folder)))
