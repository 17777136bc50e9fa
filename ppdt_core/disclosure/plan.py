"""Who would learn what in a job, in plain words, from the catalogue that the daemons enforce."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ppdt_core.disclosure.catalogue import ROWS, rows_for
from ppdt_core.disclosure.row import Audience, Disclosure
from ppdt_core.errors import ConfigError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.policy import Quota, rules_for
from ppdt_core.learning.options import Direction, Partition, Protocol, TrainingOptions
from ppdt_core.settings import validated
from ppdt_core.text import printable

Members = Mapping[Audience, Sequence[str]]  # the members of each audience, where they are known

GROUPS = "The model is a set of questions that sort people into groups, to predict an outcome."

_WIDTH = 100
_ANNEX = "ANNEX: THE EXACT TERMS, FOR A TECHNICAL READER"

_WORDS = [
    "A union pools the parties' lists of names or values, without showing who has which.",
    "A bin is one category, or one range of a column's numbers. A cut lies between two bins.",
    "A node is a group of records in the tree; its class counts say how many have each class.",
    "The miner is the analyst, a party an organisation, the class the outcome, a test a question.",
    "The floor is the least number of rows in a branch. “Without a floor” means that it is 1.",
    "Pruning drops some nodes again before the tree is final.",
]
_HOLDERS = "The holders compute on random-looking shares of the data, {}."
_FOLDS = "A fold is a part of the rows that is held out of one training, to test its model."

# Each use of a model, and the flags that make it disclose more.
_USES = {
    Purpose.PREDICT: {"explain": "--explain", "unknown_as_missing": "--if-unknown missing"},
    Purpose.EVALUATE: {"scores": "with figures from scores", "by_site": "--by-site"},
    Purpose.IMPORTANCE: {},
    Purpose.EXPORT: {},
}


class LaterUse(NamedTuple):
    """What a use of the model discloses beyond its training; with a flag, beyond the bare use."""

    job: Job
    command: str
    entries: Sequence[Disclosure]


def as_asked(training: Job, folds: int | None, *, by_site: bool) -> Job:
    """The training itself, or its validation if there are folds of either kind."""
    if folds is None and not by_site:
        return training
    if by_site and folds is not None:
        raise ConfigError("With --by-site, the sites are the folds.", fix="Leave --folds out.")
    if by_site and training.partition is Partition.VERTICAL:
        raise ConfigError(
            "--by-site needs horizontal data: no vertical party has rows of its own.",
            fix="Use --folds.",
        )
    changes = {"purpose": Purpose.VALIDATE, "model": "", "overwrite": False, "by_site": by_site}
    changes["folds"] = training.folds if folds is None else folds
    changes["training"] = training.training  # A dump would make every default seem stated.
    return validated(Job, training.model_dump() | changes, "The validation")


def action(job: Job) -> str:
    if job.purpose is Purpose.EVALUATE:
        return f"evaluate {job.model}"
    if job.purpose is Purpose.UNION:
        return f"list the values of {job.column!r}"
    if job.purpose is Purpose.DESCRIBE:
        columns = ", ".join(job.training.columns or ["every column"])
        return f"describe {columns}, by class" + (" and by site" if job.by_site else "")
    if job.purpose is Purpose.OVERLAP:
        return "count the common IDs"
    if not job.kind.has_folds:
        return f"train {job.model or 'a model'}"
    return "cross-validate " + ("site by site" if job.by_site else f"in {job.folds} folds")


def uses_seed(job: Job) -> bool:
    samples = (job.training.subsample or 1) < 1
    return samples or (job.kind.has_folds and not job.by_site)


def seed_warning(party: str) -> str:
    return (
        f"{party}'s party.yaml has a seed, so whoever knows it can work out which rows "
        "--subsample draws, and the folds of a validation. That is for rehearsals only."
    )


def lacks_dealer(members: Members) -> bool:
    """Whether it is known that the holders compute alone."""
    return bool(members.get(Audience.HOLDERS)) and not members.get(Audience.DEALER)


def _heard(listed: Iterable[Disclosure], members: Members) -> list[Disclosure]:
    """The rows that somebody hears: the dealer's are left out if there is none."""
    if lacks_dealer(members):
        return [row for row in listed if row.audience is not Audience.DEALER]
    return list(listed)


def learned(listed: Sequence[Disclosure], members: Members) -> dict[str, list[str]]:
    """What each audience learns, under a heading that names its members if they are known."""
    found: dict[str, list[str]] = {}
    for row in sorted(_heard(listed, members), key=lambda row: list(Audience).index(row.audience)):
        names = ", ".join(members.get(row.audience, ()))
        heading = row.audience.capitalize() + (f" ({names})" if names else "")
        found.setdefault(heading, []).append(row.meaning)
    return found


