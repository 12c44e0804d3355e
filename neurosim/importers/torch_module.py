"""Import a PyTorch module: find its batch axis, lower one sample, and verify the result."""

import copy
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from neurosim.core import FloatArray
from neurosim.errors import InputError
from neurosim.importers.builder import ImportedModel, build_model
from neurosim.importers.layer_graph import LayerGraph, Tensor
from neurosim.importers.torch_program import lower_module, to_numpy
from neurosim.importers.verification import generate_rows, is_close, verify_model

type Arguments = Sequence[torch.Tensor]

MAX_EXAMPLE_ROWS = 2  # that verification uses


def import_module(module: Any, example: Any, logits: bool) -> ImportedModel:
    """Implement `from_torch`."""
    _validate_module(module)
    arguments = _to_arguments(module, example)
    tensors = [*arguments, *module.parameters()]
    epsilon = max((torch.finfo(x.dtype).eps for x in tensors if x.is_floating_point()), default=0)

    @cache
    def lower_sample(axis: int | None) -> tuple[LayerGraph, list[Tensor]]:
        return lower_module(module, _select_sample(arguments, axis, 0))

    is_batch_first = all(getattr(child, "batch_first", True) for child in module.modules())
    if is_batch_first and all(x.ndim > 1 for x in arguments):
        lower_sample(0)  # refuses a large model before it is copied or run
    original = _copy_for_evaluation(module)
    axis = _find_batch_axis(original, arguments, 1 if is_batch_first else 2, epsilon)
    model = build_model(*lower_sample(axis), logits)

    sample = _select_sample(arguments, axis, 0)
    row_count = 1 if axis is None else min(arguments[0].shape[axis], MAX_EXAMPLE_ROWS)
    rows = [_flatten(_select_sample(arguments, axis, k)) for k in range(row_count)]
    verify_model(
        model,
        np.vstack([*rows, generate_rows(len(rows[0]))]),
        lambda row: _flatten(_run_module(original, _unflatten(row, sample))),
        epsilon,
    )
    return model


def _validate_module(module: Any) -> None:
    if not isinstance(module, torch.nn.Module):
        raise InputError(
            f"module must be a torch.nn.Module, got a {type(module).__name__}",
            "create the module and load its weights first",
        )
    for name, child in module.named_modules():
        is_batch_norm = isinstance(child, torch.nn.modules.batchnorm._BatchNorm)
        if is_batch_norm and (child.training or child.running_mean is None):
            raise InputError(
                f"{name or 'the module'} ({type(child).__name__}) uses the statistics of a batch",
                "call module.eval() first, with track_running_stats=True",
            )


def _to_arguments(module: torch.nn.Module, example: Any) -> Arguments:
    """Return `example` as tensors. Floating-point ones get the type of the module's parameters."""
    is_tuple = isinstance(example, tuple | list) and all(hasattr(x, "shape") for x in example)
    try:
        arguments = [torch.as_tensor(x).detach() for x in (example if is_tuple else [example])]
    except TypeError, ValueError, RuntimeError:
        arguments = []
    if not arguments or not all(x.numel() for x in arguments):
        raise InputError(
            f"example must be a non-empty tensor or a tuple of them, got {example!r:.60}",
            "pass a batch of inputs, such as torch.randn(1, 4)",
        )
    parameter = next(module.parameters(), None)
    return [
        x.to(parameter) if parameter is not None and x.is_floating_point() else x for x in arguments
    ]


def _copy_for_evaluation(module: torch.nn.Module) -> torch.nn.Module:
    """Return a copy in evaluation mode. It shares the tensors that deepcopy would reject."""
    attributes = (value for child in module.modules() for value in vars(child).values())
    shared = [*module.parameters(), *(x for x in attributes if torch.is_tensor(x) and x.grad_fn)]
    return copy.deepcopy(module, {id(x): x for x in shared}).eval()


def _select_sample(arguments: Arguments, axis: int | None, index: int) -> Arguments:
    return [
        (x if axis is None else x.narrow(axis, index, 1)).contiguous().clone() for x in arguments
    ]


def _flatten(tensors: Arguments) -> FloatArray:
    return np.concatenate([to_numpy(x).ravel() for x in tensors], dtype=np.float64)


def _unflatten(row: FloatArray, templates: Arguments) -> Arguments:
    parts = torch.tensor(row).split([x.numel() for x in templates])
    return [part.reshape(x.shape).to(x) for part, x in zip(parts, templates)]


def _run_module(module: torch.nn.Module, arguments: Arguments) -> Arguments:
    """Return the floating-point outputs of `module`, or raise InputError."""
    try:
        with torch.no_grad(), torch.random.fork_rng([]):
            outputs = tree_leaves(module(*(x.clone() for x in arguments)))
    except Exception as error:  # the user's code may raise anything
        shapes = ", ".join(str(tuple(x.shape)) for x in arguments)
        raise InputError(f"the module fails on an input of shape {shapes}: {error}") from error
    return [x for x in outputs if torch.is_tensor(x) and x.is_floating_point()]


def _find_batch_axis(
    module: torch.nn.Module, arguments: Arguments, axis_count: int, epsilon: float
) -> int | None:
    """Return which of the first `axis_count` axes holds independent samples, or None for one."""
    has_run = False
    for axis in range(min(axis_count, *(x.ndim for x in arguments))):
        sample = _select_sample(arguments, axis, 0)
        samples = [_unflatten(row, sample) for row in generate_rows(len(_flatten(sample)))]
        try:
            outputs = _run_module(module, [torch.cat(parts, axis) for parts in zip(*samples)])
            separate_outputs = [_run_module(module, sample) for sample in samples]
        except InputError:
            continue
        has_run = True
        is_consistent = len({x.shape[axis] for x in arguments}) == 1
        if is_consistent and all(
            _is_concatenation(whole, parts, epsilon)
            for whole, *parts in zip(outputs, *separate_outputs)
        ):
            return axis
    _run_module(module, arguments)
    if all(x.ndim < 2 or (len(x) == 1 and not has_run) for x in arguments):
        return None
    raise InputError(
        "the module's output for one sample is random or depends on the other samples",
        "give each tensor of example a batch axis, and remove operations across that axis",
    )


def _is_concatenation(whole: torch.Tensor, parts: Arguments, epsilon: float) -> bool:
    """Return whether `whole` consists of `parts` along one of its axes."""
    expected = _flatten(parts)
    return whole.numel() == expected.size and any(
        is_close(_flatten(whole.chunk(len(parts), axis)), expected, epsilon).all()
        for axis in range(whole.ndim)
    )
