"""The sharing primitives, on oblivious transfer (OT) between the two holders, with nobody else.

Both holders run the same functions, on bare arrays of their shares. In every transfer each is the
chooser of one half and the sender of the other, so neither waits for the other to compute. All
that a holder receives is pseudorandom, and its length depends only on the arrays' shapes.

Every run, even a resumed one, starts from fresh secrets. The transfers are built in four layers:

1. base.py makes 130 transfers in each direction on P-256.
2. extension.py turns those into any number of correlated transfers.
3. hashing.py turns each of those into two random pads. Transfers depend on no data, so a holder
   makes them while it awaits a message (stock.py, pads.py).
4. products.py spends a transfer on one holder's bit times the other's row. Nearly all the
   primitives are built on that.

    Primitive                Transfers            Rounds
    shared bit times shares  2                    1
    product                  2 for each bit       1
    truncation, lifting      1                    1
    comparison               6 for 4 bits         6 for 64 bits, or 4 for 52 bits of a few values
    bits of a number         6 to 8 for 4 bits    5 for 33 bits, by a prefix network
    one-hot                  2 for each bit       1 for each bit
    table look-up            2 for each bit       1 for each bit, or 5 for 12 bits of a few indexes
    p * log2(p)              about 190            about 30
    shuffle                  2 log2(rows) a row   2 log2(rows)

Assumes: the holders follow the protocol and do not collude; computational Diffie-Hellman on P-256,
with SHA-256 as a random oracle; and AES-128 as a pseudorandom function and, under public keys, as
an ideal cipher.

Keys, seeds and Δ have 128 bits. One guess against the hash tests all the blocks under one key,
which are at most 8,192. The bound for that attack is therefore about 2**115 operations.
"""
