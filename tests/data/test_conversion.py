import networkx as nx
import numpy as np
import pytest

from neurosim import Network, Simulation
from neurosim.errors import InputError

X = np.random.default_rng(0).normal(size=(40, 3))


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize(
    ("sklearn_name", "activation"), [("relu", "relu"), ("logistic", "sigmoid")]
)
def test_a_scikit_learn_classifier_gives_the_same_probabilities(sklearn_name, activation):
    from sklearn.neural_network import MLPClassifier

    mlp = MLPClassifier((5, 4), sklearn_name, max_iter=20, random_state=0).fit(X, X.argmax(axis=1))
    network = Network.from_matrices(mlp.coefs_, mlp.intercepts_, [activation, activation, "linear"])
    actual = Simulation(network, loss="softmax").predict(X)
    assert actual == pytest.approx(mlp.predict_proba(X), abs=1e-14)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_a_scikit_learn_regressor_gives_the_same_predictions():
    from sklearn.neural_network import MLPRegressor

    mlp = MLPRegressor(hidden_layer_sizes=3, activation="tanh", max_iter=20, random_state=0)
    mlp.fit(X, X[:, :2] ** 2)
    network = Network.from_matrices(mlp.coefs_, mlp.intercepts_, ["tanh", "linear"])
    assert Simulation(network).predict(X) == pytest.approx(mlp.predict(X), abs=1e-14)


def test_pytorch_matrices_give_the_same_outputs():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 3))
    weights, biases = zip(*((layer.weight, layer.bias) for layer in model[::2]))
    network = Network.from_matrices(weights, biases, ["tanh", "linear"], layout="out_in")
    inputs = np.random.default_rng(0).normal(size=(10, 4))
    expected = model.double()(torch.from_numpy(inputs)).detach().numpy()
    assert Simulation(network).predict(inputs) == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize("layout", ["in_out", "out_in"])
def test_matrices_round_trip(layout):
    weights = [X[:3], X[3:6]]
    network = Network.from_matrices(weights, [X[6], None], ["relu", "linear"], layout)
    matrices = network.to_matrices(layout)
    assert np.array_equal(matrices.weights, weights)
    assert np.array_equal(matrices.biases[0], X[6]) and matrices.biases[1] is None
    assert matrices.activations == ["relu", "linear"]
    assert network["h2"].weights["x1"] == (X[0, 1] if layout == "in_out" else X[1, 0])
    assert network["h2"].threshold == -X[6, 1]


def test_matrices_follow_the_order_of_the_outputs():
    network = Network.from_matrices([[[1, 2]]])
    network.set_outputs(["y2", "y1"])
    assert network.to_matrices().weights[0].tolist() == [[2, 1]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([X[:2], X[:2]],), r"weights\[0\] has 3 outputs, but weights\[1\] has 2 inputs"),
        (([X[:2]], [[1, 2]]), r"biases\[0\] has 2 values"),
        (([X[:2]], None, ["relu", "relu"]), "but 2 activations"),
        ((X[:2],), "a matrix for each layer"),
        (([[["a"]]],), "not an array of numbers"),
        (([[[np.nan]]],), "a weight is nan"),
        (([X[:2]], None, "relu", "sideways"), "unknown layout"),
        (([],), "empty"),
    ],
)
def test_invalid_matrices_are_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        Network.from_matrices(*arguments)


def test_to_matrices_rejects_a_network_that_is_not_layered():
    with pytest.raises(InputError, match="not drawn yet"):
        Network.layered([2, 1]).to_matrices()
    network = Network.from_matrices([X[:3], X[:3]])
    network["h2"].activation = "tanh"
    with pytest.raises(InputError, match="h1 and h2 differ in activation"):
        network.to_matrices()
    network["h2"].activation = "sigmoid"
    network.link("x1", "y1", 1.0)
    with pytest.raises(InputError, match="x1 -> y1 skips a layer"):
        network.to_matrices()


def test_to_matrices_rejects_an_aggregation_other_than_sum():
    network = Network.from_matrices([[[1.0]]])
    network["y1"].aggregation = "product"
    with pytest.raises(InputError, match="to_matrices needs the aggregation sum"):
        network.to_matrices()


@pytest.mark.filterwarnings("ignore:no .* is given")
def test_sources_and_sinks_become_inputs_and_outputs():
    graph = nx.DiGraph([(0, 2, {"w": 0.5}), (1, 2), (2, 3, {"w": -1})])
    graph.nodes[2].update(activation="tanh", bias=0.25)
    network = Network.from_networkx(graph, weight="w")
    assert (network.inputs, network.outputs) == (["0", "1"], ["3"])
    assert dict(network["2"].weights) == {"0": 0.5, "1": None}
    assert (network["2"].activation.name, network["2"].threshold) == ("tanh", -0.25)
    assert Network.from_networkx(graph, inputs=[1, 0], outputs=[3, 2]).outputs == ["3", "2"]


