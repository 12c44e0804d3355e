"""The live page in Chromium. The expected values for `mazur` are the published ones."""

import numpy as np
import pytest

import neurosim
from neurosim import Network, Simulation
from tests.view.browser import (
    click_and_wait,
    drag_timeline,
    get_formula_text,
    get_neuron_selector,
    get_position,
    open_page,
    press_keys,
    type_command,
    wait_until_idle,
)


def test_stepping_in_both_directions_shows_substituted_formulas(page, open_live_page):
    open_live_page("mazur")
    press_keys(page, "ArrowRight", "ArrowRight")
    assert "0.15×0.05+0.2×0.1+0.35=0.3775" in get_formula_text(page)
    assert page.locator(".neuron.current .name").text_content() == "h1"
    assert page.locator(".message-layer path").count() == 4  # i1 and i2 to h2, h1 to o1 and o2

    press_keys(page, "n", "n")
    assert "0.298371" in get_formula_text(page)
    click_and_wait(page, "[aria-label^='Finish the phase']")
    assert page.locator(".neuron.current .value-label.delta").text_content() == "δ −0.00877"

    press_keys(page, *["ArrowLeft"] * 8)
    assert get_position(page) == (1, 1, 2)
    assert page.locator(".neuron.has-delta").count() == 0


def test_term_highlights_its_link_and_opens_the_chain_rule(page, open_live_page):
    open_live_page("mazur")
    press_keys(page, "f")
    click_and_wait(page, get_neuron_selector("o1"))
    term = page.locator(".explanation [data-link]").first
    term.hover()
    assert page.locator(".value-label.highlighted").text_content() == "0.359"  # w5 after the step
    assert page.locator(".highlight-layer .link-highlight").count() == 1

    term.click()
    wait_until_idle(page)
    assert page.locator(".inspector h3").text_content() == "h1 → o1"
    assert "0.741365×0.186816×0.59327=0.082167" in get_formula_text(page)
    click_and_wait(page, ".app-bar >> text=threshold")
    assert "β" in get_formula_text(page)


def test_inspector_sets_breakpoints_and_edits_parameters(page, open_live_page):
    debugger = open_live_page("mazur")
    click_and_wait(page, get_neuron_selector("h2"))
    click_and_wait(page, ".breakpoint-toggles >> text=backward")
    press_keys(page, "Space")
    page.wait_for_selector(".message.breakpoint")
    assert get_position(page) == (1, 1, 9)

    page.get_by_label("i1 → h2").fill("1 / 8")
    press_keys(page, "Enter")
    page.get_by_label("bias of h2").fill("−2")
    press_keys(page, "Enter")
    h2 = debugger.sim.network["h2"]
    assert (h2.weights["i1"], h2.threshold) == (0.125, 2.0)

    page.get_by_label("i1 → h2").fill("a lot")
    press_keys(page, "Enter")
    assert page.locator(".toast").is_visible()
    press_keys(page, "Escape")
    assert page.get_by_label("i1 → h2").input_value() == "0.125"

    page.click(".chip.breakpoint .icon", delay=50)
    wait_until_idle(page)
    assert debugger.breakpoints == []


def test_console_executes_and_completes_commands(page, open_live_page):
    open_live_page("mazur")
    assert "0.291028" in type_command(page, "goto epoch 2 sample 1 event 6")
    assert "did you mean" in type_command(page, "show h11")
    press_keys(page, ":", *"pri", "Tab")
    assert page.input_value(".prompt input") == "print"
    page.fill(".prompt input", "quit")
    press_keys(page, "Enter")
    assert "stopped" in page.locator(".toast").text_content()


def test_timeline_seek_matches_uninterrupted_training(page, open_live_page):
    debugger = open_live_page("xor")
    before = page.get_attribute(".output-chart image", "href")
    drag_timeline(page, 0.9, 0.7, 0.5)
    expected = neurosim.load("xor")
    expected.train(get_position(page)[0])
    assert 1000 < len(expected.history) < 4000
    assert debugger.sim.network.parameters.values == expected.network.parameters.values
    assert page.get_attribute(".output-chart image", "href") != before
    assert page.locator(".neuron.has-heatmap").count() == 5
    press_keys(page, "Home")
    assert get_position(page) == (1, 1, 0)
    assert page.get_attribute(".output-chart image", "href") == before


@pytest.mark.parametrize("key", ["Space", "c"])
def test_pause_stops_a_long_run(page, open_live_page, key):
    debugger = open_live_page(neurosim.load("xor").copy(epochs=10**8, stop={}))
    page.keyboard.press(key)
    page.wait_for_selector(".curve.train", state="attached")
    press_keys(page, "Space")
    assert page.get_attribute(".play[data-action]", "data-action") == "play"
    assert get_position(page) == debugger.position
    assert not debugger.pause()  # False: no command is running


