"""Access control, request validation and shutdown of the live page's server."""

import json
import os
import re
import signal
import subprocess
import sys
from http.client import HTTPConnection
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest

import neurosim
from tests.view.browser import serve_in_thread

STEP_REQUEST = {"id": "1", "action": "move", "arguments": ["step"]}


@pytest.fixture
def server():
    with serve_in_thread(neurosim.load("xor")) as server:
        yield server


def send_http_request(url, body=None, **headers):
    """Send a GET, or a POST if there is a `body`. Return the status, headers and text."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=30)
    text = body if body is None or isinstance(body, str) else json.dumps(body)
    connection.request("GET" if body is None else "POST", f"/?{parts.query}", text, headers)
    with connection.getresponse() as response:
        return response.status, response.headers, response.read().decode()


def fetch_last_reply(url, request):
    return json.loads(send_http_request(url, request)[2].splitlines()[-1])


def test_server_listens_only_on_loopback(server):
    assert server.socket.getsockname()[0] == "127.0.0.1"
    status, headers, page = send_http_request(server.url)
    assert (status, headers["X-Frame-Options"]) == (200, "DENY")
    assert "default-src 'none'" in page


def test_server_starts_without_a_dns_lookup(monkeypatch):
    getfqdn = Mock(side_effect=UnicodeError("label empty or too long"))
    monkeypatch.setattr("socket.getfqdn", getfqdn)
    with serve_in_thread(neurosim.load("xor")) as server:
        assert send_http_request(server.url)[0] == 200
    getfqdn.assert_not_called()


@pytest.mark.parametrize("body", [None, STEP_REQUEST])
def test_invalid_token_host_or_origin_is_rejected(server, body):
    url_without_token = server.url.partition("?")[0]
    responses = [
        send_http_request(url_without_token, body),
        send_http_request(server.url[:-1], body),
        send_http_request(f"{url_without_token}?token=%E4%B8%AD", body),
        send_http_request(server.url, body, Host=f"example.test:{server.server_port}"),
        send_http_request(server.url, body, Origin="http://example.test"),
        send_http_request(server.url, body, Origin="http://127.0.0.1"),
        send_http_request(server.url, body, Origin="null"),
    ]
    assert {status for status, _, _ in responses} == {403}
    assert not any(server.token in text for _, _, text in responses)
    assert server.debugger.position == (1, 1, 0)


def test_single_use_url_works_once(server):
    url = server.create_single_use_url()
    assert server.token not in url
    assert send_http_request(url, STEP_REQUEST)[0] == 403
    status, headers, _ = send_http_request(url)
    assert (status, headers["Location"]) == (303, server.url)
    assert send_http_request(url)[0] == 403


def test_malformed_requests_are_rejected(server):
    assert send_http_request(server.url, "{")[0] == 400
    assert send_http_request(server.url, "[" * 50_000)[0] == 400
    assert send_http_request(server.url, "", **{"Content-Length": "1000000000"})[0] == 400


@pytest.mark.parametrize(
    "request_",
    [
        [],
        {"id": "1", "action": "explode"},
        {"id": "1", "action": "move", "arguments": ["quit"]},
        {"id": "1", "action": "seek", "arguments": [-1]},
        {"id": "1", "action": "set", "arguments": ["x1", "y1", "1"]},
        {"id": "1", "action": "refresh", "view": {"width": 0}},
    ],
)
def test_invalid_request_returns_an_error_and_changes_nothing(server, request_, caplog):
    reply = fetch_last_reply(server.url, request_)
    assert reply["done"] and reply["error"] and not caplog.records
    assert fetch_last_reply(server.url, STEP_REQUEST)["frame"]["position"] == [1, 1, 1]


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("status", [0, 130])
def test_quit_or_sigint_stops_the_server(status):
    command = [sys.executable, "-m", "neurosim", "debug", "mazur", "--web", "-c", "step"]
    environment = os.environ | {"BROWSER": "true"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(m[0] for line in process.stderr if (m := re.search(r"http:[^;\s]+", line)))
            assert fetch_last_reply(url, STEP_REQUEST)["frame"]["position"] == [1, 1, 2]
            if status:
                process.send_signal(signal.SIGINT)
            else:
                send_http_request(url, {"id": "2", "action": "command", "arguments": ["quit"]})
            assert process.wait(30) == status
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()
