"""Find in an ONNX graph what the format does not state: scores, parameters and activations."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import isclose, prod, sqrt

import onnx
from onnx import NodeProto, TensorProto

from neurosim.importers.layer_graph import Tensor
from neurosim.importers.onnx_file import FLOAT_TYPES

# By operator, the indices of the inputs that training changes.
_WEIGHT_INPUTS = frozendict(
    dict.fromkeys(("Gemm", "Conv", "MatMul"), (0, 1, 2))
    | dict.fromkeys(("RNN", "GRU", "LSTM"), (1, 2, 3, 7))
    | dict.fromkeys(
        ("PRelu", *(f"{x}Normalization" for x in ("Batch", "Layer", "Instance", "Group", "RMS"))),
        (1, 2),
    )
)
_LAYOUT_OPERATORS = (
    *("Identity", "Cast", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze"),
    *("Slice", "Split", "Gather", "Expand", "Tile"),
)


def index_producers(nodes: Iterable[NodeProto]) -> dict[str, NodeProto]:
    """Return the node that computes each tensor, by the tensor's name."""
    return {name: node for node in nodes for name in node.output if name}


def find_scores(graph: onnx.GraphProto) -> list[str]:
    """Return the floating-point outputs, with the input of a ZipMap in place of its result."""
    producers, names = index_producers(graph.node), []
    for output in graph.output:
        node = producers.get(output.name)
        while node and node.op_type == "Identity":
            node = producers.pop(node.input[0], None)
        if node and node.op_type == "ZipMap":
            names.append(node.input[0])
        elif output.type.tensor_type.elem_type in (TensorProto.UNDEFINED, *FLOAT_TYPES):
            names.append(output.name)
    return names


def select_ancestors(nodes: Sequence[NodeProto], outputs: Iterable[str]) -> list[NodeProto]:
    """Return the nodes that `outputs` depend on, each after the nodes that it reads."""
    producers = index_producers(nodes)
    selected: dict[int, NodeProto] = {}
    stack = [(name, False) for name in reversed(list(outputs))]
    visited = set()
    while stack:
        name, is_expanded = stack.pop()
        if is_expanded:
            selected.setdefault(id(producers[name]), producers[name])
        elif name in producers and name not in visited:
            visited.add(name)
            stack.append((name, True))
            stack += ((source, False) for source in reversed([*_list_reads(producers[name])]))
    return list(selected.values())


def _list_reads(node: NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner_node in attribute.g.node:
            yield from _list_reads(inner_node)


def find_weight_uses(
    nodes: Sequence[NodeProto], initializers: Mapping[str, TensorProto]
) -> set[tuple[str, str]]:
    """Return each (first output of a node, initializer) in which the initializer is a weight.

    It is one if it reaches, through changes of layout only, a weight input of a layer, a bias after
    a layer, or an Add, a Mul or a Concat. In the last three, a single number is a constant.
    """
    producers, uses = index_producers(nodes), set()
    stack: list[tuple[NodeProto, str, int]] = []  # a node, its input, and the least size
    for node in nodes:
        sources = {producers[name].op_type for name in node.input if name in producers}
        is_bias = node.op_type in ("Add", "Sub") and bool(sources & {"MatMul", "Conv", "Gemm"})
        if is_bias or node.op_type in ("Add", "Mul", "Concat"):
            stack += ((node, name, 1 if is_bias else 2) for name in node.input)
        indices = _WEIGHT_INPUTS.get(node.op_type, ())
        stack += ((node, name, 1) for k, name in enumerate(node.input) if k in indices)
    while stack:
        node, name, min_size = stack.pop()
        if (tensor := initializers.get(name)) is not None:
            if tensor.data_type in FLOAT_TYPES and prod(tensor.dims) >= min_size:
                uses.add((node.output[0], name))
        elif (source := producers.pop(name, None)) and source.op_type in _LAYOUT_OPERATORS:
            stack.append((source, source.input[0], min_size))
    return uses


def replace_activation_patterns(
    nodes: Sequence[NodeProto], get_constant: Callable[[str], Tensor | None]
) -> list[NodeProto]:
    """Replace the forms of GELU and softplus that use unsupported operators.

    GELU is the product of ½, x and 1 + erf(x / √2), in any order. PyTorch's softplus selects x
    itself above 20, where the difference is negligible.
    """
    producers = index_producers(nodes)

    def match_operand(name: str, operator: str, number: float) -> str | None:
        """Return x if `name` is `operator(x, number)`."""
        node = producers.get(name)
        if node and node.op_type == operator:
            for x, y in [node.input, node.input[::-1]][: 2 if operator in ("Add", "Mul") else 1]:
                value = get_constant(y)
                if value is not None and isclose(value.item(), number, rel_tol=1e-3):
                    return x
        return None

    def match_cdf(name: str) -> str | None:
        """Return x if `name` is 1 + erf(x / √2)."""
        erf = producers.get(match_operand(name, "Add", 1) or "")
        if not erf or erf.op_type != "Erf":
            return None
        argument = erf.input[0]
        return match_operand(argument, "Div", sqrt(2)) or match_operand(argument, "Mul", sqrt(0.5))

    def replace_softplus(node: NodeProto) -> NodeProto:
        condition, x, curve = node.input
        softplus = producers.get(curve)
        if softplus and softplus.op_type == "Div":  # by beta
            softplus = producers.get(softplus.input[0])
        if softplus and softplus.op_type == "Softplus":
            argument = softplus.input[0]
            is_of_x = x == argument or x in producers.get(argument, NodeProto()).input
            if is_of_x and match_operand(condition, "Greater", 20) == argument:
                return onnx.helper.make_node("Identity", [curve], node.output, node.name)
        return node

    def replace_gelu(node: NodeProto) -> NodeProto:
        inner = producers.get(match_operand(node.output[0], "Mul", 0.5) or "")
        pairs = [tuple(inner.input)] if inner and inner.op_type == "Mul" else []
        for a, b in node.input, node.input[::-1]:
            pairs.append((match_operand(a, "Mul", 0.5) or "", b))
        for a, b in pairs:
            for x, cdf in (a, b), (b, a):
                if match_cdf(cdf) == x:
                    return onnx.helper.make_node("Gelu", [x], node.output, node.name)
        return node

    replacers = {"Mul": replace_gelu, "Where": replace_softplus}
    return [replacers[x.op_type](x) if x.op_type in replacers else x for x in nodes]
