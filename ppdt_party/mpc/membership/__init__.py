"""Which of one party's items another has too, and what it attaches to them, as shares.

The *leader* has a table with one item in each slot. For each slot, it and another party end with
shares of that party's payload for the item, and with tags that are equal just if it has the item.

The transfers here are real oblivious transfers, whether or not the run has a dealer.

With the hashes taken as random, a matching fails or errs with a chance below 2**-40. There are
three ways in which it can. The first two stop the run with an error.

1. No cuckoo table exists, with a chance below 2**-45. The leader's n items each have three of
   m = 1.3n + 16,384 slots, and the search is exhaustive. By Hall's theorem, it fails only if some
   least set of s items has just s - 1 slots, each chosen twice or more. For any z > 0, the chance
   of that is at most the following, which is summed over s:

       C(n, s) C(m, s - 1) (3s)! (e**z - 1 - z)**(s - 1) / (zm)**(3s)

2. A party's store cannot be solved, with a chance below 2**-60. Its k keys each have a cell in
   three parts of c = 1.3k / 3 + 16 cells, and a random subset of 64 more. Some s keys must cancel
   in all four parts. The chance of that is at most the following, which is summed over s:

       C(k, s) (s! cosh(z)**c / (zc)**s)**3 / 2**64

3. A slot matches falsely, with a chance of at most m / 2**64, since the XOR of its tags is random
   unless every party has its item. That is 2**-40.3 for 10,000,000 IDs. Items are hashes of 126
   bits, which collide far more rarely.

tests/party/mpc/test_membership.py works out the sums, from 2 IDs to the limit.

Source: Pinkas, Schneider, Tkachenko and Yanai, "Efficient Circuit-Based PSI with Linear
Communication" (EUROCRYPT 2019).
"""
