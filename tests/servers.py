"""Small HTTP servers in a thread, on loopback."""

import threading
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def http_server(handler, tls=None):
    """The port of a server with this handler class."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def troubled_proxy(port, troubles):
    """A handler that passes requests on to `port`.

    `troubles` maps the end of a path to what its next requests meet: a status, or a pause.
    """

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            waiting = troubles.get(self.path.rpartition("/")[2])
            trouble = waiting.pop(0) if waiting else 0.0
            if isinstance(trouble, int):
                self.send_error(trouble)
                return
            time.sleep(trouble)
            server = HTTPConnection("127.0.0.1", port)
            server.request(self.command, self.path, body, dict(self.headers))
            answer = server.getresponse()
            self.send_response(answer.status)
            self.end_headers()
            self.wfile.write(answer.read())
            server.close()

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

        def log_message(self, *_):
            pass

    return Handler
