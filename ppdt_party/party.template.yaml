# A party daemon's configuration. Paths start from this file's folder.
version: 1
name: $name
key: $name.key            # never leaves this machine
certificate: $name.crt    # hand this to the other parties and to the analyst
listen: 127.0.0.1:7001    # use 0.0.0.0:7001 to accept other machines

# Your data. Leave this out if you are only the dealer for two other parties.
table:
  path: data.csv
  label: class            # the column to predict; leave out if only others have it
  # id: patient           # matches rows across parties; by default a column named id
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

# The analysts who may train on your table and export the tree.
miners:
  - name: miner
    certificate: miner.crt

# The same at every party. Any two of these three together could recover everyone's counts,
# so choose three that will not collude. The holders must have tables.
holders: [$name, second-party]
dealer: third-party
