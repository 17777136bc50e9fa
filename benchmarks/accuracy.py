"""Held-out accuracy of `--boost 30` beside pooled XGBoost. It needs `pip install xgboost-cpu`.

Training is in the clear, which gives the same model as a secure run.
"""

import importlib.util
import json
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_diabetes
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from benchmarks.tables import REFERENCE
from ppdt_core.learning import plain
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.prediction import predictions, probabilities
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn, Table

INDEX = REFERENCE.parent / "index.json"
LEAST_ROWS, LARGE = 500, 5_000
MEAN_GAP, WORST_GAP, LOSS_RATIO = 0.005, 0.015, 1.05
RMSE_RATIO = 1.05
XGBOOST, XGBOOST_TREES = {"max_depth": 4, "eta": 0.1, "nthread": 1}, 100
LEAST_PROBABILITY = 1e-15  # one tree can give a row's class none at all

Rows = NDArray[np.intp]


def run() -> None:
    if importlib.util.find_spec("xgboost") is None or not INDEX.exists():
        print("Accuracy: skipped, since it needs XGBoost and the reference tables.")
        return
    print(
        "| Table | Rows | Classes | AUC: boosted | XGBoost | One tree "
        "| Log loss: boosted | XGBoost | One tree |\n" + "| --- " * 9 + "|"
    )
    results = {}
    for name, table in _tables():
        results[name] = np.mean([_compare(table, *split[1:]) for split in splits(table)], axis=0)
        sizes = f"{table.rows:,} | {len(table.label.values)}"
        print(f"| {name} | {sizes} | {_cells(results[name])} |", flush=True)
    mean = np.mean(list(results.values()), axis=0)
    print(f"| Mean | | | {_cells(mean)} |\n")

    rmse_ratio = _regressions()
    gaps = {name: auc[1] - auc[0] for name, (auc, _) in results.items()}
    worst = max(gaps, key=gaps.__getitem__)
    for what, found, most in (
        ("Mean AUC below XGBoost's", mean[0, 1] - mean[0, 0], MEAN_GAP),
        (f"Most that a table's AUC is below ({worst})", gaps[worst], WORST_GAP),
        ("Mean log loss over XGBoost's", mean[1, 0] / mean[1, 1], LOSS_RATIO),
        ("Mean of RMSE over XGBoost's", rmse_ratio, RMSE_RATIO),
    ):
        print(f"- {what}: {found:.4f}, target {most}: {'met' if found <= most else 'MISSED'}")


def _regressions() -> float:
    print("| Table and outcome | Rows | RMSE: boosted | XGBoost | Ratio |\n" + "| --- " * 5 + "|")
    ratios = []
    for name, table in _regression_tables():
        ours, theirs = np.mean([_errors(table, *split[1:]) for split in splits(table)], axis=0)
        ratios.append(ours / theirs)
        print(f"| {name} | {table.rows:,} | {ours:,.2f} | {theirs:,.2f} | {ratios[-1]:.3f} |")
    print()
    return float(np.mean(ratios))


def _regression_tables() -> Iterator[tuple[str, Table]]:
    """Efron and others' diabetes table, and two reference tables with a number as the outcome."""
    progression = load_diabetes(scaled=False)
    columns = map(NumericColumn, progression.feature_names, progression.data.T)
    outcome = NumericColumn("progression", progression.target)
    yield "diabetes progression", _predicting(outcome, tuple(columns))
    for name, column in (("credit-g", "credit_amount"), ("adult", "hours-per-week")):
        table = indexed(name)
        others = {each.name: each for each in (*table.features, table.label)}
        yield f"{name}, {column}", _predicting(others.pop(column), tuple(others.values()))


def _predicting(outcome: NumericColumn, features: tuple[Column, ...]) -> Table:
    values, codes = np.unique(outcome.numbers.astype(str), return_inverse=True)
    label = NominalColumn(outcome.name, tuple(values), codes.astype(np.int32))
    return Table(len(codes), features, label, outcome=outcome)


