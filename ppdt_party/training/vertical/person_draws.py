"""The folds of a vertical validation in which some owner's `group` says which rows stay together.

The holders cannot hash a row's person, whom they do not know. Nor may that owner draw the folds,
since the folds' models would then be models of rows that it can name. So it shares a digest of
each row's person, and the holders hash that on shares, under a key that neither of them has.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import DataError
from ppdt_core.learning.sampling import Dice, Keys
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal_whether_equal
from ppdt_party.mpc.sharing.shares import Residues, Shares, XorShares
from ppdt_party.training.vertical.shared_bins import blocks_of

_BITS = 16
_DIGITS = 7  # with the offset, the holders' key then has 128 bits
BOUNDS = (1 << _BITS,) * (1 + _DIGITS)  # of the numbers in each of the `own_columns`


class Grouping(NamedTuple):
    parties: Sequence[str]  # the owners that state a group
    keys: Keys  # this party's own, with which a holder draws the folds even if there is no group


def own_columns(people: Sequence[str], keys: Keys, folds: int) -> list[NDArray[np.uint16]]:
    """For each row, the start of the fold that this party's keys give it, and then its digest."""
    starts = np.array([_start(number, folds) for number in range(folds)], np.uint16)
    digests = (hashlib.blake2b(each.encode(), digest_size=2 * _DIGITS).digest() for each in people)
    digits = np.frombuffer(b"".join(digests), "<u2").reshape(-1, _DIGITS)
    return [starts[Dice(keys, len(people), people).folds(folds)], *digits.T]


def draw_by_person(
    engine: Engine, keys: Keys, columns: Mapping[str, Sequence[Residues]]
) -> XorShares:
    """The holders call this, once for all folds. A person's rows get one label of 16 bits.

    Gives: the holders, the [own_columns] of each owner that states a group, and a key each.
    Learns: the holders, whether those owners agree on every common row's person.

    1. [offset] and [factors] are the first holder's numbers less the second's. Under a rehearsal's
       seed they are therefore 0, which leaves each row in the fold that `plain` gives it.
    2. A row's [draw] is [start] + [offset] + the sum of its [digits] times the [factors], modulo
       2**16. That is a universal hash: the draws of any two people are uniform and all but
       independent. The digits are a digest's, so a pattern in the names leaves none in the folds.

    The hash is linear, and is no pseudorandom function. Whoever knew the names and the folds of
    some dozens of people could work out everyone's. So no draw or fold may ever be opened.
    """
    digests = [each[1:] for each in columns.values()]
    if not reveal_whether_equal(engine, catalogue.general.STATUS, digests):
        raise DataError(
            f"The groups of {', '.join(columns)} disagree on some record.",
            fix="Keep table.group at the party whose group is the widest. At the others, set it "
            "to [] and ignore its columns.",
            shareable=True,
        )
    secret = hashlib.sha256(b"people" + b"".join(keys)).digest()
    own = Shares(np.frombuffer(secret, "<u2", 1 + _DIGITS).astype(np.uint64)[:, None])
    key = own if engine.is_first else -own
    offset, factors = key[0], key[1:]

    first = next(iter(columns.values()))
    draws = []
    for block in blocks_of(len(first[0])):
        cells = Shares.stack([column[block].widened() for column in first])
        # Two shares of 16 bits add up to a number of 17, which is right in its low 16.
        products = engine.multiply_narrow(cells[1:], _BITS + 1, factors)
        draws.append(engine.bits_of(cells[0] + offset + products.sum(axis=0), 0, _BITS))
    return XorShares.concatenate(draws)


def is_in_fold(engine: Engine, draws: XorShares, number: int, folds: int) -> XorShares:
    """The folds divide the range of the [draws] evenly. Learns: nobody anything."""

    def is_past(fold: int) -> XorShares:
        last = np.full(len(draws), _start(fold + 1, folds) - 1, np.uint16)
        return engine.exceeds(draws, engine.constant_xor(last), _BITS)

    return is_past(number - 1) ^ is_past(number) if number else engine.negated(is_past(0))


def _start(number: int, folds: int) -> int:
    return (number << _BITS) // folds
