"""The steps that a miner can ask the parties to take."""

from enum import StrEnum


class Rpc(StrEnum):
    """Each value is the name of an RPC in proto/ppdt.proto, which says what the step does."""

    AGREE = "Agree"
    SECURE_UNION = "SecureUnion"
    INTERSECTION_SIZE = "IntersectionSize"
    LOAD_ROWS = "LoadRows"
    COMPARE_GAIN = "CompareGain"
    PRUNE = "Prune"
    BOOST_ROUND = "BoostRound"
    END_BOOSTING = "EndBoosting"
    SAVE = "Save"
    FINISH = "Finish"
    PREDICT = "Predict"
    EVALUATE = "Evaluate"
    IMPORTANCE = "Importance"
    DESCRIBE = "Describe"
    EXPORT = "Export"
