"""Save a Simulation as a scenario with explicit values and a `state` section."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, repeat
from math import isnan
from pathlib import Path
from typing import Any, Literal

from neurosim.core import SUM, Loss, Network, Neuron, Parameter
from neurosim.data import Samples, read_text
from neurosim.errors import InputError, format_names
from neurosim.files import (
    PathLike,
    atomic_write,
    get_file_version,
    make_relative_path,
    validate_writable,
    write_if_unchanged,
)
from neurosim.scenario import limits
from neurosim.scenario.datasets.tables import get_data_files
from neurosim.scenario.examples import PREFIX
from neurosim.scenario.parsing.yaml_reader import parse_yaml
from neurosim.scenario.parsing.yaml_writer import dump_yaml
from neurosim.scenario.persistence.state_section import format_state_section, has_data
from neurosim.scenario.scenario import TABLE_SUFFIXES, Scenario
from neurosim.scenario.topology.plan import ARROW, INPUTS
from neurosim.training import Simulation

type Outcome = Literal["finished", "interrupted", "diverged"]

_OTHER_FORMATS = {
    **dict.fromkeys([".onnx", ".graphml", ".dot", ".html"], "export"),
    **dict.fromkeys([".png", ".svg", ".pdf"], "plot"),
}


def save(sim: Simulation, path: PathLike) -> None:
    """Write a model from which `load` continues exactly as an uninterrupted run would.

    Parameters
    ----------
    sim
        The Simulation, which may be in the middle of a sample.
    path
        A YAML or JSON file. It is replaced atomically.

    Raises
    ------
    InputError
        If `sim` has custom neurons or exceeds a limit, or if `path` is not writable or is an
        existing file other than a saved model.
    """
    validate_savable(sim, path)
    content = _serialize_model(sim, path)
    with atomic_write(path) as file:
        file.write(content)


class ModelOutput:
    """The destination of a long run: checked before the run, and written after it.

    Parameters
    ----------
    sim
        The Simulation that is about to be trained.
    path
        The file name that the user chose.

    Raises
    ------
    InputError
        As `validate_savable` does.
    """

    def __init__(self, sim: Simulation, path: PathLike) -> None:
        self._sim, self.path = sim, Path(path)
        self._version = get_file_version(path)
        validate_savable(sim, path)
        assert sim.origin is not None
        scenario = sim.origin.scenario
        self._is_resumed = os.path.realpath(path) == os.path.realpath(scenario.source_name)
        if self._is_resumed and self._version and _read_model_text(path) != scenario.text:
            self._version = None  # another process has replaced it since it was loaded

    def has_changed(self) -> bool:
        """Return whether `path` has been written since the run began."""
        return get_file_version(self.path) != self._version

    def save(self, outcome: Outcome) -> Path:
        """Save the model, and return the path that it was written to. Raises InputError.

        An existing file is replaced only if it is unchanged since the run began, and the run
        either finished or was interrupted after resuming from that file. Otherwise the model
        gets the first unused name of `m-OUTCOME.yaml`, `m-OUTCOME-2.yaml` and so on.
        """
        content = _serialize_model(self._sim, self.path)
        may_replace = outcome == "finished" or (outcome == "interrupted" and self._is_resumed)
        for expected_version in dict.fromkeys([self._version if may_replace else None, None]):
            if write_if_unchanged(self.path, content, expected_version):
                return self.path
        stem = f"{self.path.stem}-{outcome}"
        paths = (self.path.with_stem(stem if n == 1 else f"{stem}-{n}") for n in count(1))
        unused_paths = (path for path in paths if not os.path.lexists(path))
        return next(path for path in unused_paths if write_if_unchanged(path, content, None))


def format_document(sim: Simulation, *, has_state: bool) -> str:
    """Return `sim` as YAML for a file in an unknown directory, which must also have its tables.

    With `has_state` it is a saved model. Otherwise it is a scenario that starts at epoch 1 from
    the current weights, without the options that have their default.

    Raises
    ------
    InputError
        If `sim` has custom neurons or exceeds a limit.
    """
    _validate_network(sim)
    document = _serialize_document(sim, None)
    if not has_state:
        del document["state"], document["format"]
        document["training"] = sim.options.model_dump(exclude_defaults=True)
    return dump_yaml(document)


def _serialize_model(sim: Simulation, path: PathLike) -> bytes:
    document = _serialize_document(sim, Path(path).parent.resolve())
    if Path(path).suffix.lower() == ".json":
        text = json.dumps(document, ensure_ascii=False)
    else:
        text = dump_yaml(document)
    content = text.encode()
    if len(content) > limits.MAX_FILE_BYTES:
        raise InputError(
            f"{path} would be over the limit of {limits.MAX_FILE_BYTES // 10**6} MB; "
            "keep the samples in a table"
        )
    return content


def _validate_network(sim: Simulation) -> None:
    if custom_names := [neuron.name for neuron in sim.network if neuron.is_custom]:
        raise InputError(
            f"a model file holds no code, so {format_names(custom_names)} cannot be saved"
        )
    if len(sim.network) > limits.MAX_NEURONS or sim.network.link_count > limits.MAX_LINKS:
        raise InputError(
            f"a model file holds at most {limits.MAX_NEURONS:,} neurons and {limits.MAX_LINKS:,} "
            "links"
        )


def validate_savable(sim: Simulation, path: PathLike) -> None:
    """Raise InputError if saving `sim` to `path` would fail or overwrite another kind of file."""
    validate_writable(path)
    _validate_network(sim)
    if (suffix := Path(path).suffix.lower()) in TABLE_SUFFIXES:
        raise InputError(f"{path} is the name of a table; give the model one that ends in .yaml")
    if suffix in _OTHER_FORMATS:
        raise InputError(
            f"a model's name ends in .yaml or .json; `neurosim {_OTHER_FORMATS[suffix]}` "
            f"writes {suffix} files"
        )
    if os.path.exists(path) and not _is_replaceable(path):
        raise InputError(
            f"{path} exists and is not a saved model, so it is not replaced; choose another name"
        )


def _read_model_text(path: PathLike) -> str:
    return read_text(path, limits.MAX_FILE_BYTES)


def _is_replaceable(path: PathLike) -> bool:
    """Return whether the file is empty or has the top-level sections of a saved model."""
    if not os.path.getsize(path):
        return True
    try:
        document = parse_yaml(_read_model_text(path), str(path))
    except InputError:
        return False
    return isinstance(document, dict) and all(
        isinstance(document.get(key), dict) for key in ("network", "training", "state")
    )


def _serialize_document(sim: Simulation, directory: Path | None) -> dict[str, Any]:
    if sim.divergence:  # keep the last finite weights
        sim = sim.copy()
        sim.restart_sample()
    scenario: Scenario | None = sim.origin.scenario if sim.origin else None
    state = format_state_section(sim)
    document: dict[str, Any] = {"format": 1}
    if scenario:
        document |= scenario.spec.model_dump(include={"name", "description"}, exclude_none=True)
    document["network"] = _serialize_network(sim.network)
    if scenario and scenario.spec.data.file is not None and not scenario.sources.memory_tables:
        document["data"], table_state = _serialize_data_section(scenario, directory)
        state = table_state | state
    elif has_data(sim):
        parts = {"samples": sim.data.train, "test": sim.data.test}
        document["data"] = {
            key: _serialize_samples(part, sim.loss) for key, part in parts.items() if part
        }
    if sim.encoding:
        state = {"encoding": sim.encoding.model_dump(mode="json", exclude_defaults=True)} | state
    document["training"] = sim.options.model_dump(exclude_none=True)
    return document | {"state": state}


def _serialize_data_section(
    scenario: Scenario, directory: Path | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the `data` section with paths relative to `directory`, and its `state` keys.

    With no `directory`, a path is the file's name alone.
    """
    data, sources, saved = scenario.spec.data, scenario.sources, scenario.spec.state
    section = data.model_dump(exclude_defaults=True)
    fingerprints = dict(saved.fingerprints) if saved else {}
    for key, file in get_data_files(data).items():
        if not file.startswith(PREFIX):
            path = sources.get_path(file)
            section[key] = make_relative_path(path, directory or path.parent).as_posix()
        if key not in fingerprints or ("data", key) in scenario.overridden:
            fingerprints[key] = sources.get_fingerprint(file)
    return section, {"split_seed": scenario.spec.split_seed, "fingerprints": fingerprints}


