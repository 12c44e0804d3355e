"""`history`, `record`, `row`, and conditions on groups and metrics, against stepping."""

import numpy as np
import pytest

import neurosim
from neurosim import Debugger, InputError, Network, Simulation
from neurosim.debug import Interpreter
from neurosim.debug.console.reports import format_sparkline
from tests.helpers import run_cli
from tests.networks import get_state_bytes, make_mixed_simulation

ENGINES = pytest.mark.parametrize("engine", ["literal", "compiled"])


def make_simulation(**options):
    inputs = np.random.default_rng(0).normal(size=(12, 2))
    targets = (inputs[:, :1] > 0).astype(float)
    network = Network.layered([2, 3, 1], "tanh", output_activation="sigmoid")
    options = {"rate": 0.2, "epochs": 12, "shuffle": True} | options
    return Simulation(network, inputs[:7], targets[:7], test=(inputs[7:], targets[7:]), **options)


def collect_by_stepping(sim, texts, sample_count):
    debugger, rows = Debugger(sim), []
    for _ in range(sample_count):
        debugger.finish()
        rows.append([debugger.print(text) for text in texts])
    return np.transpose(rows)


@ENGINES
@pytest.mark.parametrize("seed", range(6))
def test_record_equals_stepping_and_trains_as_train_does(seed, engine, monkeypatch):
    monkeypatch.setattr("neurosim.training.recorder._MAX_BUFFERED_VALUES", 70)
    sim = make_mixed_simulation(seed)
    source, target = max(sim.network.graph.edges)
    texts = [f"{kind}({source}, {target})" for kind in ("w", "dw", "grad")]
    texts += ["E * epoch + sample", "sum(grad(inputs))", "mean(delta(outputs))", "2"]
    size, trained, by_epoch = sim.schedule.size, sim.copy(), sim.copy()
    expected = collect_by_stepping(sim.copy(), texts, 3 * size)
    sim.step()  # a recording may start in the middle of a sample
    np.testing.assert_array_equal([*sim.record(texts, 3, engine=engine).values()], expected)
    actual = by_epoch.record(texts, 3, "epoch", engine)
    np.testing.assert_array_equal([*actual.values()], expected[:, size - 1 :: size])
    trained.train(3)
    assert sim.network.parameters.values == trained.network.parameters.values


@ENGINES
@pytest.mark.parametrize("text", ["test_error", "test_error + 0 * accuracy"])
def test_record_obeys_early_stopping(text, engine):
    sim, trained = (make_simulation(rate=9, epochs=200, stop={"patience": 1}) for _ in range(2))
    expected = trained.train().test_error
    assert len(expected) < 200
    np.testing.assert_array_equal(sim.record(text, every="epoch", engine=engine)[text], expected)
    assert sim.network.parameters.values == trained.network.parameters.values


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["o(h9)"],), "no neuron"),
        ((["o(h)"],), r"mean\(o\(h\)\)"),
        ((["delta"],), "needs its neurons"),
        ((["mean(o(h) + o(x))"],), "3 values"),
        ((["accuracy"],), "by epoch"),
        ((["rmse"], 1, "epoch"), "use accuracy"),
        (([],), "expected expressions"),
        ((["E"], 1, "batch"), "every must be"),
        (([f"E + {k}" for k in range(20)], 10**6), "140,000,000 values"),
    ],
)
def test_invalid_recording_is_refused_before_training(arguments, message):
    sim = make_simulation()
    with pytest.raises(InputError, match=message):
        sim.record(*arguments)
    assert sim.position == (1, 1, 0)


@ENGINES
@pytest.mark.parametrize("last_command", ["step 5", "finish", "goto sample 4", "add g"])
def test_history_crosses_edits_and_preserves_the_state(last_command, on_engine):
    interpreter = Interpreter(debugger := Debugger(make_simulation()))
    texts, rows = ["w(x1, h1)", "delta(h2)", "mean(o(h))", "o(n)"], []
    scripts = {
        0: ["set theta(h1) = 0.3"],
        4: ["step 3", "set w(x1, h1) = 2"],
        7: ["add n", "link x1 n", "link n y1"],
        9: ["step 2", "remove h2"],
        14: ["set rate = 1", "set w(x1, h1) = -1"],
    }
    for index in range(22):
        for line in (*scripts.get(index, ()), "finish"):
            interpreter.execute(line)
        is_valid = [True, index < 9, True, index >= 7]
        rows.append([debugger.print(t) if ok else np.nan for t, ok in zip(texts, is_valid)])
    interpreter.execute(last_command)

    def get_state():
        return get_state_bytes(debugger.sim), debugger.position, debugger.edits, debugger.last_stop

    before = get_state()
    actual = np.transpose([*debugger.history(texts).series.values()])
    np.testing.assert_array_equal(actual[:22], rows)
    by_epoch = np.transpose([*debugger.history(texts, "epoch").series.values()])
    np.testing.assert_array_equal(by_epoch, rows[6::7])
    with pytest.raises(InputError, match="h9"):
        debugger.history("o(h9)")
    assert get_state() == before
    assert debugger.undo() and debugger.beginning == (1, 1, 0)


