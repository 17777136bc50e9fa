"""The miner's view: the parties' replies, sorted into opened values and procedure."""

from dataclasses import dataclass

import numpy as np

from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.model.forest import Forest
from tests.support.simulator.views import MINER, as_lists

# The fields whose entries are masked terms. The miner learns their sums over the parties.
TERMS = (
    "confusion",
    "figures.totals",
    "figures.bands",
    "figures.errors",
    "figures.design",
    "figures.gains",
    "prediction.scores",
    "prediction.absences",
    "prediction.moves",
    "percents",
    "cohort.counts",
)
# The fields that have a part of the result in the clear. Every other field is procedure.
IN_THE_CLEAR = (
    "values",
    "cohort.layout",
    "cohort.summaries",
    "cohort.own_summaries",
    "figures.own_totals",
    "prediction.answered",
    "prediction.handled",
    "prediction.lacking",
    "prediction.withheld",
    "prediction.outputs",
    "prediction.reasons",
    "prediction.columns",
    "prediction.unit",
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
            if rpc is Rpc.EXPORT:
                _add_piece(recording, party, Forest.model_validate_json(reply))
                continue
            rest = type(reply).FromString(reply.SerializeToString())
            lengths = []
            for name in TERMS:
                terms = np.array(_taken(rest, name), np.uint64)
                lengths.append(len(terms))
                if len(terms):
                    recording.terms.append((party, name, terms.tolist()))
                    sums[name] = sums.get(name, 0) + terms
            for name in IN_THE_CLEAR:
                if value := _taken(rest, name):
                    view.opened[f"{name} from {party}"].append(value)
            traffic = Traffic(_taken(rest, "bytes_sent"))
            view.procedure[f"replies of {party}"].append((rpc, traffic, lengths, rest))
        for name, total in sums.items():
            view.opened[name].append(as_lists(total))


def _add_piece(recording, party, piece):
    """The sums of the shares are the exported numbers, so only the shares' places are compared."""
    shares = [node.shares for tree in piece.trees for node in tree if node.shares]
    words = [(*(each.value or ()), each.cover, each.gain) for each in shares]
    words = [
        [word for word in each if word is not None] for each in (*words, piece.baseline_shares)
    ]
    recording.terms.append((party, "shares", [word for each in words for word in each]))
    view = recording.views[MINER]
    view.procedure[f"shares of {party}"].append(list(map(len, words)))
    view.opened[f"piece from {party}"].append(without_shares(piece).model_dump())


def without_shares(forest):
    trees = tuple(
        tuple(node.model_copy(update={"shares": None}) for node in tree) for tree in forest.trees
    )
    return forest.model_copy(update={"trees": trees, "baseline_shares": ()})


def bare_terms(terms, redrawn, partner):
    """The fields whose terms might tell the miner more than their sums, with a `partner`'s help.

    A holder knows its own term, and the other follows from the sum. Any other party may have
    supplied the masks in the holders' shares. So a term must have been drawn afresh from the
    stream that only the holders have.
    """
    if partner in redrawn:
        return []
    return [
        f"{name} from {party} is not masked from {partner}"
        for party, name, words in terms
        if not set(words) <= redrawn.get(party, set())
    ]


def _place(reply, name):
    part, _, field = name.rpartition(".")
    return (getattr(reply, part) if part else reply), field


def _taken(reply, name):
    """A field's value, which is then cleared."""
    message, field = _place(reply, name)
    value = getattr(message, field)
    value = value if isinstance(value, int | float) else list(value)
    message.ClearField(field)
    return value
