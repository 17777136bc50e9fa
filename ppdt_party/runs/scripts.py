"""Which script a party follows in each kind of job."""

from collections.abc import Callable, Mapping

from ppdt_core.jobs.kinds import Purpose
from ppdt_party.runs.check import check
from ppdt_party.runs.describe import describe
from ppdt_party.runs.evaluate import evaluate
from ppdt_party.runs.export import export
from ppdt_party.runs.importance import importance
from ppdt_party.runs.overlap import overlap
from ppdt_party.runs.participant import Participant, Script
from ppdt_party.runs.predict import predict
from ppdt_party.runs.train import train
from ppdt_party.runs.union import union
from ppdt_party.runs.validate import validate

SCRIPTS: Mapping[Purpose, Callable[[Participant], Script[None]]] = {
    Purpose.TRAIN: train,
    Purpose.VALIDATE: validate,
    Purpose.CHECK: check,
    Purpose.DESCRIBE: describe,
    Purpose.PREDICT: predict,
    Purpose.EVALUATE: evaluate,
    Purpose.UNION: union,
    Purpose.OVERLAP: overlap,
    Purpose.IMPORTANCE: importance,
    Purpose.EXPORT: export,
}
