"""What an evaluation and the end of a validation open, from one `Knowledge`.

The result is what the miner prints. These functions work the opened numbers back from that, so a
number that was opened with more precision than is printed fails the comparison.
"""

import math

import numpy as np

from ppdt_core.metrics.deciles import INNER_CUTS
from ppdt_core.metrics.scale import BOUNDS, FRACTION_BITS
from ppdt_core.metrics.slope import read_slope
from tests.support.simulator import schema_steps

_BITS_IN_COLUMN = 16  # that go through a hidden matching together


def evaluating(known):
    public, found = known.public, known.result.printed
    if public.roles.is_vertical and known.is_owner:
        yield from _matching_held_out(known)
    if known.job.new_sites:
        yield from _lending(known)
    yield from _counting_held_out(known)
    if found is None:
        return
    totals = [_words(found.errors or found.scores.totals, known)]
    if found.errors:
        yield [[], [], [], totals, []]
    else:
        yield [list(map(list, found.confusion)), totals, _bands(found).tolist(), [], _design(found)]


def _lending(known):
    """A new site's result is the model that it scores with. A trainer has that already."""
    (model,), job = known.result.forests, known.job
    numeric = len({test.column for test in model.forest.tests()} - set(model.forest.categories))
    if known.me in job.new_sites:
        yield [known.public.sizes.classes, numeric, known.public.options.min_branch]
        yield from [model] * len(job.trainers)
    if numeric:
        yield [[False] * numeric]  # Its own scales are the others', and so are each other site's.
        yield from [False] * (len(job.parties) - 1)


def evaluation_for_miner(known):
    roles, found = known.public.roles, known.result.printed
    yield from class_names(known, roles.class_parties[: 1 if roles.is_vertical else None])
    yield from _for_miner(found, [_words(found.errors or found.scores.totals, known)])
    yield from _by_site(known)


def validating(known):
    """The result of a party with the class is only the last round's totals."""
    yield from _counting_held_out(known)
    if (found := known.result.printed) is not None:
        totals = [_words(found, known)]
        is_regression = known.public.options.is_regression
        yield [[], [], [], totals, []] if is_regression else [[], totals, [], [], []]


def validation_for_miner(known):
    found = known.result.printed
    yield from class_names(known, known.public.roles.class_parties)
    by_round = found.by_round.values() or [found.scores.totals]
    yield from _for_miner(found, [_words(each, known) for each in by_round])
    yield from _by_site(known)


def rough_sites(found):
    sites = [each for each in found.by_site.values() if hasattr(each, "is_rough")]
    return tuple([[each.is_rough]] for each in sites[:1])


def _by_site(known):
    for party, own in known.result.printed.by_site.items():
        yield f"figures.own_totals from {party}", _words(own, known)


def finding_labels_varied(known):
    """As the rows of a training or a validation are loaded."""
    public = known.public
    if not public.roles.is_vertical:
        is_told = known.is_owner
    else:
        is_hidden = public.hides_ids and not public.sizes.same_ids
        is_told = known.is_holder and is_hidden
    if is_told:
        yield [[False]]  # The rows do not all have one label.


