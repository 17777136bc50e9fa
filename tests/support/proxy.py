"""An HTTP proxy that knows only CONNECT, as a hospital's would be to a daemon.

In a test, use `with ConnectProxy(...) as proxy`. In a network namespace, run
`python tests/support/proxy.py HOST:PORT TARGET [USER:PASSWORD]`, which prints each request.
"""

import base64
import select
import socket
import socketserver
import sys
import threading
from contextlib import suppress


class ConnectProxy(socketserver.ThreadingTCPServer):
    """It connects only to `target`. `requests` has each address asked for, and its status."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, target, credentials=None, listen=("127.0.0.1", 0), report=lambda *_: None):
        super().__init__(listen, _Tunnel)
        self.target, self.credentials, self.report = target, credentials, report
        self.address = "{}:{}".format(*self.server_address)
        self.requests = []
        self.cuts = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def cut_silently(self):
        """The tunnels that are open pass nothing more, not even that an end has closed."""
        self.cuts += 1


class _Tunnel(socketserver.StreamRequestHandler):
    rbufsize = 0
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError, ValueError):
            method, address, _ = self.rfile.readline().decode().split()
            headers = b"".join(iter(lambda: self.rfile.readline().strip(), b"")).decode()
            status, far = self._connect(method, address, headers)
            self.server.requests.append((address, status))
            self.server.report(address, status)
            self.wfile.write(f"HTTP/1.1 {status} Status\r\n\r\n".encode())
            if far:
                with far:
                    self._carry(far)

    def _connect(self, method, address, headers):
        credentials = self.server.credentials
        if (
            credentials
            and f"Basic {base64.b64encode(credentials.encode()).decode()}" not in headers
        ):
            return 407, None
        if (method, address) != ("CONNECT", self.server.target):
            return 403, None
        try:
            far = socket.create_connection(address.rsplit(":", 1))
        except OSError:
            return 502, None
        far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return 200, far

    def _carry(self, far):
        other, cuts = {self.connection: far, far: self.connection}, self.server.cuts
        while other:
            for end in select.select(other, [], [])[0]:
                data = end.recv(1 << 16)
                if self.server.cuts == cuts:
                    if not data:
                        return
                    other[end].sendall(data)
                elif not data:
                    del other[end]


if __name__ == "__main__":
    host, port = sys.argv[1].rsplit(":", 1)
    proxy = ConnectProxy(
        *sys.argv[2:4], listen=(host, int(port)), report=lambda *said: print(*said, flush=True)
    )
    print("listening", flush=True)
    proxy.serve_forever()
