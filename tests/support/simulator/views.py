"""Recording all that reaches each role in a `Federation`."""

import hashlib
import json
import threading
from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pytest
from pydantic_core import to_json

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.boosting.rows import RowsInMemory
from ppdt_core.tables.table import IdFormat
from ppdt_party.mpc.cipher import intersection, ring, union
from ppdt_party.mpc.dealer.requests import WorkRequest
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.oversight.agreement import Introduction
from ppdt_party.runs.participant import Participant
from ppdt_party.runs.steps import Steps
from ppdt_party.training.horizontal.boosting import HorizontalBoosting
from ppdt_party.training.journal import Journal

MINER = "miner"


def _lists():
    return defaultdict(list)


@dataclass
class View:
    """All that one role has seen of one job. Each list is in the order of arrival."""

    opened: dict = field(default_factory=_lists)  # the values learned under each row
    procedure: dict = field(default_factory=_lists)  # what must be the same on the stand-in


@dataclass
class Recording:
    views: dict = field(default_factory=lambda: defaultdict(View))
    replies: dict = field(default_factory=_lists)  # for each party, (rpc, its reply to the miner)
    redrawn: dict = field(default_factory=dict)  # for each holder, the words it masked afresh
    job: object = None
    identity: str = ""  # of the run; it is made of every party's nonce
    # What each party is left with. Results are read from here, and never from the views.
    rounds: dict = field(default_factory=_lists)  # each round's tests, as in a checkpoint
    forests: dict = field(default_factory=_lists)  # each horizontal model
    class_weights: dict = field(default_factory=_lists)  # of each horizontal model


def as_lists(value):
    """Arrays and tuples as nested lists. Words of 64 bits are read as signed."""
    if isinstance(value, np.ndarray):
        return (value.view(np.int64) if value.dtype == np.uint64 else value).tolist()
    if isinstance(value, list | tuple):
        return list(map(as_lists, value))
    return value


@contextmanager
def recorded(steering=None):
    """Record the one job that a federation runs in the block.

    `steering` has, for some rows of the catalogue, values that are to replace those opened under
    it. That makes a stand-in's trees take a given shape.
    """
    recorder = _Recorder(steering or {})
    with pytest.MonkeyPatch.context() as patch:
        for owner, name, wrapper in recorder.wrappers():
            patch.setattr(owner, name, _wrapped(getattr(owner, name), wrapper))
        yield recorder.recording
    for (sender, receiver), waiting in recorder.network.queues.items():
        if not waiting.empty():
            # This is counted as opened, since no simulator may expect it.
            recorder.recording.views[receiver].opened["never read"].append(sender)


def _wrapped(original, wrapper):
    return lambda *arguments, **keywords: wrapper(original, *arguments, **keywords)


