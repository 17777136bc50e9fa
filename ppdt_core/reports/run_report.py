"""The report of one run: a description, a validation or an evaluation."""

from collections.abc import Mapping

from ppdt_core.exports.wording import counted, listed
from ppdt_core.jobs.model_versions import with_version
from ppdt_core.learning.options import Algorithm, Partition, TrainingOptions
from ppdt_core.metrics.description import SUPPRESSED, Description
from ppdt_core.metrics.evaluation import Evaluation, Validation
from ppdt_core.metrics.origin import Origin
from ppdt_core.reports.evaluation_sections import chart_sections, leading_figures, table_sections
from ppdt_core.reports.rendering import View
from ppdt_core.reports.report import option_texts
from ppdt_core.reports.sections import Section, report_page
from ppdt_core.reports.table_one import TableOne, earlier_table_one, table_one_section

_HOW_DIVIDED = {
    Partition.HORIZONTAL: "Each site has its own rows.",
    Partition.VERTICAL: "Each party has its own columns, and rows were matched by ID.",
}


def description_report(found: Description) -> str:
    table = TableOne.of(found)
    figures = {
        "Rows": SUPPRESSED if found.rows is None else f"{found.rows:,}",
        "Sites": f"{len(table.origin.sources):,}",
        "Columns": f"{len(found.columns):,}",
    }
    method = [
        "The figures come from secure sums. The standard deviation (SD) is that of a sample, and "
        "no minimum or maximum is given."
    ]
    return report_page(
        title="Description of the cohort",
        summary=table.origin.purpose,
        figures=figures,
        notes=found.notes,
        sections=[_study_section(table.origin, method, {}), table_one_section(table)],
        style="run",
    )


def evaluation_report(found: Evaluation, kept: TableOne | None = None) -> str:
    """`kept` is the latest description. It is shown only if it is of the rows trained on."""
    origin = found.origin or Origin()
    notes = [*found.notes, *found.left_out, *filter(None, [found.withheld])]
    sites = {
        "Scored at": ", ".join(found.sites),
        "External sites": ", ".join(found.external),
        "Sites left out": ", ".join(found.sites_left_out),
    }
    if isinstance(found, Validation):
        title, training_rows = "Cross-validation", found.rows
        sites["Sites left out"] = ", ".join((origin.options and origin.options.without_party) or ())
    else:
        is_external = found.external and set(found.sites) == set(found.external)
        model = with_version(origin.model, origin.model_version or 1)
        title = f"{'External validation' if is_external else 'Evaluation'} of {model}"
        training_rows = origin.training_rows or 0
    method = [*_training_method(origin.options), *_scoring_method(found)]
    charts = chart_sections(found)
    sections = [*charts[:1], _study_section(origin, method, sites), *charts[1:]]
    if origin.partition is Partition.HORIZONTAL:
        table_one, its_notes = earlier_table_one(kept, origin, training_rows)
        sections.append(table_one)
        notes += its_notes
    return report_page(
        title=title,
        summary=origin.purpose,
        figures=leading_figures(found),
        notes=notes,
        sections=[*sections, *table_sections(found)],
        style="run",
    )


def _study_section(origin: Origin, method: list[str], sites: Mapping[str, str]) -> Section:
    options = option_texts(origin.options) if origin.options else {}
    if origin.partition:
        where = f"{_HOW_DIVIDED[origin.partition]} No table was pooled."
    else:
        where = "The work was done in the clear, on one machine."
        options.pop("protocol", None)
    sources = {None: "Tables", Partition.HORIZONTAL: "Sites", Partition.VERTICAL: "Parties"}
    rows = "Rows that have an outcome"
    facts = {
        "Purpose": origin.purpose,
        "Outcome": origin.outcome,
        "Cohort": f"{rows}, and whose {listed(origin.cohort)}" if origin.cohort else rows,
        "Trained by" if origin.model else sources[origin.partition]: ", ".join(origin.sources),
        "Training rows": f"{origin.training_rows:,}" if origin.training_rows else "",
        **sites,
        "Method": " ".join([where, *method]),
        "Options": ", ".join(f"{name} {value}" for name, value in options.items()),
        "Run": f"{origin.date}, with ppdt {origin.release}",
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
        model = f"one {'ID3' if options.algorithm is Algorithm.ID3 else 'C4.5'} decision tree"
    return [f"The model is {model}. Missing values were not imputed: the trees route them."]


def _scoring_method(found: Evaluation) -> list[str]:
    if not isinstance(found, Validation):
        tables = []
        if not found.external or set(found.sites) - set(found.external):
            tables.append("the held-out tables")
        if found.external:
            tables.append("the whole table of each site that did not train it")
        method = [f"It was scored, unchanged, on {listed(tables)}."]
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
    return [*method, "Every row counts once, whatever its weight in training."]
