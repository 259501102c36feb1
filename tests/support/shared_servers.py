"""One Temporal and one PostgreSQL for a whole run, each started when first asked for.

They belong to pytest's main process, the only one that outlasts every xdist worker. Workers
ask it for a port over XML-RPC.
"""

import threading
from contextlib import ExitStack
from functools import cached_property
from xmlrpc.client import ServerProxy
from xmlrpc.server import SimpleXMLRPCServer

from support.postgres_server import PostgresServer
from support.temporal_server import TemporalServer

KINDS = {"temporal": TemporalServer, "postgres": PostgresServer}


class SharedServers(ExitStack):
    def __init__(self):
        super().__init__()
        self._ports = {}

    def port_of(self, kind):
        if kind not in self._ports:
            self._ports[kind] = self.enter_context(KINDS[kind]()).port
        return self._ports[kind]

    @cached_property
    def url(self):
        desk = self.enter_context(SimpleXMLRPCServer(("127.0.0.1", 0), logRequests=False))
        desk.register_function(self.port_of)
        threading.Thread(target=desk.serve_forever, daemon=True).start()
        self.callback(desk.shutdown)
        return f"http://127.0.0.1:{desk.server_address[1]}"


def ask_for_port(url, kind):
    with ServerProxy(url) as desk:
        return desk.port_of(kind)
