"""What 745a494 recorded: four federations on a made-up table of customers.

Each trains the models in `MODELS`, and leaves the trainings in `UNFINISHED` at a checkpoint.

In a federation with a dealer, the stewards of party1 and of the dealer approve each job, and party1
releases each model. There is also a model `withdrawn`. Each job in `APPROVED` has been approved but
has not run, and each in `FILED` still waits.

In a federation without a dealer, the model `pending` was stored but its last step was missed.
"""

import csv
import random
import shutil
from contextlib import contextmanager, nullcontext
from datetime import date, timedelta

from tests.compatibility.release import ReleasedDaemons
from tests.compatibility.weather import set_policy
from tests.support.commands import edit_yaml

# In vertical-dealer, party3 is the dealer. It has columns and the class, but is not a holder.
PARTIES = {
    "horizontal-dealer": ("party1", "party2", "dealer"),
    "horizontal-alone": ("party1", "party2"),
    "vertical-dealer": ("party1", "party2", "party3"),
    "vertical-alone": ("party1", "party2"),
}
CLASSES = {
    "horizontal-dealer": ("left", "stayed"),
    "horizontal-alone": ("left", "paused", "stayed"),
    "vertical-dealer": ("left", "paused", "stayed"),
    "vertical-alone": ("left", "stayed"),
}

_BOTH_KINDS = {"single": "--max-depth 3", "boosted": "--boost 3 --max-depth 2"}
MODELS = {
    "horizontal-dealer": _BOTH_KINDS | {"weighted": "--max-depth 2 --class-weight balanced"},
    "horizontal-alone": _BOTH_KINDS,
    "vertical-dealer": _BOTH_KINDS | {"commutative": "--max-depth 2 --protocol commutative"},
    "vertical-alone": _BOTH_KINDS
    | {
        "hidden": "--max-depth 2 --match hidden",
        "hidden-boosted": "--boost 2 --max-depth 2 --match hidden",
    },
}
# For each model, the line of progress at which it was interrupted, and its options.
UNFINISHED = {
    "unfinished-single": ("Depth 2", {"max_depth": 3}),
    "unfinished-boosted": ("Round 2", {"boost": 2, "max_depth": 2}),
}
# For each job, the flags that name it and its training options.
APPROVED = {"--model approved": {}, "--model approved-boosted": {"boost": 5}, "--folds 3": {}}
FILED = {
    "--model filed": {"min_leaf": 3},
    "--model filed-boosted": {"boost": 4},
    "--folds 4": {"boost": 2},
}
# The name under printed/ of each export, and its flags.
EXPORTS = {
    "txt": "--format text",
    "json": "--format json",
    "sql": "--format sql",
    "scores.sql": "--format sql --scores --dialect duckdb",
}


def owners(federation):
    return [name for name in PARTIES[federation] if name != "dealer"]


def stewards(federation):
    """The parties that approve each job."""
    if federation.endswith("-alone"):
        return []
    return ["party1", PARTIES[federation][2]]


def as_flags(options):
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())


def record(release, folder, federation):
    _lay_out(release, folder, federation)
    with ReleasedDaemons(release, folder, PARTIES[federation]):
        _use(release, folder, federation)
    printed = _what_stewards_see(release, folder, federation)
    # The analyst's commands change the files, so they run on a copy, as they will in the tests.
    copy = shutil.copytree(folder, folder.with_name(f"{federation}-copy"))
    with ReleasedDaemons(release, copy, PARTIES[federation]):
        printed |= _what_the_analyst_sees(release, copy, federation)
    (folder / "printed").mkdir()
    for file, text in printed.items():
        (folder / "printed" / file).write_text(text)


