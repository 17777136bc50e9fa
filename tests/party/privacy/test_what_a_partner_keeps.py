"""Three things that a holder without the class could once do, while it followed the protocol.

It ranked its own customers by the leaves in its piece. It named the common IDs after a hidden
evaluation, and it read its partner's column after a validation, both from opened scores. Each test
repeats the method on what the holder has now, and shows that it would work on a leak.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from ppdt_core.disclosure import catalogue
from ppdt_core.learning.boosting.bins import spread_feature
from ppdt_core.learning.options import TrainingOptions, with_changes
from ppdt_core.model.schema import bin_numbers
from ppdt_party.matching.slots import Slots
from ppdt_party.training.vertical.boosting import VerticalBoosting
from tests.support.evaluating import evaluate
from tests.support.federation import Federation, with_ids
from tests.support.memory import added
from tests.support.simulator.views import OPENED, recorded
from tests.support.tables import table_from

pytestmark = pytest.mark.slow

ROWS, GRADES = 300, 3
# Large steps make the trees differ, so that a few rounds give many rows a score of their own.
OPTIONS = TrainingOptions(boost=8, max_bins=16, min_branch=5, learning_rate=1)


def people(seed):
    """The telecom p1 has the first four columns. The bank p2 has the grade and the class."""
    rng = np.random.default_rng(seed)
    usage, grade = rng.normal(size=(4, ROWS)), rng.integers(0, GRADES, ROWS)
    defaults = usage.sum(axis=0) + grade + rng.logistic(size=ROWS) > 2.5
    names = ["calls", "data", "late", "tenure", "grade", "class"]
    rows = list(zip(*usage, grade, np.where(defaults, "yes", "no").tolist(), strict=True))
    return table_from(names, rows, names[:-1])


def parts_of(table, banks_rows):
    ids = np.array([f"person {k:03}" for k in range(ROWS)])
    telecom = replace(table, features=table.features[:-1], label=None)
    bank = replace(table, features=table.features[-1:]).at(banks_rows)
    return {"p1": with_ids(telecom, ids.tolist()), "p2": with_ids(bank, ids[banks_rows].tolist())}


class Run:
    """A federation of the two, and the models that it grows, as no party has them."""

    def __init__(self, patch):
        self.table, self._holdings = people(0), defaultdict(list)
        tables = parts_of(self.table, np.arange(ROWS)).values()
        self.sites = Federation(list(tables), "vertical", seed=1)
        finish = VerticalBoosting.finish

        def keeping_finish(model):
            self._holdings[model.owner.me].append(model.holding)
            return finish(model)

        patch.setattr(VerticalBoosting, "finish", keeping_finish)

    def models(self):
        """Each model's trees, every node's value and the baseline, in whole numbers."""
        for pair in zip(self._holdings["p1"], self._holdings["p2"], strict=True):
            boosters = [each.rounds.booster for each in pair]
            by_round = zip(*(each._values for each in boosters), strict=True)
            values = np.concatenate(list(map(added, by_round)))
            yield boosters[0].trees, values, added([each.baselines for each in pair])[0]

    def scores_by_grade(self, table, trees, values, baseline):
        """(grades, rows): the score that each of the telecom's rows would have with each grade."""
        features = [spread_feature(each, OPTIONS.max_bins) for each in self.table.features]
        own = map(bin_numbers, table.features[:-1], features)
        bins = np.broadcast_arrays(*own, np.arange(GRADES)[:, None])
        scores, values = np.full((GRADES, ROWS), float(baseline)), iter(values)
        for tests in trees:
            reached = [np.ones((GRADES, ROWS), np.bool_)]
            for node, test in enumerate(tests):
                value = next(values)
                if test:
                    left = test.goes_left(bins[test.column], features[test.column].bins)
                    reached += [reached[node] & left, reached[node] & ~left]
                else:
                    scores += value * reached[node]
        return scores


@pytest.fixture(scope="module")
def trained():
    with pytest.MonkeyPatch.context() as patch:
        run = Run(patch)
        run.sites.train(with_changes(OPTIONS, {"match": "hidden"}))
    return run


def numbers_in(value):
    if isinstance(value, list):
        return {number for each in value for number in numbers_in(each)}
    return {value} if isinstance(value, int) else set()


