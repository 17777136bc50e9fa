"""Running the server until it is stopped."""

import logging
import signal
import socket
import sys

import uvicorn

from ppdt_core.limits import MAX_HTTP_HEAD_BYTES
from ppdt_miner.serving.access import Access
from ppdt_miner.serving.app import new_app
from ppdt_miner.serving.metrics import Metrics
from ppdt_miner.serving.scorer import Scorer

log = logging.getLogger(__name__)

_SECONDS_TO_FINISH = 8  # Docker kills a container ten seconds after it asks it to stop.
_IDLE_SECONDS = 75  # longer than the minute for which load balancers keep a connection
_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20"  # for TLS 1.2, where uvicorn's own choice varies


def run(scorer: Scorer, access: Access, metrics: Metrics, listener: socket.socket) -> None:
    config = uvicorn.Config(
        new_app(scorer, access, metrics),
        loop="uvloop",
        http="h11",  # httptools would keep a stranger's headers in memory, however long they are.
        h11_max_incomplete_event_size=MAX_HTTP_HEAD_BYTES,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,  # A caller may put an ID in a path.
        proxy_headers=False,
        server_header=False,
        ssl_certfile=access.certificate,
        ssl_keyfile=access.key,
        ssl_ciphers=_CIPHERS,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    # uvicorn finishes the requests that it has, and then raises the signal again for this handler.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    host, port, *_ = listener.getsockname()
    scheme, shown = "https" if access.certificate else "http", f"[{host}]" if ":" in host else host
    log.info("Listening on %s://%s:%d", scheme, shown, port)
    scorer.submit([])  # The first caller then need not wait for a run to open.
    uvicorn.Server(config).run([listener])
