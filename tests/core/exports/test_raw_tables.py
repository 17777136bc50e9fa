"""Every export, given the raw table of its training, answers as the model does for the reader's.

The expected answers come from the table that training read, which no export has a part in.
"""

from dataclasses import dataclass

import numpy as np
import pytest

from ppdt_core.learning.options import TrainingOptions
from ppdt_core.metrics.folds import train_in_the_clear
from ppdt_core.model import prediction
from ppdt_core.output import TreeFormat, formatted
from ppdt_core.tables.reading import read_table
from ppdt_miner import load_model
from tests.support import sql_engines
from tests.support.engines import SPARK, needs_postgres
from tests.support.raw_tables import SOURCES, random_table
from tests.support.sql_engines import BIGQUERY

pytestmark = pytest.mark.filterwarnings("ignore:.*the model does not name")

# The number of classes, and the options. Five are coprime with eight sources, so all pairs occur.
MODELS = [
    (2, {"min_branch": 5, "pruning": "none"}),
    (3, {"boost": 3}),
    (3, {"min_branch": 1, "pruning": "none"}),
    (0, {"boost": 4, "objective": "regression"}),
    (2, {"boost": 4}),
]
QUICK_SEEDS = range(4)
SEEDS = range(40)


@dataclass
class Case:
    model: object  # as Python loads it from its JSON
    frames: dict
    outputs: np.ndarray
    predicted: list

    def check(self, predicted, outputs, context, tolerance=1e-12):
        if not self.model.classes:
            outputs = np.array(predicted, float)[:, None]
        elif predicted is not None:
            assert list(predicted) == self.predicted, context
        if outputs is not None:
            found = np.array(outputs, float)
            np.testing.assert_allclose(found, self.outputs, tolerance, tolerance, err_msg=context)


def _source(seed):
    return list(SOURCES)[seed % len(SOURCES)]


def seeds(numbers, quick=()):
    return [
        pytest.param(
            seed,
            id=f"{seed}-{_source(seed)}",
            marks=[
                *([] if seed in quick else [pytest.mark.slow]),
                *([needs_postgres] if _source(seed) == "postgres" else []),
            ],
        )
        for seed in numbers
    ]


@pytest.fixture(scope="module")
def case_of(tmp_path_factory):
    made = {}

    def case_of(seed):
        if seed not in made:
            made[seed] = _case(seed, tmp_path_factory.mktemp("raw"))
        return made[seed]

    return case_of


def _case(seed, folder):
    classes, options = MODELS[seed % len(MODELS)]
    raw = random_table(_source(seed), np.random.default_rng(seed), folder, classes)
    table = read_table(raw.settings)
    forest = train_in_the_clear(table, TrainingOptions(**options), seed)
    assert forest.features()
    path = folder / "model.json"
    path.write_text(formatted(forest.with_readings(table.readings), TreeFormat.JSON))
    return Case(
        load_model(path),
        {name: load().drop(columns="y") for name, load in raw.loaders.items()},
        prediction.outputs(forest, table),
        prediction.predictions(forest, table).tolist(),
    )


def check_sql(case, db):
    dialect = db.dialect
    select = case.model.export("sql", dialect=dialect)
    for loader, frame in case.frames.items():
        db.load(frame)
        names, rows = db.select(select)
        assert names == ["predicted", *(f"p_{name}" for name in case.model.classes)]
        case.check([row[0] for row in rows], [row[1:] for row in rows], loader)
        if dialect in ("duckdb", "sqlite"):
            _, rows = db.select(case.model.export("sql"))
            case.check([label for (label,) in rows], None, f"{loader}, without scores")


@pytest.mark.parametrize("seed", seeds(SEEDS, QUICK_SEEDS))
def test_python(case_of, seed):
    case = case_of(seed)
    for loader, frame in case.frames.items():
        outputs = case.model.predict_proba(frame) if case.model.classes else None
        case.check(case.model.predict(frame), outputs, loader)


@pytest.mark.parametrize("engine", sql_engines.QUICK, indirect=True)
@pytest.mark.parametrize("seed", seeds(SEEDS, QUICK_SEEDS))
def test_sql(case_of, seed, engine):
    check_sql(case_of(seed), engine)


@pytest.mark.parametrize("engine", [BIGQUERY], indirect=True)
@pytest.mark.parametrize("seed", seeds(SEEDS[:4]))
def test_sql_of_bigquery(case_of, seed, engine):
    check_sql(case_of(seed), engine)


@pytest.mark.parametrize("engine", [SPARK], indirect=True)
@pytest.mark.parametrize("seed", seeds([33]))
def test_sql_of_spark(case_of, seed, engine):
    check_sql(case_of(seed), engine)


@pytest.mark.parametrize("seed", seeds([*SEEDS, 282]))  # that one spells its codes as 2,0
def test_pmml(case_of, seed, jpmml):
    case = case_of(seed)
    evaluator = jpmml(case.model.export("pmml"))
    for loader, frame in case.frames.items():
        # JPMML takes text, numbers and booleans.
        as_text = {name: str for name in frame if sql_engines.has_no_java_type(frame[name])}
        found = evaluator.evaluateAll(
            frame.astype(as_text).astype(object).where(frame.notna(), None)
        )
        assert "errors" not in found, (loader, found["errors"].dropna().iloc[0])
        case.check(found["predicted"], found[[f"p_{c}" for c in case.model.classes]], loader)


@pytest.mark.parametrize("seed", seeds(s for s in SEEDS if "boost" in MODELS[s % len(MODELS)][1]))
def test_xgboost(case_of, seed):
    import xgboost

    case = case_of(seed)
    booster = xgboost.Booster(model_file=bytearray(case.model.export("xgboost").encode()))
    for loader, frame in case.frames.items():
        found = booster.inplace_predict(case.model.encode(frame))
        if len(case.model.classes) == 2:
            found = np.column_stack([1 - found, found])
        case.check(None if case.model.classes else found, found, loader, tolerance=1e-5)
