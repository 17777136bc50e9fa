"""The fixed point, the steps and the bands on which a tally places scores.

Steps are wider with more than 8 classes, and are 1/32 before the last round of a validation.

The fixed point and the steps limit how far a figure can be from the exact one on the pooled rows:

- The Brier score is within 0.00006 of scikit-learn's, since only four decimals are opened.
- The mean score behind observed over expected is within 0.00001.
- KS is within 0.0001 of SciPy's `ks_2samp`. It can also be too low by the share of the events, or
  of the other rows, that lie in the cell of the widest gap. separation.py has the cells.
- A decile ends at the top of its quantile's cell, unless the floor moves it. Its counts are exact.
  Its mean score is within 0.003, since a row counts as the middle of its step.
- A regression's figures in an evaluation are scikit-learn's to about six digits.
- slope.py has the tolerance of the calibration slope, and gain.py that of the gain from joining.
"""

BOUNDS = (0, 0.01, 0.02, 0.05, *(k / 10 for k in range(1, 10)), 0.95, 0.98, 0.99)
MIDDLE_BAND = BOUNDS.index(0.5)  # it has the ties of two classes, which predict the first
FRACTION_BITS = 20  # of losses, probabilities and log odds
# The steps by which rows are ranked are even. They span 2 to this power, with log odds of 0 in the
# middle, and a row beyond them is in the nearest.
SPAN_BITS = 5
FINEST_STEPS = 1 << 14  # each is 1/512 in log odds
