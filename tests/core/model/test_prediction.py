import csv

import numpy as np
import pytest

from ppdt_core.errors import DataError
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.limits import MAX_BINS
from ppdt_core.model import prediction
from tests.support.reference import REFERENCE, needs_reference
from tests.support.tables import EMPTY_BRANCH, WEATHER, reference_table, table_from

WEATHER_HEADER = ["outlook", "humidity", "windy"]


def predict(training_table, header, rows, numeric=(), **options):
    tree = plain.train(training_table, TrainingOptions(**options))
    table = table_from([*header, "class"], [(*row, None) for row in rows], numeric)
    return prediction.probabilities(tree, table)


@needs_reference
@pytest.mark.parametrize("name", ["iris", "labor", "soybean", "vote"])
def test_predictions_equal_wekas(name):
    table = reference_table(name)
    tree = plain.train(table, TrainingOptions(max_bins=MAX_BINS))
    classes = tree.classes
    with (REFERENCE / "predictions" / f"{name}.pruned.csv").open(encoding="utf-8") as file:
        expected = list(csv.DictReader(file))

    found = prediction.probabilities(tree, table)

    wekas = [[float(row[f"p_{label}"]) for label in classes] for row in expected]
    np.testing.assert_allclose(found, wekas, rtol=0, atol=1e-5)
    labels = [classes[position] for position in prediction.predicted(found)]
    assert labels == [row["predicted"] for row in expected]


@pytest.mark.parametrize(
    ("row", "chance_of_yes"),
    [
        (("sunny", 75, "TRUE"), 1),
        (("sunny", 75.001, "TRUE"), 0),
        (("sunny", -1000, "TRUE"), 1),
        (("sunny", 1000, "TRUE"), 0),  # above every training value, but not missing
        (("sunny", None, "TRUE"), 2 / 5),
        ((None, 70, "TRUE"), (4 + 5) / 14),  # overcast and sunny say yes, rainy says no
        (("foggy", 70, "TRUE"), (4 + 5) / 14),
        ((None, None, None), 9 / 14),
    ],
)
def test_routing(row, chance_of_yes):
    found = predict(WEATHER, WEATHER_HEADER, [row], numeric=["humidity"])

    np.testing.assert_allclose(found, [[1 - chance_of_yes, chance_of_yes]], atol=1e-12)


@pytest.mark.parametrize("algorithm", ["c45", "id3"])
def test_empty_leaf_answers_as_its_parent(algorithm):
    found = predict(EMPTY_BRANCH, ["a", "b"], [("p", "w"), ("p", None)], algorithm=algorithm)

    np.testing.assert_allclose(found, [[3 / 7, 4 / 7]] * 2)


def test_only_tested_columns_are_needed_in_any_order_and_case():
    tested = plain.train(WEATHER, TrainingOptions()).features().values()
    header = ["WINDY", " Outlook ", "Humidity"]

    found = predict(WEATHER, header, [("TRUE", "rainy", 80)], numeric=["Humidity"])

    assert sorted(feature.name for feature in tested) == sorted(WEATHER_HEADER)
    assert found.tolist() == [[1, 0]]


def test_single_leaf_needs_no_column():
    np.testing.assert_allclose(predict(WEATHER, [], [()], max_depth=0), [[5 / 14, 9 / 14]])


def test_no_rows():
    found = predict(WEATHER, WEATHER_HEADER, [])

    assert found.shape == (0, 2)
    assert len(prediction.predicted(found)) == 0


@pytest.mark.parametrize("numeric", [[], WEATHER_HEADER])
def test_column_without_values_fits_either_kind(numeric):
    found = predict(WEATHER, WEATHER_HEADER, [(None, None, None)], numeric)

    np.testing.assert_allclose(found, [[5 / 14, 9 / 14]])


@pytest.mark.parametrize(
    ("header", "row", "numeric", "cause"),
    [
        (["outlook", "windy"], ("sunny", "TRUE"), [], "tests column 'humidity'"),
        (WEATHER_HEADER, ("sunny", "high", "TRUE"), [], "'humidity' is not numeric"),
        (WEATHER_HEADER, ("sunny", 70, 1), ["humidity", "windy"], "'windy' is not nominal"),
    ],
)
def test_unsuitable_table_is_refused(header, row, numeric, cause):
    with pytest.raises(DataError, match=cause):
        predict(WEATHER, header, [row], numeric)


def test_near_tie_goes_to_the_first_class():
    chances = np.array([[0.5, 0.5, 0], [0, 0.4999999, 0.5000001], [0, 0.49999, 0.50001]])

    assert prediction.predicted(chances).tolist() == [0, 1, 2]
