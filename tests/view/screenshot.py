"""Take the screenshot that the docs show: `python -m tests.view.screenshot FILE`."""

import sys

import neurosim
from tests.view.browser import launch_chromium, open_page, press_keys, serve_in_thread, type_command


def take_screenshot(path):
    with launch_chromium() as browser, serve_in_thread(neurosim.load("xor")) as server:
        size = {"width": 1366, "height": 768}
        page = open_page(browser.new_page(viewport=size, reduced_motion="reduce"), server.url)
        server.debugger.continue_()
        server.debugger.goto(900, 2)
        type_command(page, "break h2 backward")
        press_keys(page, "c")
        page.locator(".explanation [data-link]").last.hover()
        page.screenshot(path=path)


if __name__ == "__main__":
    take_screenshot(sys.argv[1])
