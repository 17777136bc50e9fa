"""A model's results on held-out rows.

The properties have the names that JSON uses, and docs/reference/figures.md introduces them.

- `auc` of more than two classes is the plain mean of `class_auc`. It leaves out a class unless 5
  rows have it and 5 do not. Such a class has no KS or slope either. With over 32 classes, no class
  has KS, a slope or deciles. `auc_interval` allows for chance in the held-out rows, but not in the
  training rows.
- `ks` is the widest gap between the distributions of the events' scores and the other rows'.
- `calibration_slope` is below 1 if the scores are too extreme. A pure leaf counts as log odds of
  ±16, so its mistakes pull the slope far down. There is no slope for a constant score, for classes
  that the scores separate, or beyond ±9.
- `observed_expected` is the events over the sum of their class's scores. It is above 1 if the
  scores are too low.
- `brier` of more than two classes adds up all their squared errors. In `log_loss` a sure mistake
  costs 36. Both are as in scikit-learn.
- The bands of `calibration` end at each tenth and at 1, 2, 5, 95, 98 and 99%. A score exactly on a
  bound belongs to the band above, but for the first of two classes to the band below. A steward's
  own figures and the plain trainer's ignore which party has a row, so their bands can be finer.
- `by_round` and `by_site` have `rows`, `auc`, `log_loss` and `accuracy`, or a regression's figures.
  A site also has `auc_interval`, `brier` and the `ClassFigures` of the event.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from ppdt_core.metrics.gain import Gain
from ppdt_core.metrics.origin import Origin
from ppdt_core.metrics.printing import aligned, shown, shown_amount, with_interval
from ppdt_core.metrics.quality import (
    Band,
    ClassFigures,
    Errors,
    Interval,
    Scores,
    Totals,
    cutoffs,
    share_interval,
)
from ppdt_core.metrics.roc import Point, roc_points, smooth_roc
from ppdt_core.metrics.tally import LEAST_TO_SCORE, Sums, read_errors, rounds_shown

UNSEEN = "(unseen class)"


@dataclass(frozen=True)
class Evaluation:
    """A regression has only `errors`. A figure that a model does not have is None.

    Each figure is a member with the name that it has in `as_json()`, such as `auc` or `rmse`. If a
    policy withholds the figures that come from scores, they are None and `withheld` says why.
    `classes` names the classes, and `notes` say why the figures may mislead.

    Each value of `by_site` has `rows`, `accuracy`, `auc` and `log_loss`, or in regression `rows`,
    `rmse`, `mae` and `r2`. `site_figures(by_site[name])` gives all of a site's figures.
    `left_out` has sentences on what some figures omit, and `roc(name)` gives a class's ROC curve.
    Printing an evaluation gives what the command prints.
    """

    _SITE_HEADING: ClassVar[str] = "site"

    classes: tuple[str, ...]
    # A row for each true class and one for those unseen in training; a column for each predicted.
    confusion: tuple[tuple[int, ...], ...]
    notes: tuple[str, ...] = ()  # why the figures may mislead
    scores: Scores | None = None
    withheld: str = ""  # why there are no `scores`
    errors: Errors | None = None
    by_site: Mapping[str, Totals | Errors] = field(default_factory=dict)
    # Of a horizontal evaluation: whose rows were scored, and which of those sites did not train.
    sites: tuple[str, ...] = ()
    external: tuple[str, ...] = ()
    sites_left_out: Mapping[str, str] = field(default_factory=dict)  # each with the reason
    origin: Origin | None = field(default=None, compare=False)

    @classmethod
    def of(cls, classes: Sequence[str], sums: Sums, **more: Any) -> Self:
        if sums.errors.size:
            return cls((), (), errors=read_errors(sums.errors[-1]), **more)
        confusion = tuple(map(tuple, sums.confusion.reshape(-1, len(classes)).tolist()))
        scores = sums.scores() if sums.totals.size else None
        return cls(tuple(classes), confusion, scores=scores, **more)

    @property
    def rows(self) -> int:
        return self.errors.rows if self.errors else sum(map(sum, self.confusion))

    @property
    def rmse(self) -> float | None:
        return self.errors.rmse if self.errors else None

    @property
    def mae(self) -> float | None:
        return self.errors.mae if self.errors else None

    @property
    def r2(self) -> float | None:
        return self.errors.r2 if self.errors else None

    @property
    def accuracy(self) -> float | None:
        correct = sum(self.confusion[k][k] for k in range(len(self.classes)))
        return None if self.errors else _ratio(correct, self.rows)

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
        return self.scores.totals.auc_interval() if self.scores else None

    @property
    def log_loss(self) -> float | None:
        return self.scores.totals.log_loss if self.scores else None

    @property
    def brier(self) -> float | None:
        return self.scores.totals.brier if self.scores else None

    @property
    def event(self) -> str | None:
        """The class that `events`, `ks`, the slope, O/E and `deciles` are about: the rarest."""
        if not self.scores or len(self.classes) < 2:
            return None
        return self.classes[self.scores.totals.event]

    @property
    def class_figures(self) -> dict[str, ClassFigures]:
        if not self.scores or self.event is None:
            return {}
        return {name: self.scores.totals.of_class(k) for k, name in enumerate(self.classes)}

    @property
    def _of_event(self) -> ClassFigures:
        return ClassFigures() if self.event is None else self.class_figures[self.event]

    @property
    def events(self) -> int | None:
        return self._of_event.events

    @property
    def ks(self) -> float | None:
        return self._of_event.ks

    @property
    def calibration_slope(self) -> float | None:
        return self._of_event.calibration_slope

    @property
    def calibration_slope_interval(self) -> Interval | None:
        return self._of_event.calibration_slope_interval

    @property
    def observed_expected(self) -> float | None:
        return self._of_event.observed_expected

    @property
    def observed_expected_interval(self) -> Interval | None:
        return self._of_event.observed_expected_interval

    @property
    def deciles(self) -> list[dict[str, Any]] | None:
        return None if self.event is None else self.deciles_of(self.event)

    def deciles_of(self, name: str) -> list[dict[str, Any]]:
        """From the highest scores down. `capture` is the share of all events found so far."""
        if not self.scores:
            return []
        totals, groups = self.scores.totals, self.scores.deciles_of(self.classes.index(name))
        events, captured, found = sum(each.members for each in groups), 0, []
        for number, each in enumerate(groups, start=1):
            captured += each.members
            found.append(
                {
                    "decile": number,
                    "rows": each.rows,
                    "events": each.members,
                    "predicted": each.predicted,
                    "observed": each.members / each.rows,
                    "observed_interval": self._observed_interval(each.members, each.rows),
                    "lift": _ratio(each.members * totals.rows, each.rows * events),
                    "capture": _ratio(captured, events),
                }
            )
        return found

    def _observed_interval(self, members: int, rows: int) -> Interval:
        assert self.scores is not None  # or there would be no group of rows
        return share_interval(members, rows, self.scores.totals.design_effect)

    def roc(self, name: str, *, smooth: bool = False) -> list[Point]:
        """One class's ROC curve, through the ends of its bands and deciles."""
        if not self.scores:
            return []
        points = roc_points(self.curves[name][1], self.scores.deciles_of(self.classes.index(name)))
        return smooth_roc(points) if smooth else points

    @property
    def curves(self) -> dict[str, tuple[float | None, Sequence[Band]]]:
        return self.scores.by_class(self.classes) if self.scores else {}

    @property
    def class_auc(self) -> dict[str, float | None]:
        return {name: auc for name, (auc, _) in self.curves.items()}

    @property
    def left_out(self) -> list[str]:
        """Sentences on the classes and rows that the accuracy covers, and other figures do not."""
        if not self.scores:
            return []
        found = unscored_text(self.scores.totals, self.classes)
        for site, own in self.by_site.items():
            found += unscored_text(own, self.classes, f"The AUC of {site}")
        if any(isinstance(own, Totals) and own.is_rough for own in self.by_site.values()):
            found.append(
                "At some site, fewer rows than the floor have some class. So no site gives its "
                "events, and a site has only a rough AUC, if it has enough of them."
            )
        if unseen := sum(self.confusion[-1]):
            found.append(
                f"Training did not see the class of {unseen:,} of the rows. The accuracy counts "
                "those as wrong. The AUC, log loss and bands are of the other "
                f"{self.rows - unseen:,}."
            )
        return found

    @property
    def calibration(self) -> list[dict[str, Any]] | None:
        """For each class and band of its scores, the mean score and the share that has it."""
        found = [
            {
                "class": name,
                **band.model_dump(exclude={"members"}),
                "observed": band.observed,
                "observed_interval": self._observed_interval(band.members, band.rows),
            }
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
        found = self._pooled_json()
        if self.origin and self.origin.model_version:
            found["version"] = self.origin.model_version
        if by_site := [{"site": k, **self.site_figures(v)} for k, v in self.by_site.items()]:
            found["by_site"] = by_site
        if self.sites:
            found |= {"sites": self.sites, "external": self.external}
            found["sites_left_out"] = dict(self.sites_left_out)
        return found

    def _pooled_json(self) -> dict[str, Any]:
        if self.errors:
            return self.errors.as_json() | {"notes": self.notes}
        fields = ["rows", "auc", "auc_interval", "event", *ClassFigures._fields, "brier"]
        fields += ["log_loss", "accuracy", "classes", "confusion", "precision", "recall"]
        fields += ["class_auc", "deciles", "calibration", "thresholds"]
        found = {name: getattr(self, name) for name in fields}
        found["class_figures"] = {
            name: each._asdict() | {"deciles": self.deciles_of(name)}
            for name, each in self.class_figures.items()
        }
        return found | {"notes": (*self.notes, *self.left_out)}

    def site_figures(self, own: Totals | Errors) -> dict[str, Any]:
        """A site's figures by their names in JSON. Its event is that of all the sites."""
        if isinstance(own, Errors) or not self.scores:
            return own.as_json()
        return self._with_design(own).site_json(self.scores.totals.event)

    def _with_design(self, own: Totals | Errors) -> Totals:
        """A site's intervals allow for several rows a person as the pooled ones do."""
        assert self.scores is not None
        assert isinstance(own, Totals)
        return own.model_copy(update={"design_effect": self.scores.totals.design_effect})

    def sites_text(self, heading: str, by_site: Mapping[str, Totals | Errors]) -> str:
        if not self.scores:
            return compared(heading, by_site)
        grid = [[heading, "rows", "events", "AUC (95%)", "slope (95%)", "O/E (95%)", "Brier"]]
        for site, own in zip(by_site, map(self._with_design, by_site.values()), strict=True):
            of_event = own.of_class(self.scores.totals.event)
            events = "-" if of_event.events is None else f"{of_event.events:,}"
            auc = with_interval(own.auc, own.auc_interval(), 4)
            figures = [events, auc, *_calibration_cells(of_event), shown(own.brier)]
            grid.append([site, f"{own.rows:,}", *figures])
        return aligned(grid)

    def grid(self) -> list[list[str]]:
        """The confusion matrix with its headings, and each class's precision and recall."""
        if self.errors:
            return [["rows", *Errors.HEADINGS.values()], _cells(self.errors)]
        precision, recall = self.precision, self.recall
        grid = [["true \\ predicted", *self.classes, "precision", "recall"]]
        for name, row in zip(self.classes, self.confusion, strict=False):
            grid.append([name, *map(str, row), shown(precision[name]), shown(recall[name])])
        if any(self.confusion[-1]):
            grid.append([UNSEEN, *map(str, self.confusion[-1]), "", ""])
        return grid

    def headline(self) -> str:
        if self.errors:
            rows, rmse, mae, r2 = _cells(self.errors)
            return f"RMSE {rmse} on {rows} rows, MAE {mae}, R2 {r2}"
        accuracy = f"Accuracy {shown(self.accuracy)} on {self.rows:,} rows"
        if self.event is None:
            return "\n".join([accuracy, *self.left_out])
        slope, ratio = _calibration_cells(self._of_event, "95%: ")
        lines = [
            f"AUC {with_interval(self.auc, self.auc_interval, 4, '95%: ')}, KS {shown(self.ks)}",
            f"Calibration slope {slope}, observed/expected {ratio}",
            f"Brier score {shown(self.brier)}, log loss {shown(self.log_loss)}",
            f"{accuracy}. The event is {self.event!r}, which {self.events:,} of them have.",
        ]
        return "\n".join([*lines, *self.left_out])

    def coverage(self) -> str:
        """Whose rows were scored, unless they are simply those of all the model's trainers."""
        if not (self.external or self.sites_left_out):
            return ""
        names = (f"{n} (did not train the model)" if n in self.external else n for n in self.sites)
        left_out = f" Left out: {', '.join(self.sites_left_out)}." if self.sites_left_out else ""
        return f"Sites: {', '.join(names)}.{left_out}"

    def sections(self) -> list[str]:
        by_site = self.sites_text(self._SITE_HEADING, self.by_site) if self.by_site else ""
        return [*self._pooled_sections(), *filter(None, [by_site, self.coverage()])]

    def _pooled_sections(self) -> list[str]:
        if self.errors:
            return [self.headline()]
        found = [self.headline()]
        if len(self.curves) > 2:
            found.append(self._classes_text())
        if deciles := self.deciles:
            found.append(_deciles_text(deciles))
        return [*found, aligned(self.grid())]

    def _classes_text(self) -> str:
        grid = [["class", "events", "AUC", "KS", "slope (95%)", "O/E (95%)"]]
        aucs = self.class_auc
        for name, each in self.class_figures.items():
            ranking = shown(aucs[name]), shown(each.ks)
            grid.append([name, f"{each.events:,}", *ranking, *_calibration_cells(each)])
        return aligned(grid)

    def __str__(self) -> str:
        return "\n\n".join(self.sections())


@dataclass(frozen=True)
class Validation(Evaluation):
    """Each row was scored once, by the model of the fold that held it out.

    Besides the members of an `Evaluation`, it has the number of `folds` and the `gains` from some
    vertical parties' columns. In boosting, `by_round` has values like those of `by_site`.
    """

    _SITE_HEADING = "site left out"

    folds: int = 0
    by_round: Mapping[int, Totals | Errors] = field(default_factory=dict)  # of boosting
    cost: str = ""
    gains: tuple[Gain, ...] = ()  # from some parties' columns, on vertical data

    @classmethod
    def of_folds(cls, classes: Sequence[str], sums: Sums, rounds: int | None, **more: Any) -> Self:
        by_round = dict(zip(rounds_shown(rounds), sums.by_round(), strict=False))
        return cls.of(classes, sums, by_round=by_round, **more)

    @property
    def auc_interval(self) -> tuple[float, float] | None:
        sites = [each for each in self.by_site.values() if isinstance(each, Totals)]
        return self.scores.totals.auc_interval(sites, has_folds=True) if self.scores else None

    def as_json(self) -> dict[str, Any]:
        found = super().as_json()
        return found | {
            "by_site": found.get("by_site", []),
            "folds": self.folds,
            "gains": [each.as_json() for each in self.gains],
            "by_round": [{"round": k, **each.as_json()} for k, each in self.by_round.items()],
        }

    def sections(self) -> list[str]:
        kind = "each site left out in turn" if self.by_site else f"{self.folds} folds"
        found = [f"Cross-validation, with {kind}", *super().sections()]
        if self.gains:
            found.append("\n".join(map(str, self.gains)))
        if self.by_round:
            best = min(self.by_round, key=lambda number: self.by_round[number].loss)
            advice = (
                "More rounds may help." if best == max(self.by_round) else f"Try --boost {best}."
            )
            loss = "RMSE" if self.errors else "log loss"
            found.append(
                f"{compared('rounds', {str(k): each for k, each in self.by_round.items()})}\n"
                f"The {loss} is least after round {best}. {advice}"
            )
        return found


def compared(heading: str, results: Mapping[str, Totals | Errors]) -> str:
    """The results are all of one kind."""
    headings = next(iter(results.values())).HEADINGS.values()
    rows = ([name, *_cells(each)] for name, each in results.items())
    return aligned([[heading, "rows", *headings], *rows])


def unscored_text(
    result: Totals | Errors, classes: Sequence[str], figure: str = "The AUC"
) -> list[str]:
    """A sentence that names the classes without an AUC, if there are any."""
    if isinstance(result, Errors) or not (names := result.unscored(classes)):
        return []
    return [
        f"{figure} leaves out {', '.join(map(repr, names))}: too rare to score. A class needs "
        f"{LEAST_TO_SCORE} rows, and {LEAST_TO_SCORE} others to rank them against."
    ]


def _cells(result: Totals | Errors) -> list[str]:
    if isinstance(result, Errors):
        figures = [shown_amount(result.rmse), shown_amount(result.mae), shown(result.r2)]
    else:
        figures = list(map(shown, (result.auc, result.log_loss, result.accuracy)))
    return [f"{result.rows:,}", *figures]


def _calibration_cells(figures: ClassFigures, level: str = "") -> list[str]:
    return [
        with_interval(figures.calibration_slope, figures.calibration_slope_interval, 2, level),
        with_interval(figures.observed_expected, figures.observed_expected_interval, 2, level),
    ]


def _deciles_text(deciles: Sequence[Mapping[str, Any]]) -> str:
    heading = ["decile", "rows", "events", "mean score", "observed", "lift", "capture"]
    rows = (
        [
            *(f"{each[name]:,}" for name in ("decile", "rows", "events")),
            *(shown(each[name]) for name in ("predicted", "observed")),
            *(shown(each[name], 2) for name in ("lift", "capture")),
        ]
        for each in deciles
    )
    return aligned([heading, *rows])


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
