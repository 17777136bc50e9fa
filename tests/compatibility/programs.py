"""The programs that a `Console` can run: `python programs.py PROGRAM ARGUMENTS...`.

This file runs under every release and under today's code, so it imports nothing from `tests`.
"""

import json
import sys
from contextlib import suppress
from unittest import mock

import ppdt_miner
import ppdt_miner.cli
import ppdt_party.cli


def describe():
    """`describe MODEL.json TABLE.csv` prints what the Python API says of an exported model."""
    import pandas as pd  # which is slow to import, and which no other program needs

    model, frame = ppdt_miner.load_model(sys.argv[1]), pd.read_csv(sys.argv[2])
    answers = {
        "classes": list(model.classes),
        "predicted": list(model.predict(frame)),
        "probabilities": pd.DataFrame(model.predict_proba(frame)).to_numpy().tolist(),
        "reasons": list(model.explain(frame)),
        "importance": list(model.importance.items()),
        "warnings": list(model.warnings),
    }
    print(json.dumps(answers))


def interrupt():
    """`interrupt MODEL LINE OPTIONS` trains until a line of progress starts with LINE."""
    model, last_line, options = sys.argv[1:]

    def stop(line):
        if line.startswith(last_line):
            raise InterruptedError

    with suppress(InterruptedError):
        ppdt_miner.Miner("topology.yaml").train(model, progress=stop, **json.loads(options))
        sys.exit(f"The training never said {last_line!r}.")


def leave_pending():
    """`leave-pending MODEL` trains, but skips the last step. It needs a release's internals."""
    from ppdt_miner.run import Run

    take = Run.step

    def skip_finish(run, step, **fields):
        return {} if step == "Finish" else take(run, step, **fields)

    with mock.patch.object(Run, "step", skip_finish):
        ppdt_miner.Miner("topology.yaml").train(sys.argv[1], max_depth=1)


def list_sources():
    """`sources` prints the file of each of ppdt's modules that this process has imported."""
    for name, module in sys.modules.items():
        if name.startswith("ppdt_"):
            print(module.__file__)


PROGRAMS = {
    "ppdt-miner": ppdt_miner.cli.main,
    "ppdt-party": ppdt_party.cli.main,
    "describe": describe,
    "interrupt": interrupt,
    "leave-pending": leave_pending,
    "sources": list_sources,
}


if __name__ == "__main__":
    del sys.argv[0]
    PROGRAMS[sys.argv[0]]()
