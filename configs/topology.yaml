# The example `horizontal`. generate.py makes every other topology.yaml from this one.
version: 1
partition: horizontal
miner: {name: miner, key: miner/miner.key, certificate: miner/miner.crt}
parties:
  - {name: party1, address: '127.0.0.1:7001', certificate: party1/party1.crt}
  - {name: party2, address: '127.0.0.1:7002', certificate: party2/party2.crt}
  - {name: party3, address: '127.0.0.1:7003', certificate: party3/party3.crt}
