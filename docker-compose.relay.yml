# Three parties that open no port, a relay and a miner. See docs/reference/operations.md.
#
#   docker compose -f docker-compose.relay.yml up --build -d
#   docker compose -f docker-compose.relay.yml run --rm miner

x-relayed: &relayed
  RELAY: relay:8443

services:
  party1:
    extends: {file: docker-compose.yml, service: party1}
    environment: *relayed

  party2:
    extends: {file: docker-compose.yml, service: party2}
    environment: *relayed

  party3:
    extends: {file: docker-compose.yml, service: party3}
    environment: *relayed

  miner-key:
    extends: {file: docker-compose.yml, service: miner-key}

  # It runs under the miner's key, so it shares the miner's volume.
  relay:
    build: .
    init: true
    cap_drop: [ALL]
    entrypoint: [sh, /opt/ppdt/docker/start, miner]
    command: [ppdt-miner, relay, topology.yaml]
    environment:
      <<: *relayed
      AWAIT: party1 party2 party3
      EXAMPLE: ${PARTITION:-horizontal}
    healthcheck:
      test: [CMD, bash, -c, "true < /dev/tcp/127.0.0.1/8443"]
      interval: 5s
      start_period: 60s
    volumes:
      - miner:/private
      - certificates:/certificates
      - ./configs/topology.yaml:/opt/ppdt/configs/topology.yaml:ro
    depends_on:
      miner-key: {condition: service_completed_successfully}

  miner:
    extends: {file: docker-compose.yml, service: miner}
    environment: *relayed
    depends_on:
      relay: {condition: service_healthy}

  serve:
    extends: {file: docker-compose.yml, service: serve}
    environment: *relayed

volumes:
  party1:
  party2:
  party3:
  miner:
  certificates:
