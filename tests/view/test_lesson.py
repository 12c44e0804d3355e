import numpy as np
import pytest

import neurosim
from neurosim import InputError, Network, Simulation
from neurosim.view import lesson
from tests.networks import get_state_bytes
from tests.view.browser import (
    click_and_wait,
    drag_timeline,
    get_formula_text,
    get_neuron_selector,
    get_position,
    open_page,
    press_keys,
)


@pytest.fixture
def open_lesson(page, tmp_path):
    def record_and_open(sim, **options):
        path = tmp_path / "lesson.html"
        path.write_text(lesson(sim, title="</title><b>A & B", **options), encoding="utf-8")
        page.goto("about:blank")  # an open live page would fail to poll its server offline
        page.context.set_offline(True)
        open_page(page, path.as_uri())

    return record_and_open


def test_lesson_steps_through_mazurs_example_offline(page, open_lesson):
    open_lesson(neurosim.load("mazur").copy(epochs=30))
    assert page.title() == "</title><b>A & B · neurosim"
    press_keys(page, "ArrowRight", "ArrowRight")
    assert "=0.3775" in get_formula_text(page)
    click_and_wait(page, get_neuron_selector("h1"))
    press_keys(page, "n", "n", "n")
    assert "-0.00877135" in get_formula_text(page)
    press_keys(page, "ArrowLeft")
    assert "-0.00877135" not in get_formula_text(page)
    press_keys(page, "f")
    click_and_wait(page, ".value-label.weight:has-text('0.359')")
    assert "=0.082167" in get_formula_text(page)
    click_and_wait(page, ".app-bar >> text=threshold")
    assert "β" in get_formula_text(page)
    press_keys(page, "ArrowRight")
    assert get_position(page) == (30, 1, 1)


def test_lesson_matches_the_live_page(page, open_live_page, open_lesson):
    def get_rendered_state():
        boundary = page.get_attribute(".output-chart image", "href")
        return page.locator(".network").text_content(), boundary

    debugger = open_live_page(neurosim.load("xor").copy(epochs=20))
    debugger.goto(7, 3, 6)
    press_keys(page, "ArrowRight")
    expected = get_rendered_state()

    open_lesson(neurosim.load("xor").copy(epochs=20), samples=[(7, 3)])
    drag_timeline(page, 0.99)
    assert get_position(page)[0] == 20
    press_keys(page, *["ArrowLeft"] * 5)
    assert get_position(page) == (7, 3, 7)
    assert get_rendered_state() == expected


def test_lesson_shows_mean_deltas_and_path_decomposition(page, open_lesson):
    sim = neurosim.load("vanishing", {"network.hidden": [2] * 4, "training.epochs": 2})
    open_lesson(sim, samples=[(1, 1)])
    assert "With network.hidden=[2, 2, 2, 2]" in page.locator(".heading").text_content()
    click_and_wait(page, ".graph .chip:text-is('δ')")
    assert page.locator(".graph .chip[aria-pressed=true]").text_content() == "mean |δ|"
    first, last = (
        page.get_attribute(f"{get_neuron_selector(name)} .neuron-background", "style")
        for name in ("h1_1", "y1")
    )
    assert first != last

    press_keys(page, "f")
    click_and_wait(page, get_neuron_selector("h1_1"))
    click_and_wait(page, "text=Why this δ?")
    assert "h1_1 → h2_" in page.locator(".explanation").text_content()


def test_lesson_is_deterministic_and_does_not_modify_the_simulation():
    sim = neurosim.load("xor").copy(epochs=3)
    before = get_state_bytes(sim)
    assert lesson(sim, title="xor") == lesson(sim, title="xor")
    assert get_state_bytes(sim) == before


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"samples": [(4, 1)]}, "epochs 1 to 3, of samples 1 to 4"),
        ({"samples": [(1, 0)]}, "no epoch 1, sample 0"),
        ({"samples": [(epoch, 1) for epoch in range(1, 1000)]}, "choose at most 272"),
        ({"notation": "treshold"}, "did you mean 'threshold'"),
    ],
)
def test_lesson_rejects_invalid_options(options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        lesson(neurosim.load("xor").copy(epochs=3), title="xor", **options)


def test_lesson_rejects_an_oversized_network():
    sim = Simulation(Network.layered([1, 1200, 1]), np.ones((1, 1)), np.ones((1, 1)))
    with pytest.raises(InputError, match="debug --web"):
        lesson(sim, title="wide")
