"""No suppressed count follows from the published ones, for the miner alone or with any party."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint, milp

from tests.party.describing.cohorts import FLOOR, sites_of

CLASSES, CATEGORIES = ("no", "yes"), (None, "a", "b", "c")


def random_counts(rng, sites, class_rows):
    """(sites, classes, categories). Cells are often empty, light, or only just heavy."""
    kinds = rng.choice(3, len(CATEGORIES), p=[0.25, 0.25, 0.5])
    sizes = ([0, 0, 0, 0, 1, 2, 4], [0, 3, 5, 6, 9, 12], [5, 6, 8, 10, 15])
    counts = np.stack([rng.choice(sizes[kind], (sites, 2)) for kind in kinds], axis=-1)
    counts[..., rng.integers(1, 4)] += class_rows - counts.sum(axis=-1)
    return counts


def described(tables):
    """Each of the tables of counts becomes one column of a single run."""
    frames = []
    for site in range(len(tables[0])):
        cells = np.array(CATEGORIES * 2, object)
        columns = {f"c{n}": cells.repeat(each[site].ravel()) for n, each in enumerate(tables)}
        outcomes = np.repeat(CLASSES, tables[0][site].sum(axis=-1))
        frames.append(pd.DataFrame(columns | {"outcome": outcomes}))
    return sites_of(frames).describe(by_site=True)


def cells_of(found, name, shape):
    """Each cell of the published table, as a mask over the true counts and its figure or None."""
    places = [np.s_[:], np.s_[:, 0], np.s_[:, 1], *range(shape[0])]
    for (_, _, group), place in zip(found.groups(), places, strict=True):
        column = group.columns[name]
        named = [CATEGORIES.index(each) for each in column.counts]
        rare = [n for n in range(1, len(CATEGORIES)) if n not in named]
        slots = [([0], column.missing), (rare, column.other), (slice(None), group.rows)]
        for slot, figure in [*slots, *zip(named, column.counts.values(), strict=True)]:
            mask = np.zeros(shape, int)
            mask[place][..., slot] = 1
            yield mask, figure


def extremes(mask, equations):
    """The least and the most that a cell can be, in whole numbers."""
    rows, totals = zip(*((each.ravel(), total) for each, total in equations), strict=True)
    known = LinearConstraint(np.array(rows), totals, totals)
    return [
        round(sign * milp(sign * mask.ravel(), constraints=known, integrality=1).fun)
        for sign in (1, -1)
    ]


def observers(counts):
    """What each knows already: nothing, or all of one site's counts."""
    yield np.zeros(counts.shape, bool)
    for site in range(len(counts)):
        own = np.zeros(counts.shape, bool)
        own[site] = True
        yield own


def is_few(rows):
    return 0 < rows < FLOOR


@pytest.mark.parametrize(
    ("sites", "columns"), [(3, 8), *(pytest.param(n, 40, marks=pytest.mark.slow) for n in (2, 4))]
)
def test_no_sum_or_bound_gives_a_suppressed_count(sites, columns):
    rng = np.random.default_rng(sites)
    tables = [random_counts(rng, sites, 60) for _ in range(columns)]
    found, tried = described(tables), 0
    for n, counts in enumerate(tables):
        cells = list(cells_of(found, f"c{n}", counts.shape))
        published = [(mask, figure) for mask, figure in cells if figure is not None]
        assert all((mask * counts).sum() == figure for mask, figure in published)
        for own in observers(counts):
            assert not any(is_few((mask * counts)[~own].sum()) for mask, _ in published)
            others = [(mask * ~own, (mask * counts)[~own].sum()) for mask, _ in published]
            for mask, figure in cells:
                if figure is None and is_few((mask * counts)[~own].sum()):
                    least, most = extremes(mask * ~own, others)
                    assert least < most, (counts, mask)
                    tried += 1
    assert tried > columns


def neighbours(counts, site, outcome, slot):
    """The tables in which one row has moved into or out of a cell, from or to another slot.

    In some, a row of another class or site moves the other way, which keeps the pooled counts.
    """
    groups = list(product(range(len(counts)), range(2)))
    for other, sign in product(set(range(len(CATEGORIES))) - {slot}, (1, -1)):
        move = np.zeros(len(CATEGORIES), int)
        move[[slot, other]] = sign, -sign
        for back in [None, *groups]:
            moved = counts.copy()
            moved[site, outcome] += move
            if back:
                moved[back] -= move
            if moved.min() >= 0 and (moved != counts).any():
                yield moved


@pytest.mark.slow
def test_the_pattern_of_suppression_does_not_give_a_count_either():
    """For each light count, another table has another count there and the very same output."""
    rng, sites = np.random.default_rng(7), 3
    tables = [random_counts(rng, sites, 60) for _ in range(12)]
    found, questions, rivals = described(tables), [], {}
    for n, counts in enumerate(tables):
        cells = list(cells_of(found, f"c{n}", counts.shape))
        published = [(mask, figure) for mask, figure in cells if figure is not None]
        for own, (mask, figure) in product(observers(counts), cells):
            if figure is not None or not is_few((mask * counts)[~own].sum()):
                continue
            fitting = [
                moved
                for cell in np.argwhere(mask * ~own)
                for moved in neighbours(counts, *cell)
                if (moved[own] == counts[own]).all()
                and (mask * moved).sum() != (mask * counts).sum()
                and all((each * moved).sum() == total for each, total in published)
            ]
            rivals |= {moved.tobytes(): moved for moved in fitting}
            questions.append((n, [moved.tobytes() for moved in fitting]))

    def output(description, n):
        return [each.group.columns[f"c{n}"] for each in description.groups()]

    again = described(list(rivals.values()))
    outputs = {key: output(again, n) for n, key in enumerate(rivals)}
    assert len(questions) > len(tables)
    for n, keys in questions:
        assert any(outputs[key] == output(found, n) for key in keys), tables[n]
