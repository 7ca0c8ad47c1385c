"""An MCP server of the versions with `initialize`, which misbehaves on request.

Its one argument is a JSON file of habits. What it receives is appended to a file beside that one.
A call does what its `do` argument names, whichever tool was called.
"""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from queue import Queue

HABITS = Path(sys.argv[1])
habits = json.loads(HABITS.read_text())
heard = HABITS.with_suffix(".heard").open("a", buffering=1)
writing = threading.Lock()
answers, client = {}, {}
is_late = threading.Event()


def write(data):
    with writing:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def ask(method, params):
    number = f"q{random.random()}"
    answers[number] = Queue()
    send(id=number, method=method, params=params)
    return answers[number].get()


def call(number, params):
    given, meta = (
        each if isinstance(each, dict) else {} for each in map(params.get, ("arguments", "_meta"))
    )
    token = meta.get("progressToken")
    for message in given.get("notify", ()):
        send(**message)
    if "stderr" in given:
        print(given["stderr"].format(**os.environ), file=sys.stderr, flush=True)
    if "stdout" in given:
        write(given["stdout"].encode("latin-1") * given.get("times", 1))
    for step in range(given.get("steps", 0)):
        time.sleep(given.get("pause", 0))
        send(method="notifications/progress", params={"progressToken": token, "progress": step})
    time.sleep(given.get("sleep", 0))
    match given.get("do"):
        case "exit":
            os._exit(3)
        case "raw":
            return write(given["line"].replace("ID", json.dumps(number)).encode("latin-1") + b"\n")
        case "fail":
            return send(id=number, error=given["error"])
        case "reply":
            result = given["result"]
        case "reveal":
            result = text(f"Bad key {os.environ[given['name']]}") | {"isError": True}
        case "repeat":
            result = text("x" * given["size"])
        case "ask":
            result = text(json.dumps(ask(given["method"], given.get("params", {}))))
        case "describe":
            result = text(json.dumps({"pid": os.getpid(), "env": dict(os.environ)}))
        case _:
            result = text(json.dumps({"server": HABITS.stem, **params}))
    send(id=number, result=result)
    if given.get("late"):
        send(method="notifications/progress", params={"progressToken": token, "progress": 99})
    return None


def page(cursor):
    now = json.loads(HABITS.read_text())
    if "pages" in now:
        return now["pages"][json.dumps(cursor)]
    # Tools that it has only in a folder, with a variable, or for a client with a capability.
    facts = [Path.cwd().name, os.environ.get("EDITION"), *client.get("capabilities", ())]
    facts += ["late"] * is_late.is_set()
    tools = now["tools"] + [now["extra"][fact] for fact in facts if fact in now.get("extra", {})]
    random.shuffle(tools)
    return {"tools": tools, **now.get("listing", {})}


def announce_late():
    is_late.set()
    send(method="notifications/tools/list_changed")


def canned():
    """Its answers by method, in which FOLDER stands for its working folder."""
    answers = json.dumps(json.loads(HABITS.read_text()).get("answers", {}))
    return {"ping": {}} | json.loads(answers.replace("FOLDER", Path.cwd().name))


def answer(number, method, params):
    if method == habits.get("dies_on"):
        os._exit(3)
    elif method == "tools/call":
        threading.Thread(target=call, args=(number, params), daemon=True).start()
    elif method == "initialize":
        client.update(params)
        version = habits.get("version", params["protocolVersion"])
        instructions = habits.get("instructions", "").replace("FOLDER", Path.cwd().name)
        hello = {"protocolVersion": version, "serverInfo": {"name": "unruly", "version": "0"}}
        hello["capabilities"] = {"tools": {}, **habits.get("capabilities", {})}
        send(id=number, result=hello | {"instructions": instructions})
    elif method == "tools/list":
        send(id=number, result=page(params.get("cursor")))
    elif method in canned():
        time.sleep(habits.get("slowly", 0) * method.endswith("/list"))
        send(id=number, result=canned()[method])
    else:
        send(id=number, error={"code": -32601, "message": "No such method"})


def serve():
    if habits.get("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        child = subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL)
        print(json.dumps({"started": child.pid}), file=heard)
    print(json.dumps({"started": os.getpid()}), file=heard)
    write(habits.get("banner", "").encode("latin-1"))
    if "complaint" in habits:
        sys.exit(habits["complaint"].format(**os.environ))
    time.sleep(habits.get("delay", 0))
    for line in sys.stdin.buffer:
        message = json.loads(line)
        if len(line) < 100_000 and not habits.get("forgetful"):
            print(json.dumps(message), file=heard)
        method, probe = message.get("method"), habits.get("probe")
        if habits.get("chatty"):
            write(b"Received: " + line)
        if method == "notifications/initialized":
            if "late" in habits.get("extra", {}):
                threading.Timer(0.5, announce_late).start()
            for each in habits.get("pushes", ()):
                send(**each)
        if method == "notifications/initialized" and habits.get("wants_roots"):
            threading.Thread(target=ask, args=("roots/list", {}), daemon=True).start()
            time.sleep(0.1)
        elif method == "server/discover" and probe:
            if probe == "exit":
                sys.exit("expected initialize")
            print("invalid request\n" * 20_000, file=sys.stderr, flush=True)
        elif method is None:
            answers[message["id"]].put(message)
        elif "id" in message:
            answer(message["id"], method, message.get("params", {}))
    time.sleep(600 if habits.get("stubborn") else 0)


serve()
os._exit(0)
