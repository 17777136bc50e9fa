"""The sharing primitives, on correlated randomness from a third party.

The holders and the dealer run the same functions, on bare arrays: a holder passes its shares, and
the dealer passes zeros of the same shape and gets zeros back. All that a holder sees in them is
uniformly random, and the dealer sees nothing.

Each primitive's file has its method and its sources.

    Primitive                File            Rounds
    product, truncation      arithmetic.py   1
    shared bit times shares  selection.py    1
    gates                    gates.py        1 for each layer
    comparison               comparison.py   1 to 3
    bits of a number         comparison.py   1 to 6
    table look-up            lookup.py       1 or 2
    p * log2(p)              logarithm.py    11 to 17

Where the rounds vary, each call chooses by its public sizes. `THRIFTY` and `GENEROUS` in engine.py
say how much more it may send in order to save a round.

Assumes: parties follow the protocol, and no two of the three collude.
"""
