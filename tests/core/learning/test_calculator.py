import numpy as np

from ppdt_core.metrics.calculator import weighted_sums


def test_weighted_sums_are_exact_up_to_the_largest_words_weights_and_length():
    rng, terms = np.random.default_rng(0), 2**13
    words = rng.integers(0, 2**64, (3, terms), np.uint64)
    tables = rng.integers(0, 2**24, (2, 2, terms), endpoint=True)
    words[0], tables[0, 0], tables[0, 0, 0] = 2**64 - 1, 2**24, 2**24 - 1
    expected = [words.astype(object) @ table.astype(object).T % 2**64 for table in tables]
    assert weighted_sums(words, tables.astype(np.float32)).tolist() == np.array(expected).tolist()
