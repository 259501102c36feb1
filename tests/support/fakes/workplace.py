"""What the fakes of Feishu, WeCom and DingTalk share: expiring tokens and a WebSocket."""

import itertools
import threading
from contextlib import suppress

from support.contract import HttpHarness
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve


class FakeApp(HttpHarness):
    def __init__(self):
        self.tokens = []
        """Every token issued. Only the last is good."""
        self.shown = []
        """The body of each message that people got: sends, less refusals and repeats."""
        self._numbers = itertools.count(1)
        self._socket = None
        super().__init__()

    def issue_token(self):
        self.tokens.append(f"access-token-{len(self.tokens)}")
        return self.tokens[-1]

    def revoke_token(self):
        self.tokens.append("never handed out")

    def is_good(self, token):
        return [token] == self.tokens[-1:]

    def new_id(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    @property
    def socket(self):
        self._socket = self._socket or FakeSocket()
        return self._socket

    def stop(self):
        super().stop()
        if self._socket:
            self._socket.stop()


class FakeSocket:
    """A WebSocket server on loopback, in threads."""

    def __init__(self):
        self.connections = []
        self.received = []
        self._server = serve(self._serve, "127.0.0.1", 0, close_timeout=0)
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def push(self, frame):
        self.connections[-1].send(frame)

    def hang_up(self):
        for connection in self.connections:
            connection.close()

    def stop(self):
        self.hang_up()
        self._server.shutdown()

    def _serve(self, connection):
        self.connections.append(connection)
        with suppress(ConnectionClosed):
            for frame in connection:
                self.received.append(frame)
