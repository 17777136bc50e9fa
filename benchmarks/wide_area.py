"""A wide-area network on loopback: a line in front of each daemon that delays and throttles."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

ONE_WAY_SECONDS = 0.020
BYTES_PER_SECOND = 100e6 / 8


class Line:
    """All that goes towards one daemon, or all that comes back, shares one such line."""

    def __init__(self, bytes_per_second: float) -> None:
        self._rate, self._free_at = bytes_per_second, 0.0

    async def carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def deliver() -> None:
            while (chunk := await under_way.get())[1]:
                await asyncio.sleep(chunk[0] - time.monotonic())
                writer.write(chunk[1])
            writer.close()

        delivery = asyncio.create_task(deliver())
        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                self._free_at = max(self._free_at, time.monotonic()) + len(data) / self._rate
                under_way.put_nowait((self._free_at + ONE_WAY_SECONDS, data))
                await asyncio.sleep(self._free_at - time.monotonic() - ONE_WAY_SECONDS)
        under_way.put_nowait((0, b""))
        await delivery


async def _delay_line_to(address: str, bytes_per_second: float) -> asyncio.Server:
    inward, outward = Line(bytes_per_second), Line(bytes_per_second)

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection(*address.split(":"))
        await asyncio.gather(inward.carry(reader, far_writer), outward.carry(far_reader, writer))

    return await asyncio.start_server(connect, "127.0.0.1")


@contextmanager
def wide_area(folder: Path, bytes_per_second: float = BYTES_PER_SECOND) -> Iterator[None]:
    """Reroute a rehearsal that has not started. The miner's links are delayed too."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    servers = []
    for party in yaml.safe_load((folder / "topology.yaml").read_text())["parties"]:
        line = _delay_line_to(party["address"], bytes_per_second)
        servers.append(asyncio.run_coroutine_threadsafe(line, loop).result())
        delayed = f"address: 127.0.0.1:{servers[-1].sockets[0].getsockname()[1]}"
        for path in folder.glob("**/*.yaml"):
            path.write_text(path.read_text().replace(f"address: {party['address']}", delayed))
    try:
        yield
    finally:
        for server in servers:
            loop.call_soon_threadsafe(server.close)
