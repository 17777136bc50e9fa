"""No mask and no payload of a point function is used twice. A simulator cannot see that.

Each test takes one table through a training, the same training resumed, and a validation. The
resumed one masks the very values that the first did, so a mask that came back would show.
"""

import threading
from collections import Counter, defaultdict

import numpy as np
import pytest

from ppdt_miner.run import Run
from ppdt_party.mpc import randomness
from ppdt_party.mpc.dealer.dealing import Dealing
from ppdt_party.mpc.link import Hidden, Link
from ppdt_party.mpc.points.payloads import Payloads
from ppdt_party.mpc.points.trees import Trees
from tests.party.privacy.cases import Case
from tests.support import predicting

SHALLOW = (("max_depth", 1),)
VERTICAL = Case("vertical", 2, boost=2, classes=3, same_ids=True)
TWO_LEVELS = (("max_depth", 2),)
ONE_TREE = Case("vertical", 2, classes=3, settings=TWO_LEVELS)
# A residue may have one random bit in two bytes, so a shorter run of them could recur by chance.
_RUN = 128


class _ByStrand(defaultdict):
    """The holders take their strands in different orders, so these are paired strand by strand."""

    def __init__(self):
        super().__init__(list)

    def joined(self):
        return [each for strand in sorted(self) for each in self[strand]]


class Sent:
    """The masked words of every run, and what each holder adds to each payload."""

    def __init__(self, monkeypatch):
        self.messages, self.payloads = defaultdict(_ByStrand), defaultdict(_ByStrand)
        send, take, lock = Link.send, Payloads.take, threading.Lock()

        def recording_send(link, peer, step, *arrays):
            if isinstance(step, Hidden) and arrays:
                with lock:
                    self.messages[link.me, peer, step][link.strand] += [
                        np.array(each) for each in arrays
                    ]
            send(link, peer, step, *arrays)

        def recording_take(payloads, group, leaves, count):
            taken = take(payloads, group, leaves, count)
            with lock:
                strand = payloads._link.strand
                self.payloads[group.trees.is_first][strand] += [each.by_row for each in taken]
            return taken

        monkeypatch.setattr(Link, "send", recording_send)
        monkeypatch.setattr(Payloads, "take", recording_take)

    def repeated_payloads(self):
        """How many of the numbers r, under which the holders open v - r, have come before."""
        first, second = (
            np.concatenate(self.payloads[is_first].joined()) for is_first in (True, False)
        )
        return _repeats(first + second)

    def repeated_words(self):
        """By kind of message, how many words have come before, alone or as the holders open them.

        One holder's share would differ even under a mask that came back, but their sum would not.
        """
        found = Counter()
        for (_, _, step), arrays in self.messages.items():
            found[step] += _repeats(_words(arrays.joined(), _RUN if step is Hidden.RESIDUES else 8))
        first, second = (
            self.messages[*pair, Hidden.MASKED].joined() for pair in (("p1", "p2"), ("p2", "p1"))
        )
        if first:
            pairs = list(zip(first, second, strict=True))
            found["added"] = _repeats(_words(one + other for one, other in pairs))
            found["xored"] = _repeats(_words(one ^ other for one, other in pairs))
        return +found


