"""Defaults that depend on other keys or on the table."""

from typing import Any

from neurosim.core import LOSSES
from neurosim.data import Dataset, Encoding
from neurosim.scenario import schema
from neurosim.training import Options

NETWORK = frozendict(hidden=[64], activation="relu")
# Each hidden neuron adds a link per time step to every other, and tanh keeps the state bounded.
RECURRENT_NETWORK = frozendict(hidden=[16], activation="tanh")
BATCH_SIZE = 32
TRAINING = frozendict(optimizer="adam", rate=0.003, batch=BATCH_SIZE, average=True, l2=0.001)
TEST_FRACTION = 0.25
MIN_ROWS_TO_SPLIT = 30


def apply_automatic_defaults(document: dict[str, Any]) -> dict[str, Any]:
    """Return `document` with the network and the training keys that it omits for its table."""
    network, training = document.get("network", {}), document.get("training", {})
    if isinstance(network, dict):
        is_recurrent = network.get("unroll") not in (None, 1)
        network = {**(RECURRENT_NETWORK if is_recurrent else NETWORK), **network}
        if "layers" in network:
            del network["hidden"]
    if isinstance(training, dict):  # momentum is an option of SGD only
        optimizer = {"optimizer": "sgd"} if "momentum" in training else {}
        training = {**TRAINING, **optimizer, **training}
    return document | {"network": network, "training": training}


def fill_section(spec: schema.Document, name: str, **values: Any) -> schema.Document:
    """Return a copy of `spec` in which the unset keys of the section `name` have `values`."""
    section = getattr(spec, name)
    unset = {key: value for key, value in values.items() if key not in section.model_fields_set}
    return spec.model_copy(update={name: section.model_copy(update=unset)})


def resolve_defaults(spec: schema.Document) -> schema.Document:
    """Return a copy of `spec` with the defaults of `training.shuffle` and `data.scale`."""
    if spec.data.file is not None:
        spec = fill_section(spec, "training", shuffle=True)
    if spec.state and not spec.state.encoding:  # the model was trained on unscaled samples
        spec = fill_section(spec, "data", scale=False)
    return spec


def apply_table_defaults(
    spec: schema.Document, dataset: Dataset, encoding: Encoding
) -> schema.Document:
    """Return a copy of `spec` with the epochs, loss and output activation that suit a table."""
    spec = fill_section(spec, "training", epochs=choose_epochs(len(dataset.train)))
    if spec.network.output_activation:
        return spec
    spec = fill_section(spec, "training", loss=_choose_loss(encoding))
    if LOSSES[spec.training.loss].output_activation:
        return spec
    activation = "sigmoid" if encoding.is_classification else "linear"
    network = spec.network.model_copy(update={"output_activation": activation})
    return spec.model_copy(update={"network": network})


def _choose_loss(encoding: Encoding) -> str:
    if not encoding.is_classification:
        return "half_squared"
    return "softmax" if encoding.one_hot else "cross_entropy"


def choose_epochs(sample_count: int) -> int:
    """Return 200, but 500 if an epoch is a single batch, and fewer above 1,000 samples."""
    return 500 if sample_count <= BATCH_SIZE else min(max(200_000 // sample_count, 5), 200)


def describe_settings(network: schema.Network, options: Options) -> str:
    """Return a note with the chosen settings, each named by the key that changes it."""
    sizes = f"layers {network.layers}" if network.layers else f"hidden {network.hidden}"
    keys = ("loss", "optimizer", "rate", "batch", "l2")
    training = ", ".join(f"{key} {getattr(options, key)}" for key in keys)
    return f"network: {sizes}, activation {network.activation}; training: {training}"
