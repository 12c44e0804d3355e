"""What the start screen can open: a bundled example, an empty network, or uploaded files."""

import base64
import os
import re
from functools import cache
from itertools import islice, product
from pathlib import Path

import numpy as np

from neurosim.errors import InputError, format_names, format_suggestion
from neurosim.plot import palette
from neurosim.scenario import Scenario, dump_yaml, list_examples, load, read_scenario
from neurosim.scenario.model_file import TRAINING as MODEL_TRAINING
from neurosim.scenario.scenario import TABLE_SUFFIXES
from neurosim.training import Simulation
from neurosim.view.protocol import JsonObject
from neurosim.view.scene import Scene

FIRST_EXAMPLES = ("xor", "mazur", "spirals", "iris", "sine", "digits")
GRAPH_SUFFIXES = (".graphml", ".gexf", ".gml", ".sif")
MAX_EMPTY_SAMPLES = 8
MAX_THUMBNAIL_ROUTES = 400
FILE_NAME_PATTERN = re.compile(r"[^./\\:\x00-\x1f][^/\\:\x00-\x1f]{0,199}")


@cache
def build_catalog() -> JsonObject:
    """Return the name and the description of each example, with the introductory ones first."""
    names = dict.fromkeys([*FIRST_EXAMPLES, *list_examples()])
    descriptions = {name: _read_example(name).spec.description or "" for name in names}
    examples = [  # a cure is a command-line option
        {"name": name, "description": text.partition(" Cure:")[0]}
        for name, text in descriptions.items()
    ]
    return {"examples": examples, "palette": palette.as_dict()}


@cache
def build_thumbnail(name: str) -> JsonObject:
    """Return the layout of an example's network, without its values."""
    scenario = _read_example(name)
    if scenario.spec.network.pretrain:
        scenario = scenario.with_overrides({"network.pretrain": None})
    layout = Scene(scenario.build(), name).layout
    return {
        "size": [layout.width, layout.height],
        "nodes": [[n.x, n.y, n.width, n.height, n.role, n.is_box] for n in layout.nodes],
        "routes": [np.round(r.points, 2).tolist() for r in layout.routes[:MAX_THUMBNAIL_ROUTES]],
    }


def load_example(name: str) -> Simulation:
    """Return the simulation of the bundled example `name`. Raises InputError if there is none."""
    return _read_example(name).build()


def create_empty_network(input_count: int, output_count: int) -> Simulation:
    """Return inputs and outputs without links, and the first rows of a truth table of zeros."""
    outputs = [f"y{number}" for number in range(1, output_count + 1)]
    rows = islice(product((0, 1), repeat=input_count), MAX_EMPTY_SAMPLES)
    network = {
        "inputs": [f"x{number}" for number in range(1, input_count + 1)],
        "neurons": {name: {"activation": "sigmoid"} for name in outputs},
        "outputs": outputs,
    }
    samples = [{"input": list(row), "target": [0] * output_count} for row in rows]
    return load({"name": "untitled", "network": network, "data": {"samples": samples}})


def load_upload(files: dict[str, str], directory: Path) -> Simulation:
    """Write `files`, base64 contents by name, to the empty `directory`, and load them.

    They are a scenario with the files that it names, a table, or a table with a graph or an ONNX
    model. No file outside `directory` is read, except for a bundled table.

    Raises
    ------
    InputError
        If a name is not a plain file name, or the files do not load.
    """
    for name, content in files.items():
        if not FILE_NAME_PATTERN.fullmatch(name):
            raise InputError(f"{name!r} is not a plain file name", "rename the file")
        (directory / name).write_bytes(base64.b64decode(content))
    try:
        return read_scenario(_select_main_file(list(files), directory), is_confined=True).build()
    except InputError as error:  # the user knows the files by name only
        raise InputError(str(error).replace(f"{directory}{os.sep}", "")) from None


def _select_main_file(names: list[str], directory: Path) -> Path:
    """Return the scenario among `names`, or write one that combines a network and a table."""

    def filter_names(*suffixes: str) -> list[str]:
        return [name for name in names if name.lower().endswith(suffixes)]

    scenarios, tables = filter_names(".yaml", ".yml", ".json"), filter_names(*TABLE_SUFFIXES)
    graphs, models = filter_names(*GRAPH_SUFFIXES), filter_names(".onnx")
    if len(scenarios) == 1 or (len(names) == 1 and not graphs + models):
        return directory / (scenarios or names)[0]
    if scenarios or len(tables) != 1 or len(graphs + models) != 1:
        raise InputError(
            f"cannot make one run from {format_names(names) or 'no file'}",
            "choose a scenario with its files, a table, or a table with a graph or an ONNX model",
        )
    document: JsonObject = {"network": {"graph": {"file": graphs[0]}}} if graphs else {}
    document = document or {"network": {"model": models[0]}, "training": dict(MODEL_TRAINING)}
    path = (directory / (graphs + models)[0]).with_suffix(".yaml")
    path.write_text(dump_yaml(document | {"data": {"file": tables[0]}}), encoding="utf-8")
    return path


def _read_example(name: str) -> Scenario:
    if name not in (examples := list_examples()):
        raise InputError(f"there is no example {name!r}", format_suggestion(name, examples))
    return read_scenario(examples[name])
