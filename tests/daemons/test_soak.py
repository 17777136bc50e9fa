"""The benchmark's soak, in small."""

import pytest

from benchmarks.soak import MOST_LEDGER_BYTES, soak
from benchmarks.tables import synthetic
from ppdt_core.learning.options import TrainingOptions


@pytest.mark.slow
def test_every_answer_is_right_or_a_clear_error_although_a_party_is_killed():
    options = TrainingOptions(boost=2, max_depth=2)
    found = soak(synthetic(200, columns=4, values=4), options, requests=600, kills=1)
    assert set(found.outcomes) == {"right", "clear error"}
    assert found.ledger_bytes_alone < MOST_LEDGER_BYTES
    assert not {"answers", "records"} & set(found.missed)
