"""How `predict` ends when some records were refused or could not be read."""

import numpy as np
import pytest

from ppdt_core.errors import PpdtError
from ppdt_core.exports.predictions import Predictions
from ppdt_miner.cli.withheld import withheld_warnings

REFUSED = "refused by bank: policy.predict_training_ids"
BAD_ROW = "bad row at bank: its ID is repeated"
UNKNOWN = "unknown to bank"


def predictions(*statuses):
    outputs = np.array([[0.2, 0.8] if each == "ok" else [np.nan, np.nan] for each in statuses])
    return Predictions.of(list(map(str, range(len(statuses)))), statuses, ["no", "yes"], outputs)


def test_one_prediction_makes_the_others_a_warning_with_its_fix():
    [warning] = withheld_warnings(predictions("ok", BAD_ROW, BAD_ROW, UNKNOWN))
    assert warning.startswith(f"2 of 4 records got no prediction: {BAD_ROW}.")
    assert "ppdt-party check" in warning


def test_unknown_ids_alone_are_an_answer():
    assert withheld_warnings(predictions(UNKNOWN)) == []


@pytest.mark.parametrize(
    ("statuses", "exit_status", "fix"),
    [
        ([REFUSED, UNKNOWN], 3, "not in training"),
        ([f"{BAD_ROW}; {REFUSED}"], 3, "ppdt-party check"),
        ([BAD_ROW], 2, "ppdt-party check"),
        (["bad ID: it is not valid Unicode"], 2, "Correct the IDs"),
    ],
)
def test_without_any_prediction_the_command_fails(statuses, exit_status, fix):
    with pytest.raises(PpdtError) as raised:
        withheld_warnings(predictions(*statuses))
    assert raised.value.exit_status == exit_status
    assert fix in raised.value.fix