def test_a_network_round_trips_through_networkx():
    network = Network()
    network.add_input("x", label="length")
    network.add_output("a", "relu", threshold=False)
    network.add_output("b", threshold=0.5, frozen=True)
    network.link("x", "a", 2.0, share="k")
    network.link("a", "b", share="k")
    network.link("x", "b", -1.0, frozen=True)
    restored = Network.from_networkx(nx.DiGraph(network.graph))
    assert nx.utils.graphs_equal(nx.DiGraph(restored.graph), nx.DiGraph(network.graph))
    assert restored.parameter_count == 1


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (nx.path_graph(3), {}, "DiGraph"),
        (nx.DiGraph(["ab", "bc", "cb", "cd"]), {}, "loop"),
        (nx.DiGraph(["ab", "ba"]), {}, "loop"),
        (nx.MultiDiGraph(["ab", "ab"]), {}, "linked twice"),
        (nx.DiGraph([("in", "out")]), {"outputs": ["outt"]}, "did you mean 'out'"),
        (nx.DiGraph([("a", "b", {"size": 1})]), {"weight": "sise"}, "did you mean 'size'"),
        (nx.DiGraph([(1, "1")]), {}, "already a neuron"),
        (nx.DiGraph(), {}, "no inputs"),
    ],
)
def test_invalid_graphs_are_rejected(graph, options, message):
    with pytest.raises(InputError, match=message):
        Network.from_networkx(graph, **options)


def build_chain(edge_attributes=(), node_attributes=()):
    """Return x -> h -> y and x -> y, all linear and without biases: y = (2·3 + 5)·x."""
    graph = nx.DiGraph()
    graph.add_nodes_from("xhy", activation="linear", bias=False)
    graph.add_weighted_edges_from([("x", "h", 2), ("h", "y", 3), ("x", "y", 5)])
    graph.edges["h", "y"].update(edge_attributes)
    graph.nodes["h"].update(node_attributes)
    return graph


@pytest.mark.parametrize(
    ("edge_attributes", "node_attributes", "expected"),
    [
        ({"color": "red", "height": 2}, {"shape": "box", "aggregation": "sum"}, 11),
        ({"enabled": False}, {}, 5),
        ({"Enabled": "false"}, {}, 5),
        ({"enabled": np.False_}, {}, 5),
        ({}, {"enabled": 0}, 5),
        ({"weight": "1.5"}, {"bias": "1", "response": 1.0}, 9.5),
    ],
)
def test_attributes_are_applied(edge_attributes, node_attributes, expected):
    network = Network.from_networkx(build_chain(edge_attributes, node_attributes))
    assert Simulation(network).predict([[1]]).tolist() == [[expected]]


@pytest.mark.parametrize(
    ("edge_attributes", "node_attributes", "message"),
    [
        ({}, {"aggregation": "median"}, "node 'h': .*'median'"),
        ({}, {"response": 2}, "response=2 is not supported"),
        ({}, {"treshold": 2}, "rename it to 'threshold'"),
        ({}, {"theta": 2}, "rename it to 'threshold'"),
        ({}, {"role": "ouput"}, "role='ouput'"),
        ({"weight": None, "wieght": 2}, {}, "h -> y: unknown attribute 'wieght'"),
        ({"frozen": "maybe"}, {}, "not a boolean"),
        ({"delay": 1}, {}, "network.unroll"),
    ],
)
def test_unsupported_attributes_are_rejected(edge_attributes, node_attributes, message):
    with pytest.raises(InputError, match=message):
        Network.from_networkx(build_chain(edge_attributes, node_attributes))


def test_graphml_defaults_apply_to_from_networkx():
    graph = nx.DiGraph([("a", "y"), ("b", "y", {"weight": 2.0})])
    graph.nodes["b"].update(activation="linear", threshold=0.0)
    graph.graph["node_default"] = {"activation": "relu", "threshold": 0.5}
    graph.graph["edge_default"] = {"weight": 1.0}
    network = Network.from_networkx(nx.parse_graphml("".join(nx.generate_graphml(graph))))
    assert Simulation(network).predict([[3, 9]]).tolist() == [[20.5]]


def test_missing_biases_beside_given_weights_raise_a_warning():
    with pytest.warns(UserWarning, match="no bias is given for y.*bias=False"):
        Network.from_networkx(nx.DiGraph([("x", "y", {"weight": 2})]))


def test_pytorch_tensors_require_a_layout_where_both_fit():
    torch = pytest.importorskip("torch")
    layer = torch.nn.Linear(3, 3).double()
    with pytest.raises(InputError, match="layout='out_in'"):
        Network.from_matrices([layer.weight], [layer.bias])
    network = Network.from_matrices([layer.weight], [layer.bias], "linear", "out_in")
    expected = layer(torch.from_numpy(X)).detach().numpy()
    assert Simulation(network).predict(X) == pytest.approx(expected, abs=1e-14)
    assert len(Network.from_matrices([torch.ones(2, 3), torch.ones(3, 1)]).inputs) == 2
