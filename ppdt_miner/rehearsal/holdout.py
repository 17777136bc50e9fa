"""The joint tree beside those that the rehearsal can train in the clear, on held-out rows."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import ConfigError
from ppdt_core.exports.render import as_json
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions, with_changes
from ppdt_core.learning.pooled_schema import feature_for
from ppdt_core.learning.suitability import label_range
from ppdt_core.limits import MAX_BINS
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.metrics.folds import for_going_alone, known_classes, tally_rows, train_in_the_clear
from ppdt_core.metrics.printing import aligned, shown, shown_amount
from ppdt_core.metrics.tally import ErrorTally, Sums, Tally
from ppdt_core.model.forest import Forest
from ppdt_core.model.prediction import probabilities
from ppdt_core.tables.people import GROUP_FIX, people, require_people
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import Table
from ppdt_core.text import printable
from ppdt_miner.rehearsal.cutting import Part, first_of_each, party_of_each

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Comparison:
    """Each model's figures. The fields' names are keys in report.json.

    `joint`, `pooled` and `alone` are accuracies. A figure that a model does not have is None.
    """

    rows: int  # held out, and with a class
    joint: float | None
    pooled: float | None
    alone: dict[str, float | None]
    equals_pooled: bool
    differs_by: list[str]
    auc: dict[str, Any]  # joint, pooled and alone, as above
    rmse: dict[str, Any]  # likewise, and so are the next two
    mae: dict[str, Any]
    r2: dict[str, Any]
    left_out: list[str]  # as in `Evaluation`

    def text(self, noun: str = "tree") -> str:
        names = [f"joint {noun}", "pooled table, in the clear", *(f"{p} alone" for p in self.alone)]

        def column(figure: dict[str, Any]) -> list[float | None]:
            return [figure["joint"], figure["pooled"], *figure["alone"].values()]

        if self.rmse["joint"] is None:
            results = zip(names, column(vars(self)), column(self.auc), strict=True)
            lines = [f"Accuracy on {self.rows:,} held-out rows:"]
            lines += [f"  {name:<28}{shown(a):<8}AUC {shown(b)}" for name, a, b in results]
            lines += self.left_out
        else:
            errors = zip(names, *map(column, (self.rmse, self.mae, self.r2)), strict=True)
            rows = [[name, shown_amount(a), shown_amount(b), shown(c)] for name, a, b, c in errors]
            table = aligned([["", "RMSE", "MAE", "R2"], *rows]).splitlines()
            lines = [f"Errors on {self.rows:,} held-out rows:", *(f"  {line}" for line in table)]
        verdict = f"differs from the pooled one because of {' and '.join(self.differs_by)}"
        lines.append(
            f"The joint {noun} {'equals the pooled one' if self.equals_pooled else verdict}."
        )
        return "\n".join(map(printable, lines))

    def __str__(self) -> str:
        return self.text()


def hold_out(table: Table, fraction: float) -> tuple[Rows, Rows]:
    """Training and held-out rows, with all of a person's rows on one side.

    The people are scattered by a hash, so every rehearsal has the same.
    """
    require_people(table)
    rows = table.rows
    if not 0 < fraction < 1 or not 0 < (size := round(rows * fraction)) < rows:
        raise ConfigError(
            f"--holdout {fraction} leaves no rows for training or none to hold out.",
            fix="Give a fraction between 0 and 1, such as 0.3.",
        )
    hashes = np.frombuffer(hashlib.shake_256(b"holdout").digest(8 * rows), "<u8")
    of_person = hashes[first_of_each(people(table))]
    _, person, sizes = np.unique(of_person, return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        raise ConfigError("All the rows are one person's, so none can be held out.", fix=GROUP_FIX)
    is_held_out = person <= np.abs(sizes.cumsum()[:-1] - size).argmin()
    return np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)


def compare_trees(
    table: Table,
    parts: Sequence[Part],
    held_out: Rows,
    options: TrainingOptions,
    joint: dict[str, Any],
    evaluation: Evaluation,
    seed: int | None = None,
) -> Comparison:
    """`joint` is the model as JSON. A party alone is given the class, even if it lacks it."""
    rows = np.setdiff1d(np.arange(table.rows), held_out)
    training, test = replace(table.at(rows), parties=party_of_each(parts, rows)), table.at(held_out)
    # One tree is measured against J48's. Boosting has no such standard, so it keeps its options.
    exact = with_changes(options, {} if options.boost else {"max_bins": MAX_BINS, "min_branch": 1})
    pooled, alone = train_in_the_clear(training, exact, seed, row_ids(table, rows)), {}
    for number, part in enumerate(parts, start=1):
        own = replace(table, features=part.features).at(part.rows)
        found = Evaluation((), ())
        if own.features and label_range(own, options).varies:
            ids = row_ids(table, part.rows)
            its_options = for_going_alone(exact, (column.name for column in own.features))
            # A floor protects a party from the others, and this model is the party's own.
            its_options = with_changes(its_options, {"min_branch": 1})
            found = _evaluated(
                train_in_the_clear(own, its_options, seed, ids), test, evaluation.classes
            )
        alone[f"party{number}"] = found

    if not pooled.is_boosted:
        equal = same_tree(joint, as_json(pooled))
        reasons = [] if equal else _differences(joint, pooled, training, options)
    else:
        is_repeatable = seed is not None or (options.subsample or 1) == 1
        equal = is_repeatable and joint == as_json(pooled)
        cause = "an unknown cause" if is_repeatable else "fresh samples, which --seed N would fix"
        reasons = [] if equal else [cause]
    in_the_clear = _evaluated(pooled, test, evaluation.classes)

    def of_each(figure: str) -> dict[str, Any]:
        return {
            "joint": getattr(evaluation, figure),
            "pooled": getattr(in_the_clear, figure),
            "alone": {party: getattr(each, figure) for party, each in alone.items()},
        }

    return Comparison(
        rows=evaluation.rows,
        **of_each("accuracy"),
        equals_pooled=equal,
        differs_by=reasons,
        auc=of_each("auc"),
        rmse=of_each("rmse"),
        mae=of_each("mae"),
        r2=of_each("r2"),
        left_out=evaluation.left_out,
    )


def _differences(
    joint: dict[str, Any], pooled: Forest, training: Table, options: TrainingOptions
) -> list[str]:
    unbinned, reasons = with_changes(options, {"max_bins": MAX_BINS}), []
    floored, binned = plain.train(training, unbinned), plain.train(training, options)
    if not same_tree(as_json(floored), as_json(pooled)):
        reasons.append(f"the floor of {options.min_branch} rows a branch")
    if not same_tree(as_json(binned), as_json(floored)):
        names = [
            column.name
            for column in training.features
            if feature_for(column, options, training.parties).bins
            < feature_for(column, unbinned, training.parties).bins
        ]
        listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
        reasons.append(f"binning (--max-bins {options.max_bins}) of {listed}")
    if not same_tree(joint, as_json(binned)):
        reasons.append("a near tie that fixed-point arithmetic decided the other way")
    return reasons


def same_tree(a: dict[str, Any], b: dict[str, Any]) -> bool:
    """For the JSON form. Weights may differ by their rounding."""
    if "leaf" in a and "leaf" in b:
        return a["leaf"] == b["leaf"] and math.isclose(a["weight"], b["weight"], abs_tol=1e-3)
    if any(a.get(key) != b.get(key) for key in ("column", "threshold")):
        return False
    ours, theirs = (n.get("branches") or {side: n[side] for side in ("le", "gt")} for n in (a, b))
    return ours.keys() == theirs.keys() and all(same_tree(ours[k], theirs[k]) for k in ours)


def _evaluated(model: Forest, test: Table, every: tuple[str, ...]) -> Evaluation:
    """Over `every` class, so that a party that has never seen one is not spared it."""
    if not every:
        tally_rows([errors := ErrorTally()], model, test)
        return Evaluation.of((), Sums.of([errors]))
    found = np.zeros((test.rows, len(every)))
    found[:, list(map(every.index, model.classes))] = probabilities(model, test)
    labelled, actual = known_classes(test, every, np.arange(test.rows))
    (tally := Tally(len(every))).add(found[labelled], actual)
    return Evaluation.of(every, Sums.of([tally]))
