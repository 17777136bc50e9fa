"""Histograms of shared values by shared bins: histogram[x] += v, where nobody knows x or v.

For each row and column the holders make a distributed point function at x, once. It gives each of
them a secret leaf for every bin, and the two holders' leaves are equal everywhere but at x. Any
number of vectors can then be added up by bin, at the cost of one word for each row and column.

Sources: the tree of seeds is from Boyle, Gilboa and Ishai, "Function Secret Sharing: Improvements
and Extensions" (CCS 2016). Making it jointly, a level at a time, is from Doerner and shelat,
"Scaling ORAM for Secure Computation" (CCS 2017). Correcting a random payload afterwards is from
Vadapalli, Henry and Goldberg, "Duoram" (USENIX Security 2023).

Assumes: parties follow the protocol, the holders do not collude with each other or with a dealer,
and AES behaves as an ideal cipher.
"""