def _serialize_samples(samples: Samples, loss: Loss) -> list[dict[str, Any]]:
    if not loss.uses_targets and not samples.targets.any():  # zeros stand for omitted targets
        return [{"input": x} for x in samples.inputs.tolist()]
    rows = zip(samples.inputs.tolist(), samples.targets.tolist())
    return [{"input": x, "target": [None if isnan(v) else v for v in y]} for x, y in rows]


def _serialize_network(network: Network) -> dict[str, Any]:
    links = list(_serialize_links(network))
    can_use_arrows = all(ARROW not in n and n == n.strip() for link in links for n in link[:2])
    section = {
        "inputs": network.inputs,
        "neurons": {n.name: fields for n in network if (fields := _serialize_neuron(n))},
        "outputs": network.outputs,
        "labels": {n.name: n.label for n in network if n.label is not None},
        "groups": {
            name: {"neurons": group.names} | ({"shape": group.shape} if group.shape else {})
            for name, group in network.groups.items()
        },
        "links": {f"{source} {ARROW} {target}": weight for source, target, weight in links}
        if can_use_arrows
        else [
            {"from": a, "to": b} | (w if isinstance(w, dict) else {"value": w}) for a, b, w in links
        ],
    }
    return {key: content for key, content in section.items() if content or key == "inputs"}


