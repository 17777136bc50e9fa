# party1 of the example `horizontal`. generate.py makes every other party.yaml from this one.
version: 1
name: party1
key: party1.key
certificate: party1.crt
listen: 127.0.0.1:7001
table: {path: data.csv, label: Play}
peers:
  - {name: party2, address: '127.0.0.1:7002', certificate: ../party2/party2.crt}
  - {name: party3, address: '127.0.0.1:7003', certificate: ../party3/party3.crt}
miners:
  - {name: miner, certificate: ../miner/miner.crt}
holders: [party1, party2]
dealer: party3

# Wide open, for a public table of 14 rows. `ppdt-party init` writes a safe one.
policy:
  train: [miner]
  predict: [miner]
  predict_values: [miner]
  export: [miner]
  columns: all
  protocols: [shares, commutative]
  values: union
  min_branch: 1
  min_overlap: 1
  min_holdout: 1
  common_ids: open
  predict_training_ids: true
  max_boost: 1000
  max_runs: unlimited
  max_predicted_rows: unlimited
  approve_jobs: false
  release_models: false
