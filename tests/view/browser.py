"""Helpers that drive the page in Chromium, for its tests, benchmark and screenshot."""

import shutil
from contextlib import contextmanager
from threading import Thread

from neurosim.debug import Debugger, Interpreter
from neurosim.view.presenter import Presenter
from neurosim.view.server import Server

CHROMIUM = shutil.which("chromium")


@contextmanager
def launch_chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def serve_in_thread(sim):
    """Yield a Server that runs in a thread. Its attribute `debugger` is the Debugger of `sim`."""
    debugger = sim and Debugger(sim)
    with Server(Presenter(debugger and Interpreter(debugger))) as server:
        server.debugger = debugger
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def open_page(page, url):
    page.goto(url)
    page.wait_for_selector("[data-position]")
    # After the first layout, the page requests formulas of the measured width.
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    wait_until_idle(page)
    return page


def type_command(page, line):
    """Type a command, and return its output."""
    outputs = page.locator(".log :is(.output, .error)")
    previous_count = outputs.count()
    page.fill(".prompt input", line)
    page.keyboard.press("Enter")
    output = outputs.nth(previous_count).text_content()
    page.keyboard.press("Escape")
    return output


def wait_until_idle(page):
    """Wait until the page has no pending request."""
    page.wait_for_selector(".neurosim[aria-busy=false]")


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    wait_until_idle(page)


def click_and_wait(page, selector):
    page.click(selector)
    wait_until_idle(page)


def get_position(page):
    return tuple(map(int, page.get_attribute(".neurosim", "data-position").split()))


def get_formula_text(page):
    """Return the text of the typeset formulas, with ASCII minus signs."""
    assert page.locator(".katex-error").count() == 0
    return "".join(page.locator(".katex-html").all_text_contents()).replace("−", "-")


def get_neuron_selector(name):
    return f'.neuron:has(.name:text-is("{name}")) .neuron-circle'


def drag_timeline(page, *fractions):
    """Drag the mouse through the given fractions of the timeline's width."""
    box = page.locator(".timeline .chart").bounding_box()
    for fraction in fractions:
        page.mouse.move(box["x"] + fraction * box["width"], box["y"] + box["height"] / 2)
        if fraction is fractions[0]:
            page.mouse.down()
    page.mouse.up()
    wait_until_idle(page)
