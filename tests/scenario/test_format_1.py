"""Models that users have saved. Every later version must open them, so never rewrite fixtures/.

The pinned numbers are those of the runs that saved them, which went on without a break.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import neurosim

FIXTURES = Path(__file__).with_name("fixtures")
PINNED = json.loads((FIXTURES / "pinned.json").read_text("utf-8"))


def assert_close(actual, pinned):
    np.testing.assert_allclose(actual, pinned, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("name", PINNED)
def test_a_format_1_model_loads_and_reproduces_its_predictions(name):
    sim, pinned = neurosim.load(FIXTURES / name), PINNED[name]
    net = sim.network
    actual = {
        "position": list(sim.position),
        "parameters": net.parameter_count,
        "links": net.link_count,
        "shares": len(net.parameters.shares),
        "groups": {key: list(g.shape or [len(g.names)]) for key, g in net.groups.items()},
        "labels": {neuron.name: neuron.label for neuron in net if neuron.label},
    }
    assert actual == {key: pinned[key] for key in actual}
    assert_close(sim.predict(pinned["rows"]), pinned["predictions"])


@pytest.mark.parametrize("engine", ["literal", "compiled"])
@pytest.mark.parametrize("name", PINNED)
def test_a_format_1_model_resumes_like_an_uninterrupted_run(name, engine):
    sim, pinned = neurosim.load(FIXTURES / name), PINNED[name]
    history = sim.train(3, engine)
    assert_close(history.error, pinned["error"])
    if pinned["test_error"]:
        assert_close(history.test_error, pinned["test_error"])
    assert_close(sim.predict(pinned["rows"]), pinned["later_predictions"])


def test_a_downsampled_history_expands_to_one_entry_per_epoch():
    sim = neurosim.load(FIXTURES / "thinned.yaml", {"training.epochs": 1})
    assert sim.history.error.tolist() == [0.5, 0.5, 0.25, 0.25, 0.2]
    assert sim.train().error[5:].tolist() == [0.5 * (1 - 0.5) ** 2]