def _write_table(path, classes):
    """120 customers. Every column bears on the class, and has some missing values."""
    draw = random.Random(len(classes))
    with path.open("w") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", "age", "plan", "joined", "spend", "outcome"])
        for number in range(1, 121):
            age, plan = draw.randrange(20, 70, 5), draw.choice(["basic", "gold", "silver"])
            months, spend = draw.randrange(8), draw.randrange(1, 9) * 1.25
            loyalty = (age > 40) + (plan == "gold") + (months < 4) + (spend > 5)
            loyalty += draw.uniform(-0.4, 0.4)
            bounds = [1.7] if len(classes) == 2 else [1.4, 2.3]
            outcome = classes[sum(loyalty > bound for bound in bounds)]
            cells = [age, plan, date(2021, 1, 15) + timedelta(days=30 * months), spend]
            cells = ["" if draw.random() < 0.07 else cell for cell in cells]
            writer.writerow([f"c{number}", *cells, outcome])


def _lay_out(release, folder, federation):
    partition, names = federation.partition("-")[0], owners(federation)
    _write_table(folder / "customers.csv", CLASSES[federation])
    flags = f"--label outcome --partition {partition} --parties {len(names)} --holdout 0.25"
    if federation.endswith("-alone"):
        flags += " --no-dealer"
    release.run(folder, f"ppdt-miner split customers.csv {flags} --out .")

    held_out = set()
    for name in names:
        holdout, data = folder / name / "holdout.csv", folder / name / "data.csv"
        # One record to predict has a category that the training never saw.
        holdout.write_text(holdout.read_text().replace("silver", "platinum", 1))
        held_out |= {row["id"] for row in csv.DictReader(holdout.read_text().splitlines())}
        if partition == "vertical":  # each party lacks two records, so that matching matters
            data.write_text("".join(data.read_text().splitlines(keepends=True)[:-2]))
        edit_yaml(
            folder / name / "party.yaml",
            lambda config: config.update(prediction_table="holdout.csv"),
        )
        quotas = {"max_runs": 100, "max_predicted_rows": 10_000, "max_evaluations": 100}
        set_policy(folder, name, predict_training_ids=False, **quotas)
    (folder / "ids.txt").write_text("\n".join([*sorted(held_out), "nobody"]) + "\n")
    for name in stewards(federation):
        set_policy(folder, name, approve_jobs=True, release_models=name == "party1")


@contextmanager
def _complete_tables(folder):
    """Leave out the rows with missing values for a while, since `commutative` refuses them."""
    tables = {path: path.read_text() for path in folder.glob("*/data.csv")}
    for path, text in tables.items():
        complete = [line for line in text.splitlines() if all(line.split(","))]
        path.write_text("\n".join(complete) + "\n")
    yield
    for path, text in tables.items():
        path.write_text(text)


def _use(release, folder, federation):
    """Run every kind of job, and leave every kind of file."""
    overseen = bool(stewards(federation))

    def miner(command, flags="", status=0):
        release.run(folder, f"ppdt-miner {command} topology.yaml {flags}", status)

    def approve(flags):
        if overseen:
            miner("check", flags, status=3)
        for name in stewards(federation):
            release.approve_the_waiting_job(folder, name)

    def train(model, flags):
        approve(f"--model {model} {flags}")
        miner("train", f"--model {model} {flags}")
        if overseen:
            release.run(folder, f"ppdt-party release party1/party.yaml {model} --predict --export")

    for model, flags in MODELS[federation].items():
        with _complete_tables(folder) if model == "commutative" else nullcontext():
            train(model, flags)
        miner("evaluate", f"--model {model}")
    miner("predict", "--model single --ids ids.txt")
    miner("predict", "--model boosted --ids ids.txt --explain")
    miner("export", "--model boosted")
    miner("union", "--column plan")
    miner("overlap")
    validation = {
        "horizontal-dealer": "--by-site --max-depth 1",
        "horizontal-alone": "--folds 2 --max-depth 1 --boost 1",
        "vertical-dealer": "--folds 2 --max-depth 1 --boost 1",
        "vertical-alone": "--folds 2 --max-depth 1",
    }[federation]
    approve(validation)
    miner("validate", validation)
    for model, (line, options) in UNFINISHED.items():
        approve(f"--model {model} {as_flags(options)}")
        release.interrupt(folder, model, line, **options)

    if overseen:
        train("withdrawn", "--max-depth 1")
        release.run(folder, "ppdt-party withdraw party1/party.yaml withdrawn")
        miner("export", "--model withdrawn", status=3)
        for job, options in APPROVED.items():
            approve(f"{job} {as_flags(options)}")
        for job, options in FILED.items():
            miner("check", f"{job} {as_flags(options)}", status=3)
    else:
        release.run(folder, "leave-pending pending")


