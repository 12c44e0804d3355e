"""ONNX's own test cases of the supported operators match or are refused."""

import warnings
from importlib import import_module
from pkgutil import iter_modules

import numpy as np
import pytest

from neurosim import InputError, Simulation
from neurosim.importers import from_onnx

onnx = pytest.importorskip("onnx")
node_cases = pytest.importorskip("onnx.backend.test.case.node")

from neurosim.importers.onnx_operators import OPERATORS  # noqa: E402

MAX_INPUT_SIZE = 200  # larger cases are slow and test nothing else


def collect_cases(max_input_size):
    """Return the cases of one supported node whose first input and output are floats."""
    module_names = {name.lower() for name in OPERATORS} | {"batchnorm", "instancenorm"}
    with warnings.catch_warnings(action="ignore"):
        for module in iter_modules(node_cases.__path__):
            if module.name.replace("_", "") in module_names:
                import_module(f"{node_cases.__name__}.{module.name}")
    return [
        case
        for case in node_cases._NodeTestCases
        if len(nodes := case.model.graph.node) == 1
        and nodes[0].op_type in OPERATORS
        and all(is_float(arrays[0]) for arrays in case.data_sets[0])
        and 0 < case.data_sets[0][0][0].size <= max_input_size
    ]


def is_float(array):
    return isinstance(array, np.ndarray | np.generic) and array.dtype in ("f2", "f4", "f8")


def run_case(case):
    """Return "match", or else the refusal. Inputs other than the first become initializers."""
    model, (inputs, outputs) = onnx.ModelProto(), case.data_sets[0]
    model.CopyFrom(case.model)
    for info, array in list(zip(model.graph.input, inputs))[1:]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), info.name))
    try:
        network = from_onnx(model)
    except InputError as error:
        return str(error)
    expected = np.concatenate([x for x in outputs if is_float(x)], None)
    if not np.isfinite(inputs[0]).all():
        return "a sample must be finite"
    actual = Simulation(network).forward([inputs[0].ravel()], engine="literal")[0]
    tolerance = 1e-2 if expected.dtype == "f2" else 1e-4
    np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=case.name)
    return "match"


def test_cases_match_or_are_refused():
    results = [run_case(case) for case in collect_cases(MAX_INPUT_SIZE)]
    assert len(results) > 300
    assert results.count("match") >= 0.8 * len(results)
    assert not [result for result in results if "invalid node" in result]
