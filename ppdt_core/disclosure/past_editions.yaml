# The rows of every released edition of the catalogue, in the order in which ledgers print them.
# They must never change. See past_editions.py.
- editions: [1]
  topic: status
  audience: the miner and every party
  meaning: >-
    whether a party has a table and the class, each step's time and progress, each party's rounds
    and its traffic to within 2%, and the kind of any failure or refusal, such as whose columns
    differ
  when:
    - {purposes: [train, validate, union, overlap, predict, evaluate, importance, export, check]}
- editions: [1]
  topic: shape
  audience: the miner
  meaning: >-
    the tree's shape as grown and as pruned, and the party responsible for each node
  when:
    - {purposes: [train]}
- editions: [1]
  topic: node-counts
  audience: every party with a table
  meaning: >-
    each unpruned node's pooled class counts and share of its parent's weight
  when:
    - {purposes: [train], partition: horizontal}
- editions: [1]
  topic: evaluation
  audience: the miner
  meaning: >-
    the classes and the pooled confusion matrix
  when:
    - {purposes: [evaluate]}
- editions: [1]
  topic: id-sets
  audience: every party with a table
  meaning: >-
    whether the sets of IDs are the same and, if not, their sizes and overlaps, even if a party then
    refuses
  when:
    - {purposes: [train, evaluate], partition: vertical}
- editions: [1]
  topic: id-sets
  audience: every party with a table
  meaning: >-
    the sizes and overlaps of the sets of IDs, even if a party then refuses
  when:
    - {purposes: [overlap]}
- editions: [2]
  topic: status
  audience: the miner and every party
  meaning: >-
    whether a party has a table and the class, each step's time and progress, each party's rounds
    and its traffic to within 2%, and the kind of any failure or refusal, such as whose columns
    differ or which rule a job breaks; the number of warnings about each table
  when:
    - {purposes: [train, validate, union, overlap, predict, evaluate, importance, export, check]}
- editions: [1, 2]
  topic: job
  audience: the miner and every party
  meaning: >-
    the job, each party's role in it, and each policy's least branch, overlap and bin
  when:
    - {purposes: [train, validate, union, overlap, predict, evaluate, importance, export, check]}
- editions: [2]
  topic: job
  audience: the miner and every party
  meaning: >-
    each party's id_format, if IDs are matched
  when:
    - {purposes: [train, check, overlap, evaluate]}
- editions: [1, 2]
  topic: table-size
  audience: the miner and every party
  meaning: >-
    the pooled numbers of rows, columns, classes and bins, and which columns are numeric or binned,
    by position
  when:
    - {purposes: [train]}
- editions: [2]
  topic: shape
  audience: the miner
  meaning: >-
    the tree's shape as grown and as pruned, and the party responsible for each node; a node has a
    branch for each category, which names its column to a miner that knows or declares how many each
    has
  when:
    - {purposes: [train], boosted: false}
- editions: [1, 2]
  topic: columns
  audience: every party with a table
  meaning: >-
    each other's column names and types
  when:
    - {purposes: [train, union, check], partition: horizontal}
- editions: [1, 2]
  topic: union-sizes
  audience: every party with a table
  meaning: >-
    for each column, the largest set of values and the longest value that any party has, rounded up
    to a power of two, and whether there are more values than the limit
  when:
    - {purposes: [train, union], partition: horizontal}
- editions: [2]
  topic: union-sizes
  audience: every party with a table
  meaning: >-
    if their column names differ, each party's number of columns and its longest name, rounded up to
    a power of two
  when:
    - {purposes: [train, union, check], partition: horizontal}
- editions: [1, 2]
  topic: union-overlaps
  audience: the first party with a table
  meaning: >-
    how many of a union's items each group of parties has in common, but not which
  when:
    - {purposes: [train, union, check]}
