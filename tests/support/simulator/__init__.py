"""A simulator: it rebuilds all that a role sees of a job from what that role is meant to know.

    views.py         records what reaches each role in a real run
    replies.py       makes the miner's view from the parties' replies
    knowledge.py     what a role may know: the sizes, its own table and its result
    referee.py       works out the sizes from everyone's tables
    results.py       works out each role's result from what the real run left behind
    schema_steps.py  the values that are opened while the owners agree on the table
    boosting.py      the values that a boosted training opens
    one_tree.py      the values that the training of one tree opens
    answers.py       the values that a prediction, its reasons and an export open
    scoring.py       the values that an evaluation and a validation open
    describing.py    the values that a description opens
    stand_in.py      a federation with made-up tables, of which only the sizes are the real ones
    steering.py      gives the stand-in's bins and trees the real sizes and shapes
    jobs.py          for each kind of job: how to run it, its results, and what it opens
    comparison.py    puts these together, and lists where a real view differs from the rebuilt one

A view has two parts. The opened values are written down from the role's knowledge, one by one and
in order, so one more fails the comparison whatever its row of the catalogue. The rest is procedure:
the kind, length and round of every message, the requests to the dealer, consents, progress and
costs. That must equal what the role sees when the same job runs on the stand-in.

To add a kind of job, write a class like those in `jobs.py`. A simulator cannot see a mask that is
used twice, and it does not look at errors, logs, warnings or time. It takes a message's word for
being masked, and does not see what a party tells the miner before a run opens. It leaves out one
tree without a floor, ID3, declared values, dates, tables in place, resumed runs, a numeric `union`,
a level of several batches, an ID that several horizontal parties have, the protocol `commutative`,
and roles that move because a site is left out.
"""
