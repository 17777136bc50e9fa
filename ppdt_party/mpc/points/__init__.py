"""Histograms of shared values by shared bins: histogram[x] += v, where nobody knows x or v.

For each row and column the holders make a distributed point function at x, once. It gives each of
them a secret leaf for every bin, and the two holders' leaves are equal everywhere but at x. Any
number of vectors can then be added up by bin, at the cost of up to a word for each row and column.

Sources: the tree of seeds is from Boyle, Gilboa and Ishai, "Function Secret Sharing: Improvements
and Extensions" (CCS 2016). Making it jointly, a level at a time, is from Doerner and shelat,
"Scaling ORAM for Secure Computation" (CCS 2017). Correcting a random payload afterwards is from
Vadapalli, Henry and Goldberg, "Duoram" (USENIX Security 2023).

Duoram spends a point function on one payload. Taking many payloads from one is our extension, so
Duoram's proof does not cover it. The argument is that the other holder's leaf at x has 127 bits
that this holder cannot know, and that each fresh key gives an independent hash of that leaf. The
hash is Matyas, Meyer and Oseas's, with addition in place of XOR, over AES-128 in XTS mode.

A leaf s at position j hashes to (AES(s XOR t) XOR t) + s, where t is XTS's mask for j. Both holders
know t and have their leaves in the same positions, so equal leaves still cancel. We rely on no
property of XTS. A guess at one input of AES tests one seed at each position, as it would without t.

Assumes: parties follow the protocol, the holders do not collude with each other or with a dealer,
and AES behaves as an ideal cipher.
"""
