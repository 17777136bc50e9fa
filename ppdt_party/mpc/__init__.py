"""All the cryptography. It knows nothing of trees, files or gRPC.

The protocol `shares` treats AES as a random permutation, and in `transfer/` and `points/` as an
ideal cipher. It treats SHA-256, SHAKE128 and BLAKE2 as random functions, and relies on
Diffie-Hellman on P-256. The protocol `commutative` relies on decisional Diffie-Hellman on P-256.
The code is not constant-time.
"""
