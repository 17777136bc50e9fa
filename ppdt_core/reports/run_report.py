"""The report of one run: a description, a validation or an evaluation."""

from ppdt_core.exports.wording import counted, listed
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.metrics.evaluation import Evaluation, Validation
from ppdt_core.metrics.origin import Origin
from ppdt_core.reports.evaluation_sections import chart_sections, leading_figures, table_sections
from ppdt_core.reports.rendering import View
from ppdt_core.reports.report import option_texts
from ppdt_core.reports.sections import Section, report_page

_HOW_DIVIDED = {
    Partition.HORIZONTAL: "Each site has its own rows.",
    Partition.VERTICAL: "Each party has its own columns, and rows were matched by ID.",
}


def evaluation_report(found: Evaluation, table_one: Section | None = None) -> str:
    origin = found.origin or Origin()
    method = [*_training_method(origin.options), *_scoring_method(found)]
    is_validation = isinstance(found, Validation)
    return report_page(
        title="Cross-validation" if is_validation else f"Evaluation of {origin.model or 'a model'}",
        summary=origin.purpose,
        figures=leading_figures(found),
        notes=[*found.notes, *found.left_out, *filter(None, [found.withheld])],
        sections=[
            *chart_sections(found),
            _study_section(origin, method),
            *filter(None, [table_one]),
            *table_sections(found),
        ],
        style="run",
    )


def _study_section(origin: Origin, method: list[str]) -> Section:
    if origin.partition:
        where = f"{_HOW_DIVIDED[origin.partition]} No table was pooled."
    else:
        where = "The work was done in the clear, on one machine."
    sources = {None: "Tables", Partition.HORIZONTAL: "Sites", Partition.VERTICAL: "Parties"}
    options = option_texts(origin.options) if origin.options else {}
    facts = {
        "Purpose": origin.purpose,
        "Outcome": origin.outcome,
        "Cohort": f"Rows whose {listed(origin.cohort)}" if origin.cohort else "No filter is set",
        sources[origin.partition]: ", ".join(origin.sources),
        "Sites left out": ", ".join((origin.options and origin.options.without_party) or ()),
        "Method": " ".join([where, *method]),
        "Options": ", ".join(f"{name} {value}" for name, value in options.items()),
        "Made": f"{origin.time:%Y-%m-%d %H:%M} UTC, with ppdt {origin.release}",
    }
    stated = {name: text for name, text in facts.items() if text}
    return Section("Study and method", View("sections/study.html", facts=stated))


def _training_method(options: TrainingOptions | None) -> list[str]:
    if options is None:
        return []
    if options.boost:
        loss = "squared error" if options.is_regression else "log loss"
        model = (
            f"{counted(options.boost, 'round')} of gradient-boosted trees, of depth at most "
            f"{options.boosted_depth}, fitted to the {loss}"
        )
    else:
        model = f"one {'ID3' if options.algorithm == 'id3' else 'C4.5'} decision tree"
    return [f"The model is {model}. Missing values were not imputed: the trees route them."]


def _scoring_method(found: Evaluation) -> list[str]:
    if not isinstance(found, Validation):
        method = ["It was scored, unchanged, on the held-out tables."]
    elif found.by_site:
        method = ["Each site was left out in turn, and scored by a model of the others."]
    else:
        method = [
            f"People were drawn at random into {found.folds} folds, without stratifying. Each fold "
            "was scored by a model trained on the others."
        ]
    if found.scores:
        ranked = " compares rows of the same fold. Its" if isinstance(found, Validation) else "'s"
        method.append(f"The AUC{ranked} interval is based on Hanley and McNeil's variance.")
    return [*method, "Rows without an outcome are left out, and every other row counts once."]
