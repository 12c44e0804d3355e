"""Overrides of neurons and links, and the notes on values that are drawn."""

import pytest

import neurosim

NETWORK = """
    network:
      inputs: [x]
      neurons: {h: {activation: tanh, threshold: 0.5}, y: {bias: false}}
      outputs: [y]
      unroll: 2
      links: %s
"""
MAPPED_LINKS = "{x -> h: 1, h -> y: {value: 2, delay: 1}}"
LISTED_LINKS = "[{from: x, to: h, value: 1}, {from: h, to: y, value: 2, delay: 1}]"


@pytest.mark.parametrize("links", [MAPPED_LINKS, LISTED_LINKS])
@pytest.mark.parametrize("value", [0, {"value": 0, "frozen": True}])
def test_an_overridden_link_keeps_its_delay_and_the_other_links(load_text, links, value):
    overrides = {"network.links.h -> y": value, "network.links.x -> y": 3}
    network = load_text(NETWORK % links, overrides).network
    assert network["y@2"].weights == {"h@1": 0, "x@2": 3}
    assert network["h@2"].weights == {"x@2": 1}


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("h", {"activation": "relu"}, ("relu", 0.5, False)),
        ("h.bias", 2, ("tanh", -2, False)),
        ("h.threshold.frozen", True, ("tanh", 0.5, True)),
        ("h.bias.frozen", True, ("tanh", 0.5, True)),
    ],
)
def test_an_overridden_neuron_keeps_its_other_fields(load_text, key, value, expected):
    neuron = load_text(NETWORK % MAPPED_LINKS, {f"network.neurons.{key}": value}).network["h@1"]
    assert (neuron.activation.name, neuron.threshold, neuron.threshold_parameter.frozen) == expected


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("neurons.h2", "delete it and its links"),
        ("neurons.h2.threshold", "trained model"),
        ("neurons.h2.activation", "trained model"),
        ("links.i1 -> h1", "trained model"),
    ],
)
def test_null_does_not_reset_a_value_of_a_saved_model(key, message):
    neurosim.save(neurosim.load("mazur"), "model.yaml")
    with pytest.raises(neurosim.InputError, match=message):
        neurosim.load("model.yaml", {f"network.{key}": None})


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("weights: [[1, 2], [3, 4]]", "no bias is given for h1, h2, y1"),
        ("weights: [[1, 2], [3, 4]]", "`biases: false`"),
        ("weights: [[1, 2], null], biases: false", "2 links (h1 -> y1, h2 -> y1)"),
    ],
)
def test_the_first_note_names_the_values_drawn_beside_given_weights(load_text, keys, expected):
    assert expected in load_text(f"network: {{layers: [1, 2, 1], {keys}}}").origin.notes[0]


@pytest.mark.parametrize("keys", ["", "weights: [[1, 2], [3, 4]], biases: false"])
def test_there_is_no_note_if_all_or_no_values_are_drawn(load_text, keys):
    assert load_text(f"network: {{layers: [1, 2, 1], {keys}}}").origin.notes == []


def test_biases_false_applies_to_neurons_without_their_own(load_text):
    keys = "inputs: [x], neurons: {h: , y: {bias: 2}}, outputs: [y], links: {x -> h: 3, h -> y: 5}"
    sim = load_text(f"network: {{{keys}, activation: linear, biases: false}}")
    assert sim.predict([[1]]).tolist() == [[17]] and sim.origin.notes == []
