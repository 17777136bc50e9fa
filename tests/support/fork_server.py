"""Imports ppdt once, and then runs each program that it is asked for in a fork of itself.

Standard input is a socket. Each request on it is one JSON message, with the working directory, the
environment and the arguments that `python` would get. It carries four descriptors: the program's
three standard streams, and a socket on which we write its process ID and later its exit status.

This file runs under every release and under today's code, so it imports nothing from `tests`.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import socket
import sys
import threading
from contextlib import suppress

MAX_REQUEST_BYTES = 1 << 20


def serve():
    """Returns the program's arguments in each fork. The server exits when its socket closes."""
    before = set(os.environ)
    gc.disable()  # Whatever is made now is kept.
    for module in ("ppdt_party.cli", "ppdt_miner.cli"):
        importlib.import_module(module)
    # Importing DuckDB 1.4 starts a thread, and a fork that lacks it would abort as it exits.
    importlib.import_module("duckdb").close()
    set_by_imports = {name: os.environ[name] for name in set(os.environ) - before}
    if sys.argv[1:] == ["today"]:
        from ppdt_core.metrics.slope import _curves
        from ppdt_party.mpc.dealer.log_tables import cubics

        # Public tables, which every process would work out once and keep.
        cubics()
        _curves()
    gc.freeze()  # or each fork's first collection would copy all the memory
    gc.enable()

    with socket.socket(fileno=os.dup(0)) as requests:
        while True:
            message, descriptors, *_ = socket.recv_fds(requests, MAX_REQUEST_BYTES, 4)
            if not message:
                sys.exit()
            if os.fork() == 0:
                break
            for descriptor in descriptors:
                os.close(descriptor)
            reap_watchers()

    *streams, reports = descriptors
    fork_and_watch(streams, reports)
    reopen_streams()
    folder, environment, arguments = json.loads(message)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(set_by_imports | environment)
    return arguments


def reap_watchers():
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def fork_and_watch(streams, reports):
    """Returns only in the program's process. This one stays behind, to report how it ends."""
    program = os.fork()
    if program == 0:
        os.setsid()
        for standard, descriptor in enumerate(streams):
            os.dup2(descriptor, standard)
        for descriptor in (*streams, reports):
            os.close(descriptor)
        return
    try:
        for descriptor in streams:
            os.close(descriptor)
        os.write(reports, b"%d" % program)
        os.write(reports, b"%d" % os.waitstatus_to_exitcode(os.waitpid(program, 0)[1]))
    finally:
        os._exit(0)


def reopen_streams():
    """The server's own stream objects remember what kind of file they were opened on."""
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)


def run_as_python_would(arguments):
    match arguments:
        case ["-m", module, *rest]:
            sys.argv = [module, *rest]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case ["-c", code, *rest]:
            sys.argv = ["-c", *rest]
            exec(code, {"__name__": "__main__"})
        case [script, *_]:
            sys.argv = arguments
            runpy.run_path(script, run_name="__main__")


def exit_early(status):
    """As Python exits, up to where it frees every object, which would copy all a fork's memory."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    arguments = serve()
    try:
        run_as_python_would(arguments)
    except SystemExit as end:
        if not isinstance(end.code, int):
            raise
        exit_early(end.code)
    exit_early(0)
