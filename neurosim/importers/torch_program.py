"""Trace a PyTorch module with `torch.export`, and run its graph on arrays of ids."""

import io
import logging
import operator
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx.node import map_aggregate, map_arg
from torch.utils._pytree import tree_leaves

from neurosim.errors import InputError
from neurosim.importers.layer_graph import LayerGraph, SizeError, Tensor, ValueBlock, is_symbolic
from neurosim.importers.naming import get_layer_name
from neurosim.importers.torch_operators import OPERATORS, PRESERVED_OPERATORS


def to_numpy(value: Any) -> Any:
    """Return a torch tensor as a float64, int64 or Boolean array, and any other value as it is."""
    if not torch.is_tensor(value):
        return value
    value = value.double() if value.is_floating_point() else value
    return (value.long() if value.dtype == torch.uint32 else value).numpy(force=True)


def lower_module(
    module: torch.nn.Module, arguments: Sequence[torch.Tensor]
) -> tuple[LayerGraph, list[Tensor]]:
    """Return the layers of `module` for one sample, and its floating-point outputs.

    Raises
    ------
    InputError
        If `module` cannot be traced, has an unsupported operator, or exceeds a limit.
    """
    program, graph = _export_module(module, arguments), LayerGraph()
    for spec in program.graph_signature.output_specs:
        if spec.kind not in (OutputKind.USER_OUTPUT, OutputKind.USER_INPUT_MUTATION):
            raise InputError(f"forward changes {spec.target}", "import a module without state")
    values = _bind_placeholders(graph, program, module)
    parameter_names = program.graph_signature.inputs_to_parameters
    for node in program.graph.nodes:
        if node.op == "get_attr":  # a branch of torch.cond, which is refused at its call
            values[node.name] = None
        elif node.op == "call_function":
            graph.scope = _get_scope(node, module, parameter_names)
            args, kwargs = map_arg((node.args, node.kwargs), lambda source: values[source.name])
            try:
                values[node.name] = _run_node(graph, node, args, kwargs)
            except SizeError:
                raise
            except (ValueError, TypeError, IndexError, RuntimeError) as error:
                raise InputError(f"{graph.scope} ({node.target}): {error}") from None
    graph.validate_size()
    outputs = [
        values[node.name]
        for node, spec in zip(
            program.graph.output_node().args[0], program.graph_signature.output_specs
        )
        if spec.kind == OutputKind.USER_OUTPUT and _is_floating_point(node)
    ]
    return graph, [np.asarray(to_numpy(x)) for x in outputs]


def _is_floating_point(node: Any) -> bool:
    value = getattr(node, "meta", {}).get("val")
    return torch.is_tensor(value) and value.is_floating_point()


@contextmanager
def _suppress_diagnostics() -> Iterator[None]:
    """Hide the warnings, logs and partial graphs that `torch.export` prints."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)


def _export_module(module: torch.nn.Module, arguments: Sequence[torch.Tensor]) -> Any:
    try:
        with _suppress_diagnostics():
            program = torch.export.export(module, tuple(arguments), strict=False)
            table = torch.export.default_decompositions()
            for overload in list(table.keys()):
                if _get_operator_name(overload) in PRESERVED_OPERATORS:
                    table.pop(overload)
            program = program.run_decompositions(table)
    except Exception as error:  # the user's code may raise anything
        frames = traceback.extract_tb(error.__traceback__)[1:]
        torch_directory = Path(torch.__file__).parent
        location = "".join(
            [
                f" at {Path(frame.filename).name}, line {frame.lineno} (`{frame.line}`)"
                for frame in frames
                if frame.name == "forward" and torch_directory not in Path(frame.filename).parents
            ][-1:]
        )
        name, reason = type(module).__name__, str(error).strip().partition("\n")[0]
        if "DataDependent" in type(error).__name__:
            raise InputError(
                f"{name} has control flow that depends on the data{location}",
                "a network is one fixed graph, so remove the condition",
            ) from None
        shapes = ", ".join(str(tuple(x.shape)) for x in arguments)
        raise InputError(f"cannot trace {name} on shape {shapes}{location}: {reason}") from error
    program.graph.eliminate_dead_code()
    return program


def _bind_placeholders(graph: LayerGraph, program: Any, module: torch.nn.Module) -> dict[str, Any]:
    """Return ids for the inputs and the parameters, and torch tensors for the constants."""
    values: dict[str, Any] = {}
    tensors = dict(module.named_buffers(remove_duplicate=False)) | program.constants
    parameter_ids = {
        id(parameter): graph.add_values(
            ValueBlock(
                name,
                tuple(parameter.shape),
                partial(to_numpy, parameter),
                not parameter.requires_grad,
            )
        )
        for name, parameter in module.named_parameters()
    }
    for node, spec in zip(program.graph.nodes, program.graph_signature.input_specs):
        if spec.kind == InputKind.USER_INPUT:
            name = node.name.removesuffix("_1") if node.name == "input_1" else node.name
            values[node.name] = graph.add_input(name, tuple(node.meta["val"].shape))
        elif spec.kind == InputKind.PARAMETER:
            values[node.name] = parameter_ids[id(module.get_parameter(spec.target))]
        else:
            values[node.name] = tensor = tensors[spec.target]
            if tensor.isnan().any():
                raise InputError(f"buffer {spec.target} contains nan", "import finite weights")
    return values


def _get_operator_name(target: Any) -> str:
    return getattr(target, "overloadpacket", target).__name__


def _get_scope(node: torch.fx.Node, module: torch.nn.Module, parameters: dict[str, str]) -> str:
    """Return the path of the node's module, and the operator unless it is the module's main one."""
    name = _get_operator_name(node.target).strip("_")
    path, _ = next(reversed(node.meta.get("nn_module_stack", {}).values()), ("", None))
    owner = module.get_submodule(path)
    weights = [parameters[x.name] for x in node.all_input_nodes if x.name in parameters]
    if path and not [*owner.children()] and (weights or not [*owner.parameters()]):
        return path
    name = "attention" if name == "scaled_dot_product_attention" else name
    return next(filter(None, map(get_layer_name, weights)), f"{path}.{name}".lstrip("."))


def _run_node(graph: LayerGraph, node: Any, args: Any, kwargs: Any) -> Any:
    name = _get_operator_name(node.target)
    if node.target is operator.getitem or not any(map(is_symbolic, tree_leaves((args, kwargs)))):
        if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
            raise InputError("random numbers are not supported", "call module.eval() first")
        return node.target(*args, **kwargs)
    if name.startswith("_assert"):
        return None
    if name in ("full_like", "empty_like"):  # they read only the shape
        return node.target(torch.zeros(args[0].shape, dtype=node.meta["val"].dtype), *args[1:])
    if name in ("cond", "while_loop"):
        raise InputError("control flow that depends on the data is not supported")
    if name not in OPERATORS:
        raise InputError("this operator is not supported", "see the list in docs/importing.md")
    if name == "_to_copy" and not _is_floating_point(node):
        raise InputError(f"a conversion to {node.meta['val'].dtype} is not supported")
    args, kwargs = map_aggregate((args, kwargs), to_numpy)
    with np.errstate(all="ignore"):  # the builder reports constants that are not finite
        result = OPERATORS[name](graph, *args, **kwargs)
    if isinstance(result, np.ndarray | np.generic) and not is_symbolic(result):
        return torch.tensor(result)
    return np.asarray(result) if isinstance(result, np.generic) else result
