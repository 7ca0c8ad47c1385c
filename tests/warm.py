"""Starts toolgate's programs quickly, by forking a Python that has done their imports.

Most of a command's time goes on imports. A fork is still a process of its own, with its own
environment, folder and caches, and it runs the installed script. It cannot show what happens
before the imports end, such as the effect of a PYTHON variable or of another locale.
"""

import atexit
import gc
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from itertools import cycle
from tempfile import TemporaryFile

PACKAGES = ["toolgate.cli", "toolgate.gateway", "toolgate.hosts"]
# Forks of one process order their sets alike. Several take turns, so that an output or a checksum
# that depends on that order still differs from one command to the next.
_TURNS = cycle(range(3))


class Fork:
    """A running program, with the part of `subprocess.Popen` that the tests use.

    Each stream is a file. `stdin` and `stdout` may also be `subprocess.PIPE`.
    """

    def __init__(self, line, *, env, cwd, stdin, stdout, stderr):
        self.args, self.returncode = line, None
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, ExitStack() as their_ends:
            if stdin == subprocess.PIPE:
                stdin, self.stdin = _open_pipe()
                their_ends.enter_context(stdin)
            if stdout == subprocess.PIPE:
                self.stdout, stdout = _open_pipe()
                their_ends.enter_context(stdout)
            request = json.dumps([line, env, os.path.abspath(cwd)], default=os.fspath).encode()
            descriptors = [each.fileno() for each in (theirs, stdin, stdout, stderr)]
            socket.send_fds(_start_server(next(_TURNS)), [request], descriptors)
        self._reports = ours
        self.pid = int(ours.recv(16))

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._reports], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._reports:
                self.returncode = int(self._reports.recv(16))
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def run(line, env, cwd, input, timeout):
    """Run a program to its end, and return what `subprocess.run` would."""
    with TemporaryFile("w+") as stdin, TemporaryFile("w+") as out, TemporaryFile("w+") as errors:
        stdin.write(input)
        stdin.seek(0)
        process = Fork(line, env=env, cwd=cwd, stdin=stdin, stdout=out, stderr=errors)
        try:
            code = process.wait(timeout)
        finally:
            process.kill()
        out.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(line, code, out.read(), errors.read())


def _open_pipe():
    reading, writing = os.pipe()
    return open(reading, "rb"), open(writing, "wb")


@cache
def _start_server(number):
    """Start a process that forks, and return the socket that it takes requests from."""
    measuring = {name: value for name, value in os.environ.items() if name.startswith("COVERAGE_")}
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        server = subprocess.Popen(
            [sys.executable, "-P", __file__, str(theirs.fileno())],
            env={"HOME": "/nonexistent", "LANG": "C.UTF-8"} | measuring,
            # Python looks at its streams only when it starts, so they are pipes from the start.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[theirs.fileno()],
        )

    @atexit.register
    def stop():
        with server:
            ours.close()

    return ours


def _warm_up():
    for package in map(import_module, PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    import_module("tomlkit")
    import_module("typer.rich_utils")
    # Typer imports much more when it first parses a command line.
    app = import_module("toolgate.cli.main").app
    import_module("typer.main").get_command(app).make_context("toolgate", ["--profile", "any"])
    if "coverage" in sys.modules:
        sys.modules["coverage"].Coverage.current().save()  # or each fork would save the imports
    gc.freeze()  # a collection would make each fork copy these objects


def _serve(requests):
    """Fork for each request, until the tests end. Only a fork returns."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that the system reaps the watchers
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, 2**18, 4)
        if not request:
            sys.exit()
        if os.fork() == 0:
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return json.loads(request), descriptors
        for each in descriptors:
            os.close(each)


def _fork_and_watch(reports, streams):
    """Report the id of a new process, and then its exit code. Only the new process returns."""
    pid = os.fork()
    for number, stream in enumerate(streams):
        if pid == 0:
            os.dup2(stream, number)
        os.close(stream)
    if pid == 0:
        os.close(reports)
        return
    try:
        os.write(reports, b"%d" % pid)
        os.write(reports, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


def _run_and_exit(script):
    """Run a script, and end as Python does, but without the slow freeing of every object."""
    code = 0
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as ending:
        if not isinstance(ending.code, int | None):
            raise
        code = ending.code or 0
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def _main():
    _warm_up()
    (line, env, cwd), (reports, *streams) = _serve(socket.socket(fileno=int(sys.argv[1])))
    _fork_and_watch(reports, streams)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = line
    _run_and_exit(line[0])


if __name__ == "__main__":
    _main()
