"""The figures of made-up scores, worked out on shares, against scikit-learn's."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from ppdt_core.errors import RefusedError
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.metrics.tally import ErrorTally, Sums, Tally, end_fold, read_totals
from ppdt_core.model.links import LinkFunction
from ppdt_party.figures.held_rows import tally_shared_rows
from ppdt_party.figures.pooling import pooled_sums, site_totals
from ppdt_party.figures.shared_errors import errors_of_rows, sums_of_errors
from ppdt_party.figures.shared_tally import SharedTally, sums_of
from tests.support.memory import on_shares, run_engines
from tests.support.metrics import assert_errors, assert_figures, auc_of, opened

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


@pytest.mark.parametrize(
    ("link", "classes", "dealer"),
    [(LOGISTIC, 2, True), pytest.param(SOFTMAX, 4, False, marks=slow)],
)
def test_shared_scores_are_ranked_within_their_folds(link, classes, dealer):
    """Each fold's scores are shifted, and the last fold is empty."""
    rng, rows = np.random.default_rng(classes), 90
    folds, actual = rng.integers(0, 3, rows), rng.integers(0, min(classes, 3), rows)
    actual[:2] = classes - 1  # Of four classes, this one is too rare to score.
    scores = np.rint(rng.normal(0, 1, (rows, link.score_count(classes))) * 64) / 64
    scores[:, -1] += 2.0 * folds + (actual == classes - 1)
    expected = softmax(np.hstack([0 * scores, scores]) if link is LOGISTIC else scores, axis=1)

    def figures(engine, scores, is_class, in_fold):
        return engine.among_holders(
            lambda: sums_of(engine, tally_shared_rows(engine, link, scores, is_class, 1, in_fold))
        )

    bits = [(each == np.arange(n)[:, None]) for each, n in ((actual, classes + 1), (folds, 4))]
    given = scores.T[None] * 2**15, *(each.astype(np.uint8) for each in bits)
    sums = opened(*on_shares(figures, *given, xor_in=[1, 2], dealer=dealer))
    found = Evaluation.of("abcd"[:classes], sums)
    assert_figures(found, actual, expected, folds)
    assert [name for name, auc in found.class_auc.items() if auc is None] == ["d"][: classes - 3]


def pooled(tallies, dealer=True, **settings):
    results, _ = run_engines(
        lambda engine: pooled_sums(engine, [tallies[engine.link.me]], scores=True, **settings),
        dealer=dealer,
    )
    return opened(results["a"], results["b"])


@pytest.mark.parametrize("rows", [0, 19, 20, 400, *(pytest.param(n, marks=slow) for n in (9, 35))])
def test_bands_found_on_shares_are_those_of_the_pooled_rows(rows):
    rng = np.random.default_rng(rows)
    scores, actual = rng.dirichlet([0.3] * 3, rows), rng.integers(0, 3, rows)
    tallies = {name: Tally(3, 256) for name in ("a", "b", "c", "all")}
    for first, name in enumerate("abc"):
        tallies[name].add(scores[first::3], actual[first::3])
    tallies["all"].add(scores, actual)
    for found, expected in zip(pooled(tallies), Sums.of([tallies["all"]]), strict=True):
        assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("scale", [1, 8_000_000])
def test_pooled_folds_open_only_the_printed_auc(scale):
    """The larger scale makes nearly the most rows that the parties may have."""
    rng = np.random.default_rng(0)
    folds, actual = np.arange(120) // 40, rng.integers(0, 2, 120)
    scores = expit(rng.integers(-8, 8, 120) / 8 + actual / 2 + folds)
    probabilities, is_class = np.stack([1 - scores, scores], axis=1), actual[:, None] == [0, 1, 2]
    tallies = {name: Tally(2, 256) for name in ("a", "b", "c", "all")}
    for fold in range(3):
        for first, name in enumerate("abc"):
            own = np.flatnonzero(folds == fold)[first::3]
            for each in (name, "all"):
                tallies[each].add_part(probabilities[own], is_class[own] * np.uint64(scale))
        end_fold(tallies.values())

    (found,) = pooled(tallies).totals.tolist()

    assert found[-2:] == [round(auc_of(actual, probabilities, folds) * 10_000), 10_000]
    assert found == tallies["all"].totals().tolist()