def test_neurons_and_links_of_a_large_network_are_selectable(page, open_live_page):
    rows = np.random.default_rng(0).random((3, 74))
    debugger = open_live_page(Simulation(Network.layered([64, 32, 10]), rows[:, :64], rows[:, 64:]))
    press_keys(page, "f", "/", *"h27", "Enter")
    assert page.locator(".inspector h3").text_content() == "h27"
    assert "smaller terms" in get_formula_text(page).replace("\xa0", " ")

    click_and_wait(page, "text=Only its links")
    assert page.locator(get_neuron_selector("h27")).is_visible()
    press_keys(page, "0")
    click_and_wait(page, ".weight-heatmap image")
    source = page.locator(".inspector h3").text_content().removesuffix(" → h27")
    weight = debugger.sim.network["h27"].weights[source]
    assert page.input_value(".properties input").replace("−", "-") == f"{weight:.6g}"


def test_markup_in_names_is_escaped(page, open_live_page):
    names = ["<img src=x onerror=alert(1)>", "</script>输入, (1)", r"\href{x}{$y_}", "__proto__"]
    net = Network()
    net.add_input(names[0], label="<b>bold</b>")
    net.add_input(names[1])
    net.add_neuron(names[2])
    net.add_output(names[3], label="<i>")
    net.add_links([(names[0], names[2]), (names[1], names[2]), (names[2], names[3])])
    open_live_page(Simulation(net, [[0, 1], [1, 0]], [[0], [1]]))
    press_keys(page, "f")
    page.fill(".search", names[2])
    press_keys(page, "Enter")
    assert page.locator(".inspector h3").text_content() == names[2]
    assert get_formula_text(page)
    assert names[1] in page.text_content(".properties")
    page.get_by_label(f"{names[1]} → ").fill("3")
    press_keys(page, "Enter")
    assert net[names[2]].weights[names[1]] == 3
    assert page.locator(".neurosim :is(img, script, a)").count() == 0


def test_divergence_message_names_the_neuron(page, open_live_page):
    net = Network()
    net.add_input("x")
    net.add_output("y", "linear", False)
    net.link("x", "y", 1.0)
    open_live_page(Simulation(net, [[10], [10]], [[0], [0]], rate=1))
    press_keys(page, "c")
    assert "epoch 39, sample 2, at neuron y" in page.locator(".message").text_content()
    assert "∞" in get_formula_text(page)


def test_zoom_shows_values_and_drag_selects_nothing(page, open_live_page):
    open_live_page("iris")
    press_keys(page, "n", "n")
    value = page.locator(f"{get_neuron_selector('h4')} .value")
    assert not value.is_visible()
    page.hover(get_neuron_selector("h4"))
    page.mouse.wheel(0, -500)
    value.wait_for()
    before = value.bounding_box()
    page.mouse.down()
    page.mouse.move(before["x"] + 60, before["y"], steps=3)
    page.mouse.up()
    wait_until_idle(page)
    assert value.bounding_box()["x"] > before["x"] + 20
    assert page.locator(".neuron.selected").count() == 0
    press_keys(page, "0")
    assert not value.is_visible()

    height = page.locator(".inspector").bounding_box()["height"]
    page.drag_and_drop(".splitter", ".graph .canvas")
    assert page.locator(".inspector").bounding_box()["height"] > height + 100


def test_tabs_synchronize_and_reject_an_outdated_edit(browser, page, open_live_page):
    debugger = open_live_page("xor")
    with browser.new_page() as other_tab:
        open_page(other_tab, page.url)
        type_command(page, "goto epoch 500")
        other_tab.wait_for_selector("[data-position='500 1 0']")

        click_and_wait(page, get_neuron_selector("h1"))
        page.get_by_label("x1 → h1").fill("3")
        press_keys(other_tab, "Home")
        page.wait_for_selector("[data-position='1 1 0']")
        press_keys(page, "Enter")
        assert "nothing was changed" in page.locator(".toast").text_content()
        assert len(debugger.error_history) == 499

        press_keys(page, "Enter")
        other_tab.wait_for_selector(".value-label.weight text:text-is('3')")


def test_second_tab_shows_a_running_command(browser, page, open_live_page):
    debugger = open_live_page(neurosim.load("xor").copy(epochs=10**8, stop={}))
    with browser.new_page() as other_tab:
        open_page(other_tab, page.url)
        page.keyboard.press("c")
        other_tab.wait_for_selector(".network[data-stop=moving]")
        press_keys(page, "Space")
        other_tab.wait_for_selector(".network[data-stop=paused]")
        assert get_position(other_tab) == debugger.position
