"""The ONNX form of each built-in activation: a function that adds the nodes of f(z) to a graph."""

from collections.abc import Callable

import numpy as np

from neurosim.core.activations import LEAK, SQRT_HALF
from neurosim.export.onnx_graph import GraphBuilder


def _add_softplus(graph: GraphBuilder, z: str) -> str:
    """Add relu(z) + ln(1 + e^−|z|), which cannot overflow."""
    power = graph.add_node("Exp", graph.add_node("Neg", graph.add_node("Abs", z)))
    logarithm = graph.add_node("Log", _add_with_constant(graph, "Add", power, 1.0))
    return graph.add_node("Add", graph.add_node("Relu", z), logarithm)


def _add_elu(graph: GraphBuilder, z: str) -> str:
    """Add relu(z) + (e^min(z, 0) − 1), which cannot overflow."""
    power = graph.add_node("Exp", _add_with_constant(graph, "Min", z, 0.0))
    negative_part = _add_with_constant(graph, "Sub", power, 1.0)
    return graph.add_node("Add", graph.add_node("Relu", z), negative_part)


def _add_gelu(graph: GraphBuilder, z: str) -> str:
    """Add relu(z) − ½·a·(1 − erf(a/√2)) with a = |z|. The second term is below 1e-16 at a = 8.5."""
    a = _add_with_constant(graph, "Min", graph.add_node("Abs", z), 8.5)
    erf = _add_erf(graph, _add_with_constant(graph, "Mul", a, SQRT_HALF))
    tail = _add_with_constant(graph, "Mul", _add_with_constant(graph, "Sub", erf, 1.0), 0.5)
    return graph.add_node("Add", graph.add_node("Relu", z), graph.add_node("Mul", a, tail))


def _add_erf(graph: GraphBuilder, x: str) -> str:
    """Add erf(x) for |x| ≤ 6.

    Runtimes compute Erf in float32. For float64, the trapezoidal rule with the step π/12 gives
    (2/π)·∫ e^(−t²)·sin(2·x·t)/t dt over t > 0 to 1e-15.
    """
    if graph.dtype == np.float32:
        return graph.add_node("Erf", x)
    t = np.pi / 12 * np.arange(1, 25)
    column = graph.add_node("Unsqueeze", x, graph.add_constant([2], np.int64))
    sines = graph.add_node("Sin", graph.add_node("Mul", column, graph.add_constant(2 * t)))
    terms = graph.add_node("MatMul", sines, graph.add_constant(np.exp(-t * t) / t))
    return _add_with_constant(graph, "Div", graph.add_node("Add", x, terms), 6.0)


def _add_step(graph: GraphBuilder, comparison: str, z: str) -> str:
    is_active = _add_with_constant(graph, comparison, z, 0.0)
    return graph.add_node("Cast", is_active, to=graph.element_type)


def _add_with_constant(graph: GraphBuilder, op_type: str, tensor: str, constant: float) -> str:
    return graph.add_node(op_type, tensor, graph.add_constant(constant))


# ONNX has LeakyRelu, Softplus and Elu, but runtimes implement them only for float32.
ONNX_ACTIVATIONS: frozendict[str, Callable[[GraphBuilder, str], str]] = frozendict(
    sigmoid=lambda graph, z: graph.add_node("Sigmoid", z),
    tanh=lambda graph, z: graph.add_node("Tanh", z),
    bipolar_sigmoid=lambda graph, z: graph.add_node(
        "Tanh", _add_with_constant(graph, "Mul", z, 0.5)
    ),
    relu=lambda graph, z: graph.add_node("Relu", z),
    leaky_relu=lambda graph, z: graph.add_node("Max", z, _add_with_constant(graph, "Mul", z, LEAK)),
    softplus=_add_softplus,
    linear=lambda graph, z: z,
    step=lambda graph, z: _add_step(graph, "Greater", z),
    step_ge=lambda graph, z: _add_step(graph, "GreaterOrEqual", z),
    elu=_add_elu,
    gelu=_add_gelu,
    silu=lambda graph, z: graph.add_node("Mul", z, graph.add_node("Sigmoid", z)),
    exp=lambda graph, z: graph.add_node("Exp", z),
    log=lambda graph, z: graph.add_node("Log", z),
    square=lambda graph, z: graph.add_node("Mul", z, z),
    reciprocal=lambda graph, z: graph.add_node("Reciprocal", z),
    sqrt=lambda graph, z: graph.add_node("Sqrt", z),
    sin=lambda graph, z: graph.add_node("Sin", z),
    abs=lambda graph, z: graph.add_node("Abs", z),
    gaussian=lambda graph, z: graph.add_node(
        "Exp", graph.add_node("Neg", graph.add_node("Mul", z, z))
    ),
)
