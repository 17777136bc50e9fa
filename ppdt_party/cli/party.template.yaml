# A party daemon's configuration. Paths start from this file's folder.
# Restart the daemon after a change.
version: 1
name: $name
key: $name.key            # never leaves this machine
certificate: $name.crt    # hand this to the other parties and to the analyst
listen: 127.0.0.1:7001    # use 0.0.0.0:7001 to accept other machines
# address: $name.example.org:7001   # where the others reach you, if not at `listen`

# Your data. Leave this out if you are only the dealer for two other parties.
table:
  path: data.csv
  label: class            # the column to predict; leave out if only others have it
  # weight: exposure      # how much each row counts; only beside the label, and for boosting
  # in_place: true        # count in the file or database, for tables too large for memory
  # id: patient           # matches rows across parties; by default a column named id
  # id_format: caseless   # or exact, number, digits: which spellings are one ID; all must agree
  # columns:              # otherwise a column is numeric if all its values are numbers
  #   postcode: nominal
  #   notes: ignore
# prediction_table: new.csv   # records to predict; by default the table above
# holdout_table: test.csv     # rows for `ppdt-miner evaluate`
# memory_limit: 8 GB          # by default all of this machine's

# Every other party. A run must include exactly these and you.
peers:
  - name: second-party
    address: second.example.org:7001
    certificate: second-party.crt
  - name: third-party
    address: third.example.org:7001
    certificate: third-party.crt

# The analysts who may connect. The policy says what each may do.
miners:
  - name: miner
    certificate: miner.crt

# The same at every party. Any two of these three together could recover everyone's input,
# so choose three that will not collude. The holders must have tables. With no third party to
# trust, leave `dealer` out: the holders then compute alone, which is slower.
holders: [$name, second-party]
dealer: third-party

# The daemon refuses whatever this does not allow. docs/policy.md explains each rule.
policy:
  train: [miner]          # the miners who may do each of these nine things
  validate: []            # cross-validate, and get the AUC and calibration from `evaluate`
  predict: []
  explain: []             # see the reasons for each prediction, which describe that record
  evaluate: []
  importance: []          # see each party's percentage of a vertical boosted model's gains
  export: []              # see the whole tree
  union: []               # list a column's values
  overlap: []             # count the common IDs
  columns: []             # the columns that may be used, label and weight included, or: all
  partition: horizontal   # the parties have different rows; `vertical`: different columns
  protocols: [shares]     # `commutative`, the papers' construction, discloses far more
  values: declared        # `union` shows horizontal parties the pooled values, which are real
  min_branch: 5           # no branch of the tree has fewer rows, unless it has none
  common_ids: hidden      # `open` lets vertical parties learn which IDs they have in common
  min_overlap: 100        # the fewest IDs in common
  min_bin_size: 5         # the fewest rows in a numeric bin, under `commutative`
  min_holdout: 100        # the fewest held-out rows of your own, in a horizontal evaluation
  max_bins: 255           # the most bins or declared cuts of a numeric column
  max_boost: 0            # rounds of boosting; 30 gives a better model, and discloses more
  subtree_raising: false
  by_site: false          # true lets a validation report on your site alone
  max_runs: 5             # trainings, folds, unions and overlaps, or: unlimited
  max_predicted_rows: 1000
  if_unknown: skip        # `missing` also scores records that some vertical party lacks
  max_evaluations: 10
  predict_training_ids: false   # true scores records that were trained on, which hints at their class
  expires: $expires
  approve_jobs: true      # each training waits for `ppdt-party approve`
  release_models: true    # each model waits for `ppdt-party release`
