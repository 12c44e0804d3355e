"""The page's editing, analysis and file actions, without a browser."""

import base64

import numpy as np
import pytest

import neurosim
from neurosim.scenario import list_examples
from neurosim.view.presenter import Presenter
from tests.view.test_presenter import create_presenter, decode_array, send_request


def run_action(presenter, *request):
    reply = send_request(presenter, *request)
    assert "error" not in reply, reply["error"]
    return reply


def get_weights(sim):
    return {link: sim.network.weight(*link).value for link in sim.network.graph.edges}


def encode_files(**contents):
    return {
        name.replace("_", "."): base64.b64encode(text.encode()).decode()
        for name, text in contents.items()
    }


def test_layer_edits_are_single_undo_steps():
    presenter = create_presenter(sim := neurosim.load("xor"))
    initial_weights = get_weights(sim)
    steps = [
        (("edit_layer", "grow", 0), [3], 9),
        (("add_layer",), [3, 3], 18),
        (("edit_layer", "shrink", 1), [3, 2], 14),
        (("edit_layer", "remove", 0), [2], 6),
        (("edit_layer", "remove", 0), [], 2),
    ]
    for request, expected_sizes, expected_link_count in steps:
        assert run_action(presenter, *request)["scene"]["layer_sizes"] == expected_sizes
        assert sim.network.link_count == expected_link_count
    for _ in steps:
        run_action(presenter, "undo")
    assert get_weights(sim) == initial_weights


def test_restart_keeps_later_edits_and_equals_a_new_run():
    presenter = create_presenter(sim := neurosim.load("xor"))
    for request in [("seek", 20), ("set_option", "momentum", "0.5"), ("edit_layer", "grow", 0)]:
        run_action(presenter, *request)
    run_action(presenter, "seek", 30)
    weights_before_restart = get_weights(sim)
    run_action(presenter, "set_option", "seed", "7")
    run_action(presenter, "seek", 10)
    run_action(presenter, "restart")
    run_action(presenter, "seek", 10)
    overrides = {"network.hidden": [3], "training.momentum": 0.5, "training.seed": 7}
    expected = neurosim.load("xor", overrides)
    expected.train(10)
    assert get_weights(sim) == get_weights(expected)
    for request in [("undo",), ("undo",), ("seek", 30)]:
        run_action(presenter, *request)
    assert get_weights(sim) == weights_before_restart


@pytest.mark.parametrize("key", ["rate", "seed", "batch"])
def test_invalid_option_changes_nothing(key):
    presenter = create_presenter(neurosim.load("xor"))
    revision = run_action(presenter, "seek", 3)["revision"]
    reply = send_request(presenter, "set_option", key, "abc")
    assert key in reply["error"]
    assert reply["revision"] == revision


def test_sample_edit_is_part_of_the_timeline():
    presenter = create_presenter(sim := neurosim.load("xor"))
    for request in [("seek", 5), ("set_cell", "train", 3, 2, "1"), ("seek", 2)]:
        run_action(presenter, *request)
    assert sim.data.train.targets[3, 0] == 0
    run_action(presenter, "seek", 8)
    assert sim.data.train.targets[3, 0] == 1
    assert "question" in run_action(presenter, "resize_samples", "train", 0)
    run_action(presenter, "resize_samples", "train", 0, True)
    assert presenter.session.sim.data.train.targets.ravel().tolist() == [1, 1, 1]
    assert "question" in run_action(presenter, "open_example", "and")


def test_table_sorted_by_loss_matches_top_losses():
    presenter = create_presenter(neurosim.load("iris"))
    rows = run_action(presenter, "list_rows", "test", "loss", True, 0)["table"]["rows"]
    expected = presenter.session.debugger.top_losses("test", 5)
    assert [row["number"] for row in rows[:5]] == [item.row.number for item in expected]


def test_pinned_values_match_a_recording():
    presenter = create_presenter(neurosim.load("xor"))
    for request in [("pin_value", "parameter", "x1", "h1"), ("seek", 12)]:
        run_action(presenter, *request)
    (series,) = run_action(presenter, "record_pinned")["series"]
    expected = neurosim.load("xor").record([series["name"]], epochs=12, every="epoch")
    assert np.array_equal(decode_array(series["values"]), expected[series["name"]])


