"""Runs either command with a fault: `python faulty.py FILE party|miner ARGUMENTS...`.

If FILE exists, it has "STEP OCCURRENCE FAULT". That fault then strikes once, within that step.
"""

import ctypes
import os
import signal
import sys
from collections import Counter
from pathlib import Path

ORDERS = Path(sys.argv.pop(1))
FAULTS = {
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "freeze": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "interrupt": lambda: os.kill(os.getpid(), signal.SIGINT),
    "dawdle": lambda: ctypes.PyDLL(None).sleep(35),  # holds the GIL, as a long computation might
}
seen = Counter()


def strike_in(step):
    if ORDERS.exists():
        wanted, occurrence, fault = ORDERS.read_text().split()
        if step == wanted and seen[step] == int(occurrence):
            ORDERS.unlink()
            FAULTS[fault]()


def run_party():
    from ppdt_party.cli import main
    from ppdt_party.runs.steps import Steps

    take = Steps.take

    def faulty_take(steps, rpc, request):
        step = rpc.value
        if step == "Agree":
            seen.clear()
        seen[step] += 1
        receive = type(steps.me.link).receive

        def receive_then_strike(*arguments):
            received = receive(steps.me.link, *arguments)
            strike_in(step)
            return received

        steps.me.link.receive = receive_then_strike
        reply = take(steps, rpc, request)
        strike_in(step)
        return reply

    Steps.take = faulty_take
    main()


def run_miner():
    from ppdt_miner.cli import main
    from ppdt_miner.run import Run

    take = Run.step
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it

    def faulty_step(run, step, **fields):
        seen[step] += 1
        replies = take(run, step, **fields)
        strike_in(step)
        return replies

    Run.step = faulty_step
    main()


{"party": run_party, "miner": run_miner}[sys.argv.pop(1)]()
