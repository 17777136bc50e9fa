# A study, and who takes part in it. Paths start from this file's folder.
# Fill it in, and then run: ppdt-miner invite topology.yaml > invitation.yaml
version: 1
partition: horizontal     # the parties have different rows; `vertical`: different columns
miner: {name: "$name", key: $name.key, certificate: $name.crt}

# What the stewards agree to. A change here needs a new invitation.
study:
  purpose: ""             # one sentence, such as: Predict readmission within 30 days
  # outcome: readmitted   # by default each party's own label
  # columns: [age, sex, ward]   # by default all
  # where: {age: {at_least: 18}, ward: [a, b]}
  # until: 2030-12-31     # the last day
  allows:
$allows

# Each steward runs `ppdt-party init`, and sends you the certificate.
parties:
  - {name: first-party, certificate: first-party.crt}
  - {name: second-party, certificate: second-party.crt}
  # - {name: third-party, certificate: third-party.crt, address: third.example.org:7001}

# A party with no `address` opens no port, and dials out to the relay. Give the address at which
# the sites reach your machine, and keep `ppdt-miner relay topology.yaml` running there.
# relay: relay.example.org:443

# The holders must have tables. Together they could recover every party's input, so choose two
# that will not collude. By default they are the first two parties.
# holders: [first-party, second-party]
# A dealer makes runs several times faster, but must not collude with either holder. It is a third
# party, with or without a table. By default there is none.
# dealer: third-party

# The options that jobs start from. Flags override them.
# training: {boost: 30, max_depth: 4}
