"""`stop.patience` restores the weights of the best epoch, and the epoch limit."""

import json

import numpy as np
import pytest

import neurosim
from neurosim import InputError, Network, Simulation

EARLY_STOPPING = {"training.stop.patience": 100, "training.stop.monitor": "test"}


def get_weight_bytes(sim):
    return np.array(sim.network.parameters.values)[sim.network.wiring.parameter_order].tobytes()


def train_overfitting_model(epochs):
    sim = neurosim.load("overfit")
    sim.train(epochs)
    return sim


def test_patience_restores_weights_of_lowest_test_error(engine):
    sim = neurosim.load("overfit", EARLY_STOPPING)
    history = sim.train(engine=engine)
    assert (len(history), sim.restored_epoch) == (109, 9)
    assert get_weight_bytes(sim) == get_weight_bytes(train_overfitting_model(9))
    residuals = sim.predict(sim.data.test.inputs) - sim.data.test.targets
    assert (residuals**2).sum() / 2 == pytest.approx(0.078, abs=5e-4)


def test_restore_best_false_keeps_last_weights():
    sim = neurosim.load("overfit", EARLY_STOPPING | {"training.stop.restore_best": False})
    sim.train()
    assert sim.restored_epoch is None
    assert get_weight_bytes(sim) == get_weight_bytes(train_overfitting_model(109))


@pytest.mark.parametrize("sample_count", [40, 81, 500, 981])
def test_best_weights_survive_saving(sample_count, tmp_path):
    sim = neurosim.load("overfit", EARLY_STOPPING)
    sim.advance(min(sample_count, 980))
    if sample_count > 980:
        sim.train()
    neurosim.save(sim, tmp_path / "model.yaml")
    resumed = neurosim.load(tmp_path / "model.yaml")
    resumed.train()
    assert (len(resumed.history), resumed.restored_epoch) == (109, 9)
    assert get_weight_bytes(resumed) == get_weight_bytes(train_overfitting_model(9))


def test_model_saved_without_restore_best_keeps_last_weights(tmp_path):
    path = tmp_path / "model.json"
    neurosim.save(neurosim.load("overfit", EARLY_STOPPING), path)
    document = json.loads(path.read_text())
    del document["training"]["stop"]["restore_best"]
    path.write_text(json.dumps(document))
    sim = neurosim.load(path)
    sim.train()
    assert get_weight_bytes(sim) == get_weight_bytes(train_overfitting_model(109))


@pytest.mark.parametrize("seed", range(8))
def test_restored_weights_equal_run_of_best_length(seed, engine):
    random = np.random.default_rng(seed)
    inputs, targets = random.normal(size=(2, 12, 2))
    options = {"rate": 0.2, "shuffle": True, "seed": seed, "test": (inputs[8:], targets[8:])}
    stop = {"patience": 2 + seed, "monitor": ("train", "test")[seed % 2]}
    sim, expected = (
        Simulation(Network.layered([2, 3, 2], "tanh"), inputs[:8], targets[:8], **options, stop=s)
        for s in (stop, {})
    )
    history = sim.train(5000, engine)
    best_epoch = np.argmin(history.test_error if seed % 2 else history.error) + 1
    expected.train(best_epoch, engine)
    assert sim.restored_epoch == best_epoch == len(history) - stop["patience"]
    assert get_weight_bytes(sim) == get_weight_bytes(expected)


@pytest.mark.parametrize("epochs", [100_000_001, 10**10, 10**30])
def test_epochs_over_limit_are_refused_before_training(epochs):
    sim = neurosim.load("xor")
    for call in (
        lambda: neurosim.load("xor", {"training.epochs": epochs}),
        lambda: Simulation(Network.layered([1, 1]), [0], [1], epochs=epochs),
        lambda: sim.train(epochs),
        lambda: sim.advance(4 * epochs),
    ):
        with pytest.raises(InputError, match="exceed the limit of 100,000,000"):
            call()
    assert not sim.history


def test_epoch_limit_counts_epochs_of_saved_model(tmp_path):
    neurosim.save(train_overfitting_model(2), tmp_path / "model.yaml")
    with pytest.raises(InputError, match="100,000,001 epochs in total"):
        neurosim.load(tmp_path / "model.yaml", {"training.epochs": 99_999_999})
