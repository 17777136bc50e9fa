"""The fixed point, the steps and the bands on which a tally places scores."""

BOUNDS = (0, 0.01, 0.02, 0.05, *(k / 10 for k in range(1, 10)), 0.95, 0.98, 0.99)
MIDDLE_BAND = BOUNDS.index(0.5)  # it has the ties of two classes, which predict the first
FRACTION_BITS = 20  # of losses, probabilities and log odds
# The steps by which rows are ranked are even. They span 2 to this power, with log odds of 0 in the
# middle, and a row beyond them is in the nearest.
SPAN_BITS = 5
FINEST_STEPS = 1 << 14  # each is 1/512 in log odds
