"""For tests that what a party receives does not depend on the others' secrets."""

import numpy as np

from tests.support.tables import table_from


def same_tree_table(seed):
    """`a` and `x` decide the class. The other columns, and the rows' order, vary with the seed.

    Every column has three values, so with the bin for missing its residues are modulo 4.
    Those of a column together with the three classes are modulo 12.
    """
    rng, rows = np.random.default_rng(seed), []
    for n in rng.permutation(180):
        a, x = n % 3, n // 3 % 3
        label = "k" if a == 0 else "l" if a == 1 or x == 0 else "m"
        rows.append((f"a{a}", f"b{rng.integers(3)}", int(rng.integers(3)), x, label))
    return table_from(["a", "b", "w", "x", "class"], rows, ["w", "x"])


def is_uniform(data, modulus=256):
    """A chi-squared test on residues modulo 4 or 12, or else on digits of two bits.

    Uniform data fails it once in 10^10 times.
    """
    digits = np.frombuffer(data, np.uint8)
    if modulus == 256:
        digits, modulus = digits[:, None] >> np.arange(0, 8, 2, np.uint8) & 3, 4
    counts, expected = np.bincount(digits.ravel(), minlength=modulus), digits.size / modulus
    return not digits.size or ((counts - expected) ** 2).sum() / expected < {4: 50, 12: 72}[modulus]
