"""Groups of neurons, and the generated names of layers, time steps, cells and convolution weights.

A saved model stores only names, so this module both formats and parses each form.
"""

import re
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import NamedTuple

from neurosim.errors import InputError

_STEP_NAME = re.compile(r"(.+)@(0|-?[1-9][0-9]{0,8})", re.DOTALL)
_CELL_PART = re.compile(
    r"(.+)\.(input|forget|candidate|output|keep|write|cell|tanh|reset|update|recurrent|gated"
    r"|complement)",
    re.DOTALL,
)
_KERNEL_SHARE = re.compile(r"(.+)\[((?:[1-9][0-9]{0,3},){2,3}[1-9][0-9]{0,3})\]")


class Group(NamedTuple):
    """Neurons that share a name, such as a layer. The last axis of `shape` is the channels."""

    names: tuple[str, ...]
    shape: tuple[int, ...] | None = None


def to_name_list(names: str | Iterable[str]) -> list[str]:
    """Return neuron names as a list. A single string is one name."""
    return [names] if isinstance(names, str) else list(names)


def make_layer_names(sizes: Sequence[int]) -> dict[str, list[str]]:
    """Return each layer's neuron names by group: x1…, h1… (h1_1…, h2_1… if several) and y1….

    Raises
    ------
    InputError
        If `sizes` is not two or more positive integers.
    """
    if len(sizes) < 2 or not all(isinstance(size, Integral) and size > 0 for size in sizes):
        raise InputError(f"{list(sizes)} are not layer sizes; give two or more, such as [2, 2, 1]")
    hidden = ["h"] if len(sizes) == 3 else [f"h{k}_" for k in range(1, len(sizes) - 1)]
    return {
        prefix.rstrip("_"): [f"{prefix}{k}" for k in range(1, size + 1)]
        for prefix, size in zip(["x", *hidden, "y"], sizes)
    }


def format_step_name(name: str, step: int) -> str:
    """Return the name of the copy of `name` at time step `step`, such as `h@3`."""
    return f"{name}@{step}"


def parse_step_name(name: str) -> tuple[str, int | None]:
    """Return `("h", 3)` for `h@3`, and `(name, None)` for a name without a time step.

    A step of 0 or less marks an initial state: the constant 0 that a delayed link reads at first.
    """
    match = _STEP_NAME.fullmatch(name)
    return (match[1], int(match[2])) if match else (name, None)


def format_cell_part(cell: str, part: str) -> str:
    """Return the name of a part of a recurrent cell, such as `m1.forget`. Its output is `m1`."""
    return f"{cell}.{part}" if part else cell


def parse_cell_part(name: str) -> tuple[str, str] | None:
    """Return `("m1@3", "forget")` for `m1.forget@3`, or None if `name` is no part of a cell.

    The first item is the name of the cell's output. Group names such as `m.forget@3` also parse.
    """
    base, step = parse_step_name(name)
    if not (match := _CELL_PART.fullmatch(base)):
        return None
    return match[1] if step is None else format_step_name(match[1], step), match[2]


def format_kernel_share(group: str, index: Sequence[int]) -> str:
    """Return the share name `group[kernel,channel,row,column]`, which counts from 1."""
    return f"{group}[{','.join(str(k + 1) for k in index)}]"


def parse_kernel_share(share: str) -> tuple[str, tuple[int, ...]] | None:
    """Return the arguments of `format_kernel_share`, or None for any other share name."""
    match = _KERNEL_SHARE.fullmatch(share)
    return (match[1], tuple(int(k) - 1 for k in match[2].split(","))) if match else None