def recognised(by_grade, shown):
    """{row: grade}, for each of the numbers `shown` that only one row and grade could give."""
    scores, places, counts = np.unique(by_grade, return_index=True, return_counts=True)
    grades, rows = np.divmod(places[(counts == 1) & np.isin(scores, list(shown))], ROWS)
    return dict(zip(rows.tolist(), grades.tolist(), strict=True))


def true_scores(table, by_grade):
    return by_grade[table.features[-1].numbers.astype(int), np.arange(ROWS)]


def test_the_numbers_in_its_piece_do_not_rank_its_customers(trained):
    ((trees, values, _),) = trained.models()
    by_true_leaves = trained.scores_by_grade(trained.table, trees, values, 0).mean(axis=0)
    assert roc_auc_score(trained.table.label.codes, by_true_leaves) > 0.85

    piece = trained.sites.piece("p1").forest
    nodes = [node for tree in piece.trees for node in tree]
    in_the_clear = {field for node in nodes for field in node.model_dump(exclude_none=True)}
    assert in_the_clear == {"branches", "party", "column", "threshold", "missing", "shares"}
    assert piece.baselines == piece.classes == ()
    # Whichever 16 bits of its shares it takes for the leaves, they are unrelated to the real ones.
    shares = np.array([node.shares.value[0] for node in nodes], np.uint64)
    for shift in range(49):
        taken = (shares >> np.uint64(shift)).astype(np.int16)
        assert abs(np.corrcoef(taken, values)[0, 1]) < 6 / np.sqrt(len(nodes))


def test_a_hidden_evaluation_names_no_common_id(trained, monkeypatch):
    held_out, common = people(1), np.arange(0, ROWS, 2)
    tables = parts_of(held_out, common)
    # With strangers at the bank, the telecom has fewer IDs, and so knows the slot of each.
    bank = tables["p2"].at(np.arange(ROWS + 1) % len(common))
    ids = [f"person {k:03}" for k in common] + [f"stranger {k}" for k in range(len(common) + 1)]
    monkeypatch.setattr(trained.sites, "tables", tables | {"p2": with_ids(bank, ids)})
    anonymous, placed = Slots.anonymous, []

    def noting_slots(slots, sizes):
        if slots._engine.link.me == "p1":
            placed.append(slots._placed)
        return anonymous(slots, sizes)

    monkeypatch.setattr(Slots, "anonymous", noting_slots)
    with recorded() as recording:
        assert evaluate(trained.sites).rows == len(common)
    view = recording.views["p1"]
    opened = view.opened[OPENED]

    # The holder is granted the leaves too, as if the model had been exported to it.
    by_grade = trained.scores_by_grade(held_out, *next(trained.models()))
    if_scores_were_opened = recognised(by_grade, true_scores(held_out, by_grade)[common])
    assert np.isin(list(if_scores_were_opened), common).sum() > len(common) / 4
    assert recognised(by_grade, numbers_in(opened)) == {}

    # It does see which shuffled slots are matched. Unshuffled, all of those would have its IDs.
    (is_matched,) = dict(zip(view.rows, opened, strict=True))[catalogue.general.ID_COUNTS]
    named = placed[0][np.flatnonzero(is_matched)]
    assert len(named) == len(common)
    assert np.isin(named, common).sum() < 15  # chance gives 1.3


def test_a_validation_does_not_show_the_partners_column(monkeypatch):
    run = Run(monkeypatch)
    with recorded() as recording:
        run.sites.validate(OPTIONS, folds=2)
    shown = numbers_in(list(recording.views["p1"].opened.values()))
    grades = run.table.features[-1].numbers

    def rightly_read(by_grade, numbers):
        return sum(grades[row] == grade for row, grade in recognised(by_grade, numbers).items())

    # The holder is granted each fold's leaves too. A serial number may equal a score by chance.
    first, second = (run.scores_by_grade(run.table, *model) for model in list(run.models())[:2])
    for by_grade in (first, second):
        assert rightly_read(by_grade, true_scores(run.table, by_grade)) > ROWS / 10
        assert rightly_read(by_grade, shown) <= 1
