"""Edits of the structure and the options, and time travel across them."""

import pickle
import random

import numpy as np
import pytest

import neurosim
from neurosim import Debugger, InputError, Network, Simulation
from neurosim.debug import Interpreter
from tests.networks import get_state_bytes, make_mixed_simulation

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
OPTIONS = {
    "rate": [0.02, "0.03 / epoch"],
    "batch": [1, 2, "all"],
    "optimizer": ["sgd", "adam", "rmsprop"],
    "momentum": [0, 0.5],
    "l2": [0, 0.1],
    "seed": [1, 2],
    "shuffle": [False, True],
}


def create_debugger(**options):
    return Debugger(Simulation(Network.layered([2, 2, 1]), *XOR, **options))


def serialize_state(sim):
    """Return the structure, the options and every number of `sim` as text."""
    graph, clamps = sim.network.graph, [neuron.clamp for neuron in sim.network]
    structure = list(graph.nodes(data=True)), list(graph.edges(data=True)), clamps
    return repr((structure, sim.options, get_state_bytes(sim), sim.events))


class ReferenceRun:
    """A list of (position, method, arguments), replayed by stepping a new Simulation."""

    def __init__(self, seed):
        self.seed, self.edits, self.undo_stack = seed, [], []

    def record(self, position, edit):
        self.undo_stack.append((self.edits, position))
        self.edits = [entry for entry in self.edits if entry[0] <= position]
        if edit[0] != "weight":  # the sample restarts, and keeps its assignments
            position = position._replace(event=0)
            self.edits = [(min(entry[0], position), *entry[1:]) for entry in self.edits]
        self.edits.append((position, *edit))

    def replay(self, end):
        """Return the Simulation at `end`, and the position after each number of events."""
        sim, positions = make_mixed_simulation(self.seed, max_width=3), []
        while True:
            for position, method, arguments in self.edits:
                if position == sim.position:
                    apply_directly(sim, method, arguments)
            positions.append(sim.position)
            if sim.position >= end:
                return sim, positions
            sim.step("literal")


def apply_directly(sim, method, arguments):
    net, (first, *others) = sim.network, arguments
    match method:
        case "weight":
            net.weight(first, others[0]).value = others[1]
            return
        case "option":
            sim.set_options(**{first: others[0]})
        case "activation" | "aggregation" | "dropout" | "clamp":
            setattr(net[first], method, others[0])
        case "insert":
            net.add_neuron(first, "tanh")
            net.add_links([(others[0], first), (first, others[1])])
        case _:
            getattr(net, method)(*arguments)
    sim.synchronize_structure()
    sim.runner.clear_sample()


def apply_with_debugger(debugger, method, arguments):
    first, *others = arguments
    match method:
        case "weight":
            debugger.set(f"w({first}, {others[0]})", others[1])
        case "option":
            debugger.set(*arguments)
        case "activation" | "aggregation" | "dropout":
            debugger.set(f"{method}({first})", others[0])
        case "insert":
            with debugger.edit("insert a neuron"):
                debugger.add(first, "tanh")
                debugger.link(others[0], first)
                debugger.link(first, others[1])
        case _:
            getattr(debugger, method)(*arguments)


def choose_edit(rng, net):
    """Return a method and its arguments. Some are invalid, such as a link that closes a cycle."""
    name, other = rng.choices(list(net.neurons), k=2)
    link, option = rng.choice([*net.graph.edges] or [(name, other)]), rng.choice(list(OPTIONS))
    return rng.choice([
        ("weight", (*link, rng.uniform(-1, 1))),
        ("option", (option, rng.choice(OPTIONS[option]))),
        ("option", (option, rng.choice(OPTIONS[option]))),
        ("activation", (name, rng.choice(["relu", "tanh"]))),
        ("aggregation", (name, rng.choice(["sum", "max", "product"]))),
        ("dropout", (name, 0.4)),
        ("clamp", (name, 0.25)),
        ("insert", (f"new{rng.randrange(9)}", *link)),
        ("remove", (name,)),
        ("link", (name, other)),
        ("unlink", link),
    ])  # fmt: skip


def assert_saved_model_continues(sim, path, engine):
    neurosim.save(sim, path)
    results = []
    for run in (sim.copy(), neurosim.load(path)):
        run.advance(2 * sim.schedule.size, engine)
        values = np.array(run.network.parameters.values)[run.network.wiring.parameter_order]
        results.append((run.position, values.tobytes(), run.history.error.tobytes()))
    assert results[0] == results[1]