def test_sparkline_scales_values_and_leaves_gaps():
    assert format_sparkline(np.array([0, 1, np.nan, 7, np.inf])) == "▁▂ █ "
    assert format_sparkline(np.full(777, 0.1)) == "▁" * 50


def collect_stops(debugger, move):
    positions = []
    while move().reason == "breakpoint":
        positions.append(tuple(debugger.position))
    return positions


@ENGINES
@pytest.mark.parametrize(
    ("command", "predicate"),
    [
        (
            "break backward if abs(delta) > 0.1",
            lambda sim, e: e.phase == "backward" and abs(e.delta) > 0.1,
        ),
        (
            "break h forward if z < -1.5",
            lambda sim, e: e.phase == "forward" and e.neuron != "y1" and e.z < -1.5,
        ),
        (
            "break if mean(o(h)) < -0.2",
            lambda sim, e: (
                not sim.position.event and sum(sim.network[f"h{k}"].o for k in "123") < -0.6
            ),
        ),
        (
            "break if test_accuracy >= 0.8 and epoch % 3 == 0",
            lambda sim, e: (
                sim.position[1:] == (1, 0)
                and len(sim.history) % 3 == 0
                and sim.evaluate("test").accuracy >= 0.8
            ),
        ),
        (
            "break if train_error < 0.6 and E > 0.03",
            lambda sim, e: (
                sim.position[1:] == (1, 0)
                and sim.history.error[-1] < 0.6
                and sim.events[5].error > 0.03
            ),
        ),
    ],
)
def test_condition_stops_where_stepping_finds_it(command, predicate, on_engine):
    sim, expected = make_simulation(), []
    while (start := sim.position).epoch <= 12:
        if predicate(sim, sim.step()):
            expected.append((*start[:2], start.event + 1))
    interpreter = Interpreter(debugger := Debugger(make_simulation()))
    interpreter.execute(command)
    assert expected and collect_stops(debugger, debugger.continue_) == expected
    debugger.goto(13, 1, 1)
    assert collect_stops(debugger, debugger.reverse_continue) == expected[::-1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("break if delta > 0", "needs a neuron"),
        ("break forward if delta > 0", "not known at"),
        ("break h1 if accuracy > 0", "end of an epoch"),
        ("watch accuracy", "end of an epoch"),
        ("break if rmse > 0", "use accuracy"),
        ("history E", "no sample has finished"),
        ("row 8", "the nearest is row 7"),
        ("row test 0", "the nearest is row test 1"),
        ("row 1, 2, 3", "2 inputs, got 3"),
        ("row 1, abc", "abc"),
        ("row 1, ?", "x2 is missing"),
        ("row 1, 2 -> 1, 0", "1 targets, got 2"),
        ("top-losses 0", "1 or more"),
        ("attribution h1", "not an output"),
    ],
)
def test_invalid_query_names_the_cause(line, message):
    with pytest.raises(InputError, match=message):
        Interpreter(Debugger(make_simulation())).execute(line)


def test_row_is_selected_until_the_next_move_and_changes_nothing():
    interpreter = Interpreter(debugger := Debugger(sim := make_simulation()))
    debugger.goto(3, 2, 4)
    before, sample_o = get_state_bytes(sim), debugger.print("o(h1)")
    expected = sim.observe(sim.data.test.inputs, sim.data.test.targets, ["h1"])
    interpreter.execute("row test 2")
    assert debugger.print("E") == expected.error[1]
    assert debugger.show("h1").delta == expected.delta[1, 0]
    for line in ("why h1", "explain h1"):
        assert f"{expected.delta[1, 0]:.6g}" in interpreter.execute(line)
    assert f"{expected.error[1]:.6g}" in interpreter.execute("explain")
    with pytest.raises(InputError, match="not trained on"):
        debugger.print("dw(x1, h1)")
    assert get_state_bytes(sim) == before
    debugger.set("w(x1, h1)", 0.5)
    assert debugger.print("o(h1)") == sim.forward(sim.data.test.inputs, ["h1"])[1, 0]
    debugger.step()
    assert debugger.print("o(h1)") == sample_o


def test_typed_row_needs_a_target_for_its_error():
    debugger = Debugger(sim := make_simulation())
    debugger.row("0.5, -2")
    assert (prediction := debugger.print("p(y1)")) == sim.predict([[0.5, -2]])[0, 0]
    with pytest.raises(InputError, match="needs a target"):
        debugger.print("E")
    debugger.row({"x2": -2, "x1": 0.5}, [1])
    assert debugger.print("E") == 0.5 * (1 - prediction) ** 2


@pytest.mark.parametrize("output_format", ["text", "table", "markdown", "latex", "json"])
@pytest.mark.parametrize("row", ["2", "0, 1"])
def test_trace_evaluates_a_row(row, output_format):
    result = run_cli("trace", "xor", "--epoch", "3", "--row", row, "--format", output_format)
    sim = neurosim.load("xor")
    sim.train(2)
    assert result.exit_code == 0
    assert f"{sim.predict([[0, 1]])[0, 0]:.6g}" in result.stdout
