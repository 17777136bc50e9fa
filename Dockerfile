FROM python:3.11-slim

COPY . /opt/ppdt
# Compose gives a new volume the owner of the folder that it is mounted on.
RUN pip install --no-cache-dir '/opt/ppdt[serve]' \
    && useradd --uid 10001 --no-create-home ppdt \
    && install -d -o ppdt -m 700 /private \
    && install -d -o ppdt /certificates

USER 10001
WORKDIR /private
CMD ["ppdt-party", "--help"]