@pytest.mark.parametrize("kind", ["scenario", "model"])
@pytest.mark.parametrize("name", ["xor", "iris", "binary-addition"])
def test_download_can_be_uploaded(name, kind):
    presenter = create_presenter(sim := neurosim.load(name))
    run_action(presenter, "seek", 1)
    run_action(presenter, "set_option", "l2", "0.001")
    text = run_action(presenter, "download", kind)["text"]
    assert "question" not in run_action(presenter, "open_upload", encode_files(a_yaml=text))
    opened = presenter.session.sim
    assert (opened is sim, len(opened.history)) == (False, kind == "model")
    assert (opened.options, opened.evaluate()) == (sim.options, sim.evaluate())
    presenter.close()


def test_uploaded_table_survives_a_download():
    presenter, table = Presenter(None), list_examples()["iris"].with_suffix(".csv").read_text()
    run_action(presenter, "open_upload", encode_files(t_csv=table))
    score = presenter.session.sim.evaluate()
    for kind in ("model", "scenario"):
        text = run_action(presenter, "download", kind)["text"]
        run_action(presenter, "open_upload", encode_files(t_csv=table, m_yaml=text))
        assert presenter.session.sim.evaluate() == score
    presenter.close()


@pytest.mark.parametrize(
    "template",
    [
        "data: {file: 'PATH'}",
        "data: {file: '../../../../../../..PATH'}",
        "data: {file: 'PATH'}\ntraining: {rate: [1]}",
        "data: {file: 'example:iris.csv', test: 'PATH'}",
        "network: {graph: {file: 'PATH'}}",
        "network: {model: 'PATH'}",
    ],
)
def test_upload_cannot_read_another_file(tmp_path, template):
    (path := tmp_path / "private.csv").write_text("secret,y\n1,0\n2,1\n")
    presenter, text = Presenter(None), template.replace("PATH", str(path))
    error = send_request(presenter, "open_upload", encode_files(a_yaml=text))["error"]
    assert "outside the uploaded files" in error
    assert "secret" not in error
    assert "plain file name" in send_request(presenter, "open_upload", {str(path): ""})["error"]
    assert presenter.session is None
    presenter.close()


def test_option_restarts_a_diverged_run():
    presenter = create_presenter(sim := neurosim.load("exploding"))
    assert run_action(presenter, "move", "continue")["frame"]["stop"] == "diverged"
    run_action(presenter, "set_option", "rate", "1e-9")
    assert (sim.position, sim.divergence, sim.options.rate) == ((1, 1, 0), None, 1e-9)


def test_structural_fix_starts_the_run_that_it_tested():
    presenter = create_presenter(neurosim.load("xor", {"network.hidden": [1]}))
    settings = run_action(presenter, "diagnose")["fixes"][0]["set"]
    assert any(setting.startswith("network.") for setting in settings)
    run_action(presenter, "apply_fix", 0)
    run_action(presenter, "move", "continue")
    assert presenter.session.sim.evaluate().accuracy == 1


@pytest.mark.parametrize("name", ["net.graphml", "net.onnx"])
def test_network_file_is_uploaded_with_a_table(tmp_path, name):
    pytest.importorskip("onnx")
    sim, presenter = neurosim.load("xor"), Presenter(None)
    neurosim.export.write(sim, path := tmp_path / name)
    files = encode_files(t_csv="x1,x2,y1\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n")
    run_action(
        presenter, "open_upload", files | {name: base64.b64encode(path.read_bytes()).decode()}
    )
    inputs = sim.data.train.inputs
    assert presenter.session.sim.forward(inputs) == pytest.approx(sim.forward(inputs), abs=1e-6)
    presenter.close()


def test_fix_is_tested_on_the_edited_samples():
    presenter = create_presenter(neurosim.load("xor", {"training.rate": 1e-5}))
    run_action(presenter, "set_cell", "train", 3, 2, "1")  # XOR becomes OR
    run_action(presenter, "diagnose")
    assert not presenter.session.fixes[0].has_scenario
    run_action(presenter, "apply_fix", 0, True)
    run_action(presenter, "move", "continue")
    sim = presenter.session.sim
    assert (sim.data.train.targets[3, 0], sim.evaluate().accuracy) == (1, 1)
