"""Building, settings, analysis and the start screen, in Chromium."""

import pytest

import neurosim
from neurosim.scenario import list_examples
from tests.view.browser import (
    click_and_wait,
    drag_timeline,
    get_formula_text,
    get_neuron_selector,
    get_position,
    open_page,
    press_keys,
    serve_in_thread,
    type_command,
    wait_until_idle,
)

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)


def enter_text(page, selector, text):
    page.fill(selector, text)
    press_keys(page, "Enter")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    wait_until_idle(page)


def select_tab(page, name):
    page.get_by_role("tab", name=name).click()
    wait_until_idle(page)


def drag_link(page, source, target):
    page.drag_and_drop(get_neuron_selector(source), get_neuron_selector(target), force=True)
    wait_until_idle(page)


def test_settings_are_journal_edits_with_errors_beside_the_field(page, open_live_page):
    debugger, toast = open_live_page(neurosim.load("xor").copy(epochs=40)), page.locator(".toast")
    drag_timeline(page, 0.5)
    enter_text(page, "[name=rate]", "abc")
    field, message = page.locator("[name=rate]").bounding_box(), toast.bounding_box()
    assert 0 < message["y"] - field["y"] < 50
    enter_text(page, "[name=rate]", "0.25")
    expect(toast).to_be_hidden()
    assert debugger.sim.options.rate == 0.25
    assert page.locator(".edit-marker").text_content() == "set rate = 0.25"

    click_button(page, "Restart")
    assert (get_position(page), debugger.sim.options.rate) == ((1, 1, 0), 0.25)
    expect(toast).to_contain_text("Undo brings it back")
    press_keys(page, "Control+z")
    assert page.input_value("[name=rate]") == "0.5"
    assert [edit.description for edit in debugger.edits] == ["set rate = 0.25"]


def test_network_is_built_with_the_mouse(page, open_live_page):
    network = open_live_page("xor").sim.network
    for name in ("Build", "Add a neuron to layer 1", "+ Neuron"):
        click_button(page, name)
    drag_link(page, "x1", "n1")
    drag_link(page, "n1", "h3")
    assert set(network["h3"].weights) == {"x1", "x2", "n1"}
    drag_link(page, "y1", "n1")
    expect(page.locator(".toast")).to_contain_text("the links form a loop")

    click_and_wait(page, get_neuron_selector("n1"))
    page.select_option("[aria-label=activation]", "relu")
    page.select_option("[aria-label='link to']", "y1")
    wait_until_idle(page)
    assert (network["n1"].activation.name, "n1" in network["y1"].weights) == ("relu", True)
    click_button(page, "Delete")
    assert "n1" not in network
    click_button(page, "Undo")
    assert "n1" in network


def test_focused_field_follows_training_and_log_survives_a_reload(page, open_live_page):
    debugger = open_live_page(neurosim.load("xor").copy(epochs=20))
    type_command(page, "where")
    click_and_wait(page, get_neuron_selector("h1"))
    enter_text(page, "label:has-text('break if') input", "abs(delta) > 9")
    assert str(debugger.breakpoints[0]) == "break h1 backward if abs(delta) > 9"
    field = page.get_by_label("x1 → h1")
    field.click()
    debugger.continue_()
    page.get_by_role("button", name="Continue").dispatch_event("click")  # keeps the focus
    wait_until_idle(page)
    expect(field).to_be_focused()
    assert field.input_value().replace("−", "-") == f"{debugger.print('w(x1, h1)'):.6g}"

    page.select_option("[aria-label=Pace]", "sample")
    open_page(page, page.url)
    assert page.input_value("[aria-label=Pace]") == "sample"
    assert page.locator(".log .command").text_content() == "where"


def test_rows_are_sorted_and_inspected(page, open_live_page):
    debugger = open_live_page("iris")
    select_tab(page, "Data")
    click_button(page, "loss")
    expected = debugger.top_losses("train", 1)[0].row
    expect(page.locator(".row-number").first).to_have_text(str(expected.number))
    click_and_wait(page, ".row-number >> nth=0")
    expect(page.locator(".row.effect")).to_have_count(4)
    assert debugger.attribution().contributions[0].column in page.text_content(".row.effect")

    marker = page.locator(".current-sample").bounding_box()
    select_tab(page, "Formulas")
    assert f"{debugger.selected_row.error:.6g}" in get_formula_text(page)
    press_keys(page, "Escape")
    assert debugger.selected_row is None
    page.mouse.click(marker["x"] + marker["width"] / 2, marker["y"] + marker["height"] / 2)
    wait_until_idle(page)
    assert debugger.selected_row.row.number == expected.number