- editions: [1, 2]
  topic: values
  audience: every party with a table
  meaning: >-
    the pooled classes, categories and numeric values (real records' values), but not who has each,
    unless the topology declares them
  when:
    - {purposes: [train, union], partition: horizontal}
- editions: [1, 2]
  topic: quantiles
  audience: every party with a table
  meaning: >-
    for a column with more than max_bins values, only the value at each quantile
  when:
    - {purposes: [train], partition: horizontal}
- editions: [1, 2]
  topic: winners
  audience: every party with a table
  meaning: >-
    each unpruned node's winning column, and the non-empty bins on either side of its cut
  when:
    - {purposes: [train], partition: horizontal, boosted: false}
- editions: [2]
  topic: node-counts
  audience: every party with a table
  meaning: >-
    each unpruned node's pooled class counts and share of its parent's weight, from which the weight
    of the rows that lack the tested value can follow, and whether there are any
  when:
    - {purposes: [train], partition: horizontal, boosted: false}
- editions: [1, 2]
  topic: node-counts
  audience: every party with a table
  meaning: >-
    the class counts of a node's rows sent down its largest branch
  when:
    - {purposes: [train], partition: horizontal, raising: true}
- editions: [1, 2]
  topic: union-sizes
  audience: every party with a table
  meaning: >-
    each party's number of items in a union and its longest, rounded up to a power of two
  when:
    - {purposes: [train, union, check], partition: vertical}
- editions: [1, 2]
  topic: columns
  audience: every party with a table
  meaning: >-
    the pooled column names, but not who has each
  when:
    - {purposes: [train, check], partition: vertical}
- editions: [2]
  topic: id-sets
  audience: every party with a table
  meaning: >-
    whether the sets of IDs are the same and, if not, their sizes and overlaps, even if a party then
    refuses
  when:
    - {purposes: [train, evaluate], partition: vertical, protocol: commutative}
- editions: [2]
  topic: id-sets
  audience: every party with a table
  meaning: >-
    each party's number of IDs and how many all have in common, even if a party then refuses
  when:
    - {purposes: [train, evaluate], partition: vertical, protocol: shares}
- editions: [2]
  topic: id-sets
  audience: every party with a table
  meaning: >-
    the sizes of the sets of IDs and how many all have in common, even if a party then refuses; if
    they name no holders, also the overlaps of some of the sets
  when:
    - {purposes: [overlap]}
- editions: [1, 2]
  topic: common-ids
  audience: every party with a table
  meaning: >-
    the IDs that all parties have
  when:
    - {purposes: [train, evaluate], partition: vertical, only_if: OPENS_IDS}
- editions: [2]
  topic: id-sets
  audience: every party with a table
  meaning: >-
    each party's number of columns that the job uses
  when:
    - {purposes: [train, evaluate], partition: vertical, only_if: HIDES_IDS}
- editions: [2]
  topic: work-sizes
  audience: the dealer
  meaning: >-
    the smallest number of IDs that a party has
  when:
    - {purposes: [train, evaluate], partition: vertical, protocol: shares}
    - {purposes: [overlap]}
- editions: [2]
  topic: node-counts
  audience: the two holders
  meaning: >-
    the class counts of the common records
  when:
    - {purposes: [train], partition: vertical, boosted: true, only_if: HIDES_IDS}
- editions: [2]
  topic: node-counts
  audience: every party with the class
  meaning: >-
    the class counts of the common records
  when:
    - {purposes: [train], partition: vertical, boosted: true, only_if: HIDES_IDS}
- editions: [2]
  topic: held-out
  audience: the two holders
  meaning: >-
    the model's tests as serial numbers and its class counts, as in training, and each anonymous
    held-out row's branches
  when:
    - {purposes: [evaluate], partition: vertical, boosted: false, only_if: HIDES_IDS}
- editions: [2]
  topic: routing
  audience: the two holders
  meaning: >-
    each anonymous held-out row's class
  when:
    - {purposes: [evaluate], partition: vertical, boosted: false, only_if: HIDES_IDS}
- editions: [2]
  topic: held-out
  audience: the two holders
  meaning: >-
    the model's tests as serial numbers and its baselines, as in training, and each anonymous
    held-out row's scores but not its class
  when:
    - {purposes: [evaluate], partition: vertical, boosted: true, only_if: HIDES_IDS}
- editions: [2]
  topic: figures
  audience: every party with the class
  meaning: >-
    (only the first of them) every figure of the evaluation
  when:
    - {purposes: [evaluate], partition: vertical, only_if: HIDES_IDS}
- editions: [2]
  topic: work-sizes
  audience: the dealer
  meaning: >-
    the number of held-out records, and of each tested column's branches
  when:
    - {purposes: [evaluate], partition: vertical, only_if: HIDES_IDS}
- editions: [1, 2]
  topic: class-agreement
  audience: every party with the class
  meaning: >-
    whether their class columns agree, but not where they differ; the first of them also learns
    whose agree
  when:
    - {purposes: [train], partition: vertical}
- editions: [2]
  topic: class-agreement
  audience: the two holders
  meaning: >-
    whether the class columns of several parties agree, but not where they differ
  when:
    - {purposes: [train], partition: vertical, only_if: HIDES_IDS}
- editions: [1, 2]
  topic: column-sizes
  audience: the two holders
  meaning: >-
    each party's columns by serial number, with their numbers of bins and whether they are numeric
    or binned
  when:
    - {purposes: [train], partition: vertical, protocol: shares}
- editions: [1, 2]
  topic: routing
  audience: the two holders
  meaning: >-
    each shuffled, anonymous row's class and branches, and so each unpruned node's class counts; for
    a row with missing values, every leaf that it reaches
  when:
    - {purposes: [train], partition: vertical, protocol: shares, boosted: false}
- editions: [1, 2]
  topic: routing
  audience: the two holders
  meaning: >-
    each anonymous row's leaf in every branch that subtree raising tries
  when:
    - {purposes: [train], partition: vertical, protocol: shares, raising: true}
- editions: [1, 2]
  topic: winners
  audience: the two holders
  meaning: >-
    each unpruned node's winning party, column and cut, as serial numbers
  when:
    - {purposes: [train], partition: vertical, protocol: shares, boosted: false}
- editions: [1, 2]
  topic: own-nodes
  audience: every party with a table
  meaning: >-
    the pruned tree's shape and each node's party; for its own nodes, the test and the branches'
    weights; for its own cuts, pruned or not, the depth and the non-empty bins on either side
  when:
    - {purposes: [train], partition: vertical, boosted: false}
- editions: [1, 2]
  topic: node-counts
  audience: every party with the class
  meaning: >-
    each final node's class counts
  when:
    - {purposes: [train], partition: vertical, protocol: shares, boosted: false}
- editions: [1, 2]
  topic: node-counts
  audience: every party with a table
  meaning: >-
    each unpruned node's party and class counts
  when:
    - {purposes: [train], partition: vertical, protocol: commutative}
- editions: [1, 2]
  topic: node-counts
  audience: every party with a table
  meaning: >-
    the class counts of a node's rows sent down its largest branch
  when:
    - {purposes: [train], partition: vertical, protocol: commutative, raising: true}
- editions: [1, 2]
  topic: column-sizes
  audience: every party with a table
  meaning: >-
    how many columns each party still considers at each node, how many of all are averaged, and
    whether every column has very many categories (the first party, at which parties)
  when:
    - {purposes: [train], partition: vertical, protocol: commutative}
- editions: [1, 2]
  topic: column-counts
  audience: every party with a table
  meaning: >-
    its own columns' counts by value and class at every node, which can be solved for single
    records' classes and branches
  when:
    - {purposes: [train], partition: vertical, protocol: commutative}
- editions: [1, 2]
  topic: comparisons
  audience: every party with a table
  meaning: >-
    at every node, whether each of its own columns reaches the average gain, and whether it beats
    each earlier party's standing score
  when:
    - {purposes: [train], partition: vertical, protocol: commutative}
- editions: [1, 2]
  topic: work-sizes
  audience: the dealer
  meaning: >-
    the size of each computation: each column's number of bins, the numbers of nodes and branches in
    a level and, in vertical training, to within a factor of two, its groups of rows of one node,
    class and weight (which shows if tested values are missing)
  when:
    - {purposes: [train, union], protocol: shares, boosted: false}
- editions: [2]
  topic: work-sizes
  audience: the dealer
  meaning: >-
    how many values the counts of each node can take, as a power of two from 64 to 1,024; in
    horizontal training, the numbers of branches at the nodes where tested values are missing
  when:
    - {purposes: [train], protocol: shares, boosted: false}
- editions: [2]
  topic: status
  audience: the miner
  meaning: >-
    from the traffic and rounds, roughly how many nodes have few rows or are searched below a test
    of 100 or more branches, whether that test has the most of any column, and whether tested values
    are missing
  when:
    - {purposes: [train], protocol: shares, boosted: false}
- editions: [1, 2]
  topic: union-result
  audience: the miner
  meaning: >-
    the pooled values of the column it names
  when:
    - {purposes: [union]}
- editions: [1, 2]
  topic: union-result
  audience: every party with a table
  meaning: >-
    the pooled values of the column that the miner names
  when:
    - {purposes: [union], partition: vertical}
- editions: [1, 2]
  topic: overlap-result
  audience: the miner
  meaning: >-
    the number of IDs that all parties have
  when:
    - {purposes: [overlap]}
- editions: [1, 2]
  topic: record-paths
  audience: every party with a table
  meaning: >-
    which of its own nodes each record reaches (for the class holder, the leaf); the root's owner
    and the class holder, also which records another party lacks
  when:
    - {purposes: [predict], partition: vertical, boosted: false}
    - {purposes: [evaluate], partition: vertical, boosted: false, only_if: OPENS_IDS}
- editions: [1, 2]
  topic: predictions
  audience: the miner
  meaning: >-
    each record's class probabilities, which parties have its ID, and how many records each party
    handled at each step; the parties see the IDs asked for
  when:
    - {purposes: [predict]}
- editions: [2]
  topic: evaluation
  audience: the miner
  meaning: >-
    the classes, the pooled confusion matrix, and whose held-out rows include some that were trained
    on
  when:
    - {purposes: [evaluate]}
- editions: [1, 2]
  topic: export
  audience: the miner
  meaning: >-
    the whole tree with its class counts
  when:
    - {purposes: [export], boosted: false}
- editions: [2]
  topic: shape
  audience: the miner
  meaning: >-
    each tree's shape, and the party responsible for each node
  when:
    - {purposes: [train], boosted: true}
- editions: [2]
  topic: winners
  audience: every party with a table
  meaning: >-
    each node's test, and which side missing values take; a cut lies just above a bin that has a
    sampled row at that node
  when:
    - {purposes: [train], partition: horizontal, boosted: true}
- editions: [2]
  topic: node-counts
  audience: every party with a table
  meaning: >-
    the pooled class counts and, for each tree, each node's counts of the rows in that tree's
    sample, which are those that the earlier trees are likely to get wrong
  when:
    - {purposes: [train], partition: horizontal, boosted: true}
- editions: [2]
  topic: samples
  audience: the two holders
  meaning: >-
    the size of each tree's sample, but not its list of rows
  when:
    - {purposes: [train], partition: vertical, boosted: true}
- editions: [2]
  topic: status
  audience: the miner
  meaning: >-
    from the traffic, roughly how large the samples were, and so how rare a class is
  when:
    - {purposes: [train], partition: vertical, boosted: true}
- editions: [2]
  topic: routing
  audience: the two holders
  meaning: >-
    for each tree, under a shuffle of its own, whether each anonymous row of the sample has the
    tree's class, and its branches; so each node's counts and each leaf's score, but nothing of a
    row outside the sample
  when:
    - {purposes: [train], partition: vertical, boosted: true}
- editions: [2]
  topic: winners
  audience: the two holders
  meaning: >-
    each node's winning party, column and cut or category, as serial numbers, and which side missing
    values take
  when:
    - {purposes: [train], partition: vertical, boosted: true}
- editions: [2]
  topic: own-nodes
  audience: every party with a table
  meaning: >-
    each tree's shape, each node's party, and its own tests; a cut lies just above a bin that has a
    sampled row at that node, so a bin of one record shows that record was sampled, and to a holder
    most likely its class
  when:
    - {purposes: [train], partition: vertical, boosted: true}
- editions: [2]
  topic: work-sizes
  audience: the dealer
  meaning: >-
    the size of each computation: each column's number of bins, the number of nodes in each level
    and, in vertical training, each tree's shape, the size of its sample and, to within a factor of
    two, its groups of rows of one node and class
  when:
    - {purposes: [train], boosted: true}
- editions: [2]
  topic: work-sizes
  audience: the dealer
  meaning: >-
    the number of records, and each tree's shape
  when:
    - {purposes: [predict, evaluate], partition: vertical, boosted: true}
- editions: [2]
  topic: scores
  audience: every party with the class
  meaning: >-
    (only the first of them) which records another party lacks, and each other record's scores but
    no path; one that knows the leaves' scores can work paths back from them
  when:
    - {purposes: [predict], partition: vertical, boosted: true}
    - {purposes: [evaluate], partition: vertical, boosted: true, only_if: OPENS_IDS}
- editions: [2]
  topic: export
  audience: the miner
  meaning: >-
    every tree, with its leaves' scores and its sample's counts
  when:
    - {purposes: [export], boosted: true}
- editions: [2]
  topic: figures
  audience: the miner
  meaning: >-
    the pooled AUC and log loss and, for up to 16 bands of scores with at least 10 held-out rows
    each (or one band of all), their number, mean score and classes
  when:
    - {purposes: [evaluate, validate], only_if: GIVES_SCORES}
- editions: [2]
  topic: score-counts
  audience: every party with a table
  meaning: >-
    how many of the pooled held-out rows have each score, in fine steps, but not whose they are
  when:
    - {purposes: [evaluate, validate], partition: horizontal, only_if: GIVES_SCORES}
- editions: [2]
  topic: evaluation
  audience: the miner
  meaning: >-
    the classes, and the confusion matrix over all folds
  when:
    - {purposes: [validate]}
- editions: [2]
  topic: figures
  audience: the miner
  meaning: >-
    the accuracy, AUC and log loss after up to 30 of the rounds
  when:
    - {purposes: [validate], boosted: true}
- editions: [2]
  topic: score-counts
  audience: every party with a table
  meaning: >-
    how many of the pooled held-out rows have each score after up to 30 of the rounds, in coarser
    steps
  when:
    - {purposes: [validate], partition: horizontal, boosted: true}
- editions: [2]
  topic: figures
  audience: every party with the class
  meaning: >-
    the pooled class counts, accuracy, AUC and log loss over all folds; if the other horizontal
    parties have only a few dozen rows, their classes can be solved for
  when:
    - {purposes: [validate]}
- editions: [2]
  topic: node-counts
  audience: every party with a table
  meaning: >-
    the differences between the folds' counts, which can be of groups below the floor
  when:
    - {purposes: [validate], partition: horizontal}
- editions: [2]
  topic: site-figures
  audience: the miner
  meaning: >-
    each site's own class counts, accuracy, AUC and log loss
  when:
    - {purposes: [validate], partition: horizontal, only_if: BY_SITE}
- editions: [2]
  topic: node-counts
  audience: every party with a table
  meaning: >-
    the counts of a model trained without each site, from which that site's own counts follow
    wherever two models have the same tests
  when:
    - {purposes: [validate], partition: horizontal, only_if: BY_SITE}
- editions: [2]
  topic: held-out
  audience: the two holders
  meaning: >-
    for each fold, under a shuffle of its own, which anonymous rows are held out, and their classes
    and branches in the pruned tree
  when:
    - {purposes: [validate], partition: vertical, boosted: false}
- editions: [2]
  topic: held-out
  audience: the two holders
  meaning: >-
    each fold's class counts, and each anonymous held-out row's scores but not its class; after up
    to 30 of the rounds the same in steps of 1/16, each time under a fresh shuffle; a score of only
    a few trees gives the row's paths
  when:
    - {purposes: [validate], partition: vertical, boosted: true}
- editions: [2]
  topic: work-sizes
  audience: the dealer
  meaning: >-
    the number of rows in each fold
  when:
    - {purposes: [validate], partition: vertical, boosted: true}
- editions: [2]
  topic: reasons
  audience: the miner
  meaning: >-
    each record's outcome at every test that it reaches, with the column, the threshold or category
    and the party, or that the value is missing
  when:
    - {purposes: [predict], boosted: false, only_if: EXPLAIN}
- editions: [2]
  topic: reasons
  audience: the miner
  meaning: >-
    for each record, the four columns that moved its score most, and by how much
  when:
    - {purposes: [predict], boosted: true, only_if: EXPLAIN}
- editions: [2]
  topic: reasons
  audience: the miner
  meaning: >-
    the names of each party's tested columns
  when:
    - {purposes: [predict], partition: vertical, boosted: true, only_if: EXPLAIN}
- editions: [2]
  topic: reasons
  audience: the two holders
  meaning: >-
    which tests are of one column, as they did in training
  when:
    - {purposes: [predict], partition: vertical, boosted: true, only_if: EXPLAIN}
- editions: [2]
  topic: work-sizes
  audience: the dealer
  meaning: >-
    the number of tested columns
  when:
    - {purposes: [predict], partition: vertical, boosted: true, only_if: EXPLAIN}
- editions: [2]
  topic: predictions
  audience: the miner
  meaning: >-
    the class probabilities of a record that only some parties have, from those parties' columns
    alone
  when:
    - {purposes: [predict], partition: vertical, only_if: UNKNOWN_AS_MISSING}
- editions: [2]
  topic: record-paths
  audience: every party with a table
  meaning: >-
    which of its own nodes a record reaches, even if it or another party lacks that record
  when:
    - {purposes: [predict], partition: vertical, boosted: false, only_if: UNKNOWN_AS_MISSING}
- editions: [2]
  topic: scores
  audience: every party with the class
  meaning: >-
    (only the first of them) a record's scores, even if it or another party lacks that record
  when:
    - {purposes: [predict], partition: vertical, boosted: true, only_if: UNKNOWN_AS_MISSING}