def _matching_held_out(known):
    public, roles = known.public, known.public.roles
    if not public.options.boost:
        for party in known.others(roles.owners):
            # Its number of classes, and that the tree keeps rows whole.
            yield [public.sizes.classes * (party in roles.class_parties), False]
    if not public.hides_ids:
        yield from schema_steps.matching_openly(known)
        return
    (trees,) = public.shapes
    bits = [party for tree in trees for branches, party in tree for _ in range(branches - 1)]
    cells = {party: -(-bits.count(party) // _BITS_IN_COLUMN) for party in roles.owners}
    # An outcome takes a column that says whether it is known, and four digits.
    cells[roles.class_parties[0]] += 5 if public.options.is_regression else 1
    yield from schema_steps.counting_ids(known, cells)
    if known.is_holder:
        yield schema_steps.matched_slots(public.sizes)


def _counting_held_out(known):
    if known.is_owner and not known.public.roles.is_vertical:
        if known.public.options.min_branch > 1:
            if known.job.by_site:
                yield [[False]]  # No site has only a few rows.
            yield [[True]]  # The held-out rows keep the floor.
        yield [[False]]  # The held-out rows are not too many.
        if known.job.by_site and known.public.options.min_branch > 1:
            yield from known.result.rough_sites  # A regression has no such vote.
    is_holder = known.me in known.public.roles.holders
    checks_rows = known.public.roles.is_vertical and not known.job.kind.has_folds
    if is_holder and checks_rows and known.public.options.min_branch > 1:
        yield [[False]]  # The held-out rows are not too few.


def class_names(known, parties):
    for party in parties if known.result.printed.classes else ():
        yield f"values from {party}", list(known.result.printed.classes)


def _for_miner(found, totals):
    yield "figures.errors" if found.errors else "figures.totals", np.ravel(totals).tolist()
    if not found.errors:
        yield "confusion", np.ravel(found.confusion).tolist()
        yield "figures.bands", _bands(found).ravel().tolist()
        yield "figures.design", _design(found)


def _design(found):
    """The interval's width gives the factor, which is a power of the square root of 2."""
    return [round(2 * math.log2(found.scores.totals.design_effect))]


def _words(totals, known):
    """The sums that a model's figures follow from, and that follow from its figures.

    A validation's AUC is a number of ten-thousandths, so that it shows no fold's pairs.
    """
    if hasattr(totals, "spread"):
        doubles = np.array([totals.absolute, totals.squared, totals.spread])
        return [totals.rows, *doubles.view(np.int64).tolist()]
    loss = round(totals.loss * 2**FRACTION_BITS)
    fractions = []
    for auc, members in zip(totals.aucs, totals.members, strict=True):
        whole = 10_000 if known.job.kind.has_folds else 2 * members * (totals.rows - members)
        whole = 100 if totals.is_rough else whole
        fractions.append((0, 0) if auc is None else (round(auc * whole), whole))
    extent = 2 if totals.is_rough else int(totals.squared is not None)
    details = np.zeros((4, len(totals.members)), np.int64)
    for place, expected in enumerate(totals.expected):
        ks = totals.separations[place]
        details[:2, place] = _fixed(expected), 0 if ks is None else round(ks * 10_000) + 1
        details[2:, place] = _slope_codes(totals.slopes[place], totals.rows)
    by_class = np.concatenate([totals.members, *details, np.ravel(fractions, "F")]).tolist()
    return [
        totals.rows,
        totals.correct,
        loss,
        round((totals.brier or 0) * 10_000),
        extent,
        *by_class,
    ]


def _fixed(number):
    return round(number * 2**FRACTION_BITS)


def _slope_codes(slope, rows):
    """The one place and the one level that give the printed slope and interval."""
    if slope is None:
        return 0, 0
    code = round((6 * math.asinh(8 * slope.value) + 30) * 256) + 1
    return code, round(32 * math.log2(read_slope(code, 0, rows).error / slope.error))


def _bands(found):
    """(3, classes, bands): each printed band stands in the place of the last one that it covers.

    The sums below each decile but the lowest follow them.
    """
    sums = np.zeros((3, len(found.scores.bands), len(BOUNDS) + INNER_CUTS), np.int64)
    for place, bands in enumerate(found.scores.bands):
        for band in bands:
            scores = round(band.predicted * band.rows * 2**FRACTION_BITS)
            sums[:, place, (*BOUNDS[1:], 1).index(band.high)] = band.rows, band.members, scores
    for place, deciles in enumerate(found.scores.deciles):
        for cut, each in enumerate(deciles[:0:-1], start=len(BOUNDS)):
            own = each.rows, each.members, _fixed(each.predicted * each.rows)
            sums[:, place, cut : len(BOUNDS) + len(deciles) - 1] += np.array(own)[:, None]
    return sums