def _errors(table: Table, training: Rows, held_out: Rows) -> list[float]:
    import xgboost

    model = boost(table.at(training), TrainingOptions(boost=30, objective="regression"))
    cells, outcomes = np.column_stack(list(map(_encoded, table.features))), table.outcome.numbers
    matrix = xgboost.DMatrix(cells[training], outcomes[training], nthread=1)
    both = (
        predictions(model, table.at(held_out)),
        xgboost.train(XGBOOST, matrix, XGBOOST_TREES).predict(xgboost.DMatrix(cells[held_out])),
    )
    return [root_mean_squared_error(outcomes[held_out], each) for each in both]


def indexed(name: str) -> Table:
    """A reference table, with the types that its index gives."""
    entry = json.loads(INDEX.read_text())[name]
    path, label = INDEX.parent / entry["file"], entry["class_column"]
    table = read_table(TableSettings(path=path, label=label))
    numeric = [column.name for column in table.features if isinstance(column, NumericColumn)]
    assert numeric == entry["numeric_columns"], name
    assert len(table.features) == entry["feature_columns"], name
    return table


def splits(table: Table) -> Iterator[tuple[int, Rows, Rows]]:
    """The seed, 70% of the rows, and the rest."""
    for seed in range(3 if table.rows > LARGE else 10):
        order = np.random.default_rng(seed).permutation(table.rows)
        training, held_out = np.split(order, [table.rows * 7 // 10])
        yield seed, np.sort(training), np.sort(held_out)


def _tables() -> Iterator[tuple[str, Table]]:
    for name, entry in sorted(json.loads(INDEX.read_text()).items()):
        if entry["rows"] >= LEAST_ROWS:
            yield name, (table := indexed(name))
            if name == "adult":
                yield "adult, 5% positives", _thinned(table)


def _thinned(table: Table) -> Table:
    common, rare = (np.flatnonzero(table.label.codes == code) for code in (0, 1))
    kept = np.random.default_rng(0).choice(rare, len(common) // 19, replace=False)
    return table.at(np.sort(np.concatenate([common, kept])))


def _compare(table: Table, training: Rows, held_out: Rows) -> NDArray[np.float64]:
    """(AUC and log loss, the three models)."""
    known, fresh = table.at(training), table.at(held_out)
    of_models = (
        probabilities(boost(known, TrainingOptions(boost=30)), fresh),
        _xgboost(table, known, training, held_out),
        probabilities(plain.train(known, TrainingOptions()), fresh),
    )
    classes, results = table.label.codes[held_out], []
    for found in of_models:
        chances = np.zeros((len(held_out), len(table.label.values)))  # training may lack a class
        chances[:, [table.label.values.index(each) for each in known.label.values]] = found
        auc = np.mean([roc_auc_score(classes == k, chances[:, k]) for k in np.unique(classes)])
        given = chances[np.arange(len(classes)), classes].clip(min=LEAST_PROBABILITY)
        results.append((auc, -np.log(given).mean()))
    return np.transpose(results)


def _xgboost(table: Table, known: Table, training: Rows, held_out: Rows) -> NDArray[np.float64]:
    import xgboost

    cells, classes = np.column_stack(list(map(_encoded, table.features))), len(known.label.values)
    task = {"objective": "multi:softprob", "num_class": classes}
    task = {"objective": "binary:logistic"} if classes == 2 else task
    matrix = xgboost.DMatrix(cells[training], known.label.codes, nthread=1)
    model = xgboost.train(XGBOOST | task, matrix, XGBOOST_TREES)
    found = model.predict(xgboost.DMatrix(cells[held_out], nthread=1)).astype(np.float64)
    return np.column_stack([1 - found, found]) if classes == 2 else found


def _encoded(column: Column) -> NDArray[np.float64]:
    """Categories are one-hot. A missing value is NaN, for which XGBoost learns a side."""
    if isinstance(column, NumericColumn):
        return column.numbers
    codes = column.codes[:, None]
    return np.where(codes == MISSING, np.nan, codes == np.arange(len(column.values)))


def _cells(result: NDArray[np.float64]) -> str:
    return " | ".join(f"{each:.3f}" for each in result.ravel())
