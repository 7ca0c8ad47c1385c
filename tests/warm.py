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
from functools import cache
from importlib import import_module
from tempfile import TemporaryFile

import typer

PACKAGES = ["toolgate.cli", "toolgate.gateway", "toolgate.hosts"]


class Fork:
    """A running program, with the part of `subprocess.Popen` that the tests use.

    `streams` are the files that become its stdin, stdout and stderr.
    """

    def __init__(self, line, env, cwd, streams):
        self.args, self.returncode = line, None
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            request = json.dumps([line, env, os.path.abspath(cwd)], default=os.fspath).encode()
            descriptors = [each.fileno() for each in (theirs, *streams)]
            socket.send_fds(_start_server(), [request], descriptors)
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

    def kill(self):
        self.send_signal(signal.SIGKILL)


def run(line, env, cwd, input, timeout):
    """Run a program to its end, and return what `subprocess.run` would."""
    with TemporaryFile("w+") as stdin, TemporaryFile("w+") as out, TemporaryFile("w+") as errors:
        stdin.write(input)
        stdin.seek(0)
        process = Fork(line, env, cwd, (stdin, out, errors))
        try:
            code = process.wait(timeout)
        finally:
            process.kill()
        out.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(line, code, out.read(), errors.read())


@cache
def _start_server():
    """Start the process that forks, and return the socket that it takes requests from."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        server = subprocess.Popen(
            [sys.executable, "-P", __file__, str(theirs.fileno())],
            env={"HOME": "/nonexistent", "LANG": "C.UTF-8"},
            # These are not seekable, as a pipe is not. Python asks that only when it starts.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[theirs.fileno()],
        )

    @atexit.register
    def stop():
        ours.close()
        server.communicate()

    return ours


def _import_everything():
    for package in map(import_module, PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    import_module("tomlkit")
    import_module("typer.rich_utils")
    # Typer imports much more when it first parses a command line.
    app = import_module("toolgate.cli.main").app
    typer.main.get_command(app).make_context("toolgate", ["--profile", "any"])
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
    _import_everything()
    (line, env, cwd), (reports, *streams) = _serve(socket.socket(fileno=int(sys.argv[1])))
    _fork_and_watch(reports, streams)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = line
    _run_and_exit(line[0])


if __name__ == "__main__":
    _main()