def tallies_of(scores, parties):
    """Of two classes, from each row's score for the second and its party."""
    tallies = {name: Tally(2, 256) for name in "abc"}
    for name, tally in tallies.items():
        own = scores[parties == name]
        tally.add(np.stack([1 - own, own], axis=1), np.arange(len(own)) % 2)
    return tallies


def described(sums, scores):
    """Each band's rows, and those that lie between each bound and the confusion matrix's half."""
    (bands,) = sums.scores().bands
    groups = [(scores >= band.low) & (scores < band.high) for band in bands]
    assert [rows.sum() for rows in groups] == [band.rows for band in bands]
    between = ((scores >= band.low) != (scores >= 0.5) for band in bands[1:])
    return groups, [rows for rows in between if rows.any()]


@pytest.mark.parametrize("dealer", [True, pytest.param(False, marks=slow)])
def test_no_party_can_subtract_its_way_to_a_few_rows_of_a_band(dealer):
    rng = np.random.default_rng(1)
    scores, parties = rng.beta(0.7, 0.9, 200), rng.choice(list("abc"), 200, p=[0.8, 0.15, 0.05])

    def too_few(floor):
        groups, between = described(
            pooled(tallies_of(scores, parties), dealer, floor=floor), scores
        )
        assert len(groups) > 2
        assert min(map(np.sum, groups)) >= 10
        counts = (np.unique(parties[rows], return_counts=True)[1] for rows in groups + between)
        return [each for each in counts if np.minimum(each, 5).sum() < 5 * min(len(each), 2)]

    assert too_few(floor=1)
    assert not too_few(floor=5)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=slow) for n in range(2, 6))])
def test_no_two_opened_cuts_have_only_a_few_rows_between_them(seed):
    rng = np.random.default_rng(seed)
    shares = [[0.6, 0.3, 0.1], [1, 0, 0], [0.9, 0.1, 0]][seed % 3]
    scores = np.sort(rng.beta(0.8, 1.2, 400).round(2 + seed % 2) + 1e-4).clip(0, 1)
    parties = rng.choice(list("abc"), len(scores), p=shares)

    def too_few(floor):
        sums = pooled(tallies_of(scores, parties), floor=floor)
        (bands,), (deciles,) = sums.scores().bands, sums.scores().deciles
        assert len(deciles) > 3
        assert min(each.rows for each in deciles) >= 10
        ends = [np.cumsum([each.rows for each in groups]) for groups in (bands, deciles[::-1])]
        cuts = np.unique([0, *ends[0], *ends[1], int(sums.confusion[:, 0].sum())])
        counts = (np.unique(each, return_counts=True)[1] for each in np.split(parties, cuts[1:-1]))
        return [each for each in counts if np.minimum(each, 5).sum() < 5 * min(len(each), 2)]

    assert too_few(floor=1)
    assert not too_few(floor=5)


@pytest.mark.parametrize(
    ("ties", "are_enough"), [("aa", False), ("aaaaab", False), ("aaaaa", True)]
)
def test_a_few_ties_do_not_lie_between_a_bound_and_the_confusion_matrix(ties, are_enough):
    """A score of exactly a half is in the band above, but predicts the first class."""
    scores = np.repeat([0.25, 0.5, 0.55, 0.75], [20, len(ties), 20, 20])
    tallies = tallies_of(scores, np.array([*ties[-1] * 20, *ties, *"a" * 40]))
    sums = pooled(tallies, floor=5)
    ends = np.cumsum([each.rows for each in sums.scores().bands[0]])
    assert ends.tolist() == [20] * are_enough + [len(scores) - 20, len(scores)]
    assert (20 in np.cumsum([each.rows for each in sums.scores().deciles[0][::-1]])) == are_enough
    if "b" not in ties:
        assert sums.bands.tolist() == Sums.of([tallies["a"]], 5).bands.tolist()


