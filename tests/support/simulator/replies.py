"""The miner's view: the parties' replies, sorted into opened values and procedure."""

from dataclasses import dataclass

import numpy as np

from tests.support.simulator.views import MINER, as_lists

# The fields whose entries are masked terms. The miner learns their sums over the parties.
TERMS = (
    "confusion",
    "figures.totals",
    "figures.bands",
    "figures.errors",
    "prediction.scores",
    "prediction.absences",
)
# The fields that have a part of the result in the clear. Every other field is procedure.
IN_THE_CLEAR = (
    "values",
    "figures.own_totals",
    "prediction.answered",
    "prediction.handled",
    "prediction.outputs",
    "prediction.outcome_exponent",
)


@dataclass
class Traffic:
    """A party's bytes, which it rounds to seven bits.

    They include its told facts, whose lengths depend on names and serial numbers. So the real
    figure may be one step of that rounding away from the stand-in's.
    """

    sent: int

    def __eq__(self, other):
        step = 2 ** max(0, max(self.sent, other.sent).bit_length() - 7)
        return abs(self.sent - other.sent) <= step


def add_replies(recording):
    view = recording.views[MINER]
    for step in zip(*recording.replies.values(), strict=True):
        sums = {}
        for party, (rpc, reply) in sorted(zip(recording.replies, step, strict=True)):
            rest = type(reply).FromString(reply.SerializeToString())
            lengths = []
            for name in TERMS:
                terms = np.array(_taken(rest, name), np.uint64)
                lengths.append(len(terms))
                if len(terms):
                    sums[name] = sums.get(name, 0) + terms
            for name in IN_THE_CLEAR:
                if value := _taken(rest, name):
                    view.opened[f"{name} from {party}"].append(value)
            traffic = Traffic(_taken(rest, "bytes_sent"))
            view.procedure[f"replies of {party}"].append((rpc, traffic, lengths, rest))
        for name, total in sums.items():
            view.opened[name].append(as_lists(total))


def bare_terms(recording, partner):
    """The fields whose terms might tell the miner more than their sums, with a `partner`'s help.

    A holder knows its own term, and the other follows from the sum. Any other party may have
    supplied the masks in the holders' shares. So a term must have been drawn afresh from the
    stream that only the holders have.
    """
    if partner in recording.redrawn:
        return []
    return [
        f"{name} from {party} is not masked from {partner}"
        for party, replies in recording.replies.items()
        for _, reply in replies
        for name in TERMS
        if not set(getattr(*_place(reply, name))) <= recording.redrawn.get(party, set())
    ]


def _place(reply, name):
    part, _, field = name.rpartition(".")
    return (getattr(reply, part) if part else reply), field


def _taken(reply, name):
    """A field's value, which is then cleared."""
    message, field = _place(reply, name)
    value = getattr(message, field)
    value = value if isinstance(value, int) else list(value)
    message.ClearField(field)
    return value
