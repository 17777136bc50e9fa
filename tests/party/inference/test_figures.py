"""The figures of made-up scores, worked out on shares, against scikit-learn's."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.metrics.tally import ErrorTally, Sums, Tally
from ppdt_core.model.links import LinkFunction
from ppdt_party.figures.held_rows import tally_shared_rows
from ppdt_party.figures.pooling import pooled_sums
from ppdt_party.figures.shared_errors import errors_of_rows, sums_of_errors
from ppdt_party.figures.shared_tally import sums_of
from tests.support.memory import on_shares, run_engines
from tests.support.metrics import assert_errors, assert_figures, opened

slow = pytest.mark.slow
LOGISTIC, SOFTMAX = LinkFunction.LOGISTIC, LinkFunction.SOFTMAX


def of_scores(link, scores, actual, classes, dealer=True):
    def figures(engine, scores, is_class):
        return engine.among_holders(
            lambda: sums_of(engine, tally_shared_rows(engine, link, scores, is_class, 1))
        )

    is_class = (actual == np.arange(classes + 1)[:, None]).astype(np.uint8)
    whole = np.rint(scores.T[None] * 2**15)
    shares = on_shares(figures, whole, is_class, xor_in=[1], dealer=dealer)
    return Evaluation.of([f"k{k}" for k in range(classes)], opened(*shares))


@pytest.mark.parametrize(
    ("link", "classes", "dealer"),
    [
        (LOGISTIC, 2, True),
        (SOFTMAX, 5, True),
        pytest.param(LinkFunction.ONE_AGAINST_REST, 3, True, marks=slow),
        pytest.param(SOFTMAX, 4, False, marks=slow),
    ],
)
def test_shared_scores_give_scikit_learns_figures(link, classes, dealer):
    rng, rows = np.random.default_rng(classes), 120
    scores = np.rint(rng.normal(0, 2, (rows, link.score_count(classes))) * 2**15) / 2**15
    scores[:3] = 0  # a tie, which goes to the first class
    if link is SOFTMAX:
        scores[:3, -1] = -1  # off the bands' bounds
        expected = softmax(scores, axis=1)
    else:
        odds = expit(np.hstack([-scores, scores]) if link is LOGISTIC else scores)
        expected = odds / odds.sum(axis=1, keepdims=True)
    actual = (expected.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    actual[-10:] = classes + 1  # these have no class
    found = of_scores(link, scores, actual, classes, dealer)
    assert_figures(found, actual[:-10], expected[:-10])


def test_scores_beyond_the_steps_and_an_unseen_class():
    scores = np.array([[-2000], [-17], [17], [2000], [3.0]])
    found = of_scores(LOGISTIC, scores, np.array([1, 0, 0, 1, 2]), 2)
    assert found.confusion == ((1, 1), (1, 1), (0, 1))
    assert found.log_loss == pytest.approx((52 * np.log(2) + 17) / 4, abs=1e-5)
    assert found.auc == 0.5


def test_a_score_halfway_between_two_steps_is_ranked_as_in_the_clear():
    scores, actual = np.array([[-2], [-1.5], [2], [2.5], [3.5], [4]]) / 512, np.arange(6) % 2
    (tally := Tally(2)).add(expit(np.hstack([-scores, scores])), actual)
    # Each pair ties, which is worth half. The pairs themselves are in order.
    assert of_scores(LOGISTIC, scores, actual, 2).auc == Sums.of([tally]).scores().totals.auc == 0.5


def pooled(tallies, dealer=True):
    results, _ = run_engines(
        lambda engine: pooled_sums(engine, [tallies[engine.link.me]], scores=True), dealer=dealer
    )
    return opened(results["a"], results["b"])


@pytest.mark.parametrize("rows", [0, 9, 19, 20, 35, 400])
def test_bands_found_on_shares_are_those_of_the_pooled_rows(rows):
    rng = np.random.default_rng(rows)
    scores, actual = rng.dirichlet([0.3] * 3, rows), rng.integers(0, 3, rows)
    tallies = {name: Tally(3, 256) for name in ("a", "b", "c", "all")}
    for first, name in enumerate("abc"):
        tallies[name].add(scores[first::3], actual[first::3])
    tallies["all"].add(scores, actual)
    for found, expected in zip(pooled(tallies), Sums.of([tallies["all"]]), strict=True):
        assert found.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("centre", "spread", "dealer"),
    [(0, 1e-55, True), (-1e12, 1, True), (1e58, 1e57, True), pytest.param(5, 2, False, marks=slow)],
)
def test_pooled_errors_are_scikit_learns_at_any_scale(centre, spread, dealer):
    rng = np.random.default_rng(0)
    outcomes = centre + spread * rng.normal(size=60)
    guesses = outcomes + spread * rng.normal(0, 0.5, 60)
    tallies = {name: ErrorTally() for name in "abc"}
    tallies["a"].add(guesses[:7], outcomes[:7])
    tallies["c"].add(guesses[7:], outcomes[7:])
    assert_errors(Evaluation.of((), pooled(tallies, dealer)), outcomes, guesses)


def of_errors(guesses, outcomes, exponent=0, dealer=True):
    def figures(engine, guesses, *others):
        return engine.among_holders(
            lambda: sums_of_errors(engine, errors_of_rows(engine, guesses, *others))
        )

    # One more row is not counted, whatever it has.
    counted = np.append(np.ones(len(outcomes)), 0).astype(np.uint8)
    given = np.append(guesses, 1)[None], np.append(outcomes, 2**50), counted, [exponent]
    return opened(*on_shares(figures, *given, xor_in=[2], dealer=dealer))


@pytest.mark.parametrize("dealer", [True, pytest.param(False, marks=slow)])
@pytest.mark.parametrize(
    ("guesses", "outcomes"),
    [
        ([0, 2**37, -(2**37)], [2**55 - 1, -(2**55), 2**55 - 1]),
        ([1, 2, 4], [1, 2, 3]),
        ([1, 2, 3], [1, 2, 3]),
        ([1, 2, 3], [7, 7, 7]),
    ],
    ids=["widest", "narrowest", "no error", "no variance"],
)
def test_shared_errors_neither_wrap_nor_vanish(guesses, outcomes, dealer):
    found = Evaluation.of((), of_errors(guesses, outcomes, -30, dealer))
    assert_errors(found, np.array(outcomes) / 2**30, np.array(guesses) / 2**30)


def test_what_is_opened_of_a_regression_shows_no_mean_and_no_unit():
    guesses, outcomes = np.array([3, 9, -4]), np.array([5, 8, -11])
    moved = of_errors((guesses + 1000) << 9, (outcomes + 1000) << 9, exponent=-9)
    assert of_errors(guesses, outcomes).errors.tolist() == moved.errors.tolist()
    # R2 is then 1 whatever the variance is.
    assert of_errors(outcomes, outcomes).errors.tolist() == [[3, 0, 0, 0]]
