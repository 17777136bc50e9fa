"""A model's results on held-out rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from ppdt_core.metrics.quality import Band, Scores, Totals, cutoffs
from ppdt_core.metrics.tally import Sums, read_totals, rounds_shown
from ppdt_core.text import printable

UNSEEN = "(unseen class)"


@dataclass(frozen=True)
class Evaluation:
    classes: tuple[str, ...]
    # A row for each true class and one for those unseen in training; a column for each predicted.
    confusion: tuple[tuple[int, ...], ...]
    notes: tuple[str, ...] = ()  # why the figures may mislead
    scores: Scores | None = None
    withheld: str = ""  # why there are no `scores`

    @classmethod
    def of(cls, classes: Sequence[str], sums: Sums, **more: Any) -> Self:
        confusion = tuple(map(tuple, sums.confusion.reshape(-1, len(classes)).tolist()))
        scores = sums.scores() if sums.totals.size else None
        return cls(tuple(classes), confusion, scores=scores, **more)

    @property
    def rows(self) -> int:
        return sum(map(sum, self.confusion))

    @property
    def accuracy(self) -> float | None:
        return _ratio(sum(self.confusion[k][k] for k in range(len(self.classes))), self.rows)

    @property
    def precision(self) -> dict[str, float | None]:
        """None for a class that was never predicted."""
        columns = enumerate(zip(*self.confusion, strict=True))
        return {self.classes[k]: _ratio(column[k], sum(column)) for k, column in columns}

    @property
    def recall(self) -> dict[str, float | None]:
        rows = enumerate(self.confusion[:-1])
        return {self.classes[k]: _ratio(row[k], sum(row)) for k, row in rows}

    @property
    def auc(self) -> float | None:
        """Of more than two classes, the mean over each against the rest."""
        return self.scores.totals.auc if self.scores else None

    @property
    def auc_interval(self) -> tuple[float, float] | None:
        return self.scores.totals.auc_interval if self.scores else None

    @property
    def log_loss(self) -> float | None:
        return self.scores.totals.log_loss if self.scores else None

    @property
    def curves(self) -> dict[str, tuple[float | None, Sequence[Band]]]:
        return self.scores.by_class(self.classes) if self.scores else {}

    @property
    def class_auc(self) -> dict[str, float | None]:
        return {name: auc for name, (auc, _) in self.curves.items()}

    @property
    def calibration(self) -> list[dict[str, Any]] | None:
        """For each class and band of its scores, the mean score and the share that has it."""
        found = [
            {"class": name, **band.model_dump(exclude={"members"}), "observed": band.observed}
            for name, (_, bands) in self.curves.items()
            for band in bands
        ]
        return found if self.scores else None

    @property
    def thresholds(self) -> list[dict[str, Any]] | None:
        """For each class, the precision and recall of flagging the rows from each score up."""
        found = [
            {"class": name, **cutoff._asdict()}
            for name, (_, bands) in self.curves.items()
            for cutoff in cutoffs(bands)
        ]
        return found if self.scores else None

    def as_json(self) -> dict[str, Any]:
        fields = ("rows", "accuracy", "auc", "auc_interval", "log_loss", "classes", "confusion")
        by_class = ("precision", "recall", "class_auc", "calibration", "thresholds")
        return {name: getattr(self, name) for name in (*fields, *by_class, "notes")}

    def grid(self) -> list[list[str]]:
        """The confusion matrix with its headings, and each class's precision and recall."""
        precision, recall = self.precision, self.recall
        grid = [["true \\ predicted", *self.classes, "precision", "recall"]]
        for name, row in zip(self.classes, self.confusion, strict=False):
            grid.append([name, *map(str, row), shown(precision[name]), shown(recall[name])])
        if any(self.confusion[-1]):
            grid.append([UNSEEN, *map(str, self.confusion[-1]), "", ""])
        return grid

    def headline(self) -> str:
        text = f"Accuracy {shown(self.accuracy)} on {self.rows:,} rows"
        if interval := self.auc_interval:
            text += f", AUC {shown(self.auc)} (95%: {' to '.join(map(shown, interval))})"
        return text if self.log_loss is None else f"{text}, log loss {shown(self.log_loss)}"

    def sections(self) -> list[str]:
        grid, curves = self.grid(), self.curves
        if len(curves) > 2:
            for row, auc in zip(
                grid, ["AUC", *map(shown, self.class_auc.values()), ""], strict=False
            ):
                row.append(auc)
        if len(curves) != 2 or not self.rows:
            return [self.headline(), aligned(grid)]
        _, rarer = min(zip(map(sum, self.confusion), self.classes, strict=False))
        return [self.headline(), aligned(grid), _bands_text(rarer, curves[rarer][1])]

    def __str__(self) -> str:
        return "\n\n".join(self.sections())


@dataclass(frozen=True)
class Validation(Evaluation):
    """Each row was scored once, by the model of the fold that held it out."""

    folds: int = 0
    by_round: Mapping[int, Totals] = field(default_factory=dict)  # of boosting
    by_site: Mapping[str, Totals] = field(default_factory=dict)
    cost: str = ""

    @classmethod
    def of_folds(cls, classes: Sequence[str], sums: Sums, rounds: int | None, **more: Any) -> Self:
        by_round = dict(zip(rounds_shown(rounds), map(read_totals, sums.totals), strict=False))
        return cls.of(classes, sums, by_round=by_round, **more)

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {
            "folds": self.folds,
            "by_round": [{"round": k, **each.as_json()} for k, each in self.by_round.items()],
            "by_site": [{"site": k, **each.as_json()} for k, each in self.by_site.items()],
        }

    def sections(self) -> list[str]:
        kind = "each site left out in turn" if self.by_site else f"{self.folds} folds"
        found = [f"Cross-validation, with {kind}", *super().sections()]
        if self.by_site:
            found.append(compared("site left out", self.by_site))
        if self.by_round:
            best = min(self.by_round, key=lambda number: self.by_round[number].loss)
            advice = (
                "More rounds may help." if best == max(self.by_round) else f"Try --boost {best}."
            )
            found.append(
                f"{compared('rounds', {str(k): each for k, each in self.by_round.items()})}\n"
                f"The log loss is least after round {best}. {advice}"
            )
        return found


def compared(heading: str, results: Mapping[str, Totals]) -> str:
    rows = (
        [name, f"{each.rows:,}", *map(shown, (each.accuracy, each.auc, each.log_loss))]
        for name, each in results.items()
    )
    return aligned([[heading, "rows", "accuracy", "AUC", "log loss"], *rows])


def _bands_text(name: str, bands: Sequence[Band]) -> str:
    heading = [f"p_{name}", "rows", "mean score", "observed", "precision", "recall"]
    rows = (
        [
            f"{band.low:.2f} to {band.high:.2f}",
            f"{band.rows:,}",
            *map(shown, (band.predicted, band.observed, cutoff.precision, cutoff.recall)),
        ]
        for band, cutoff in zip(bands, cutoffs(bands), strict=True)
    )
    legend = "Precision and recall are of flagging that band and all higher ones."
    return f"{aligned([heading, *rows])}\n{legend}"


def aligned(rows: Iterable[Sequence[str]]) -> str:
    grid = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in grid)


def shown(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.4f}"


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