def inferences(
    jobs: Sequence[Job], *, can_have_two_tables: bool = True, predicted_rows: Quota | None = None
) -> list[str]:
    """What can be worked out from these jobs although nobody is told it, in plain words.

    `predicted_rows` is the quota of predictions, where it is known.
    """
    job, found = jobs[0], []
    if job.partition is Partition.VERTICAL:
        found.append(
            "An organisation's own questions were chosen because they predict the outcome, so it "
            "can estimate named people's outcomes and answers, and be certain of some or even most."
        )
    elif len(job.parties) == 2:
        found.append("Each of the two can subtract its own part, and so has the other's figures.")
    else:
        alone = "; with two tables, one can do so alone" if can_have_two_tables else ""
        found.append(
            f"The other sites together can subtract their parts to get one site's figures{alone}."
        )
    if any(each.is_external for each in jobs):
        found.append(
            "A site that did not build a model can be shown it, to test it on all its people. "
            "The analyst can have that site's figures alone."
        )
    if any(each.hides_ids for each in jobs):
        found.append("An organisation can tell of some people that they are in all the tables.")
    if any(each.has_no_floor or each.training.protocol is Protocol.COMMUTATIVE for each in jobs):
        found.append("A group can be a single person, and two jobs that differ by one expose them.")
    else:
        found.append(
            f"No question makes a group of fewer than {job.training.min_branch:,} people, but that "
            "is no proof of privacy: all in a group can have one outcome, and comparing groups or "
            "models can expose one person."
        )
    if predicted_rows != 0 and any(each.kind.stores_model or each.uses_model for each in jobs):
        bound = "No quota bounds" if predicted_rows == "unlimited" else "The quota bounds"
        if predicted_rows is None:
            bound = "A quota of predictions can bound"
        found.append(f"Whoever is allowed to predict learns from the scores. {bound} that.")
    found.append("The analyst's own organisation has the analyst's results too.")
    return found


def who_learns_what(job: Job, members: Members) -> str:
    return _sections(learned(rows_for(job), members))


def later_uses(job: Job) -> list[LaterUse]:
    if job.kind.has_folds:  # A validation keeps no model.
        return []
    uses = []
    for purpose, flags in _USES.items():
        bare = job.model_copy(update={"purpose": purpose})
        uses.append(LaterUse(bare, purpose, _beyond(bare, job)))
        for field, flag in flags.items():
            flagged = bare.model_copy(update={field: True})
            uses.append(LaterUse(flagged, f"{purpose} {flag}", _beyond(flagged, job, bare)))
    return [use for use in uses if use.entries]


def later_disclosures(job: Job, members: Members) -> dict[str, list[str]]:
    """What each later use discloses, under a heading that names it and the rules that it needs."""
    return {
        f"{use.command} (needs the miner under {_rules(use.job)})": [
            f"To {row.audience}: {row.meaning}" for row in _heard(use.entries, members)
        ]
        for use in later_uses(job)
    }


def terms(job: Job) -> list[str]:
    unused = ("algorithm", "pruning", "confidence") if job.training.boost else ()
    options = [f"{k} {v}" for k, v in job.training.as_texts().items() if k not in unused]
    declared, asked = job.declared, action(job)
    return [
        f"{asked[0].upper()}{asked[1:]} on the {job.partition} data of {', '.join(job.parties)}.",
        *(_validation_terms(job) if job.kind.has_folds else []),
        f"Options: {', '.join(options)}.",
        *options_in_words(job.training),
        *([f"Declared classes: {', '.join(declared.classes)}."] if declared.classes else []),
        *(f"Declared for {name}: {list(values)}." for name, values in declared.categories.items()),
        *(f"Declared cuts of {name}: {list(cuts)}." for name, cuts in declared.cuts.items()),
    ]


