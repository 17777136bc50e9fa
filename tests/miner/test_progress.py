"""What the miner shows of a job's progress, on a clock that the tests move."""

import io
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from rich.console import Console

from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.shape import Sizes
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner.cli.reporting import SparseLog, bar
from ppdt_miner.progress import Line, Narrator, Span, part_of
from ppdt_miner.training import grow


class Clock:
    now = 100.0

    def __call__(self):
        return self.now


@pytest.fixture(autouse=True)
def without_estimates(monkeypatch):
    """These runs have no parties whose work could be estimated."""
    monkeypatch.setattr("ppdt_miner.training.Workload", Mock())
    monkeypatch.setattr("ppdt_miner.training.TreeWatch", Mock())


def grow_folds(progress, clock, folds, **options):
    """Each round or level takes two seconds, and a tree has 30 levels."""

    def step(rpc, **fields):
        clock.now += 2 * bool(fields)
        branches = int(bool(fields) and (clock.now - 100) % 60 > 0)
        nodes = [] if rpc.value == "LoadRows" else [{"branches": branches}]
        return {"north": wire.StepReply(nodes=nodes)}

    run = SimpleNamespace(job=SimpleNamespace(training=TrainingOptions(**options)), step=step)
    say = Narrator(progress, clock)
    say("Checking")
    for fold in range(folds):
        part = Span(fold / folds, (fold + 1) / folds)
        grow(run, Sizes(1000, 3, 2, 9, 0), part_of(say, f"Fold {fold + 1}. ", part))


@pytest.mark.parametrize("folds", [1, 5, 20])
@pytest.mark.parametrize("options", [{"boost": 100}, {}], ids=str)
def test_a_log_has_about_ten_lines_however_long_the_job(folds, options):
    written, clock = [], Clock()
    grow_folds(SparseLog(written.append, clock), clock, folds, **options)
    assert len(written) == 9
    assert written[0] == "Checking"


def test_the_time_left_is_that_of_all_the_folds():
    said, clock = [], Clock()
    grow_folds(said.append, clock, 5, boost=30)
    assert "Fold 1. Round 1 of 30" in said
    assert "Fold 2. Round 1 of 30, about 0:04:00 left" in said
    shares = [line.span.start for line in said if line.span]
    assert shares == pytest.approx([done / 150 for done in range(150)])


def test_the_time_left_of_one_tree_is_known_only_after_a_fold():
    said, clock = [], Clock()
    grow_folds(said.append, clock, 3)
    assert not [line for line in said if line.startswith("Fold 1.") and "left" in line]
    assert "Fold 2. Depth 0: 1 open of 1 nodes, about 0:02:00 left" in said


def test_a_long_silence_is_broken_ever_more_seldom():
    written, clock = [], Clock()
    log = SparseLog(written.append, clock)
    log("Checking")
    log("Aligning rows by ID, 40%")
    for _ in range(360):
        clock.now += 10
        log.break_long_silence()
    assert written[1] == "Still at work after 0:01:00. Aligning rows by ID, 40%"
    assert len(written) == 7  # and after 2, 4, 8, 16 and 32 minutes


def test_a_terminal_has_one_bar_that_never_goes_back_and_keeps_the_notices():
    screen = io.StringIO()
    with bar(Console(file=screen, force_terminal=True, force_interactive=True, width=80)) as show:
        show(Line("Estimated time: [long]", is_notice=True))
        show(Line("Round 4 of 4", Span(0.75, 1)))
        show(Line("Round 3 of 4, 90%", Span(0.7, 0.75)))
    assert "Estimated time: [long]" in screen.getvalue()
    assert "75%" in screen.getvalue()
    assert "70%" not in screen.getvalue()
