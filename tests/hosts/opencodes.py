"""opencode 2 and Kilo. Each is on the PATH of its own user only, so other tests don't find it."""

import json
import subprocess
from contextlib import contextmanager

import psutil

from tests import node
from tests.hosts.in_place import OpencodeInPlace
from tests.model import Call, Model


def put_on_path(user, name, program):
    link = user.home / "bin" / name
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(program)
    user.env = node.environment(user)
    user.env["PATH"] = f"{link.parent}:{user.env['PATH']}"
    return str(link)


class Installed(OpencodeInPlace):
    """opencode 1, with ways to start it that all three share."""

    package = "opencode-ai/bin/opencode.exe"
    options = ()

    def __init__(self, user):
        super().__init__(user)
        node.program("opencode")  # checks that there is no network
        self.program = put_on_path(user, self.name, node.MODULES / self.package)

    def environment(self, model):
        return self.user.env | self.launch(model.url)[1]

    def start(self, model, *args, env=None, through=(), cwd=None):
        """Run it to its end, and return what it printed."""
        done = subprocess.run(
            [*through, self.program, *args],
            env=self.environment(model) | (env or {}),
            cwd=cwd or self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def run(self, *steps, args=(), **options):
        with Model(*steps) as model:
            self.printed = self.start(model, "run", *self.options, "hi", *args, **options)
        assert not model.steps, self.printed
        return model.requests

    def processes(self):
        """The processes of this test that run the host, also those that left their parent."""
        found = []
        for process in psutil.process_iter(["exe", "environ", "status"]):
            is_host = process.info["exe"] == str((node.MODULES / self.package).resolve())
            home = (process.info["environ"] or {}).get("HOME", "")
            if is_host and home.startswith(str(self.user.home.parent)):
                found.append(process)
        return found


class Opencode2(Installed):
    package, options = "@opencode/cli/bin/opencode.exe", ("--standalone",)
    subagent, floor = "subagent", frozenset({"read", "write", "edit", "shell", "execute"})

    def configure(self, servers, **settings):
        return super().configure({"servers": servers}, **settings)

    def delegate(self, agent="general"):
        return Call("subagent", {"description": "x", "prompt": "Go.", "agent": agent})

    def script(self, code):
        return Call("execute", {"code": code})

    @contextmanager
    def sharing(self):
        """A model for terminals that share the background service, which is stopped afterwards."""
        with Model() as model:
            try:
                yield model
            finally:
                self.start(model, "service", "stop")


class Kilo(Installed):
    name, path, package = "kilo", ".config/kilo/kilo.json", "@kilocode/cli-linux-x64/bin/kilo"

    def basics(self):
        return {}

    def launch(self, url):
        arguments, theirs = super().launch(url)
        variables = {name.replace("OPENCODE_", "KILO_"): value for name, value in theirs.items()}
        settings = json.loads(variables["KILO_CONFIG_CONTENT"]) | {"enabled_providers": ["mock"]}
        off = "CODEBASE_INDEXING", "PRESENCE", "SESSION_INGEST", "SHARE"
        variables |= {f"KILO_DISABLE_{name}": "1" for name in off}
        return arguments, variables | {
            "KILO_NO_DAEMON": "1",
            "KILO_CONFIG_CONTENT": json.dumps(settings),
        }


def prompt_of(request):
    """All that a request says besides its tools."""
    return "\n\n".join(str(message["content"]) for message in request["messages"])


def catalog_of(request):
    prompt = request["messages"][0]["content"]
    _, head, rest = prompt.partition("# Code Mode\n")
    before, heading, entries = rest.partition("(call only inside `execute`)\n\n")
    if head:
        return head + before + heading + entries.partition("\n\n")[0]
    return prompt[prompt.index("No Code Mode tools") :].partition("\n\n")[0]
