"""Sharing the owners' columns with the holders. This step is the same for every kind of model."""

from typing import NamedTuple

from ppdt_party.matching.one_label import require_varied_matches
from ppdt_party.matching.slots import Slots
from ppdt_party.matching.target_columns import DIGIT_BITS, digit_count
from ppdt_party.matching.vertical_schema import require_same_classes
from ppdt_party.mpc.sharing.shares import Residues, XorShares
from ppdt_party.training.vertical import person_draws
from ppdt_party.training.vertical.owner import Owner
from ppdt_party.training.vertical.sizes import PooledSizes


class SharedColumns(NamedTuple):
    """The common rows, in one order for all columns. Any party but a holder has only zeros."""

    bins: list[Residues]  # one for each of `PooledSizes.columns`; the last value means missing
    classes: Residues  # the last value means that the row has no class
    digits: list[Residues]  # in boosting, as `TargetColumns.digits`
    draws: XorShares | None  # at a holder, if a validation's folds go by some owner's group


def share_columns(owner: Owner, sizes: PooledSizes) -> SharedColumns:
    """Every owner calls this.

    Gives: each owner, the bin of each of its cells. The class owner, each row's class or
    outcome, and its weight.
    Learns: nobody anything. The holders get [bins] and [classes].

    1. Each owner shares its columns in turn, with the rows in the order of their IDs.
    2. The class owner shares its `TargetColumns`.
    3. In a validation, each owner that states a group shares its rows' people, and the holders
       draw for each person (`person_draws.py`).

    Under hidden matching no owner knows which of its rows are common, so see `_from_slots`.
    """
    engine, own = owner.engine, owner.own
    if own.hidden:
        return _from_slots(owner, sizes, own.hidden)
    bins = []
    for column in sizes.columns:
        cells = own.bins[column.position] if column.party == owner.me else None
        bins.append(engine.share_column(column.party, column.bins + 1, sizes.rows, cells))
    targets = []
    for place, bound in enumerate(_target_bounds(owner, sizes)):
        cells = own.targets.columns[place] if own.targets else None
        targets.append(engine.share_column(owner.class_owner, bound, sizes.rows, cells))
    persons: dict[str, list[Residues]] = {party: [] for party in owner.grouping.parties}
    for party, shared in persons.items():
        for place, bound in enumerate(person_draws.BOUNDS):
            cells = own.persons[place] if party == owner.me else None
            shared.append(engine.share_column(party, bound, sizes.rows, cells))
    return SharedColumns(bins, targets[0], targets[1:], _draws(owner, persons))


def _draws(owner: Owner, persons: dict[str, list[Residues]]) -> XorShares | None:
    if not persons:
        return None
    engine, keys = owner.engine, owner.grouping.keys
    return engine.among_holders(lambda: person_draws.draw_by_person(engine, keys, persons))


def _target_bounds(owner: Owner, sizes: PooledSizes) -> list[int]:
    """A bound for the numbers in each of the `TargetColumns`."""
    options = owner.job.training
    classes = 1 if options.is_regression else sizes.classes
    digits = digit_count(options, has_weights=sizes.weight_exponent is not None)
    return [classes + 1, *[1 << DIGIT_BITS] * digits]


def _from_slots(owner: Owner, sizes: PooledSizes, slots: Slots) -> SharedColumns:
    """The columns went through the matching together with the IDs, and are taken from there.

    Learns: the holders, whether all the parties that have the class agree on it, and whether the
    common rows have only one class or outcome.

    1. `Slots.anonymous` gives the holders [columns] of the common rows, in an unknown order.
       Each party that has the class matched its `TargetColumns` last, and any columns of its
       rows' people come before those.
    2. The holders compare those parties' [classes].
    """
    bounds: dict[str, list[int]] = {party: [] for party in owner.engine.owners}
    for column in sizes.columns:
        bounds[column.party].append(column.bins + 1)
    places = {}
    for party in owner.grouping.parties:
        places[party] = slice(len(bounds[party]), len(bounds[party]) + len(person_draws.BOUNDS))
        bounds[party] += person_draws.BOUNDS
    target_bounds = _target_bounds(owner, sizes)
    for party in owner.class_parties:
        bounds[party] += target_bounds
    shared = slots.anonymous(bounds)
    targets = {party: shared[party][-len(target_bounds) :] for party in owner.class_parties}
    require_same_classes(owner.engine, targets)
    draws = _draws(owner, {party: shared[party][place] for party, place in places.items()})
    bins = [shared[column.party][column.position] for column in sizes.columns]
    classes, *digits = targets[owner.class_owner]
    engine, options = owner.engine, owner.job.training
    engine.among_holders(lambda: require_varied_matches(engine, classes, digits, options))
    return SharedColumns(bins, classes, digits, draws)
