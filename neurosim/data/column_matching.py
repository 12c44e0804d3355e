"""Matching of neurons to columns: by name where possible, and otherwise in order."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from neurosim.core import Neuron
from neurosim.data.cells import normalize_category
from neurosim.errors import InputError

type Names = Sequence[str | None]
"""The names of one neuron or one column, in order of precedence."""


def normalize_name(name: str) -> str:
    """Return `name` normalized for comparison with other column names."""
    return normalize_category(name.replace("_", " ")).casefold()


def match_column_indices(neurons: Iterable[Names], columns: Sequence[Names]) -> list[int | None]:
    """Return for each neuron the index of the only column that shares a name with it, or None."""
    indices_by_key = defaultdict(set)
    for index, names in enumerate(columns):
        for key in _iterate_keys(names):
            indices_by_key[key].add(index)
    matches = ((indices_by_key[key] for key in _iterate_keys(names)) for names in neurons)
    return [next((min(match) for match in group if len(match) == 1), None) for group in matches]


def _iterate_keys(names: Names) -> Iterator[tuple[str, str]]:
    """Yield the lookup keys of `names`, in order of precedence."""
    for name in filter(None, names):
        yield from (("exact", name), ("normalized", normalize_name(name)))


def complete_indices(indices: Sequence[int | None]) -> list[int] | None:
    """Return `indices` if they are all present and distinct, and otherwise None."""
    present = [index for index in indices if index is not None]
    return present if len(set(present)) == len(indices) else None


def match_neurons_to_columns(
    neurons: Sequence[Neuron], columns: Sequence[Names]
) -> list[int] | None:
    """Return each neuron's column index, or None if they are to be matched in order.

    Raises
    ------
    InputError
        If matching in order would contradict a neuron's name.
    """
    indices = match_column_indices([(neuron.label, neuron.name) for neuron in neurons], columns)
    order = complete_indices(indices)
    if order is not None or are_numbered_names(neuron.label or neuron.name for neuron in neurons):
        return order
    for k, (neuron, index) in enumerate(zip(neurons, indices)):
        if index not in (None, k) and k < len(columns):
            raise InputError(
                f"{neuron.label or neuron.name} would be matched with {columns[k][0]}, since not "
                "all names agree; make them all agree, or put them in the same order"
            )
    return None


def are_numbered_names(names: Iterable[str]) -> bool:
    """Return whether `names` are x1, x2…, which only state the order: a table may count from x0."""
    return all(re.fullmatch(rf"[xy]{k}", name) for k, name in enumerate(names, 1))
