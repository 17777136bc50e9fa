"""Several narrow numbers in one shared word, so that one sum adds them all up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares

_WORD_BITS = 64


class Field(NamedTuple):
    """The place of one number. Once its least value is taken off, its top bit is always clear."""

    word: int
    offset: int
    width: int
    least: int = 0


@dataclass(frozen=True)
class Packing:
    """Each word's fields follow each other without a gap, from its lowest bit."""

    fields: tuple[Field, ...]

    @classmethod
    def of(cls, ranges: Iterable[tuple[int, int]]) -> Self:
        """For numbers that lie between these least and greatest values."""
        least, widths = zip(*((a, (b - a).bit_length() + 1) for a, b in ranges), strict=True)
        pairs = zip(_first_fit(widths), least, strict=True)
        return cls(tuple(field._replace(least=low) for field, low in pairs))

    @property
    def bits(self) -> list[int]:
        """How many of each word's low bits are in use."""
        ends = {field.word: field.offset + field.width for field in sorted(self.fields)}
        return list(ends.values())

    def packed(self, numbers: Sequence[Shares] | Shares) -> Shares:
        """The words, along the first axis, of a number for each field. Nothing is sent."""
        words = Shares.zeros(len(self.bits), *numbers[0].shape)
        for field, number in zip(self.fields, numbers, strict=True):
            words[field.word] += number << field.offset
        return words

    def repeated(self, words: Shares) -> tuple[Self, Shares]:
        """From (words, copies, ...), fewer words where several copies of a short one fit in one.

        The packing that comes with them has all the copies of the first field, and then the next's.
        """
        copies = words.shape[1]
        outer = Packing(tuple(_first_fit([bits for bits in self.bits for _ in range(copies)])))
        fields = (
            field._replace(word=place.word, offset=place.offset + field.offset)
            for field in self.fields
            for place in outer.fields[field.word * copies : (field.word + 1) * copies]
        )
        return type(self)(tuple(fields)), outer.packed(words.reshape(-1, *words.shape[2:]))

    def unpacked(self, engine: Engine, words: Shares) -> Shares:
        """Each field's number, from (words, n) whose unused bits may be wrong. One round.

        1. Each holder cuts its share of a word into the fields. Two such pieces add up to the
           number, plus what the field carries out, less what the field below carries in.
        2. A field's top bit is clear, so it has a [carry] if either piece's top bit is set.

        Gives: the holders, shares. Learns: nobody anything.
        """
        word, offset, width, least = np.array(self.fields).T
        offsets, widths = (each.astype(np.uint64)[:, None] for each in (offset, width))
        least_values = engine.constant(least[:, None])
        raised = (words - self.packed(least_values)).local[word]
        pieces = raised << _WORD_BITS - offsets - widths >> _WORD_BITS - widths
        tops = pieces >> widths - np.uint64(1)
        # "a or b" is b, plus a where the two differ.
        of_first = Shares(tops if engine.is_first else np.zeros_like(tops))
        differ = XorShares(tops.astype(np.uint8))
        carries = Shares(tops) - of_first + keep_numbers(engine, differ, of_first)[0]

        numbers: Shares = Shares(pieces) - (carries << widths) + least_values
        order = np.lexsort((offset, word))
        has_below = offset[order[1:]] > 0
        numbers[order[1:][has_below]] += carries[order[:-1][has_below]]
        return numbers


def _first_fit(widths: Sequence[int]) -> list[Field]:
    """Each width goes into the first word that has room for it."""
    used: list[int] = []
    fields = []
    for width in widths:
        assert width <= _WORD_BITS
        word = next((k for k, bits in enumerate(used) if bits + width <= _WORD_BITS), len(used))
        if word == len(used):
            used.append(0)
        fields.append(Field(word, used[word], width))
        used[word] += width
    return fields
