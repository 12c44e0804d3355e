"""Weights and thresholds: one flat table of numbers, and a handle on each entry."""

from array import array
from collections.abc import Iterable, Iterator, Mapping
from math import inf, isfinite, isnan, nan
from numbers import Real
from typing import Any, Protocol
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from neurosim.errors import InputError

UNINITIALIZED = nan  # a value that a Simulation will draw at random


def to_finite_float(number: object, description: str) -> float:
    """Return `number` as a finite float, or raise InputError that starts with `description`.

    −0.0 becomes 0.0, so that adding a zero step never changes a bit.
    """
    if isinstance(number, float | Real) and not isinstance(number, bool):
        value = inf if isinstance(number, int) and abs(number) >= 2**1023 else float(number)
        if isfinite(value):
            return value + 0.0
    raise InputError(f"{description} must be a finite number, not {number!r}")


class AssignmentListener(Protocol):
    """An object that is notified when a Parameter's setter changes it."""

    def handle_assignment(self, parameter: Parameter, is_value: bool) -> None:
        """React to a new value of `parameter`, or else to a new frozen flag."""


class ParameterTable:
    """All of a network's parameters, flat, so that a checkpoint or engine copies them at once."""

    def __init__(self) -> None:
        self.values = array("d")
        self.frozen = bytearray()
        self.is_threshold = bytearray()
        self.shares: dict[str, Parameter] = {}
        self.removed: list[int] = []  # the indices of the parameters that have no use left
        self._initialized_shares: list[int] = []  # shares that got their value from a later use
        self.version = 0  # counts the assignments to `Parameter.value`
        self.listeners: WeakSet[AssignmentListener] = WeakSet()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"listeners": None}  # they belong to the original

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, listeners=WeakSet())

    def __len__(self) -> int:
        return len(self.values)

    def add(
        self, value: float | None, frozen: bool, share: str | None, is_threshold: bool
    ) -> Parameter:
        """Return a new parameter, or the one that `share` already names.

        Raises
        ------
        InputError
            If `value` is not finite, or the arguments contradict the existing share.
        """
        kind = "threshold" if is_threshold else "weight"
        number = UNINITIALIZED if value is None else to_finite_float(value, f"a {kind}")
        if share is not None and share in self.shares:
            return self._join_share(self.shares[share], number, bool(frozen), is_threshold)
        parameter = Parameter(self, len(self.values), share)
        self.values.append(number)
        self.frozen.append(bool(frozen))
        self.is_threshold.append(is_threshold)
        if share is not None:
            self.shares[share] = parameter
        return parameter

    def add_weights(self, values: NDArray[np.float64], frozen: bool) -> list[Parameter]:
        """Add an unshared weight for each of `values`, which are finite or UNINITIALIZED."""
        first = len(self.values)
        self.values.frombytes((values + 0.0).tobytes())
        self.frozen += bytes([bool(frozen)]) * len(values)
        self.is_threshold += bytes(len(values))
        return [Parameter(self, index, None) for index in range(first, len(self.values))]

    def remove(self, parameters: Iterable[Parameter]) -> None:
        """Turn each of `parameters` into a frozen 0.0, so that no other index changes."""
        for parameter in parameters:
            self.values[parameter.index], self.frozen[parameter.index] = 0.0, True
            self.removed.append(parameter.index)
            if parameter.share is not None:
                del self.shares[parameter.share]

    def resize(self, is_threshold: bytes) -> None:
        """Truncate or extend the table to one entry for each flag. New entries are 0.0."""
        count = len(is_threshold)
        del self.values[count:], self.frozen[count:]
        self.values.frombytes(bytes(self.values.itemsize * (count - len(self.values))))
        self.frozen += bytes(count - len(self.frozen))
        self.is_threshold[:] = is_threshold
        self._initialized_shares.clear()

    def create_savepoint(self) -> tuple[int, int]:
        """Return the current extent of the table, for `roll_back`."""
        return len(self.values), len(self._initialized_shares)

    def roll_back(self, savepoint: tuple[int, int]) -> None:
        """Remove everything that was added after `savepoint` was created."""
        length, share_count = savepoint
        for index in self._initialized_shares[share_count:]:
            self.values[index] = UNINITIALIZED
        del self.values[length:], self.frozen[length:], self.is_threshold[length:]
        del self._initialized_shares[share_count:]
        self.shares = {name: p for name, p in self.shares.items() if p.index < length}

    def _join_share(
        self, shared: Parameter, number: float, frozen: bool, is_threshold: bool
    ) -> Parameter:
        if shared.is_threshold != is_threshold:
            problem = "joins a weight and a threshold; give each a share of its own"
        elif shared.frozen != frozen:
            problem = "is frozen in one use and not in another; freeze all its uses or none"
        elif not isnan(number) and shared.value not in (None, number):
            problem = f"is {shared.value} in one use and {number} in another; give it one value"
        else:
            if shared.value is None and not isnan(number):
                self.values[shared.index] = number
                self._initialized_shares.append(shared.index)
            return shared
        raise InputError(f"share {shared.share!r} {problem}")


class Parameter(Mapping[str, Any]):
    """A weight or threshold. Links that share a weight hold the same Parameter object.

    It is also its link's data in the networkx graph: a read-only mapping of live values.
    """

    __slots__ = ("index", "share", "table")

    def __init__(self, table: ParameterTable, index: int, share: str | None) -> None:
        self.table = table
        self.index = index
        self.share = share

    @property
    def value(self) -> float | None:
        """The number, or None until it is initialized."""
        value = self.table.values[self.index]
        return None if isnan(value) else value

    @value.setter
    def value(self, value: float) -> None:
        kind = "a threshold" if self.is_threshold else "a weight"
        if (value := to_finite_float(value, kind)) != self.value:
            self.table.values[self.index] = value
            self.table.version += 1
            self._notify_listeners(is_value=True)

    @property
    def frozen(self) -> bool:
        """Whether training leaves the value unchanged."""
        return bool(self.table.frozen[self.index])

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        if bool(frozen) != self.frozen:
            self.table.frozen[self.index] = bool(frozen)
            self._notify_listeners(is_value=False)

    @property
    def is_threshold(self) -> bool:
        """Whether it is a threshold and not a weight."""
        return bool(self.table.is_threshold[self.index])

    def copy(self) -> dict[str, Any]:
        """Return the edge data for a networkx copy of the graph, without unset flags."""
        flags = {"frozen": self.frozen, "share": self.share}
        return {"weight": self.value} | {key: flag for key, flag in flags.items() if flag}

    def _notify_listeners(self, is_value: bool) -> None:
        for listener in self.table.listeners:
            listener.handle_assignment(self, is_value)

    def __getitem__(self, key: str) -> Any:
        return self.value if key == "weight" else self.copy()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.copy())

    def __len__(self) -> int:
        return len(self.copy())

    def __deepcopy__(self, memo: dict[int, Any]) -> Parameter | dict[str, Any]:
        # networkx deep-copies edge data one edge at a time, which must not copy the table for each.
        table = memo.get(id(self.table))
        return self.copy() if table is None else Parameter(table, self.index, self.share)

    def __repr__(self) -> str:
        shared = f", share={self.share!r}" if self.share else ""
        return f"Parameter(value={self.value}, frozen={self.frozen}{shared})"
