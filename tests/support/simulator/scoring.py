"""What a prediction, an evaluation and the end of a validation open, from one `Knowledge`.

The result is what the miner prints. These functions work the opened numbers back from that, so a
number that was opened with more precision than is printed fails the comparison.
"""

import numpy as np

from ppdt_core.disclosure.catalogue import evaluation, general
from ppdt_core.learning.boosting.arithmetic import ONE
from ppdt_core.metrics.tally import BOUNDS, FRACTION_BITS
from tests.support.simulator import schema_steps
from tests.support.simulator.boosting import arithmetic_of
from tests.support.simulator.views import MINER

_TESTS_IN_COLUMN = 16  # that go through a hidden matching together


def answers(known):
    """A party is shown nothing but the IDs, which come with the miner's request."""
    if known.me != MINER:
        return
    found, roles = known.result.printed, known.public.roles
    yield from _class_names(known, roles.class_parties)
    outputs = found.probabilities if found.classes else found.numbers[:, None]
    if not roles.is_vertical:
        for party in roles.owners:
            own = [k for k, each in enumerate(known.surplus.who_has) if party in each]
            yield f"prediction.handled from {party}", [len(own)]
            if own:
                yield f"prediction.answered from {party}", own
                yield f"prediction.outputs from {party}", outputs[own].ravel().tolist()
        return

    if not found.classes:
        exponent = known.surplus.outcome_exponent
        yield f"prediction.outcome_exponent from {roles.class_parties[0]}", exponent
        scores = np.ldexp(outputs, -exponent) * arithmetic_of(known.public).outcome_range
    else:
        scores = np.log(outputs / outputs[:, :1])[:, len(found.classes) == 2 :] * ONE
    yield "prediction.scores", np.rint(np.nan_to_num(scores)).ravel().tolist()
    lacking = ([party in status.split() for party in roles.owners] for status in found.statuses)
    yield "prediction.absences", [sum(bit << k for k, bit in enumerate(each)) for each in lacking]


def matching_held_out(known):
    public = known.public
    if not (public.roles.is_vertical and known.is_owner):
        return
    if not public.options.match:
        yield from schema_steps.matching_openly(known)
        return
    (trees,) = public.shapes
    testers = [party for tree in trees for branches, party in tree if branches]
    cells = {party: -(-testers.count(party) // _TESTS_IN_COLUMN) for party in public.roles.owners}
    # An outcome takes a column that says whether it is known, and four digits.
    cells[public.roles.class_parties[0]] += 5 if public.options.is_regression else 1
    yield from schema_steps.matching_hidden(known, cells)


def figures_of_evaluation(known):
    roles, found = known.public.roles, known.result.printed
    yield from _counting_held_out(known)
    if found is None:
        return
    totals = [_words(found.errors or found.scores.totals)]
    if known.me == MINER:
        yield from _class_names(known, roles.class_parties[: 1 if roles.is_vertical else None])
        yield from _for_miner(found, totals)
    elif found.errors:
        yield evaluation.OWNERS_FIGURES, [[], [], [], totals]
    else:
        confusion = list(map(list, found.confusion))
        yield evaluation.OWNERS_FIGURES, [confusion, totals, _bands(found).tolist(), []]


def figures_of_validation(known):
    """The result of a party with the class is only the last round's totals."""
    found = known.result.printed
    yield from _counting_held_out(known)
    if known.me == MINER:
        yield from _class_names(known, known.public.roles.class_parties)
        yield from _for_miner(found, list(map(_words, found.by_round.values())))
        for party, own in found.by_site.items():
            yield f"figures.own_totals from {party}", _words(own)
    elif found is not None:
        totals = [_words(found)]
        is_regression = known.public.options.is_regression
        yield (
            evaluation.FOLDS_FIGURES,
            [[], [], [], totals] if is_regression else [[], totals, [], []],
        )


def _counting_held_out(known):
    if known.is_owner and not known.public.roles.is_vertical:
        if known.public.options.min_branch > 1:
            if known.job.by_site:
                yield general.STATUS, [[False]]  # No site has only a few rows.
            yield general.STATUS, [[True]]  # The held-out rows keep the floor.
        yield general.STATUS, [[False]]  # The held-out rows are not too many.
    is_holder = known.me in known.public.roles.holders
    checks_rows = known.public.roles.is_vertical and not known.job.kind.has_folds
    if is_holder and checks_rows and known.public.options.min_branch > 1:
        yield general.STATUS, [[False]]  # The held-out rows are not too few.


def _class_names(known, parties):
    for party in parties if known.result.printed.classes else ():
        yield f"values from {party}", list(known.result.printed.classes)


def _for_miner(found, totals):
    yield "figures.errors" if found.errors else "figures.totals", np.ravel(totals).tolist()
    if not found.errors:
        yield "confusion", np.ravel(found.confusion).tolist()
        yield "figures.bands", _bands(found).ravel().tolist()


def _words(totals):
    """The sums that a model's figures follow from, and that follow from its figures."""
    if hasattr(totals, "spread"):
        doubles = np.array([totals.absolute, totals.squared, totals.spread])
        return [totals.rows, *doubles.view(np.int64).tolist()]
    loss = round(totals.loss * 2**FRACTION_BITS)
    return [totals.rows, totals.correct, loss, *totals.members, *totals.double_ranks]


def _bands(found):
    """(3, classes, bands): each printed band stands in the place of the last one that it covers."""
    sums = np.zeros((3, len(found.scores.bands), len(BOUNDS)), np.int64)
    for place, bands in enumerate(found.scores.bands):
        for band in bands:
            scores = round(band.predicted * band.rows * 2**FRACTION_BITS)
            sums[:, place, (*BOUNDS[1:], 1).index(band.high)] = band.rows, band.members, scores
    return sums
