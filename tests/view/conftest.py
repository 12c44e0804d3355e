from contextlib import ExitStack

import pytest

import neurosim
from tests.view.browser import CHROMIUM, launch_chromium, open_page, serve_in_thread


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("playwright", reason="the browser tests need playwright")
    if CHROMIUM is None:
        pytest.skip("the browser tests need `chromium` on PATH")
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Yield a tab, and assert that it had no script error and no request to another host."""
    errors = []
    with browser.new_page(viewport={"width": 1366, "height": 768}, reduced_motion="reduce") as page:
        page.on("pageerror", errors.append)
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        local_prefixes = ("http://127.0.0.1:", "file:", "data:")
        page.on(
            "request",
            lambda request: request.url.startswith(local_prefixes) or errors.append(request.url),
        )
        yield page
    assert not errors


@pytest.fixture
def open_live_page(page):
    """Yield a function that opens a scenario or Simulation in `page` and returns its Debugger."""
    with ExitStack() as servers:

        def open_subject(subject):
            sim = neurosim.load(subject) if isinstance(subject, str) else subject
            server = servers.enter_context(serve_in_thread(sim))
            open_page(page, server.url)
            return server.debugger

        yield open_subject
        page.goto("about:blank")
