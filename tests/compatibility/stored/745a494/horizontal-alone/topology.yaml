version: 1
partition: horizontal
miner:
  name: miner
  key: miner/miner.key
  certificate: miner/miner.crt
parties:
- name: party1
  address: 127.0.0.1:28483
  certificate: party1/party1.crt
- name: party2
  address: 127.0.0.1:31398
  certificate: party2/party2.crt
training:
  algorithm: c45
  protocol: shares
  pruning: replace
  confidence: 0.25
  min_leaf: 2
  min_branch: 1
  max_bins: 255
