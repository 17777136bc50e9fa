# Three parties and a miner on one machine. See docs/reference/operations.md.
#
#   docker compose up --build -d
#   docker compose run --rm miner
#
# To run another command, or to act as a steward:
#
#   docker compose run --rm miner ppdt-miner plan topology.yaml
#   docker compose exec party1 ppdt-party ledger party.yaml
#
# To serve the model over HTTPS on the host's loopback (MODEL and SERVE_PORT choose others):
#
#   docker compose up -d --wait serve
#   docker compose exec serve cat https/localhost.crt > localhost.crt
#   curl https://localhost:8000/predict --cacert localhost.crt -H 'Content-Type: application/json' \
#       -H "Authorization: Bearer $(docker compose exec serve cat https/token)" \
#       -d '{"records": [{"id": "3"}]}'
#
# Each party makes its key on first start, in a volume that only it mounts. To give one party a
# configuration of its own, mount that at /config/party.yaml. After changing a table or
# configs/party.yaml, run: docker compose up -d --force-recreate

x-common: &common
  init: true
  cap_drop: [ALL]

x-party: &party
  <<: *common
  build: .
  command: [ppdt-party, serve, party.yaml]
  environment:
    AWAIT: party1 party2 party3 miner
    CONFIG: /config/party.yaml
    EXAMPLE: ${PARTITION:-horizontal}
  healthcheck:
    test: [CMD, ppdt-party, health, party.yaml]
    interval: 5s
    timeout: 15s
    start_period: 60s

services:
  party1:
    <<: *party
    entrypoint: [sh, /opt/ppdt/docker/start, party1]
    volumes:
      - party1:/private
      - certificates:/certificates
      - ./configs/party.yaml:/opt/ppdt/configs/party.yaml:ro
      - ${PARTY1_TABLE:-./configs/${PARTITION:-horizontal}/party1/data.csv}:/data.csv:ro

  party2:
    <<: *party
    entrypoint: [sh, /opt/ppdt/docker/start, party2]
    volumes:
      - party2:/private
      - certificates:/certificates
      - ./configs/party.yaml:/opt/ppdt/configs/party.yaml:ro
      - ${PARTY2_TABLE:-./configs/${PARTITION:-horizontal}/party2/data.csv}:/data.csv:ro

  party3:
    <<: *party
    entrypoint: [sh, /opt/ppdt/docker/start, party3]
    volumes:
      - party3:/private
      - certificates:/certificates
      - ./configs/party.yaml:/opt/ppdt/configs/party.yaml:ro
      - ${PARTY3_TABLE:-./configs/${PARTITION:-horizontal}/party3/data.csv}:/data.csv:ro

  # The miner's first start: the parties need its certificate before they can serve.
  miner-key:
    <<: *common
    build: .
    image: &miner-image ${COMPOSE_PROJECT_NAME}-miner
    pull_policy: never
    entrypoint: [sh, /opt/ppdt/docker/start, miner]
    volumes:
      - miner:/private
      - certificates:/certificates

  miner:
    <<: *common
    profiles: [on-request]
    # `up --build` skips a service with a profile, so this one runs what miner-key builds.
    image: *miner-image
    pull_policy: never
    entrypoint: [sh, /opt/ppdt/docker/start, miner]
    command:
      - sh
      - -c
      - ppdt-miner train topology.yaml --model demo --overwrite
        && ppdt-miner export topology.yaml --model demo
    environment:
      CONFIG: /config/topology.yaml
      EXAMPLE: ${PARTITION:-horizontal}
    volumes:
      - miner:/private
      - certificates:/certificates
      - ./configs/topology.yaml:/opt/ppdt/configs/topology.yaml:ro
    depends_on:
      miner-key: {condition: service_completed_successfully}
      party1: {condition: service_healthy}
      party2: {condition: service_healthy}
      party3: {condition: service_healthy}

  # Inside its container it cannot listen on loopback, so it has TLS and a token.
  serve:
    <<: *common
    profiles: [on-request]
    image: *miner-image
    pull_policy: never
    entrypoint: [sh, /opt/ppdt/docker/start, miner]
    command: [sh, /opt/ppdt/docker/serve, --model, "${MODEL:-demo}"]
    environment:
      CONFIG: /config/topology.yaml
      EXAMPLE: ${PARTITION:-horizontal}
    ports: ["127.0.0.1:${SERVE_PORT:-8000}:8000"]
    healthcheck:
      test:
        - CMD
        - env
        - SSL_CERT_FILE=/private/https/localhost.crt
        - python
        - -c
        - from http.client import HTTPSConnection as C; c = C("localhost", 8000);
          c.request("GET", "/health"); exit(c.getresponse().status != 200)
      interval: 5s
      timeout: 15s
      start_period: 60s
    volumes:
      - miner:/private
      - certificates:/certificates
      - ./configs/topology.yaml:/opt/ppdt/configs/topology.yaml:ro

volumes:
  party1:
  party2:
  party3:
  miner:
  certificates:
