"""The network of `network.model`, an ONNX file, and the defaults that suit a trained model."""

from pathlib import Path

from neurosim.core import SUM, Network
from neurosim.data import Encoding
from neurosim.errors import InputError, format_names
from neurosim.scenario import defaults, schema
from neurosim.scenario.parsing.issues import IssueCollector
from neurosim.scenario.source_cache import SourceCache

SUFFIX = ".onnx"
# For a model file as SCENARIO. The usual rate of 0.5 would destroy its weights.
TRAINING = frozendict(optimizer="adam", rate=0.001, batch=32, average=True, epochs=20)


def validate_form(spec: schema.Network, issues: IssueCollector) -> None:
    """Raise `issues` if `spec` has keys that describe a network besides `model`."""
    if conflicts := sorted(spec.model_fields_set - {"model", "init", "redraw"}):
        message = f"is the whole network, so it cannot be used with {format_names(conflicts)}"
        raise issues.add_fatal(("network", "model"), f"{message}; remove one or the other")


def load_model_network(
    spec: schema.Document, sources: SourceCache, issues: IssueCollector
) -> tuple[schema.Document, Network, list[str]]:
    """Return the document with the model's defaults, the model's network, and notes.

    Raises
    ------
    IssueCollector
        `issues`, if the file cannot be imported.
    """
    assert spec.network.model
    loss = spec.training.loss if "loss" in spec.training.model_fields_set else None
    has_data = spec.data.file is not None or spec.data.samples is not None
    try:
        model = sources.import_model(spec.network.model, loss == "softmax" if loss else has_data)
    except InputError as error:
        message = str(error).removeprefix(f"{Path(spec.network.model).name}: ")
        raise issues.add_fatal(("network", "model"), message) from None
    network, notes = model.network.copy(), []
    if model.is_softmax_removed:
        spec = defaults.fill_section(spec, "training", loss="softmax")
        notes.append("the model's final softmax is part of the loss, so its outputs are the logits")
    elif loss == "cross_entropy" and _has_outputs(network, "linear"):
        for name in network.outputs:
            network[name].activation = "sigmoid"
        notes.append("added a sigmoid to each output, for the cross_entropy loss")
    if spec.data.file is not None and "scale" not in spec.data.model_fields_set:
        spec = defaults.fill_section(spec, "data", scale=False)
        notes.append("the model receives the table's values unscaled; see data.scale")
    return spec, network, notes


def choose_loss(spec: schema.Document, network: Network, encoding: Encoding) -> schema.Document:
    """Return `spec` with the default loss for a classifier whose outputs are logits or sigmoids."""
    if encoding.is_classification and _has_outputs(network, "sigmoid"):
        return defaults.fill_section(spec, "training", loss="cross_entropy")
    if encoding.is_classification and encoding.one_hot and _has_outputs(network, "linear"):
        return defaults.fill_section(spec, "training", loss="softmax")
    return spec


def _has_outputs(network: Network, activation: str) -> bool:
    """Return whether every output is a weighted sum with `activation`."""
    outputs = (network[name] for name in network.outputs)
    return all(x.activation.name == activation and x.aggregation == SUM for x in outputs)
