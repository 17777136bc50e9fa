"""Which rows each boosted tree is grown on or a fold holds out, and the scores of rows at hand."""

import hashlib
import os
import struct
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from ppdt_core.learning import boosting
from ppdt_core.learning.boosting import DRAW_BITS, GrownTree, TwoWay
from ppdt_core.learning.pruning import Rows
from ppdt_core.model.schema import Schema

Keys = tuple[bytes, bytes]  # vertical holders use one each, so that neither knows a draw


def sampling_keys(seed: int | None, use: int | str | None = None) -> Keys:
    """One seed gives other keys for each `use`, such as a fold's number."""
    if seed is None:
        return os.urandom(16), os.urandom(16)
    digest = hashlib.sha256(f"ppdt seed {seed}{'' if use is None else f' {use}'}".encode()).digest()
    return digest[:16], digest[16:]


class Dice:
    """Keyed hashes of each row, the round and the class: AES, on blocks that never repeat."""

    def __init__(self, keys: Sequence[bytes], rows: int, ids: Sequence[str] = ()) -> None:
        """Positions stand for the rows, unless `ids` must, to agree with another run's draws."""
        self._keys, self._blocks = keys, np.zeros((rows, 2), "<u8")
        digests = b"".join(hashlib.blake2b(each.encode(), digest_size=8).digest() for each in ids)
        self._blocks[:, 0] = np.frombuffer(digests, "<u8") if ids else np.arange(rows)

    def throw(self, number: int, scored_class: int = 0) -> NDArray[np.uint16]:
        """(rows,) positions in `logistic_draws`: the XOR of each key's hash."""
        thrown = reduce(np.bitwise_xor, self._hashes(number, scored_class))
        return (thrown & np.uint32((1 << DRAW_BITS) - 1)).astype(np.uint16)

    def folds(self, count: int) -> NDArray[np.uint8]:
        """(rows,) each row's fold: the sum of each key's hash, modulo `count`."""
        return np.asarray(sum(each % count for each in self._hashes(0, 0)) % count, np.uint8)

    def _hashes(self, number: int, scored_class: int) -> Iterator[NDArray[np.uint32]]:
        self._blocks[:, 1] = struct.unpack("<Q", struct.pack("<II", number, scored_class))
        for key in self._keys:
            cipher = Cipher(algorithms.AES(key), modes.ECB()).encryptor()
            yield np.frombuffer(cipher.update(self._blocks.tobytes()), "<u4")[::4]


class Sampler(Protocol[Rows]):
    """Keeps some rows' scores in boosting, and counts their samples."""

    def draw(self, number: int) -> list[Rows]:
        """That round's sample for each scored class."""

    def class_counts(self, nodes: Sequence[Rows]) -> NDArray[np.int64]:
        """(nodes, 2): the rows that lack, and that have, their tree's class."""

    def count(self, nodes: Sequence[Rows]) -> NDArray[np.int64]:
        """(slots, 2, nodes)."""

    def divide(self, node: Rows, test: TwoWay) -> list[Rows]: ...

    def add(self, trees: Sequence[GrownTree]) -> None: ...


class Sample(NamedTuple):
    positions: NDArray[np.intp]
    has_class: NDArray[np.bool_]


class ScoredRows:
    """A binned table, with each row's scores so far."""

    def __init__(
        self,
        schema: Schema,
        bins: Sequence[NDArray[np.uint16]],
        classes: NDArray[np.uint16],
        dice: Dice,
        baselines: Sequence[int],
    ) -> None:
        self._sizes, self._bins = [feature.bins for feature in schema.features], bins
        self._classes, self._labelled, self._dice = classes, classes < len(schema.classes), dice
        self._scored = boosting.scored_classes(len(schema.classes))
        self._scores = np.repeat(np.array(baselines, np.int32)[:, None], len(classes), axis=1)

    def draw(self, number: int) -> list[Sample]:
        samples = []
        for scored, scores in zip(self._scored, self._scores, strict=True):
            guess = scores >= boosting.logistic_draws()[self._dice.throw(number, scored)]
            has_class = self._classes == scored
            kept = np.flatnonzero((guess != has_class) & self._labelled)
            samples.append(Sample(kept, has_class[kept]))
        return samples

    def class_counts(self, nodes: Sequence[Sample]) -> NDArray[np.int64]:
        """(nodes, 2)."""
        return np.array([np.bincount(node.has_class, minlength=2) for node in nodes], np.int64)

    def count(self, nodes: Sequence[Sample]) -> NDArray[np.int64]:
        """(slots, 2, nodes): each column's bins, and then a slot for missing."""
        positions, cells = np.concatenate([node.positions for node in nodes]), 2 * len(nodes)
        cell = np.concatenate([node.has_class * len(nodes) + k for k, node in enumerate(nodes)])
        tables = [
            np.bincount(
                column.take(positions) * np.intp(cells) + cell, minlength=(size + 1) * cells
            )
            for column, size in zip(self._bins, self._sizes, strict=True)
        ]
        return np.concatenate(tables).reshape(-1, 2, len(nodes))

    def divide(self, node: Sample, test: TwoWay) -> list[Sample]:
        left = self._goes_left(node.positions, test)
        return [Sample(node.positions[side], node.has_class[side]) for side in (left, ~left)]

    def add(self, trees: Sequence[GrownTree]) -> None:
        """The trees of one round."""
        for scores, tree in zip(self._scores, trees, strict=True):
            reaching = [np.arange(len(scores))]
            for node, rows in zip(tree, reaching, strict=True):
                if node.test:
                    left = self._goes_left(rows, node.test)
                    reaching += [rows[left], rows[~left]]
                else:
                    scores[rows] += node.score

    def _goes_left(self, rows: NDArray[np.intp], test: TwoWay) -> NDArray[np.bool_]:
        return test.goes_left(self._bins[test.column].take(rows), self._sizes[test.column])