def test_pinned_value_is_plotted_and_a_fix_is_applied(page, open_live_page):
    debugger = open_live_page(neurosim.load("and", {"training.rate": 1e-5, "training.epochs": 200}))
    press_keys(page, "/", *debugger.sim.network.outputs[0], "Enter")
    click_button(page, "Pin δ")
    drag_timeline(page, 0.5)
    expect(page.locator(".value-chart .curve")).to_have_count(1)

    select_tab(page, "Diagnose")
    click_button(page, "Diagnose this run")
    click_and_wait(page, ".fix button >> nth=0")
    expect(page.locator(".diagnosis")).to_contain_text("Applied")
    click_button(page, "Continue")
    expect(page.locator(".output-chart header")).to_contain_text("100.0%")


def test_selected_shared_link_highlights_every_use(page, open_live_page):
    open_live_page("binary-addition")
    press_keys(page, "f")
    page.locator(".explanation [data-link]").first.click()
    expect(page.locator(".link-highlight")).to_have_count(8)


def test_start_screen_opens_builds_and_downloads(page, tmp_path):
    with serve_in_thread(None) as server:
        page.goto(server.url)
        expect(page.locator("[data-example]")).to_have_count(len(list_examples()))
        expect(page.locator("[data-example=xor] rect")).to_have_count(5)
        page.set_input_files(
            "[type=file]", {"name": "a.yaml", "mimeType": "text/plain", "buffer": b"netwrk: {}"}
        )
        expect(page.locator(".toast")).to_contain_text("a.yaml")
        page.click("text=Create")
        click_button(page, "+ Layer")
        select_tab(page, "Data")
        enter_text(page, "[aria-label='y1 of row 2']", "1")
        click_and_wait(page, "[title='Remove row 4']")
        with page.expect_download() as download:
            click_button(page, "scenario")
        download.value.save_as(path := tmp_path / "built.yaml")
        sim = neurosim.load(path)
        assert (sim.network.link_count, sim.data.train.targets.ravel().tolist()) == (9, [0, 1, 0])

        click_button(page, "+ Neuron")
        page.click("text=Open…")
        page.click("[data-example=mazur]")
        page.click("dialog >> text=Cancel")
        assert "n1" in server.presenter.session.sim.network
        page.click("[data-example=mazur]")
        page.click("dialog >> text=Replace the run")
        expect(page.locator(".heading h1")).to_have_text("mazur")
        page.goto("about:blank")


@pytest.mark.parametrize("size", [(360, 740), (1024, 768)])
def test_controls_and_formulas_fit_the_window(page, open_live_page, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    open_live_page("xor")
    press_keys(page, "f", "/", *"h1", "Enter", "b")
    clipped = page.evaluate(
        """[...document.querySelectorAll("button, input, select, .katex-display")]
        .filter((item) => {
            const { left, right } = item.getBoundingClientRect();
            const overflows = item.matches("span") && item.scrollWidth > item.clientWidth + 2;
            return left < 0 || right > innerWidth || overflows;
        }).map((item) => item.outerHTML.slice(0, 80))"""
    )
    assert clipped == []


def test_paths_of_a_delta_are_highlighted_and_pinch_zooms(page, open_live_page):
    open_live_page("mazur")
    press_keys(page, "f", "/", *"h1", "Enter")
    click_button(page, "Why this δ?")
    expect(page.locator(".link-highlight")).to_have_count(2)  # h1 → o1 and h1 → o2

    neuron, session = page.locator(get_neuron_selector("h1")), page.context.new_cdp_session(page)
    box = neuron.bounding_box()
    for kind, span in [("touchStart", 50), ("touchMove", 75), ("touchMove", 100)]:
        points = [{"x": box["x"] + side * span, "y": box["y"]} for side in (-1, 1)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert neuron.bounding_box()["width"] == pytest.approx(2 * box["width"], rel=0.1)


def test_timeline_of_a_trained_model_names_its_beginning(page, open_live_page):
    (sim := neurosim.load("xor").copy(epochs=20)).train()
    open_live_page(sim)
    drag_timeline(page, 0.4)
    expect(page.locator(".toast")).to_contain_text("The past begins at epoch 20")


def test_end_of_a_lesson_shows_the_last_sample(page, tmp_path):
    path = tmp_path / "lesson.html"
    path.write_text(neurosim.view.lesson(neurosim.load("xor").copy(epochs=3), title="x"), "utf-8")
    open_page(page, path.as_uri())
    drag_timeline(page, 0.99)
    press_keys(page, "/", *"h1", "Enter")
    click_button(page, "Why this δ?")
    expect(page.locator(".explanation")).to_contain_text("epoch 3, sample 4")
    assert "δ" in get_formula_text(page)
    expect(page.get_by_label("Step (→)")).to_be_disabled()
