"""What approvals and checkpoints are bound to. A later release must not change it."""

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.policy import Policy
from ppdt_core.learning.options import TrainingOptions

FIELDS = {"run": "0" * 32, "purpose": "train", "parties": ("a", "b"), "model": "m"}
A_TRAINING = Job(**FIELDS, partition="vertical", training=TrainingOptions(match="open"))


class LaterPolicy(Policy):
    new_rule: int = 0


class LaterOptions(TrainingOptions):
    new_option: float = 0.1


def test_the_terms_of_an_openly_matched_training_are_those_of_the_first_release():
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


def test_an_approval_of_open_matching_is_none_of_the_default():
    assert Job(**FIELDS, partition="vertical").terms() == A_TRAINING.terms() | {"match": "hidden"}
    assert "match" not in Job(**FIELDS, partition="horizontal").terms()


def test_a_rule_that_only_refuses_counts_as_it_did_before_its_default_changed():
    former = Policy(common_ids="open", min_holdout=1, max_bins=None, max_boost=0)
    assert former.terms() == Policy().terms()
    assert Policy(max_bins=255).terms() == former.terms() | {"max_bins": 255}


def test_a_floor_counts_whether_or_not_it_is_stated():
    assert Policy().terms() == Policy(min_branch=5).terms() != Policy(min_branch=1).terms()


def test_raising_a_quota_voids_no_approval():
    raised = Policy(max_runs=6, max_predicted_rows="unlimited", max_evaluations=3)
    assert raised.terms() == Policy().terms()