@pytest.mark.parametrize("seed", range(12))
def test_random_edits_moves_and_undo_equal_a_fresh_replay(seed, engine, on_engine, tmp_path):
    rng, reference = random.Random(seed), ReferenceRun(seed)
    sim = make_mixed_simulation(seed, max_width=3)
    debugger = Debugger(sim, memory=rng.choice([0, 3000, 2**20]))
    for _ in range(30):
        position, count = sim.position, rng.choice([1, 3, 20, 70])
        match rng.choice(["edit", "edit", "edit", "step", "step", "reverse", "goto", "undo"]):
            case "edit":
                edit, before = choose_edit(rng, sim.network), serialize_state(sim)
                try:
                    apply_with_debugger(debugger, *edit)
                    reference.record(position, edit)
                except InputError:
                    assert serialize_state(sim) == before
            case "step":
                debugger.step(count)
                assert reference.replay(sim.position)[1][-1 - count] == position
            case "reverse":
                debugger.reverse_step(count)
                assert reference.replay(position)[1][-1 - count :][0] == sim.position
            case "goto":
                debugger.goto(rng.randint(1, 4), rng.randint(1, sim.schedule.size))
            case "undo" if reference.undo_stack:
                debugger.undo()
                reference.edits, position = reference.undo_stack.pop()
                assert sim.position == position
        expected, _ = reference.replay(sim.position)
        if not sim.events:
            expected.runner.clear_sample()
        assert serialize_state(sim) == serialize_state(expected)
        assert [edit.position for edit in debugger.edits] == [edit[0] for edit in reference.edits]
        if rng.random() < 0.15:
            assert_saved_model_continues(sim, tmp_path / "model.json", engine)


def test_time_travel_with_dropout_and_a_rate_schedule_equals_plain_training(on_engine):
    sim = Simulation(Network.layered([2, 6, 1]), *XOR, rate="0.5 * 0.5 ** (epoch // 3)")
    for name in ("x1", "h1", "h2"):
        sim.network[name].dropout = 0.3
    initial, debugger = sim.copy(), Debugger(sim)
    for epoch in (12, 3, 9, 2, 7):
        debugger.goto(epoch)
        (expected := initial.copy()).train(epoch - 1, "literal")
        assert sim.network.parameters.values == expected.network.parameters.values


def test_undo_restores_the_discarded_future():
    debugger = create_debugger(epochs=9)
    debugger.goto(5)
    debugger.remove("h2")
    debugger.continue_()
    expected = serialize_state(debugger.sim)
    debugger.goto(2, 2, 4)
    debugger.set("rate", 0.1)
    assert (len(debugger.error_history), debugger.edits) == (
        1,
        [((2, 2, 0), "set rate = 0.1", True)],
    )
    assert (debugger.undo(), debugger.position) == ("set rate = 0.1", (2, 2, 4))
    assert (len(debugger.error_history), debugger.edits) == (9, [((5, 1, 0), "remove h2", False)])
    debugger.continue_()
    assert serialize_state(debugger.sim) == expected


def test_changes_from_python_are_edits():
    debugger = create_debugger()
    debugger.step(15)
    debugger.sim.network["h1"].threshold = 7
    debugger.step()
    debugger.sim.network.remove("h2")
    debugger.sim.predict([[0, 1]])
    assert [(edit.position, edit.description[:18]) for edit in debugger.edits] == [
        ((1, 2, 0), "set theta(h1) = 7"),
        ((1, 2, 0), "change the network"),
    ]
    debugger.undo()
    assert ("h2" in debugger.sim.network, debugger.position) == (True, (1, 2, 5))


def test_breakpoints_apply_on_both_sides_of_an_edit(on_engine):
    debugger = create_debugger(epochs=9)
    interpreter = Interpreter(debugger)
    debugger.goto(5)
    with debugger.edit("replace h2") as net:
        net.remove("h2")
        net.add_neuron("g")
    debugger.break_("g", "forward", "epoch == 7 and sample == 1")
    debugger.display("o(g)")
    debugger.goto(1)
    debugger.break_(condition="o(h2) > 0 and epoch >= 4 and sample == 4")
    for command, position in [("c", (4, 4, 11)), ("c", (7, 1, 2)), ("rc", (4, 4, 11))]:
        assert interpreter.execute(command).startswith("Breakpoint")
        assert debugger.position == position
    assert debugger.continue_().hits and debugger.continue_().reason == "finished"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("link y1 h1", "loop, h1 -> y1 -> h1"),
        ("link x1 h1", "linked twice"),
        ("link x1 y1 = 1e999", "finite|too large"),
        ("remove y1", "the only output"),
        ("remove h9", "no neuron 'h9'"),
        ("unlink h1 h2", "no link h1 -> h2"),
        ("add h1", "already a neuron"),
        ("add g rleu", "relu"),
        ("set activation(x1) = relu", "is an input"),
        ("set aggregation(h1) = median", "median"),
        ("set dropout(y1) = 0.5", "output y1 has dropout"),
        ("set rate = -1", "rate"),
        ("set rate = 1 - epoch", "in epoch 2"),
        ("set lr = 0.1", "rate"),
        ("set loss = softmax", "needs linear outputs"),
        ("set stop.monitor = test", "no test samples"),
        ("clamp h1 = delta(h1)", "delta"),
        ("unclamp h9", "no neuron"),
    ],
)
def test_an_invalid_edit_changes_nothing(line, message):
    debugger = create_debugger()
    debugger.goto(4)
    debugger.unlink("x2", "h2")
    debugger.goto(2, 2, 3)
    before = serialize_state(debugger.sim), debugger.edits, len(debugger.error_history)
    with pytest.raises(InputError, match=message):
        Interpreter(debugger).execute(line)
    assert (serialize_state(debugger.sim), debugger.edits, len(debugger.error_history)) == before


