"""What f63da1c recorded: rehearsals on the weather table, with held-out rows of known answers.

party1's steward approves each job and releases each model. The names say what became of each:
`released`, `withdrawn`, `filed` (never approved) and `unfinished-PROTOCOL`.
"""

import csv
import io
import shlex

from tests.compatibility.release import ReleasedDaemons
from tests.support.commands import WEATHER_CSV, edit_yaml

# A dealer without a table stores other things than an owner does.
PARTIES = {"horizontal": ("party1", "party2", "dealer"), "vertical": ("party1", "party2", "party3")}
OWNERS = {"horizontal": ("party1", "party2"), "vertical": ("party1", "party2", "party3")}
TRAININGS = [("horizontal", "shares"), ("vertical", "shares"), ("vertical", "commutative")]


def _rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def _held_out_id(row):
    return str(100 + int(row["id"]))


# The tree is right about every training row, and the held-out rows are those under new IDs.
ANSWERS = {_held_out_id(row): row["Play"] for row in _rows(WEATHER_CSV.read_text())}
_MISLABELLED = "101"  # a "no", held out as a "yes", so that no training count passes for these
CONFUSION = [[4, 0], [1, 9], [0, 0]]


def lay_out(release, folder, partition):
    """The release's own `split`, and held-out rows. Gives the topology's path."""
    flags = f"--label Play --partition {partition} --parties {len(OWNERS[partition])}"
    release.run(folder, f"ppdt-miner split {shlex.quote(str(WEATHER_CSV))} {flags} --out .")
    tables = {"prediction_table": "holdout.csv", "holdout_table": "holdout.csv"}
    for name in OWNERS[partition]:
        rows = _rows((folder / name / "data.csv").read_text())
        for row in rows:
            row["id"] = _held_out_id(row)
            if row["id"] == _MISLABELLED and "Play" in row:
                row["Play"] = "yes"
        with (folder / name / "holdout.csv").open("w") as file:
            writer = csv.DictWriter(file, rows[0], lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
        edit_yaml(folder / name / "party.yaml", lambda config: config.update(tables))
    return folder / "topology.yaml"


def set_policy(folder, name, **rules):
    edit_yaml(folder / name / "party.yaml", lambda config: config["policy"].update(rules))


def answers_in(predictions):
    return {row["id"]: row["predicted"] for row in _rows(predictions)}


def record(release, folder, partition):
    _use(release, folder, partition)
    _keep_what_it_prints(release, folder, partition)


def _use(release, folder, partition):
    lay_out(release, folder, partition)
    protocols = [protocol for each, protocol in TRAININGS if each == partition]
    runs = 2 + len(protocols)
    for name in OWNERS[partition]:
        quotas = {"max_runs": runs + 1, "max_predicted_rows": 1000}
        set_policy(folder, name, predict_training_ids=False, **quotas)
    set_policy(folder, "party1", approve_jobs=True, release_models=True)
    # Far more than the tests ask about, so that a count begun afresh cannot catch up.
    (folder.parent / "ids.txt").write_text("\n".join([*ANSWERS, *map(str, range(1000, 1500))]))

    def miner(command, flags, status=0):
        release.run(folder, f"ppdt-miner {command} topology.yaml {flags}", status)

    def approve(model, protocol="shares"):
        miner("check", f"--model {model} --protocol {protocol}", status=3)
        release.approve_the_waiting_job(folder, "party1")

    with ReleasedDaemons(release, folder, PARTIES[partition]):
        for model in ("released", "withdrawn"):
            approve(model)
            miner("train", f"--model {model}")
            release.run(folder, f"ppdt-party release party1/party.yaml {model} --predict --export")
        release.run(folder, "ppdt-party withdraw party1/party.yaml withdrawn")
        miner("predict", "--model released --ids ../ids.txt")
        miner("evaluate", "--model released")
        for protocol in protocols:
            approve(f"unfinished-{protocol}", protocol)
            release.interrupt(folder, f"unfinished-{protocol}", "Depth 2", protocol=protocol)
        miner("train", "--model filed", status=3)


def _keep_what_it_prints(release, folder, partition):
    def party(command, name, flags=""):
        return release.run(folder, f"ppdt-party {command} {name}/party.yaml {flags}")

    printed = {"party1.plan": party("plan", "party1").stdout}
    for name in PARTIES[partition]:
        printed[f"{name}.ledger"] = party("ledger", name).stdout
        printed[f"{name}.verify"] = party("ledger", name, "--verify").stdout
    for name in OWNERS[partition]:
        printed[f"{name}.show"] = party("show", name, "released").stdout
        printed[f"{name}.check"] = party("check", name).stderr
    (folder / "printed").mkdir()
    for file, text in printed.items():
        (folder / "printed" / file).write_text(text)
