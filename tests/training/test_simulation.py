import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neural_network import MLPRegressor

from neurosim import DivergenceError, InputError, Network, Neuron, Simulation, Uniform
from neurosim.training import History, Stop
from neurosim.training.random_streams import shuffle_rows
from tests.networks import get_state_bytes, make_linear_network, make_random_simulation

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("options", "sklearn_options", "tolerance"),
    [
        ({}, {"momentum": 0}, 1e-12),
        ({"momentum": 0.9}, {"momentum": 0.9, "nesterovs_momentum": False}, 1e-12),
        ({"l2": 0.1}, {"momentum": 0, "alpha": 0.4}, 1e-12),  # it divides alpha by the batch's size
        (
            {"optimizer": "adam"},
            {"solver": "adam", "epsilon": 1e-10},
            1e-6,
        ),  # its ε is in another term
    ],
)
def test_optimizers_agree_with_scikit_learn(options, sklearn_options, tolerance, engine):
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(12, 3)), rng.normal(size=(12, 2))
    settings = {
        "solver": "sgd",
        "alpha": 0,
        "batch_size": 4,
        "learning_rate_init": 0.01,
    } | sklearn_options
    reference = MLPRegressor(
        hidden_layer_sizes=[5], activation="tanh", shuffle=False, random_state=0, **settings
    )
    reference.partial_fit(inputs, targets)
    del reference._optimizer  # start both from these weights, without optimizer state
    net = Network.from_matrices(reference.coefs_, reference.intercepts_, ["tanh", "linear"])
    sim = Simulation(net, inputs, targets, rate=0.01, batch=4, average=True, **options)
    for _ in range(3):
        reference.partial_fit(inputs, targets)
    sim.train(3, engine)
    assert sim.predict(inputs) == pytest.approx(reference.predict(inputs), abs=tolerance)


def test_a_short_last_batch_is_averaged_over_its_real_size(engine):
    net = make_linear_network([("x", "y", 0)], ["y"])
    Simulation(net, [0, 0, 1], [0, 0, 1], rate=1, batch=2, average=True).train(1, engine)
    assert net["y"].weights["x"] == 1


def test_divergence_reports_position_and_keeps_last_finite_weights(engine):
    net = make_linear_network([("x", "y", 1)], ["y"])
    sim = Simulation(net, [10], [0], rate=1)
    with pytest.raises(DivergenceError, match="epoch 78, sample 1, at neuron y: E is inf"):
        sim.train(1000, engine)
    assert sim.position == (78, 1, 0)
    assert net["y"].weights["x"] == pytest.approx((-99.0) ** 77)


def test_a_hidden_step_runs_forward_but_is_not_trained(engine):
    net = Network.layered([2, 2, 1], "step")
    sim = Simulation(net, *XOR)
    assert set(sim.predict(XOR[0], engine).ravel()) <= {0, 1}
    with pytest.raises(InputError, match="the hidden neuron h2 is a step"):
        sim.train(1, engine)
    for name in ("h1", "h2"):
        for parameter in (*net.graph.pred[name].values(), net[name].threshold_parameter):
            parameter.frozen = True
    assert len(sim.train(1, engine)) == 1


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (XOR, {"rat": 1}, "unknown option 'rat'; did you mean 'rate'"),
        (XOR, {"rate": -1}, "rate: -1 must be at least 0"),
        (XOR, {"stop": {"patients": 1}}, "did you mean 'patience'"),
        (XOR, {"optimizer": "adam", "momentum": 0.5}, "adam does not use momentum"),
        (XOR, {"loss": "softmax"}, "needs linear outputs, but y1 is sigmoid"),
        (XOR, {"stop": {"monitor": "test"}}, "no test samples"),
        ((XOR[0], [0, 2, 2, 0]), {"loss": "cross_entropy"}, r"row 2 has \[2.0\]"),
        ((XOR[0], [0, 1]), {}, "inputs has 4 rows but targets has 2"),
        (([[1, 2, 3]], [0]), {}, "a number for each of x1, x2"),
        (([[1, np.nan]], [0]), {}, "nan in row 1, for x2"),
    ],
)
def test_invalid_arguments_raise_input_error(arguments, keywords, message):
    with pytest.raises(InputError, match=message):
        Simulation(Network.layered([2, 2, 1]), *arguments, **keywords)


def test_editing_one_neuron_keeps_initial_values_of_others():
    unedited, edited = Network.layered([2, 3, 1]), Network.layered([2, 3, 1])
    edited["h1"].weights["x1"] = 5
    edited.add_neuron("extra")
    edited.link("extra", "h1")
    for net in (unedited, edited):
        Simulation(net, seed=7)
    for name in ("h2", "h3", "y1"):
        assert unedited[name].weights == edited[name].weights
        assert unedited[name].threshold == edited[name].threshold


@pytest.mark.parametrize(
    ("init", "bound"),
    [("auto", 0.03**0.5), ("he", 0.06**0.5), ("xavier", 0.06**0.5), (Uniform(-2, 2), 2)],
)
def test_initial_weights_are_uniform_within_bounds(init, bound):
    net = Network.layered([100, 100])
    Simulation(net, init=init)
    counts, _ = np.histogram(net.to_matrices()[0][0], bins=10, range=(-bound, bound))
    assert counts.sum() == 10_000 and abs(counts - 1000).max() < 120


def test_an_epochs_order_depends_on_seed_and_epoch_alone():
    orders = shuffle_rows(3, range(1, 2401), 4)
    assert (shuffle_rows(3, range(7, 8), 4) == orders[6]).all()
    assert (shuffle_rows(4, range(1, 2401), 4) != orders).any()
    distinct, counts = np.unique(orders, axis=0, return_counts=True)
    assert (np.sort(distinct) == [0, 1, 2, 3]).all()
    assert len(counts) == 24 and abs(counts - 100).max() < 40