def _serialize_neuron(neuron: Neuron) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if neuron.aggregation != SUM:
        fields["aggregation"] = neuron.aggregation.name
    if not neuron.is_input:
        theta = neuron.threshold_parameter
        fields["activation"] = neuron.activation.name
        fields["threshold"] = False if theta is None else _add_flags(theta.value, theta)
    if neuron.dropout:
        fields["dropout"] = neuron.dropout
    if neuron.clamp is not None:
        fields["clamp"] = neuron.clamp
    return fields


def _add_flags(value: Any, parameter: Parameter) -> Any:
    flags: dict[str, Any] = {"frozen": True} if parameter.frozen else {}
    if parameter.share is not None:
        flags["share"] = parameter.share
    return {"value": value} | flags if flags else value


def _serialize_links(network: Network) -> Iterator[tuple[str, str, Any]]:
    """Yield each link once: as a matrix between fully linked groups, or else individually."""
    group_by_neuron: dict[str, str] = {}
    for name, (members, _) in network.groups.items():
        is_unambiguous = name not in network and (name != INPUTS or list(members) == network.inputs)
        if (
            is_unambiguous
            and len(set(members)) == len(members)
            and group_by_neuron.keys().isdisjoint(members)
        ):
            group_by_neuron |= dict.fromkeys(members, name)
    predecessors, wiring = network.graph.pred, network.wiring
    link_counts: Counter[tuple[str | None, str | None]] = Counter()
    for neuron in network:
        source_groups = map(group_by_neuron.get, neuron.incoming)
        link_counts.update(zip(source_groups, repeat(group_by_neuron.get(neuron.name))))
    rank = {name: k for k, name in enumerate(network.groups)}
    group_pairs = [(a, b) for a, b in link_counts if a is not None and b is not None]
    blocks = set()
    for source, target in sorted(group_pairs, key=lambda pair: (rank[pair[1]], rank[pair[0]])):
        rows, columns = network.groups[source].names, network.groups[target].names
        if link_counts[source, target] == len(rows) * len(columns) and (
            matrix := _serialize_matrix(network, rows, columns)
        ):
            blocks.add((source, target))
            yield source, target, matrix
    for target in wiring.names:
        group, weights = group_by_neuron.get(target), predecessors[target]
        for source in wiring.sort_names(
            s for s in weights if (group_by_neuron.get(s), group) not in blocks
        ):
            yield source, target, _add_flags(weights[source].value, weights[source])


def _serialize_matrix(network: Network, rows: Sequence[str], columns: Sequence[str]) -> Any:
    """Return the weights between two groups, or None if they are shared or partly frozen."""
    table, first, matrix = network.parameters, network.weight(rows[0], columns[0]), []
    is_frozen = first.frozen
    for row in rows:
        links = network[row].outgoing
        weights = [links[column] for column in columns]
        if any(w.share is not None or table.frozen[w.index] != is_frozen for w in weights):
            return None
        matrix.append([table.values[weight.index] for weight in weights])
    return _add_flags(matrix, first)
