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

from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.boosting.rows import RowsInMemory
from ppdt_core.model.aims import UNEXPLAINED
from ppdt_core.tables.keys import Key
from ppdt_party.mpc.cipher import intersection, ring, union
from ppdt_party.mpc.dealer.requests import WorkRequest
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.mpc.strands import Strands, _Strand
from ppdt_party.oversight.agreement import Introduction
from ppdt_party.runs import participant
from ppdt_party.runs.evaluate_sites import Offer
from ppdt_party.runs.participant import Participant
from ppdt_party.runs.steps import Steps
from ppdt_party.training import growth
from ppdt_party.training.at_once import Room, WorkBytes
from ppdt_party.training.horizontal import trainer
from ppdt_party.training.horizontal.boosting import HorizontalBoosting
from ppdt_party.training.horizontal.trainer import CountedRows
from ppdt_party.training.journal import Journal
from ppdt_party.training.vertical import class_counts, pruning
from ppdt_party.training.vertical.protocol import Holding

MINER = "miner"
OPENED = "opened"  # A party has one list of values. The miner has one for each field of a reply.


def _lists():
    return defaultdict(list)


@dataclass
class View:
    """All that one role has seen of one job. Each list is in the order of arrival.

    Models that grow at once are listed one after another. How they interleave is a matter of time.
    """

    opened: dict = field(default_factory=_lists)  # the values learned
    rows: list = field(default_factory=list)  # of the catalogue, for each of a party's values
    procedure: dict = field(default_factory=_lists)  # what must be the same on the stand-in

    def add(self, row, value):
        self.opened[OPENED].append(value)
        self.rows.append(row)


@dataclass
class Recording:
    views: dict = field(default_factory=lambda: defaultdict(View))
    replies: dict = field(default_factory=_lists)  # for each party, (rpc, its reply to the miner)
    redrawn: dict = field(default_factory=dict)  # for each holder, the words it masked afresh
    terms: list = field(default_factory=list)  # (party, field, masked words) for the miner
    job: object = None
    identity: str = ""  # of the run; it is made of every party's nonce
    # What each party is left with. Results are read from here, and never from the views.
    rounds: dict = field(default_factory=_lists)  # each round's tests, as in a checkpoint
    forests: dict = field(default_factory=_lists)  # each horizontal model
    class_weights: dict = field(default_factory=_lists)  # of each model
    tests: dict = field(default_factory=_lists)  # of each single tree's nodes, before the pruning
    counts: dict = field(default_factory=_lists)  # likewise, their class weights

    def extend(self, other):
        """Add what was recorded of one strand."""
        for name in ("rounds", "forests", "class_weights", "tests", "counts"):
            _extend(getattr(self, name), getattr(other, name))
        for role, view in other.views.items():
            _extend(self.views[role].opened, view.opened)
            _extend(self.views[role].procedure, view.procedure)
            self.views[role].rows += view.rows


def _extend(lists, others):
    for key, values in others.items():
        lists[key] += values


_turn = threading.local()


def model_at_work():
    """The position, among the job's models, of the one that this thread is working on."""
    return max(getattr(_turn, "strand", 0) - 1, 0)


def as_lists(value):
    """Arrays and tuples as nested lists. Words of 64 bits are read as signed."""
    if isinstance(value, np.ndarray):
        return (value.view(np.int64) if value.dtype == np.uint64 else value).tolist()
    if isinstance(value, list | tuple):
        return list(map(as_lists, value))
    return value


@contextmanager
def recorded(steering=()):
    """Record the one job that a federation runs in the block. `steering.py` has the `steering`."""
    recorder = _Recorder()
    with pytest.MonkeyPatch.context() as patch:
        for owner, name, wrapper in (*steering, *recorder.wrappers()):
            patch.setattr(owner, name, _wrapped(getattr(owner, name), wrapper))
        yield recorder.recording
    for (sender, receiver), waiting in recorder.network.queues.items():
        if not waiting.empty():
            # This is counted as opened, since no simulator may expect it.
            recorder.recording.views[receiver].opened["never read"].append(sender)


def _wrapped(original, wrapper):
    return lambda *arguments, **keywords: wrapper(original, *arguments, **keywords)


