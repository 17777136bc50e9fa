# Two parties with different columns, a miner and nobody else. See docs/reference/operations.md.
#
#   docker compose -f docker-compose.two-party.yml up --build -d
#   docker compose -f docker-compose.two-party.yml run --rm miner

services:
  party1:
    extends: {file: docker-compose.yml, service: party1}
    environment: {AWAIT: party1 party2 miner, EXAMPLE: two-party}
    volumes:
      - ${PARTY1_TABLE:-./configs/two-party/party1/data.csv}:/data.csv:ro

  party2:
    extends: {file: docker-compose.yml, service: party2}
    environment: {AWAIT: party1 party2 miner, EXAMPLE: two-party}
    volumes:
      - ${PARTY2_TABLE:-./configs/two-party/party2/data.csv}:/data.csv:ro

  miner-key:
    extends: {file: docker-compose.yml, service: miner-key}

  miner:
    extends: {file: docker-compose.yml, service: miner}
    environment: {EXAMPLE: two-party}
    depends_on: !override
      miner-key: {condition: service_completed_successfully}
      party1: {condition: service_healthy}
      party2: {condition: service_healthy}

  serve:
    extends: {file: docker-compose.yml, service: serve}
    environment: {EXAMPLE: two-party}

volumes:
  party1:
  party2:
  miner:
  certificates:
