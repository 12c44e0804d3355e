"""Export a network in the DOT language of Graphviz."""

from neurosim.core import Network, Neuron, Parameter
from neurosim.core.aggregations import SUM

MAX_LABELLED_LINKS = 100
SHAPES = {"input": "shape=box", "hidden": "shape=ellipse", "output": "peripheries=2"}
# Graphviz reads \N, \l and &lt; in a label as escape sequences.
ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def to_dot(network: Network) -> str:
    """Return `network` as a left-to-right DOT graph.

    Node IDs are generated, so that neuron names appear only in escaped labels.
    """
    wiring, is_labelled = network.wiring, network.link_count <= MAX_LABELLED_LINKS
    lines = ["digraph network {", "  rankdir=LR", "  edge [fontsize=10]"]
    for k, neuron in enumerate(wiring.neurons):
        lines.append(
            f'  n{k} [label="{_format_label(neuron)}", {SHAPES[network.get_role(neuron.name)]}]'
        )
    for k, neuron in enumerate(wiring.neurons):
        weights = network.graph.pred[neuron.name]
        for source in wiring.sort_names(weights):
            attributes = _format_edge_attributes(weights[source], is_labelled)
            lines.append(f"  n{wiring.index_by_name[source]} -> n{k} [{attributes}]")
    return "\n".join([*lines, "}", ""])


def _format_label(neuron: Neuron) -> str:
    lines = [neuron.name, neuron.label]
    if neuron.aggregation != SUM:
        lines.append(neuron.aggregation.name)
    if not neuron.is_input:
        lines.append(neuron.activation.name)
    if neuron.threshold_parameter is not None and neuron.threshold is not None:
        lines.append(f"θ = {neuron.threshold:.3g}")
    if neuron.dropout:
        lines.append(f"dropout {neuron.dropout:g}")
    if neuron.clamp is not None:
        lines.append(f"clamped to {neuron.clamp:.3g}")
    return "\\n".join(_escape_label(line) for line in lines if line)


def _format_edge_attributes(weight: Parameter, is_labelled: bool) -> str:
    attributes = ["style=dashed"] if weight.frozen else []
    if weight.value is not None:
        attributes.append(f'tooltip="{weight.value!r}"')  # DOT's own `weight` affects the layout
        if is_labelled:
            attributes.append(f'label="{weight.value:.3g}"')
    return ", ".join(attributes)


def _escape_label(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text).translate(ESCAPES)