class _Recorder:
    def __init__(self):
        self.recording = Recording()
        self.network, self._holders_streams = None, defaultdict(list)
        self._by_strand = defaultdict(Recording)
        self._thread = threading.local()  # which party this thread is, and the IDs it was sent

    @property
    def _own(self):
        """Where this thread records what it sees now."""
        strand = getattr(_turn, "strand", 0)
        return self._by_strand[self._thread.party, strand] if strand else self.recording

    def wrappers(self):
        return [
            (_Strand, "take_turn", self._take_turn),
            (Strands, "close", self._close),
            (Steps, "take", self._take),
            (Participant, "agree", self._agree),
            (participant, "consent", self._consent),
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
            (CountedRows, "hand_out", self._hand_out),
            (Holding, "grown", self._grown),
            (growth, "prune", self._prune),
            (pruning, "prune", self._prune),
            (trainer, "class_weights", self._class_weights),
            (class_counts, "class_weights", self._class_weights),
        ]

    def _take(self, take, steps, rpc, step):
        party = self._thread.party = steps.me.site.name
        aims = list(step.aims) or [UNEXPLAINED] * len(step.ids)
        given = [(each.record, each.party) for each in step.given]
        assert all(each.party == party for each in step.given if each.values)
        self._thread.batch = [list(step.ids), aims, given, step.ids_are_unrelated]
        self._thread.is_consenting = False
        asked = rpc, step.number, step.open_nodes, step.rounds_left, len(step.ids)
        self.recording.views[party].procedure["steps"].append(asked)
        reply = take(steps, rpc, step)
        self.recording.replies[party].append((Rpc(rpc), reply))
        return reply

    def _take_turn(self, take_turn, strand):
        _turn.strand = strand.link.strand
        try:
            return take_turn(strand)
        finally:
            _turn.strand = 0

    def _close(self, close, strands):
        for link in strands.links:
            self.recording.extend(self._by_strand.pop((link.me, link.strand), Recording()))
        close(strands)

    def _agree(self, agree, me, **facts):
        roster = agree(me, **facts)
        self.recording.job, self.recording.identity = me.job, roster.identity
        self.network = me.link._transport.network
        return roster

    def _consent(self, consent, *arguments, **keywords):
        self._thread.is_consenting = True
        consent(*arguments, **keywords)
        self._thread.is_consenting = False

    def _new_engine(self, new_engine, me, *arguments):
        engine = new_engine(me, *arguments)
        if engine.is_holder:
            self._holders_streams[me.site.name].append(engine.holders_stream)
            self.recording.redrawn.setdefault(me.site.name, set())
        return engine

    def _redrawn(self, redrawn, shares, stream, *, first):
        fresh = redrawn(shares, stream, first=first)
        if stream in self._holders_streams[self._thread.party]:
            self.recording.redrawn[self._thread.party].update(fresh.local.ravel().tolist())
        return fresh

    def _report(self, report, me, percent):
        self.recording.views[MINER].procedure[f"progress of {me.site.name}"].append(percent)
        report(me, percent)

    def _next_array(self, next_array, link, peer, step, dtype, shape):
        array = next_array(link, peer, step, dtype, shape)
        message = {"from": peer, "kind": step, "bytes": array.nbytes, "round": link.round}
        self._own.views[link.me].procedure["messages"].append(message)
        return array

    def _observe(self, _, link, row, value):
        view = self._own.views[link.me]
        # A value's own length is compared with the value, so it is taken off its message's.
        if isinstance(value, np.ndarray):
            view.procedure["messages"][-1]["bytes"] -= value.nbytes
        elif _is_arrays(value):
            view.procedure["messages"][-1]["bytes"] -= sum(each.size for each in value)
        else:
            view.procedure["messages"][-1]["bytes"] -= len(to_json(value))
            if (formality := self._formality(value)) is not None:
                is_request = isinstance(value, WorkRequest)
                view.procedure["requests" if is_request else "formalities"].append(formality)
                return
        view.add(row, as_lists(value))

    def _formality(self, fact):
        """The fact without its random parts, if it is one that every role could have foreseen."""
        if isinstance(fact, Introduction):
            # The job's digest equals the receiver's own, or the run would have stopped.
            random = ("job_digest", "nonce", "model")
            return fact._replace(**{name: len(getattr(fact, name)) for name in random})
        if isinstance(fact, WorkRequest | Key | Offer | Room | WorkBytes):
            return fact
        if self._thread.is_consenting:
            of_ids = hashlib.sha256(json.dumps(self._thread.batch).encode()).hexdigest()
            return "to the IDs that this party was sent" if fact == of_ids else fact
        return None

    def _gather(self, _, link, parties, key, own, row, shapes=None):
        """The first party cannot read the lists that it gathers, but it sees which items recur."""
        gathered = ring.encrypt_round_the_ring(link, parties, key, own, row, shapes)
        makers = [*parties[1:], parties[0]]
        for lists in zip(*gathered, strict=True):
            sets = [{item.tobytes() for item in each} for each in lists]
            found = overlaps_of(dict(zip(makers, sets, strict=True)))
            self._own.views[link.me].add(row, found)
        return gathered

    def _record_round(self, record_round, journal, trees):
        self._own.rounds[self._thread.party].append([list(tree) for tree in trees])
        record_round(journal, trees)

    def _finish(self, finish, model):
        grown = finish(model)
        self._own.forests[self._thread.party].append(grown.piece.forest)
        return grown

    def _weigh_classes(self, weigh_classes, rows, weights):
        self._own.class_weights[self._thread.party].append(weights.tolist())
        weigh_classes(rows, weights)

    def _hand_out(self, hand_out, rows, root):
        piece = hand_out(rows, root)
        self._own.forests[self._thread.party].append(piece.forest)
        return piece

    def _grown(self, grown, holding):
        tree = grown(holding)
        self._own.tests[self._thread.party].append(tree.tests)
        return tree

    def _prune(self, prune, root, *arguments):
        self._own.counts[self._thread.party].append([node.counts for node in root.walk()])
        if self.recording.job.partition == "horizontal":
            self._own.tests[self._thread.party].append([node.split for node in root.walk()])
        prune(root, *arguments)

    def _class_weights(self, class_weights, class_rows, options):
        weights = class_weights(class_rows, options)
        self._own.class_weights[self._thread.party].append(weights.tolist())
        return weights


def overlaps_of(sets):
    """For each group of two or more parties, how many items just those have."""
    items = set().union(*sets.values())
    groups = (tuple(sorted(party for party in sets if item in sets[party])) for item in items)
    return dict(Counter(group for group in groups if len(group) > 1))


def _is_arrays(value):
    return isinstance(value, list) and bool(value) and isinstance(value[0], np.ndarray)