def stewards_commands(federation):
    """For each file under printed/, the command that prints it. None of them needs a daemon."""
    commands = {}
    for name in PARTIES[federation]:
        commands[f"{name}.ledger"] = f"ppdt-party ledger {name}/party.yaml"
        commands[f"{name}.verify"] = f"ppdt-party ledger {name}/party.yaml --verify"
    for name in stewards(federation):
        commands[f"{name}.plan"] = f"ppdt-party plan {name}/party.yaml"
    horizontal = federation.startswith("horizontal")
    for name in owners(federation):
        config = f"{name}/party.yaml"
        has_the_class = horizontal or name == owners(federation)[-1]
        if has_the_class:
            commands[f"{name}.figures"] = f"ppdt-party figures {config}"
        for model in MODELS[federation]:
            show, stem = f"ppdt-party show {config} {model}", f"{name}.{model}"
            commands[f"{stem}.show"] = show
            commands[f"{stem}.constraints"] = f"{show} --constraints"
            if has_the_class:
                commands[f"{stem}.figures"] = f"ppdt-party figures {config} {model}"
            if horizontal:
                commands[f"{stem}.csv"] = f"ppdt-party predict {config} {model} --explain"
            else:
                commands[f"{stem}.json"] = f"{show} --format json"
    return commands


def analysts_commands(model):
    """For each file under printed/, the command that prints it. The daemons must be running."""
    target = f"topology.yaml --model {model}"
    commands = {
        f"{model}.predicted.csv": f"ppdt-miner predict {target} --ids ids.txt",
        f"{model}.explained.csv": f"ppdt-miner predict {target} --ids ids.txt --explain",
        f"{model}.evaluation.txt": f"ppdt-miner evaluate {target}",
        f"{model}.evaluation.json": f"ppdt-miner evaluate {target} --format json",
    }
    for ending, flags in EXPORTS.items():
        commands[f"{model}.{ending}"] = f"ppdt-miner export {target} {flags}"
    return commands


def resume(console, folder, federation, model, topology="topology.yaml"):
    """Finish an unfinished training. Gives that command's output, and the model as text."""
    flags = as_flags(UNFINISHED[model][1])
    target = f"{topology} --model {model}"
    trained = console.run(folder, f"ppdt-miner train {target} {flags} --resume")
    if stewards(federation):
        console.run(folder, f"ppdt-party release party1/party.yaml {model} --export")
    return trained, console.run(folder, f"ppdt-miner export {target}").stdout


def _what_stewards_see(release, folder, federation):
    commands = stewards_commands(federation)
    printed = {file: release.run(folder, command).stdout for file, command in commands.items()}
    for name in owners(federation):
        printed[f"{name}.check"] = release.run(folder, f"ppdt-party check {name}/party.yaml").stderr
    return printed


def _what_the_analyst_sees(release, folder, federation):
    printed = {}
    for model in MODELS[federation]:
        for file, command in analysts_commands(model).items():
            printed[file] = release.run(folder, command).stdout
        (folder / "model.json").write_text(printed[f"{model}.json"])
        described = release.run(folder, "describe model.json customers.csv")
        printed[f"{model}.python.json"] = described.stdout
    for model in UNFINISHED:
        _, printed[f"{model}.txt"] = resume(release, folder, federation, model)
    if not stewards(federation):
        exported = release.run(folder, "ppdt-miner export topology.yaml --model pending")
        printed["pending.txt"] = exported.stdout
    return printed