def test_the_deciles_of_several_classes_show_nothing_that_the_bands_do_not():
    """The third class is rare, so the first two's deciles would mirror each other but for a row."""
    rng = np.random.default_rng(0)
    first = rng.random(205)
    scores = np.stack([first, 1 - first, np.full(205, 1e-4)], axis=1) / (1 + 1e-4)
    tallies = {name: Tally(3, 256) for name in "abc"}
    tallies["a"].add(scores, (rng.random(205) > first).astype(int))

    def new_cuts(sums):
        for bands, deciles in zip(sums.scores().bands[:2], sums.scores().deciles, strict=False):
            assert len(deciles) > 5
            ends = [np.cumsum([each.rows for each in groups]) for groups in (bands, deciles[::-1])]
            yield from set(ends[1]) - set(ends[0])

    assert list(new_cuts(Sums.of([tallies["a"]])))
    found = pooled(tallies, floor=5)
    assert not list(new_cuts(found))
    assert found.bands.tolist() == Sums.of([tallies["a"]], 5).bands.tolist()


@pytest.mark.parametrize(("floor", "is_rough"), [(3, False), (4, True)])
def test_no_site_gives_its_events_if_one_has_too_few(floor, is_rough):
    tallies = tallies_of(np.linspace(0.1, 0.9, 86), np.repeat(list("abc"), [40, 40, 6]))
    found, _ = run_engines(lambda engine: site_totals(engine, tallies[engine.link.me], floor))
    members = [read_totals(words).members for words in found.values()]
    assert members == ([(16,), (16,), (0,)] if is_rough else [(20,), (20,), (3,)])


@pytest.mark.parametrize("floor", [5, 25])
def test_the_bands_of_vertical_rows_keep_the_floor_as_in_the_clear(floor):
    scores = np.repeat([0.03, 0.15, 0.35, 0.45, 0.55, 0.75, 0.97], [12, 30, 14, 2, 16, 11, 30])
    tally = tallies_of(scores, np.full(len(scores), "a"))["a"]

    def figures(engine, *arrays):
        return engine.among_holders(lambda: sums_of(engine, [SharedTally(*arrays)], floor))

    found = opened(*on_shares(figures, tally.confusion, tally.loss, tally.steps, tally.bands))

    assert found.bands.tolist() == Sums.of([tally], floor).bands.tolist()
    groups, between = described(found, scores)
    assert list(map(np.sum, groups)) == {5: [12, 30, 16, 16, 11, 30], 25: [58, 27, 30]}[floor]
    assert min(map(np.sum, between)) >= floor


@pytest.mark.parametrize(
    ("sizes", "by_site", "cause"),
    [((40, 4, 0), False, "do not keep the floor of 5"), ((40, 40, 4), True, "Some site has fewer")],
)
def test_figures_that_would_leave_a_few_rows_over_are_refused(sizes, by_site, cause):
    tallies = tallies_of(np.full(sum(sizes), 0.3), np.repeat(list("abc"), sizes))
    with pytest.raises(RefusedError, match=cause):
        pooled(tallies, floor=5, by_site=by_site)
    assert pooled(tallies, floor=4, by_site=by_site).confusion.sum() == sum(sizes)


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


@pytest.mark.parametrize(
    ("centre", "spread", "dealer"),
    [(0, 1e-55, True), (-1e12, 1, True), pytest.param(1e58, 1e57, False, marks=slow)],
)
def test_pooled_r2_is_against_the_mean_of_the_other_folds(centre, spread, dealer):
    rng, folds = np.random.default_rng(0), np.repeat([0, 1, 3], [50, 9, 1])
    outcomes = centre + spread * (rng.normal(size=60) + folds)
    guesses = outcomes + spread * rng.normal(0, 0.5, 60)
    tallies = {name: ErrorTally() for name in ("a", "b", "c", "all")}
    for fold in range(4):
        for first, name in enumerate("ac"):
            own = np.flatnonzero(folds == fold)[first::2]
            for each in (name, "all"):
                tallies[each].add(guesses[own], outcomes[own])
        end_fold(tallies.values())
    for sums in (pooled(tallies, dealer), Sums.of([tallies["all"]])):
        assert_errors(Evaluation.of((), sums), outcomes, guesses, folds)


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