def options_in_words(options: TrainingOptions) -> list[str]:
    """What the stated options mean, for a reader who does not know their names."""
    words = []
    if options.columns:
        words.append(f"It predicts only from {', '.join(options.columns)}.")
    if options.without_party:
        words.append(
            f"It leaves out {' and '.join(options.without_party)}, where nobody is asked. "
            "Comparing it with a job that leaves nobody out gives the figures of those rows."
        )
    if options.is_regression:
        words.append("The model predicts a number, not a class.")
    score = "predicted number" if options.is_regression else "score of the second class by name"
    for direction, barred in ((Direction.RISES, "falls"), (Direction.FALLS, "rises")):
        if names := [f"“{k}”" for k, v in (options.monotone or {}).items() if v is direction]:
            words.append(
                f"All else equal, the {score} never {barred} as {' or '.join(names)} grows."
            )
    if options.subsample is not None and options.subsample < 1:
        words.append(f"Each round uses a random {100 * options.subsample:g}% of the records.")
    if options.learning_rate is not None:
        words.append(
            f"Each round makes {100 * options.learning_rate:g}% of the correction it finds."
        )
    if options.reg_lambda is not None:
        words.append(
            f"Small groups' corrections are held back, with strength {options.reg_lambda:g}."
        )
    if options.min_child_weight is not None:
        words.append(
            f"A group needs evidence of weight {options.min_child_weight:g} to be split off, "
            "which is not a number of people."
        )
    return words


def annex(job: Job, members: Members) -> str:
    """What follows a job's sheet in a terminal."""
    parts = [
        _ANNEX,
        _sections({"THE JOB": terms(job), "WHO MUST NOT COLLUDE": collusion(job, members)}),
        _exact_rows([job], members),
    ]
    if later := later_disclosures(job, members):
        parts.append("LATER, ONLY IF EVERY POLICY ALLOWS IT\n" + _sections(later))
    return "\n\n".join(parts)


def study_annex(jobs: Sequence[Job], members: Members) -> str:
    return f"{_ANNEX}\n\n{_exact_rows(jobs, members)}"


def _exact_rows(jobs: Sequence[Job], members: Members) -> str:
    how = (
        "by oblivious transfer, with no dealer" if lacks_dealer(members) else "helped by the dealer"
    )
    words = list(_WORDS)
    if any(job.training.protocol is Protocol.SHARES for job in jobs):
        words.append(_HOLDERS.format(how))
    if any(job.kind.has_folds for job in jobs):
        words.append(_FOLDS)
    rows = [row for row in ROWS if any(map(row.applies_to, jobs))]
    heard = _sections(learned(rows, members))
    return f"{_sections({'WORDS USED': words})}\n\nWHO LEARNS WHAT\n{heard}"


def collusion(job: Job, members: Members) -> list[str]:
    miner = "Whoever runs the miner adds its view to their own."
    if job.training.protocol is Protocol.COMMUTATIVE:
        return ["Any two parties together could trace the others' records through the tree.", miner]
    if lacks_dealer(members):
        pair = " and ".join(members[Audience.HOLDERS])
        return [f"There is no dealer. {pair} together could recover every party's input.", miner]
    trio = [*members.get(Audience.HOLDERS, ()), *members.get(Audience.DEALER, ())]
    names = ", ".join(trio) or "the holders and the dealer"
    return [f"Any two of {names} together could recover every party's input.", miner]


_COMPARISONS = (
    "For the gain from joining, each fold is also trained on the columns of each party with the "
    "class alone, within that fold's run. Under their `partner_gain` it is also trained without "
    "each other party's columns, which among three or more is one more run."
)


def _validation_terms(job: Job) -> list[str]:
    folds = "Each site is a fold." if job.by_site else "The parties draw the folds, not the miner."
    return [
        f"{folds} It trains once for each, and every one of those trainings discloses what is "
        "listed below. It keeps no model and no checkpoint.",
        "It takes one approval, and is charged as one run for each fold. Every policy must list "
        f"the miner under {_rules(job)}" + (", and have `by_site: true`." if job.by_site else "."),
        *[_COMPARISONS] * (job.partition is Partition.VERTICAL),
    ]


def _beyond(job: Job, *earlier: Job) -> list[Disclosure]:
    known = {row for each in earlier for row in rows_for(each)}
    return [row for row in rows_for(job) if row not in known]


def _rules(job: Job) -> str:
    listing = " and ".join(f"`{rule}`" for rule in dict.fromkeys(rules_for(job)))
    if job.unknown_as_missing:
        listing += ", and `if_unknown: missing`"
    return listing


def _sections(sections: Mapping[str, Sequence[str]]) -> str:
    lines = []
    for heading, points in sections.items():
        lines.append(printable(f"{heading}:"))
        lines += [wrapped(each, "  - ") for each in points]
    return "\n".join(lines)


def wrapped(point: str, mark: str, indent: str = "    ") -> str:
    """A name with a hyphen stays whole, so that it can be searched for."""
    return textwrap.fill(
        printable(point),
        _WIDTH,
        initial_indent=mark,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )
