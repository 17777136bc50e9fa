"""A listening socket, with a task for each connection."""

import asyncio
import logging
import resource
import socket
from collections.abc import Callable, Coroutine
from typing import Any

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1
_ENOUGH_FILES = 1 << 16


async def accept_all(
    listener: socket.socket,
    tasks: asyncio.TaskGroup,
    serve: Callable[[socket.socket], Coroutine[Any, Any, None]],
) -> None:
    """Serves until it is cancelled, and then closes the listener. The connections go on."""
    loop, waiting = asyncio.get_running_loop(), asyncio.Event()
    with listener:
        listener.setblocking(False)
        while True:
            try:
                connection, _ = listener.accept()
            except BlockingIOError:
                waiting.clear()
                loop.add_reader(listener.fileno(), waiting.set)
                try:
                    await waiting.wait()
                finally:
                    loop.remove_reader(listener.fileno())
            except ConnectionError:
                pass  # The caller gave up first.
            except OSError as error:
                log.warning("Cannot accept a connection: %s.", error.strerror)
                await asyncio.sleep(_PAUSE_SECONDS)
            else:
                connection.setblocking(False)
                tasks.create_task(serve(connection))
                await asyncio.sleep(0)  # so that a flood of connections cannot starve the others


def allow_many_sockets() -> None:
    """The usual limit of 1,024 open files would not last for one run among twenty parties."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = _ENOUGH_FILES if hard == resource.RLIM_INFINITY else min(hard, _ENOUGH_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))
