"""Held-out accuracy: what a floor costs, and `--boost 30` beside pooled XGBoost.

The second needs `pip install xgboost-cpu`. Training is in the clear, which gives the same model as
a secure run.

The tables are the reference tables of 500 rows or more, and adult thinned to 5% positives. Figures
are held-out means over seeded 70/30 splits, of which large tables get fewer. XGBoost has 100 trees
of depth 4 at the rate 0.1, with one-hot categories. With more than two classes, the AUC is the
plain mean of each class against the rest. Log loss takes a probability as at least 10**-15, so one
tree's pure leaves cost it dearly. Horizontal rows are dealt to the sites at random.
"""

import importlib.util
import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_diabetes
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from benchmarks.tables import REFERENCE
from ppdt_core.learning import plain
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.pooled_schema import rare_classes
from ppdt_core.model.prediction import predictions, probabilities
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn, Table

INDEX = REFERENCE.parent / "index.json"
LEAST_ROWS, LARGE = 500, 5_000
MEAN_GAP, WORST_GAP, LOSS_RATIO = 0.005, 0.015, 1.05
RMSE_RATIO = 1.05
XGBOOST, XGBOOST_TREES = {"max_depth": 4, "eta": 0.1, "nthread": 1}, 100
LEAST_PROBABILITY = 1e-15  # one tree can give a row's class none at all
FLOOR = 5  # the policies' default
MODELS = {"One tree": None, "Boosted": 30}
# Each site's part of the rows. On vertical data the floor is that of one party's table.
SITES = {"vertical": (1,), "three equal sites": (1, 1, 1), "96 to 4": (96, 4)}

Rows, Floats = NDArray[np.intp], NDArray[np.float64]


def run() -> None:
    if not INDEX.exists():
        print("Accuracy: skipped, since it needs the reference tables.")
        return
    _costs_of_the_floor()
    if importlib.util.find_spec("xgboost") is None:
        print("The comparison with XGBoost is skipped, since that is not installed.")
    else:
        _beside_xgboost()


def _costs_of_the_floor() -> None:
    cases = [f"{model}, {sites}" for model, sites in product(MODELS, SITES)]
    print(f"The AUC under a floor of {FLOOR}, less that under 1. ± is a standard error.\n")
    print("| Table |", " | ".join(cases), "| Classes too rare |\n" + "| --- " * 8 + "|")
    means = {}
    for name, table in _tables():
        some = islice(splits(table), 2 if table.rows > LARGE else None)
        changes, rare = zip(*(_floor_changes(table, *split) for split in some), strict=True)
        means[name] = np.mean(changes, axis=0)
        errors = np.std(changes, axis=0, ddof=1) / np.sqrt(len(changes))
        cells = " | ".join(map("{:+.3f} ± {:.3f}".format, means[name], errors))
        lost = ", ".join(f"{each:.1f}" for each in np.mean(rare, axis=0))
        print(f"| {name} | {cells} | {lost} |", flush=True)
    names, by_case = list(means), np.transpose(list(means.values()))
    print("| Mean |", *(f"{each.mean():+.4f} |" for each in by_case), "|")
    print("| Worst |", *(f"{each.min():+.3f}, {names[each.argmin()]} |" for each in by_case), "|\n")


def _floor_changes(
    table: Table, seed: int, training: Rows, held_out: Rows
) -> tuple[Floats, list[int]]:
    """The change in AUC for each of `MODELS` and `SITES`, and the rare classes for each of `SITES`.

    A class that no site can name stops a training. Its rows are then left out, as the refusal
    advises, and both floors are judged on the other classes' rows.
    """
    known, fresh = table.at(training), table.at(held_out)
    truth = np.array(fresh.label.values)[fresh.label.codes]
    without = [_chances(known, fresh, rounds, floor=1) for rounds in MODELS.values()]
    changes, lost = np.zeros((len(MODELS), len(SITES))), []
    for case, parts in enumerate(SITES.values()):
        divided = _at_sites(known, parts, seed)
        rare = rare_classes(divided, TrainingOptions(min_branch=FLOOR))
        lost.append(len(rare))
        is_rare = np.isin(known.label.values, rare)[known.label.codes]
        divided = divided.at(np.flatnonzero(~is_rare))
        judged = np.isin(truth, divided.label.values)
        for model, rounds in enumerate(MODELS.values()):
            before, after = (
                np.mean([auc(truth[judged] == k, chances[k][judged]) for k in set(truth[judged])])
                for chances in (without[model], _chances(divided, fresh, rounds, FLOOR))
            )
            changes[model, case] = after - before
    return changes.ravel(), lost


def _at_sites(table: Table, parts: tuple[int, ...], seed: int) -> Table:
    if len(parts) == 1:
        return table
    places = np.random.default_rng([seed, 1]).permutation(table.rows) / table.rows
    parties = np.searchsorted(np.cumsum(parts) / sum(parts), places, side="right")
    return replace(table, parties=parties.astype(np.uint8))


def _chances(known: Table, fresh: Table, rounds: int | None, floor: int) -> dict[str, Floats]:
    options = TrainingOptions(boost=rounds, min_branch=floor)
    model = (boost if rounds else plain.train)(known, options)
    return dict(zip(known.label.values, probabilities(model, fresh).T, strict=True))


def auc(truth: NDArray[np.bool_], guesses: Floats) -> float:
    """As `roc_auc_score`, which is too slow for thousands of calls."""
    guesses = guesses.round(9)
    others, own = np.sort(guesses[~truth]), np.sort(guesses[truth])
    below = sum(np.searchsorted(others, own, side).sum() for side in ("left", "right"))
    return below / (2 * len(own) * len(others))


def _beside_xgboost() -> None:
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
    gaps = {name: aucs[1] - aucs[0] for name, (aucs, _) in results.items()}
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


def _compare(table: Table, training: Rows, held_out: Rows) -> Floats:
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
        mean = np.mean([roc_auc_score(classes == k, chances[:, k]) for k in np.unique(classes)])
        given = chances[np.arange(len(classes)), classes].clip(min=LEAST_PROBABILITY)
        results.append((mean, -np.log(given).mean()))
    return np.transpose(results)


def _xgboost(table: Table, known: Table, training: Rows, held_out: Rows) -> Floats:
    import xgboost

    cells, classes = np.column_stack(list(map(_encoded, table.features))), len(known.label.values)
    task = {"objective": "multi:softprob", "num_class": classes}
    task = {"objective": "binary:logistic"} if classes == 2 else task
    matrix = xgboost.DMatrix(cells[training], known.label.codes, nthread=1)
    model = xgboost.train(XGBOOST | task, matrix, XGBOOST_TREES)
    found = model.predict(xgboost.DMatrix(cells[held_out], nthread=1)).astype(np.float64)
    return np.column_stack([1 - found, found]) if classes == 2 else found


def _encoded(column: Column) -> Floats:
    """Categories are one-hot. A missing value is NaN, for which XGBoost learns a side."""
    if isinstance(column, NumericColumn):
        return column.numbers
    codes = column.codes[:, None]
    return np.where(codes == MISSING, np.nan, codes == np.arange(len(column.values)))


def _cells(result: Floats) -> str:
    return " | ".join(f"{each:.3f}" for each in result.ravel())
