"""The figures of held-out rows, worked out on shares. Nothing in this folder opens a figure.

The tallies and their sums are those of ppdt_core/metrics/tally.py.

For vertical boosted trees, a row's probabilities and loss are within about 0.00001 of the exact
ones. An outcome is rounded to about a ten-millionth of the largest in training. A held-out outcome
may be 500 million times that largest, and beyond that the evaluation stops.

For one vertical tree under a floor, the tallies are exact. Without a floor, a probability is within
about 1e-9 for each level and branch on its way. A row within about 1e-7 of a tie, or of the bound
of a band or step, can then be counted on the other side.

Where the rows are tallied depends on the run:

- On horizontal data, each owner tallies its own rows in the clear (pooling.py).
- For vertical boosted trees, the holders tally shared scores and classes (held_rows.py).
- For one vertical tree, the holders take shared rows through the tree (shared_tree.py). Under the
  protocol `commutative`, the class owner instead tallies what a prediction gives it.

The AUC counts the pairs of rows in which the class's own row has the higher score. A validation
adds up its folds' winning pairs, and all their pairs. The second sum would show something of the
folds' class counts, so the holders divide on shares, and only four decimals are opened.

A regression's sums of errors and of squares are opened as doubles, which show neither the
outcomes' mean nor their scale.
"""