def test_a_failed_transaction_reverts_all_its_edits():
    debugger = create_debugger()
    debugger.step(14)
    before = serialize_state(debugger.sim)
    with pytest.raises(InputError, match="cannot move"), debugger.edit("add g"):
        debugger.add("g")
        debugger.set("theta(g)", "w(x1, h1)")
        debugger.step()
    assert (serialize_state(debugger.sim), debugger.edits) == (before, [])


def test_removal_trains_like_a_network_built_without_the_neuron(engine):
    net = Network.layered([2, 3, 1])
    sim = Simulation(net, *XOR, optimizer="adam", rate=0.1, l2=0.01)
    checkpoint, before = sim.checkpoint(), serialize_state(sim)
    sim.step()
    assert net.remove("h2") == [("x1", "h2"), ("x2", "h2"), ("h2", "y1")]
    net.unlink("x1", "h1")
    expected = Simulation(Network.from_networkx(net.graph), *XOR, **dict(sim.options))
    unpickled = pickle.loads(pickle.dumps(sim))
    errors = [run.train(20, engine).error.tolist() for run in (sim, expected, unpickled)]
    assert errors[0] == errors[1] == errors[2]
    assert (net.parameter_count, net.groups["h"].names) == (8, ("h1", "h3"))
    sim.restore(checkpoint)
    assert serialize_state(sim) == before


def test_a_shared_weight_is_removed_with_its_last_link():
    net = Network.layered([2, 1])
    net.add_neuron("h", threshold=False)
    net.add_links([("x1", "h", 0.5, False, "k"), ("x2", "h", 0.5, False, "k")])
    net.unlink("x1", "h")
    assert (net["h"].weights["x2"], net.parameter_count) == (0.5, 4)
    net.unlink("x2", "h")
    assert (net.parameters.shares, net.parameter_count) == ({}, 3)


def test_removing_an_input_drops_its_column_unless_it_is_from_a_table():
    debugger = create_debugger()
    debugger.remove("x1")
    assert debugger.sim.data.train.inputs.tolist() == [[0], [1], [0], [1]]
    debugger.undo()
    assert debugger.sim.data.train.inputs.tolist() == XOR[0]
    debugger = Debugger(sim := neurosim.load("iris"))
    with pytest.raises(InputError, match="encodes a column"):
        debugger.remove(sim.network.inputs[0])
    assert len(sim.network.inputs) == 4


def test_an_edit_from_the_progress_callback_is_replayed(on_engine):
    def remove_neuron(sim):
        if len(sim.history) >= 3 and "h2" in sim.network:
            sim.network.remove("h2")

    debugger = create_debugger(epochs=9)
    debugger.progress = remove_neuron
    debugger.continue_()
    debugger.progress, expected = None, serialize_state(debugger.sim)
    debugger.goto(1)
    assert "h2" in debugger.sim.network
    debugger.continue_()
    assert serialize_state(debugger.sim) == expected


def test_time_travel_restores_a_removed_subclass_neuron():
    class CountingNeuron(neurosim.Neuron):
        call_count = 0

        def activate(self, z):
            self.call_count += 1
            return super().activate(z)

    net = Network.layered([2, 2, 1]).copy(neuron_class=CountingNeuron)
    debugger = Debugger(Simulation(net, *XOR))
    debugger.goto(3, 1, 4)
    debugger.remove("h2")
    debugger.goto(5)
    assert net["h1"].call_count == 16
    debugger.goto(2)
    assert (net["h1"].call_count, net["h2"].call_count) == (4, 4)


def test_show_lists_the_edited_settings():
    interpreter = Interpreter(create_debugger())
    for line in ("set aggregation(h) = max", "set dropout(h1) = 0.2", "clamp h1 = 1 / 2"):
        interpreter.execute(line)
    first_line = interpreter.execute("show h1").splitlines()[0]
    assert first_line == "h1: hidden, max, sigmoid, dropout 0.2, clamped to 0.5"
