"""ONNX files as exporters write them, as scenarios, and damaged."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import erf, expit, softmax

import neurosim
from neurosim import InputError, Simulation, from_onnx

onnx = pytest.importorskip("onnx")
make_node, TensorProto = onnx.helper.make_node, onnx.TensorProto


def draw(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def make_model(nodes, shapes, initializers, opset=17, outputs="y", lists_initializers=False):
    arrays = {name: np.asarray(value) for name, value in initializers.items()}
    inputs = [onnx.helper.make_tensor_value_info(k, TensorProto.FLOAT, shapes[k]) for k in shapes]
    inputs += [onnx.ValueInfoProto(name=name) for name in arrays if lists_initializers]
    graph = onnx.helper.make_graph(
        nodes,
        "model",
        inputs,
        [onnx.helper.make_tensor_value_info(k, TensorProto.FLOAT, None) for k in outputs.split()],
        [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", opset)])


def make_dense(weight=None):
    node = make_node("Gemm", ["x", "fc.weight", "fc.bias"], ["y"], "/fc/Gemm", transB=1)
    weight = draw(3, 4) if weight is None else weight
    return make_model([node], {"x": ["batch", 4]}, {"fc.weight": weight, "fc.bias": draw(3)})


def predict(network, rows, **options):
    rows = np.reshape(rows, (len(rows), -1))
    return Simulation(network, **options).forward(rows, engine="literal")


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def test_keras_pattern_with_channels_last_and_shape_arithmetic():
    nodes = [
        make_node("Transpose", ["x"], ["nchw"], perm=[0, 3, 1, 2]),
        make_node("Conv", ["nchw", "kernel"], ["c"], "sequential/conv2d/BiasAdd"),
        make_node("Transpose", ["c"], ["nhwc"], perm=[0, 2, 3, 1]),
        make_node("Shape", ["nhwc"], ["shape"]),
        make_node("Cast", ["shape"], ["shape32"], to=TensorProto.INT32),
        make_node("Slice", ["shape32", "zero", "one"], ["batch"]),
        make_node("Concat", ["batch", "rest"], ["size32"], axis=0),
        make_node("Cast", ["size32"], ["size"], to=TensorProto.INT64),
        make_node("Reshape", ["nhwc", "size"], ["flat"]),
        make_node("MatMul", ["flat", "w"], ["m"], "sequential/dense/MatMul"),
        make_node("Add", ["m", "b"], ["z"], "sequential/dense/BiasAdd"),
        make_node("Sigmoid", ["z"], ["y"]),
    ]
    values = {"kernel": draw(3, 2, 1, 1), "w": draw(12, 1), "b": draw(1)}
    constants = {"zero": [0], "one": [1], "rest": np.int32([-1])}
    network = from_onnx(make_model(nodes, {"x": ["unk__6", 2, 2, 2]}, values | constants, 13))
    x = draw(5, 2, 2, 2)
    hidden = (x @ values["kernel"][..., 0, 0].T).reshape(5, -1)
    assert_close(predict(network, x), expit(hidden @ values["w"] + values["b"]))
    assert list(network.groups) == ["x", "sequential.conv2d", "sequential.dense"]
    assert network.parameter_count == 6 + 12 + 1


def test_cntk_pattern_at_opset_8():
    nodes = [
        make_node("Reshape", ["p", "matrix_shape"], ["w"]),
        make_node("Conv", ["x", "kernel"], ["c"], auto_pad="SAME_UPPER", kernel_shape=[1, 1]),
        make_node("Add", ["c", "b"], ["z"]),
        make_node("MaxPool", ["z"], ["m"], kernel_shape=[2, 2], strides=[2, 2], auto_pad="NOTSET"),
        make_node("Reshape", ["m", "row_shape"], ["row"]),
        make_node("MatMul", ["row", "w"], ["y"]),
    ]
    values = {"p": draw(2, 1, 1, 3), "kernel": draw(2, 1, 1, 1), "b": draw(2, 1, 1)}
    shapes = {"matrix_shape": [2, 3], "row_shape": [1, 2]}
    model = make_model(nodes, {"x": [1, 1, 2, 2]}, values | shapes, 8, lists_initializers=True)
    network, x = from_onnx(model), draw(4, 1, 2, 2)
    pooled = (x * values["kernel"][..., 0] + values["b"]).max((2, 3))
    assert_close(predict(network, x), pooled @ values["p"].reshape(2, 3))
    assert (len(network.inputs), network.parameter_count) == (4, 10)


def test_matlab_pattern_with_batch_norm_and_a_softmax_of_four_axes():
    nodes = [
        make_node("Sub", ["x", "mean"], ["centered"]),
        make_node("BatchNormalization", ["centered", "g", "b", "mu", "var"], ["n"], epsilon=0.5),
        make_node("Conv", ["n", "kernel"], ["z"], "fc"),
        make_node("Softmax", ["z"], ["y"]),
    ]
    names = {"g": draw(1), "b": draw(1), "mu": draw(1), "var": np.float32([3.5])}
    values = names | {"mean": draw(1, 1, 2, 2), "kernel": draw(3, 1, 2, 2)}
    model, x = make_model(nodes, {"x": ["N", 1, 2, 2]}, values, 9), draw(4, 1, 2, 2)
    normalized = (x - values["mean"] - values["mu"]) / 2 * values["g"] + values["b"]
    expected = softmax(normalized.reshape(4, 4) @ values["kernel"].reshape(3, 4).T, 1)
    assert_close(predict(from_onnx(model), x), expected)
    network = from_onnx(model, logits=True)
    assert_close(predict(network, x, loss="softmax"), expected)
    assert (network.outputs[0], network.parameter_count) == ("fc[0][0][0]", 2 + 12)


def test_several_inputs_and_outputs_are_concatenated():
    nodes = [make_node("Mul", ["a", "b"], ["y"]), make_node("Identity", ["b"], ["z"])]
    network = from_onnx(make_model(nodes, {"a": ["N", 2], "b": ["N", 1]}, {}, outputs="y z"))
    assert predict(network, [[2, 3, 5]]).tolist() == [[10, 15, 5]]


@pytest.mark.parametrize("order", ["x sum half", "x half sum", "half sum x"])
def test_gelu_written_with_erf(order):
    first, second, third = order.split()
    nodes = [
        make_node("Div", ["x", "root"], ["u"]),
        make_node("Erf", ["u"], ["erf"]),
        make_node("Add", ["erf", "one"], ["sum"]),
        make_node("Mul", [first, second], ["product"]),
        make_node("Mul", ["product", third], ["y"]),
    ]
    constants = {"root": np.float32(2**0.5), "one": np.float32(1), "half": np.float32(0.5)}
    network, x = from_onnx(make_model(nodes, {"x": ["N", 2]}, constants)), draw(3, 2)
    assert_close(predict(network, x), x * (1 + erf(x / 2**0.5)) / 2)


def test_softplus_with_a_threshold():
    nodes = [
        make_node("Softplus", ["x"], ["curve"]),
        make_node("Greater", ["x", "threshold"], ["is_large"]),
        make_node("Where", ["is_large", "x", "curve"], ["y"]),
    ]
    network = from_onnx(make_model(nodes, {"x": ["N", 2]}, {"threshold": np.float32(20)}))
    assert_close(predict(network, [[0, 30]]), [[np.log(2), 30]])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("kind", ["mlp", "logistic"])
def test_sklearn_classifier_keeps_only_its_scores(kind, class_count):
    skl2onnx = pytest.importorskip("skl2onnx")
    from sklearn import datasets, linear_model, neural_network, pipeline, preprocessing

    X, y = (a[: 50 * class_count] for a in datasets.load_iris(return_X_y=True))
    mlp = neural_network.MLPClassifier([4], max_iter=20, random_state=0)
    classifier = mlp if kind == "mlp" else linear_model.LogisticRegression()
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), classifier)
    model.fit(X, np.array(["a", "b", "c"])[y])
    network = from_onnx(skl2onnx.to_onnx(model, X[:1].astype(np.float32)))
    assert_close(predict(network, X[::10]), model.predict_proba(X[::10]))
    assert [network[name].label for name in network.outputs] == list("abc"[:class_count])


@pytest.mark.parametrize("loss", ["softmax", "cross_entropy"])
def test_model_file_as_a_scenario(loss, tmp_path):
    original = neurosim.load("iris", {"training.epochs": 5, "training.loss": loss})
    original.train()
    neurosim.export.write(original, tmp_path / "iris.onnx")
    sim = neurosim.load(tmp_path / "iris.onnx", {"data.file": "example:iris.csv"})
    rows = [[5.0, 3.0, 1.5, 0.2], [6.5, 3.0, 5.0, 2.0]]
    assert_close(sim.predict(rows), original.predict(rows))
    assert sim.options.loss == loss

    neurosim.save(sim, tmp_path / "saved.yaml")
    (tmp_path / "iris.onnx").unlink()
    loaded = neurosim.load(tmp_path / "saved.yaml")
    for simulation in sim, loaded:
        simulation.train(1)
    assert loaded.predict(rows).tolist() == sim.predict(rows).tolist()


def test_an_exported_model_keeps_its_biases_and_matches_columns_by_name(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["u", "v"])
    frame["c"] = np.where(frame.u > 0, "p", "q")
    original = neurosim.load(frame, {"training.l2": 0.0})
    neurosim.export.write(original, tmp_path / "m.onnx")
    frame[["v", "u", "c"]].to_csv(tmp_path / "reordered.csv", index=False)
    sim = neurosim.load(tmp_path / "m.onnx", {"data.file": str(tmp_path / "reordered.csv")})
    assert_close(sim.predict(frame[["v", "u"]]), original.predict(frame))
    assert sim.notes == []


def test_network_model_key(tmp_path):
    onnx.save(make_dense(), tmp_path / "m.onnx")
    path = tmp_path / "s.yaml"
    path.write_text(
        "network: {model: m.onnx}\ndata: {samples: [{input: [1, 0, 0, 0], target: [0, 0, 1]}]}"
    )
    assert_close(neurosim.load(path).predict([[1, 0, 0, 0]])[0], draw(3, 4)[:, 0] + draw(3))
    with pytest.raises(InputError, match="cannot be used with hidden"):
        neurosim.load(path, {"network.hidden": [3]})


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (make_node("Floor", ["x"], ["y"], "round_1"), r"round_1 \(Floor\).*not supported"),
        (make_node("Relu", ["x"], ["y"], "own", domain="custom"), r"own \(Relu\).*not supported"),
        (make_node("If", ["x"], ["y"], "branch"), r"branch \(If\): control flow"),
        (make_node("Gather", ["x", "x"], ["y"], "lookup"), "lookup.*index must be constant"),
        (make_node("Cast", ["x"], ["y"], "cast", to=TensorProto.INT64), "cast.*floating-point"),
        (make_node("Relu", ["absent"], ["y"], "relu"), "relu.*absent is undefined"),
        (make_node("Relu", ["y"], ["y"], "cycle"), "cycle.*y is undefined"),
        (make_node("Add", ["x"], ["y"], "add"), "add.*invalid node"),
    ],
)
def test_error_names_the_node(node, message):
    with pytest.raises(InputError, match=message):
        from_onnx(make_model([node], {"x": ["N", 2]}, {}))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_error_names_the_parameter(value):
    weight = draw(3, 4)
    weight[2, 1] = value
    with pytest.raises(InputError, match=rf"fc.weight\[2\]\[1\] is {value}"):
        from_onnx(make_dense(weight))


def test_variable_axis_needs_a_shape():
    model = make_model([make_node("Relu", ["x"], ["y"])], {"x": ["N", "time", 2]}, {})
    with pytest.raises(InputError, match=r"x has the variable shape \['N', 'time', 2\]"):
        from_onnx(model)
    assert len(from_onnx(model, shapes={"x": (1, 3, 2)}).inputs) == 6


def test_damaged_file_is_imported_or_refused(tmp_path):
    content, path = make_dense().SerializeToString(), tmp_path / "m.onnx"
    for length in range(0, len(content), 7):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=r"m\.onnx"):
            from_onnx(path)
    for index, mask in np.ndindex(len(content), 2):
        damaged = bytearray(content)
        damaged[index] ^= (0x01, 0x80)[mask]
        path.write_bytes(damaged)
        try:
            assert from_onnx(path).outputs
        except InputError as error:
            assert "m.onnx" in str(error)


def test_external_data_must_be_beside_the_model(tmp_path):
    (directory := tmp_path / "model").mkdir()
    path = directory / "m.onnx"
    onnx.save(make_dense(), path, save_as_external_data=True, location="w.bin", size_threshold=0)
    assert from_onnx(path).weight("x[1]", "fc[2]").value == draw(3, 4)[2, 1]

    (directory / "w.bin").rename(tmp_path / "w.bin")
    model = onnx.load(path, load_external_data=False)
    for location in "w.bin", "../w.bin", str(tmp_path / "w.bin"):
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(InputError, match=r"fc\.weight .* not beside the model"):
            from_onnx(path)


def test_large_model_is_refused_from_its_shapes():
    model = make_model([make_node("MatMul", ["x", "w"], ["y"])], {"x": ["N", 50_000]}, {})
    model.graph.initializer.append(TensorProto(name="w", dims=[50_000, 60_000], data_type=1))
    with pytest.raises(InputError, match="3,000,000,000 links, and the limit is 4,000,000"):
        from_onnx(model)


def test_difference_from_the_original_is_refused(monkeypatch):
    monkeypatch.setattr("neurosim.importers.operations.scale", lambda graph, x, factor: x[::-1])
    with pytest.raises(InputError, match=r"differs from the original.*fc\[0\]"):
        from_onnx(make_dense())
