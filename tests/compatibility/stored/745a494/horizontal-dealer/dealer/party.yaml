certificate: dealer.crt
dealer: dealer
holders:
- party1
- party2
key: dealer.key
listen: 127.0.0.1:20339
miners:
- certificate: ../miner/miner.crt
  name: miner
name: dealer
peers:
- address: 127.0.0.1:12430
  certificate: ../party1/party1.crt
  name: party1
- address: 127.0.0.1:16369
  certificate: ../party2/party2.crt
  name: party2
policy:
  approve_jobs: true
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
  max_evaluations: unlimited
  max_predicted_rows: unlimited
  max_runs: unlimited
  min_bin_size: 1
  min_branch: 1
  min_holdout: 1
  min_overlap: 1
  overlap:
  - miner
  predict:
  - miner
  predict_training_ids: true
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
version: 1
