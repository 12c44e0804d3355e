"""The names of imported neurons and parameters, such as `encoder.fc1[3]` and `fc1.weight[3][0]`.

Indices count from 0, as in the original. No name needs quotes in an expression.
"""

import re
from collections.abc import Container, Iterable
from itertools import count, product

from neurosim.importers.layer_graph import Shape

_SHARE = re.compile(r"(.+?)((?:\[\d+\])*)(?: of (\d+(?:x\d+)*))?", re.DOTALL)


def sanitize_name(name: str) -> str:
    """Return `name` with dots as separators, and with `_` for other punctuation."""
    return re.sub(r"[^\w.]+", "_", re.sub(r"[/.]+", ".", name)).strip("._") or "layer"


def get_layer_name(parameter_name: str) -> str | None:
    """Return `fc1` for `fc1.weight`, and None for a name that does not end like that."""
    match = re.fullmatch(r"(.+)[._]weight", parameter_name)
    return match[1] if match else None


def make_unique_name(name: str, used_names: Container[str]) -> str:
    """Return the first of `name`, `name_2`, `name_3` and so on that is not in `used_names`."""
    candidates = (name if k == 1 else f"{name}_{k}" for k in count(1))
    return next(candidate for candidate in candidates if candidate not in used_names)


def format_entry_names(name: str, shape: Iterable[int], suffix: str = "") -> list[str]:
    """Return `name[i][j]` for each entry of an array of `shape`, in C order."""
    axes = ([f"[{index}]" for index in range(size)] for size in shape)
    return ["".join(parts) for parts in product([name], *axes, [suffix])]


def format_shares(name: str, shape: Shape, is_complete: bool) -> list[str]:
    """Return the share name of each entry of a parameter.

    The indices give the parameter's shape if the network uses every entry. Otherwise each name
    ends in the shape, as in `fc1.weight[0][2] of 4x3`.
    """
    suffix = "" if is_complete else f" of {'x'.join(map(str, shape))}"
    return format_entry_names(name, shape, suffix)


def parse_share(share: str) -> tuple[str, Shape, Shape | None]:
    """Return the parameter's name, the entry's index, and the shape if `share` states it."""
    match = _SHARE.fullmatch(share)
    assert match
    index = tuple(map(int, re.findall(r"\d+", match[2])))
    return match[1], index, tuple(map(int, match[3].split("x"))) if match[3] else None
