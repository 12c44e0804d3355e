"""The page follows edits of the network's structure."""

from tests.view.browser import drag_timeline, type_command


def test_page_redraws_after_structural_edits_and_time_travel(page, open_live_page):
    debugger, neurons = open_live_page("xor"), page.locator("g.neuron")
    for line in ("goto epoch 900", "add g relu", "link x1 g", "link g y1 = 0.5", "step 3"):
        type_command(page, line)
    assert neurons.count() == 6
    neurons.filter(has_text="h2").click()
    assert type_command(page, "remove h2").startswith("Removed h2 and 3 links")
    assert (neurons.count(), neurons.filter(has_text="h2").count()) == (5, 0)
    assert "h2" not in page.locator(".output-chart").text_content()
    type_command(page, "undo")
    assert neurons.count() == 6
    drag_timeline(page, 0.05)
    assert (neurons.count(), "g" in debugger.sim.network) == (5, False)
