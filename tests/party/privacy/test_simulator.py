"""Each role's view of a boosted job follows from its own table, the sizes and its result."""

import pytest

from tests.party.privacy.cases import Case
from tests.support.simulator.comparison import Trial
from tests.support.simulator.jobs import BoostedTraining

HIDDEN = (("match", "hidden"),)
BALANCED = (("class_weight", "balanced"),)
CONSTRAINED = (("monotone", {"age": "+"}), ("subsample", 0.8), ("min_branch", 5))

QUICK = {
    "horizontal": Case("horizontal", 2),
    "vertical": Case("vertical", 4, same_ids=True),
}
SLOW = {
    "horizontal, three classes": Case("horizontal", 4, classes=3, settings=BALANCED),
    "horizontal, no dealer": Case("horizontal", 3, False, 0, weighted=True, settings=CONSTRAINED),
    "open": Case("vertical", 2, classes=3, class_at=(0, 1), settings=BALANCED),
    "open, no dealer": Case("vertical", 3, False, 0, class_at=(0,), weighted=True),
    "hidden": Case("vertical", 2, classes=0, weighted=True, settings=HIDDEN),
    "hidden, four owners": Case("vertical", 4, class_at=(2, 3), settings=HIDDEN + CONSTRAINED),
    "hidden, no dealer": Case("vertical", 2, False, settings=HIDDEN),
}
CASES = [
    *(pytest.param(case, id=name) for name, case in QUICK.items()),
    *(pytest.param(case, id=name, marks=pytest.mark.slow) for name, case in SLOW.items()),
]


@pytest.mark.parametrize("case", CASES)
def test_every_view_of_a_model_can_be_rebuilt(case):
    trial = Trial(case.federation(), case.options)
    assert trial.differences(BoostedTraining()) == {}
