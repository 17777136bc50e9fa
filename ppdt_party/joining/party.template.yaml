# A party daemon's configuration. Paths start from this file's folder.
# `ppdt-party join` fills it in from an invitation. To work without one, edit it and run `check`.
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
  # id_format: caseless   # or exact, email, number, digits: which spellings are one ID; all must agree
  # leave_out_bad_ids: true   # drop the rows whose ID is blank or repeated
  # group: household      # whose rows stay in one fold of a validation; by default an ID of one column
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

# The daemon refuses whatever this does not allow. docs/reference/policy.md explains each rule.
# A rule that you leave out has the value shown here, except that `partition` is then either kind,
# the policy never `expires`, and `values` is `declared` if min_branch is 1.
policy:
  train: $train               # the miners who may do each of these things, such as [miner]
  validate: $validate            # cross-validate, and get the AUC and calibration from `evaluate`
  predict: $predict
  explain: $explain             # see the reasons for each prediction, which describe that record
  predict_values: $predict_values      # score values of its own choice, which probes the model and the rows
  evaluate: $evaluate
  importance: $importance          # see each party's percentage of a vertical boosted model's gains
  export: $export              # see the whole tree
  describe: $describe            # get Table 1 of horizontal data: counts, means and quartiles
  union: $union               # list a column's values
  overlap: $overlap             # count the common IDs
  columns: $columns             # the columns that may be used, label and weight included, or: all
  partition: horizontal   # the parties have different rows; `vertical`: different columns
  protocols: $protocols     # `commutative`, the papers' construction, discloses far more
  values: $values           # pools values that min_branch rows have; `declared` pools none
  min_branch: $min_branch           # the floor: no branch, bin or pooled value has fewer rows
  common_ids: $common_ids      # `open` lets vertical parties learn which IDs they have in common
  min_overlap: $min_overlap        # the fewest IDs in common
  min_bin_size: $min_bin_size         # the fewest rows in a numeric bin, under `commutative`
  min_holdout: $min_holdout        # the fewest held-out rows of your own, in a horizontal evaluation
  max_bins: $max_bins           # the most bins or declared cuts of a numeric column
  max_boost: $max_boost          # the most rounds of boosting
  subtree_raising: $subtree_raising
  by_site: $by_site          # true lets a validation or evaluation report on your site alone
  external_validation: $external_validation  # true lets a site that did not train a model test it
  partner_gain: $partner_gain     # true tells a partner without the label what its columns add
  max_runs: $max_runs             # trainings, folds, unions and overlaps, or: unlimited
  max_predicted_rows: $max_predicted_rows
  if_unknown: $if_unknown        # `missing` also scores records that some vertical party lacks
  max_evaluations: $max_evaluations
  predict_training_ids: $predict_training_ids   # true scores records that were trained on, which hints at their class
  expires: $expires
  approve_jobs: $approve_jobs      # the study, or else each training, waits for `ppdt-party approve`
  release_models: $release_models    # each model waits for `ppdt-party release`
