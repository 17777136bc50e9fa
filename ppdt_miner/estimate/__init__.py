"""What a training is likely to cost, from what the miner learns anyway and from its own clock.

`workload.py` says what is known of the job, `tree_size.py` guesses how large one tree grows,
`cost.py` counts the work and prices it at `rates.py`, and `notices.py` tells the analyst.
"""
