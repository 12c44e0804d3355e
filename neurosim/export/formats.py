"""Write a network in the format that the file's suffix selects."""

from pathlib import Path

from neurosim.errors import InputError, format_suggestion
from neurosim.export.dot import to_dot
from neurosim.export.graphml import to_graphml
from neurosim.export.onnx import to_onnx
from neurosim.export.onnx_graph import import_onnx
from neurosim.files import PathLike, atomic_write, validate_writable
from neurosim.training import Simulation

SUFFIXES = (".onnx", ".graphml", ".dot")


def validate_path(path: PathLike, suffixes: tuple[str, ...] = SUFFIXES) -> str:
    """Check, before a long training run, that an export to `path` is possible.

    Parameters
    ----------
    path
        The output file.
    suffixes
        The accepted suffixes.

    Returns
    -------
    str
        The suffix of `path` in lower case.

    Raises
    ------
    InputError
        If the suffix is unknown, `path` is not writable, or the format needs a missing package.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes:
        suggestion = format_suggestion(suffix, suffixes)
        raise InputError(f"unknown suffix {suffix!r} of the output file {path}; {suggestion}")
    validate_writable(path)
    if suffix == ".onnx":
        import_onnx()
    return suffix


def validate_not_source(sim: Simulation, path: PathLike) -> None:
    """Raise InputError if `path` is the scenario of `sim`, its graph file or its table."""
    if sim.origin is None or not Path(path).exists():
        return
    scenario = sim.origin.scenario
    graph, data = scenario.spec.network.graph, scenario.spec.data
    files = {"graph file": graph and graph.file, "table": data.file, "test table": data.test}
    sources = {
        f"the {kind} that {scenario.source_name} reads": scenario.sources.get_path(file)
        for kind, file in files.items()
        if isinstance(file, str)
    }
    for description, source in {"the scenario": Path(scenario.source_name), **sources}.items():
        if source.exists() and source.samefile(path):
            raise InputError(f"{path} is {description}; choose another path")


def write(sim: Simulation, path: PathLike, *, float32: bool = False) -> None:
    """Write the current network of a simulation to a file.

    Parameters
    ----------
    sim
        The simulation. It is not trained.
    path
        The output file, with the suffix .onnx, .graphml or .dot.
    float32
        Whether an ONNX model uses float32 instead of float64.

    Raises
    ------
    InputError
        If `path` is invalid or is the network's source, or the format cannot store the network.
    """
    suffix = validate_path(path)
    validate_not_source(sim, path)
    if suffix == ".onnx":
        content = to_onnx(sim, float32=float32).SerializeToString()
    else:
        content = (to_dot(sim.network) if suffix == ".dot" else to_graphml(sim)).encode()
    with atomic_write(path) as file:
        file.write(content)