def _words(arrays, size=8):
    """The whole words of so many bytes in each array."""
    octets = (each.ravel().view(np.uint8) for each in arrays)
    kind = np.uint64 if size == 8 else f"V{size}"
    return np.concatenate([each[: len(each) // size * size].view(kind) for each in octets])


def _repeats(words):
    return len(words) - len(np.unique(words))


def train_resume_and_validate(case, monkeypatch):
    federation, take, checkpoints = case.federation(), Run.step, {}

    def step(run, rpc, **fields):
        # Before the last round, or before the level below the root.
        if (fields.get("rounds_left") == 1 or fields.get("open_nodes", 0) > 1) and not checkpoints:
            checkpoints.update({n: s.checkpoints.load("m") for n, s in federation.sites.items()})
        return take(run, rpc, **fields)

    monkeypatch.setattr(Run, "step", step)
    federation.train(case.options)
    for name, checkpoint in checkpoints.items():
        federation.sites[name].checkpoints.save("m", checkpoint)
    federation.train(case.options, resume=True, overwrite=True)
    assert max(reply.levels for reply in federation.replies) == 1
    federation.validate(case.options, folds=2)


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(VERTICAL, id="vertical", marks=pytest.mark.slow),
        pytest.param(ONE_TREE, id="one tree", marks=pytest.mark.slow),
        pytest.param(
            ONE_TREE._replace(dealer=False), id="one tree, no dealer", marks=pytest.mark.long
        ),
        pytest.param(
            Case("horizontal", 2, settings=TWO_LEVELS),
            id="one tree, horizontal",
            marks=pytest.mark.long,
        ),
        pytest.param(
            Case("vertical", 3, boost=2, dealer=False, same_ids=True, settings=SHALLOW),
            id="no dealer",
            marks=pytest.mark.long,
        ),
        pytest.param(
            Case("horizontal", 4, boost=2, settings=SHALLOW),
            id="horizontal",
            marks=pytest.mark.long,
        ),
    ],
)
def test_nothing_comes_back_across_vectors_rounds_folds_and_resumptions(case, monkeypatch):
    sent = Sent(monkeypatch)
    train_resume_and_validate(case, monkeypatch)
    assert sent.repeated_words() == {}
    if case.partition == "vertical":
        assert sent.repeated_payloads() == 0


def ask_one_open_run_again_and_again(case, monkeypatch):
    """Every batch masks the same values, so a mask that was kept for the next would show."""
    federation = case.federation()
    federation.train(case.options)
    sent = Sent(monkeypatch)
    used = predicting.opened(federation, "predict", explain=True)
    for batch in range(12):
        predicting.ask(used, [1, 2, 3], explain=batch % 2 == 0)
    return sent


@pytest.mark.slow
@pytest.mark.parametrize("dealer", [True, False], ids=["dealer", "no dealer"])
def test_nothing_comes_back_across_the_batches_of_an_open_run(dealer, monkeypatch):
    case = Case("vertical", 3, boost=2, dealer=dealer, same_ids=True, settings=SHALLOW)
    assert ask_one_open_run_again_and_again(case, monkeypatch).repeated_words() == {}


@pytest.mark.slow
def test_a_mask_that_is_kept_for_the_next_batch_is_found(monkeypatch):
    monkeypatch.setattr(Dealing, "random", random_once_for_each_shape())
    case = VERTICAL._replace(classes=2, settings=SHALLOW)
    assert ask_one_open_run_again_and_again(case, monkeypatch).repeated_words()["added"] > 0


def test_a_payload_that_is_used_twice_is_found(monkeypatch):
    def under_one_key(trees, leaves, key):
        return payloads(trees, leaves, bytes(range(32)))

    # One key gives two payloads, so it takes a third tree for one to come back.
    sent, case = Sent(monkeypatch), VERTICAL._replace(classes=2, boost=3, settings=SHALLOW)
    payloads = Trees.payloads
    monkeypatch.setattr(Trees, "payloads", under_one_key)
    case.federation().train(case.options)  # The model is still right, so only this would notice.
    assert sent.repeated_payloads() > 0


@pytest.mark.slow
def test_a_mask_that_the_folds_of_one_tree_share_is_found(monkeypatch):
    """Every fold expands the same shares of the bins, to take the rows through its tree."""
    draw, drawn = Dealing.random_residues, {}

    def once_for_each_table(dealing, moduli):
        key = dealing.link.me, tuple(moduli.moduli), moduli.rows
        return drawn.setdefault(key, draw(dealing, moduli)).copy()

    sent, case = Sent(monkeypatch), ONE_TREE._replace(same_ids=True, settings=SHALLOW)
    monkeypatch.setattr(Dealing, "random_residues", once_for_each_table)
    case.federation().validate(case.options, folds=2)
    assert sent.repeated_words()[Hidden.RESIDUES] > 0


@pytest.mark.slow
def test_folds_whose_engines_have_the_same_seeds_are_found(monkeypatch):
    sent, case = Sent(monkeypatch), VERTICAL._replace(boost=1, classes=2, settings=SHALLOW)
    offer, seeds = randomness.offer_stream, defaultdict(randomness.fresh_seed)

    def one_seed_for_all_strands(link, peer):
        if not link.strand:
            return offer(link, peer)
        seed = seeds[link.me, peer]
        link.send(peer, Hidden.SEED, np.frombuffer(seed, np.uint8))
        return randomness.Stream(seed)

    monkeypatch.setattr("ppdt_party.mpc.sharing.engine.offer_stream", one_seed_for_all_strands)
    case.federation().validate(case.options, folds=2)
    assert sent.repeated_payloads() > 0


def random_once_for_each_shape():
    draw, drawn = Dealing.random, {}

    def once_for_each_shape(dealing, shape):
        return drawn.setdefault((dealing.link.me, tuple(shape)), draw(dealing, shape)).copy()

    return once_for_each_shape


def test_a_dealers_mask_that_is_used_twice_is_found(monkeypatch):
    sent, case = Sent(monkeypatch), VERTICAL._replace(classes=2, settings=SHALLOW)
    monkeypatch.setattr(Dealing, "random", random_once_for_each_shape())
    case.federation().train(case.options)
    assert sent.repeated_words()["added"] > 0
