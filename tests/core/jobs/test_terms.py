"""What approvals and checkpoints are bound to. A later release must not change it."""

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.policy import Policy
from ppdt_core.learning.options import TrainingOptions

A_TRAINING = Job(run="0" * 32, purpose="train", partition="vertical", parties=("a", "b"), model="m")


class LaterPolicy(Policy):
    new_rule: int = 0


class LaterOptions(TrainingOptions):
    new_option: float = 0.1


def test_the_terms_of_a_default_training_are_those_of_the_first_release():
    assert A_TRAINING.terms() == {
        "model": "m",
        "partition": "vertical",
        "parties": ["a", "b"],
        "declared": {"classes": [], "categories": {}, "cuts": {}},
        "algorithm": "c45",
        "protocol": "shares",
        "pruning": "replace",
        "confidence": 0.25,
        "min_leaf": 2,
        "min_branch": 1,
        "max_depth": None,
        "max_bins": 255,
    }


def test_a_new_option_counts_only_once_it_is_set():
    def terms(**options):
        return A_TRAINING.model_copy(update={"training": LaterOptions(**options)}).terms()

    assert terms() == terms(new_option=0.1) == A_TRAINING.terms()
    assert terms(new_option=0.2) == A_TRAINING.terms() | {"new_option": 0.2}


def test_a_new_rule_counts_only_once_it_is_set():
    assert LaterPolicy().terms() == Policy().terms()
    assert LaterPolicy(new_rule=1).terms() == Policy().terms() | {"new_rule": 1}


def test_raising_a_quota_voids_no_approval():
    raised = Policy(max_runs=5, max_predicted_rows="unlimited", max_evaluations=3)
    assert raised.terms() == Policy().terms()
