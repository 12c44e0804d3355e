"""The HTTP server of the live page. It listens on the loopback address and requires a token.

`GET /?token=…` returns the page. `POST /?token=…` takes one request, and returns a line of JSON
for each reply. The request `"status"` never blocks, so a page can poll for external changes.
"""

import json
import secrets
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from threading import Thread
from typing import Any
from urllib.parse import parse_qs

from neurosim.debug import Debugger, Interpreter
from neurosim.view import assets
from neurosim.view.presenter import Presenter

MAX_REQUEST_BYTES = 64 * 2**20  # an upload is one request


def serve(
    debugger: Debugger | None = None,
    *,
    title: str | None = None,
    ready: Callable[[str], None] | None = None,
    interpreter: Interpreter | None = None,
) -> None:
    """Open `debugger` in the browser, and block until `quit` or Ctrl-C.

    Parameters
    ----------
    debugger
        The debugger to show. With None, the page opens at the start screen.
    title
        The page's heading. The default is the scenario's name.
    ready
        Called with the page's URL once the server is listening.
    interpreter
        An existing interpreter of `debugger`, whose notation and digits the page uses.
    """
    if interpreter is None and debugger is not None:
        interpreter = Interpreter(debugger)
    serve_presenter(Presenter(interpreter, title), ready)


def serve_presenter(presenter: Presenter, ready: Callable[[str], None] | None) -> None:
    """Open the page of `presenter` in the browser, as `serve` does."""
    with Server(presenter) as server:
        if ready is not None:
            ready(server.url)
        Thread(target=webbrowser.open, args=[server.create_single_use_url()], daemon=True).start()
        server.serve_forever(poll_interval=0.1)


class Server(ThreadingHTTPServer):
    """An HTTP server for `presenter` on a free port of 127.0.0.1."""

    def __init__(self, presenter: Presenter) -> None:
        self.presenter = presenter
        self.page = assets.build_document(presenter.title, "live.js").encode()
        self.token = secrets.token_urlsafe(24)
        self.single_use_tokens: set[str] = set()
        super().__init__(("127.0.0.1", 0), _Handler)
        self.hosts = [f"{name}:{self.server_port}" for name in ("127.0.0.1", "localhost")]
        self.url = f"http://{self.hosts[0]}/?token={self.token}"

    def server_bind(self) -> None:
        """Bind without HTTPServer's reverse DNS lookup, which can fail or block."""
        TCPServer.server_bind(self)
        self.server_name, self.server_port = self.socket.getsockname()

    def create_single_use_url(self) -> str:
        """Return a URL that works once, because other users can read a browser's command line."""
        token = secrets.token_urlsafe(24)
        self.single_use_tokens.add(token)
        return f"http://{self.hosts[0]}/?token={token}"

    def server_close(self) -> None:
        """Close the socket, and stop the active request."""
        super().server_close()
        self.presenter.close()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # the tab was closed
            super().handle()

    def do_GET(self) -> None:
        if self._is_same_origin() and self._get_token() in self.server.single_use_tokens:
            self.server.single_use_tokens.discard(self._get_token())
            self._send_headers(HTTPStatus.SEE_OTHER, "text/plain", Location=self.server.url)
        elif self._authorize():
            self._send_headers(HTTPStatus.OK, "text/html")
            self.wfile.write(self.server.page)

    def do_POST(self) -> None:
        if not self._authorize():
            return
        try:
            length = int(self.headers.get("Content-Length", ""))
            if not 0 <= length <= MAX_REQUEST_BYTES:
                raise ValueError(
                    f"Content-Length must be 0 to {MAX_REQUEST_BYTES:,}, got {length:,}"
                )
            request = json.loads(self.rfile.read(length))
        except (ValueError, RecursionError) as error:
            self._send_error_text(HTTPStatus.BAD_REQUEST, f"Invalid request: {error}.")
            return
        self._send_headers(HTTPStatus.OK, "application/x-ndjson")
        if request == "status":
            self.wfile.write(json.dumps(self.server.presenter.get_status()).encode())
            return
        self.server.presenter.handle_message(request, self._send_reply)
        if self.server.presenter.has_quit:
            self.server.shutdown()

    def _send_reply(self, reply: dict[str, Any]) -> None:
        try:
            self.wfile.write(json.dumps(reply, allow_nan=False).encode() + b"\n")
        except ConnectionError:  # the tab was closed, so it cannot send a pause
            self.server.presenter.pause()

    def _authorize(self) -> bool:
        has_token = secrets.compare_digest(self._get_token().encode(), self.server.token.encode())
        if has_token and self._is_same_origin():
            return True
        self._send_error_text(HTTPStatus.FORBIDDEN, "Open the complete URL that neurosim printed.")
        return False

    def _is_same_origin(self) -> bool:
        """Check the Host header against DNS rebinding, and Origin against cross-site requests."""
        host = self.headers.get("Host")
        return host in self.server.hosts and self.headers.get("Origin") in (None, f"http://{host}")

    def _get_token(self) -> str:
        return parse_qs(self.path.partition("?")[2]).get("token", [""])[0]

    def _send_error_text(self, status: HTTPStatus, reason: str) -> None:
        self._send_headers(status, "text/plain")
        self.wfile.write(reason.encode())

    def _send_headers(self, status: HTTPStatus, content_type: str, **headers: str) -> None:
        self.send_response(status)
        for name, value in {
            "Content-Type": f"{content_type}; charset=utf-8",
            "Cache-Control": "no-store",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            "X-Frame-Options": "DENY",
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, because the request line contains the token."""