class _Recorder:
    def __init__(self, steering):
        self.recording, self._steering = Recording(), steering
        self._steered = Counter()
        self.network, self._holders_streams = None, {}
        self._thread = threading.local()  # which party this thread is, and the IDs it was sent

    def wrappers(self):
        return [
            (Steps, "take", self._take),
            (Participant, "agree", self._agree),
            (Participant, "report", self._report),
            (Participant, "new_engine", self._new_engine),
            (Shares, "redrawn", self._redrawn),
            (Link, "_next_array", self._next_array),
            (Link, "observe", self._observe),
            (union, "encrypt_round_the_ring", self._gather),
            (intersection, "encrypt_round_the_ring", self._gather),
            (Journal, "record_round", self._record_round),
            (HorizontalBoosting, "finish", self._finish),
            (RowsInMemory, "weigh_classes", self._weigh_classes),
        ]

    def _take(self, take, steps, rpc, step):
        party = self._thread.party = steps.me.site.name
        self._thread.ids = list(step.ids)
        asked = rpc, step.number, step.open_nodes, step.rounds_left, len(step.ids)
        self.recording.views[party].procedure["steps"].append(asked)
        reply = take(steps, rpc, step)
        self.recording.replies[party].append((Rpc(rpc), reply))
        return reply

    def _agree(self, agree, me, **facts):
        roster = agree(me, **facts)
        self.recording.job, self.recording.identity = me.job, roster.identity
        self.network = me.link._transport.network
        return roster

    def _new_engine(self, new_engine, me, roster):
        engine = new_engine(me, roster)
        if engine.is_holder:
            self._holders_streams[me.site.name] = engine.holders_stream
            self.recording.redrawn[me.site.name] = set()
        return engine

    def _redrawn(self, redrawn, shares, stream, *, first):
        fresh = redrawn(shares, stream, first=first)
        if stream is self._holders_streams[self._thread.party]:
            self.recording.redrawn[self._thread.party].update(fresh.local.ravel().tolist())
        return fresh

    def _report(self, report, me, percent):
        self.recording.views[MINER].procedure[f"progress of {me.site.name}"].append(percent)
        report(me, percent)

    def _next_array(self, next_array, link, peer, step, dtype, shape):
        array = next_array(link, peer, step, dtype, shape)
        message = {"from": peer, "kind": step, "bytes": array.nbytes, "round": link.round}
        self.recording.views[link.me].procedure["messages"].append(message)
        return array

    def _observe(self, _, link, row, value):
        view = self.recording.views[link.me]
        if _is_arrays(value):
            self._steer(link.me, row, value)
        elif not isinstance(value, np.ndarray):
            # A told fact's length follows from the fact, so only further bytes are compared.
            view.procedure["messages"][-1]["bytes"] -= len(to_json(value))
            if (formality := self._formality(row, value)) is not None:
                view.procedure[row].append(formality)
                return
        view.opened[row].append(as_lists(value))

    def _steer(self, party, row, arrays):
        """`reveal` goes on to return the very list that it has shown, so it is changed in place."""
        waiting = self._steering.get(row, [])[self._steered[party, row] :]
        if waiting and list(map(np.shape, waiting[0])) == list(map(np.shape, arrays)):
            arrays[:] = map(np.array, waiting[0], [each.dtype for each in arrays])
            self._steered[party, row] += 1

    def _formality(self, row, fact):
        """The fact without its random parts, if it is one that every role could have foreseen."""
        if isinstance(fact, Introduction):
            # The job's digest equals the receiver's own, or the run would have stopped.
            random = ("job_digest", "nonce", "model")
            return fact._replace(**{name: len(getattr(fact, name)) for name in random})
        if isinstance(fact, WorkRequest | IdFormat):
            return fact
        if row is catalogue.general.JOB and isinstance(fact, str):  # a consent
            of_ids = hashlib.sha256(json.dumps(self._thread.ids).encode()).hexdigest()
            return "to the IDs that this party was sent" if fact == of_ids else fact
        return None

    def _gather(self, _, link, parties, key, own, row, shapes=None):
        """The first party cannot read the lists that it gathers, but it sees which items recur."""
        gathered = ring.encrypt_round_the_ring(link, parties, key, own, row, shapes)
        makers = [*parties[1:], parties[0]]
        for lists in zip(*gathered, strict=True):
            sets = [{item.tobytes() for item in each} for each in lists]
            found = overlaps_of(dict(zip(makers, sets, strict=True)))
            self.recording.views[link.me].opened[row].append(found)
        return gathered

    def _record_round(self, record_round, journal, trees):
        self.recording.rounds[self._thread.party].append([list(tree) for tree in trees])
        record_round(journal, trees)

    def _finish(self, finish, model):
        grown = finish(model)
        self.recording.forests[self._thread.party].append(grown.piece.forest)
        return grown

    def _weigh_classes(self, weigh_classes, rows, weights):
        self.recording.class_weights[self._thread.party].append(weights.tolist())
        weigh_classes(rows, weights)


def overlaps_of(sets):
    """For each group of two or more parties, how many items just those have."""
    items = set().union(*sets.values())
    groups = (tuple(sorted(party for party in sets if item in sets[party])) for item in items)
    return dict(Counter(group for group in groups if len(group) > 1))


def _is_arrays(value):
    return isinstance(value, list) and bool(value) and isinstance(value[0], np.ndarray)
