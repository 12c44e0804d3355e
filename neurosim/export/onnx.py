"""Export a network as ONNX: input scaling, array operations for each block, output scaling."""

from collections.abc import Callable

import numpy as np
lazy from onnx import ModelProto

from neurosim.data import Encoding
from neurosim.export.blocks import Block, build_generations
from neurosim.export.onnx_activations import ONNX_ACTIVATIONS
from neurosim.export.onnx_graph import INPUT, OUTPUT, GraphBuilder
from neurosim.export.validation import validate_builtin
from neurosim.training import Simulation


def to_onnx(sim: Simulation, *, float32: bool = False) -> ModelProto:
    """Convert the current network to an ONNX model that computes `sim.predict`.

    Parameters
    ----------
    sim
        The simulation. It is not trained.
    float32
        Whether the model uses float32 instead of float64.

    Returns
    -------
    onnx.ModelProto
        A model for any number of rows, with a column for each input neuron in the table's units.

    Raises
    ------
    InputError
        If onnx is not installed, the network has custom code, or a value overflows float32.
    """
    sim.synchronize_structure()  # initializes the links that were added since the last step
    network, encoding = sim.network, sim.encoding
    validate_builtin(network, "ONNX")
    graph = GraphBuilder(np.float32 if float32 else np.float64)
    graph.register_neurons(
        _add_input_scaling(graph, encoding) if encoding else INPUT, range(len(network.inputs))
    )
    for blocks in build_generations(network):
        outputs = graph.concatenate([_add_block(graph, block) for block in blocks])
        graph.register_neurons(outputs, [k for block in blocks for k in block.targets])

    result = graph.gather_neurons([network.wiring.index_by_name[name] for name in network.outputs])
    if sim.loss.normalizes_outputs:
        result = graph.add_node("Softmax", result, axis=1)
    if encoding and not encoding.is_classification:
        result = graph.add_node("Mul", result, graph.add_constant(encoding.output_scale))
        result = graph.add_node("Add", result, graph.add_constant(encoding.output_offset))
    neuron_names = {INPUT: network.inputs, OUTPUT: network.outputs}
    return graph.build_model(
        result,
        {
            tensor_name: [network[n].label or n for n in names]
            for tensor_name, names in neuron_names.items()
        },
    )


def _add_input_scaling(graph: GraphBuilder, encoding: Encoding) -> str:
    """Add (x − offset) / scale. A NaN, or any value of a constant column, gets the fill value."""
    centered = graph.add_node("Sub", INPUT, graph.add_constant(encoding.input_offset))
    scaled = graph.add_node("Div", centered, graph.add_constant(encoding.input_scale))
    fills = np.hstack([column.encode(np.array([np.nan])) for column in encoding.inputs])
    filled = graph.add_constant(np.tile(fills, encoding.window))
    is_variable = graph.add_constant(np.isfinite(encoding.input_divisor), np.bool)
    is_used = graph.add_node("And", graph.add_node("Equal", INPUT, INPUT), is_variable)
    return graph.add_node("Where", is_used, scaled, filled)


def _add_block(graph: GraphBuilder, block: Block) -> str:
    """Add the nodes that compute the outputs of the neurons in `block`."""
    x, w = graph.gather_neurons(block.sources), graph.add_constant(block.weights)
    if block.sources.ndim == 1:
        net = graph.add_node("MatMul", x, w)
    else:
        net = ONNX_AGGREGATIONS[block.aggregation](graph, x, w)
    z = graph.add_node("Add", net, graph.add_constant(-block.thresholds))  # importers see a bias
    return ONNX_ACTIVATIONS[block.activation](graph, z)


def _add_sum(graph: GraphBuilder, x: str, w: str) -> str:
    """Add Σ w·x over the last axis. Only ReduceSum takes its axes as an input."""
    axes = graph.add_constant([2], np.int64)
    return graph.add_node("ReduceSum", graph.add_node("Mul", x, w), axes, keepdims=0)


def _add_distance(graph: GraphBuilder, x: str, w: str) -> str:
    difference = graph.add_node("Sub", x, w)
    return _add_sum(graph, difference, difference)


def _add_reduction(graph: GraphBuilder, op_type: str, x: str, w: str) -> str:
    return graph.add_node(op_type, graph.add_node("Mul", x, w), axes=[2], keepdims=0)


# Each function adds net, for inputs x of the shape (rows, neurons, links) and weights w.
ONNX_AGGREGATIONS: frozendict[str, Callable[[GraphBuilder, str, str], str]] = frozendict(
    sum=_add_sum,
    product=lambda graph, x, w: _add_reduction(graph, "ReduceProd", x, w),
    max=lambda graph, x, w: _add_reduction(graph, "ReduceMax", x, w),
    distance=_add_distance,
)
