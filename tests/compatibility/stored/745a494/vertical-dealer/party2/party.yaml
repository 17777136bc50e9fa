certificate: party2.crt
dealer: party3
holders:
- party1
- party2
holdout_table: holdout.csv
key: party2.key
listen: 127.0.0.1:22888
miners:
- certificate: ../miner/miner.crt
  name: miner
name: party2
peers:
- address: 127.0.0.1:11974
  certificate: ../party1/party1.crt
  name: party1
- address: 127.0.0.1:28177
  certificate: ../party3/party3.crt
  name: party3
policy:
  approve_jobs: false
  by_site: true
  columns: all
  common_ids: open
  evaluate:
  - miner
  explain:
  - miner
  export:
  - miner
  if_unknown: missing
  max_boost: 1000
  max_evaluations: 100
  max_predicted_rows: 10000
  max_runs: 100
  min_bin_size: 1
  min_branch: 1
  min_holdout: 1
  min_overlap: 1
  overlap:
  - miner
  predict:
  - miner
  predict_training_ids: false
  protocols:
  - shares
  - commutative
  release_models: false
  subtree_raising: true
  train:
  - miner
  union:
  - miner
  validate:
  - miner
  values: union
prediction_table: holdout.csv
table:
  case_sensitive: false
  columns:
    joined: date
  delimiter: ','
  id:
  - id
  id_format: exact
  missing:
  - ''
  path: data.csv
  skip: 0
version: 1