@given(st.lists(st.integers(0, 9), min_size=1, max_size=30), st.integers(1, 5), st.integers(0, 29))
def test_patience_counts_epochs_since_the_lowest_error(errors, patience, after):
    after %= len(errors)
    stalled_epochs = [
        k + 1 for k in range(after, len(errors)) if k - np.argmin(errors[: k + 1]) >= patience
    ]
    stop = History().concatenate(errors).find_early_stop(Stop(patience=patience), after)
    assert (stop and stop[0]) == (stalled_epochs[0] if stalled_epochs else None)


def test_early_stopping_is_independent_of_train_call_lengths(engine):
    uninterrupted, segmented = (
        Simulation(Network.layered([2, 4, 1]), *XOR, rate=2, stop={"error": 0.1}) for _ in "ab"
    )
    errors = uninterrupted.train(2000, engine).error
    assert errors[-1] < 0.1 <= errors[:-1].min()
    for _ in range(20):
        segmented.train(100, engine)
    assert get_state_bytes(segmented) == get_state_bytes(uninterrupted)
    assert segmented.stop_reason == "the summed error fell below 0.1"


def test_extending_history_twice_returns_independent_histories():
    start = History().concatenate([1.0])
    one, other = start.concatenate([2.0, 3.0]), start.concatenate([2.0, 4.0])
    assert (list(start.error), list(one.error), list(other.error)) == ([1], [1, 2, 3], [1, 2, 4])


@given(st.integers(0, 10**6), st.integers(1, 60), st.integers(0, 30))
def test_a_checkpoint_replays_events_and_edits(seed, before_edit, after_edit):
    sim = make_random_simulation(seed, rate=0.01)
    for _ in range(before_edit):
        sim.step()
    for *_, parameter in list(sim.network.graph.edges(data=True))[:2]:
        parameter.value, parameter.frozen = 0.25, not parameter.frozen
    for _ in range(after_edit):
        sim.step()
    checkpoint = sim.checkpoint()
    sim.advance(5)
    expected = get_state_bytes(sim)
    sim.restore(checkpoint)
    sim.observe(sim.data.train.inputs, sim.data.train.targets, sim.network.outputs)
    sim.advance(5)
    assert get_state_bytes(sim) == expected


def test_neurons_added_between_epochs_are_trained(engine):
    net = Network.layered([2, 1])
    sim = Simulation(net, *XOR, rate=0.5, momentum=0.5)
    assert sim.train(200, engine).error[-1] > 0.5
    for name in ("a", "b", "c"):
        net.add_neuron(name, "tanh")
        net.add_links([("x1", name), ("x2", name), (name, "y1")])
    assert sim.train(1500, engine).error[-1] < 0.01


def test_training_resumes_to_same_bytes_after_interrupt(engine, monkeypatch):
    interrupted, uninterrupted = (
        make_random_simulation(5, batch=2, momentum=0.5, optimizer="sgd") for _ in "ab"
    )
    last = interrupted.network.wiring.neurons[-1]
    interrupts = [KeyboardInterrupt]

    def reset_sample_state(neuron, reset_sample_state=Neuron.reset_sample_state):
        if neuron is last and interrupted.history and interrupts:
            raise interrupts.pop()
        reset_sample_state(neuron)

    monkeypatch.setattr(Neuron, "reset_sample_state", reset_sample_state)
    with pytest.raises(KeyboardInterrupt):
        interrupted.train(4, engine)
    assert interrupted.position.event == 0
    interrupted.train(5 - len(interrupted.history), engine)
    uninterrupted.train(5, engine)
    assert get_state_bytes(interrupted) == get_state_bytes(uninterrupted)


@pytest.mark.parametrize("options", [{}, {"batch": 3}, {"momentum": 0.5}, {"optimizer": "adam"}])
@pytest.mark.parametrize("rate", [1e3, 1e100, 1e308])
def test_bulk_training_reports_the_same_divergence_as_stepping(rate, options):
    bulk, stepped = (
        Simulation(Network.layered([2, 2, 1], "linear"), *XOR, rate=rate, **options) for _ in "ab"
    )
    while stepped.divergence is None and len(stepped.history) < 50:
        stepped.step()
    message = None
    try:
        bulk.train(50, "literal")
    except DivergenceError as error:
        message = str(error)
    assert message == (stepped.divergence and str(stepped.divergence))
    stepped.restart_sample()
    assert get_state_bytes(bulk) == get_state_bytes(stepped)


def test_journal_does_not_grow_without_a_debugger():
    sim = Simulation(Network.layered([2, 1]), *XOR)
    for value in range(30):
        sim.step()
        sim.network["y1"].threshold = value
    assert len(sim.runner.state.journal.entries) < sim.events_per_sample


def test_assigning_an_option_raises():
    sim = Simulation(Network.layered([1, 1]), [[1]], [[0]])
    with pytest.raises(AttributeError):
        sim.rate = 0.1
    with pytest.raises(InputError, match=r"sim.set_options\(rate=0.1\)"):
        sim.options.rate = 0.1


def test_observe_records_all_neurons_by_default():
    sim = Simulation(Network.layered([1, 2, 1]), [[1]], [[0]])
    recording = sim.observe([[1]], [[0]])
    sim.finish_sample()
    assert recording.delta[0, 1:].tolist() == [
        sim.network[name].delta for name in ("h1", "h2", "y1")
    ]
