"""The options that control how a table becomes samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from neurosim.data.cells import Mark
from neurosim.data.encoding import Encoding
from neurosim.data.table import Table
from neurosim.files import PathLike

type Task = Literal["classification", "regression"]


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """The `data` section of a scenario. A column is given by its name, or its number from 1."""

    target: str | int | Sequence[str | int] = ()
    """One or several columns; none means the last, and "inputs" an autoencoder."""
    inputs: Sequence[str | int] = ()
    """The input columns in order; none means all that remain, except for identifiers and dates."""
    ignore: Sequence[str | int] = ()
    categories: Sequence[str | int] = ()
    """Columns to read as categories although they hold numbers."""
    test: float | PathLike | Callable[[Encoding], Table] | None = None
    """The fraction of the rows to hold out, a second file, or a function that reads one."""
    scale: bool | Literal["range"] = True
    """Each column to mean 0 and deviation 1, or with "range" all together to 0..1."""
    task: Task | None = None
    header: bool | None = None
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark of a column whose own cells are ambiguous."""

    @property
    def decimal_mark(self) -> Mark | None:
        """`decimal` as a character."""
        return "," if self.decimal == "comma" else "." if self.decimal else None


@dataclass(frozen=True, kw_only=True)
class NetworkConstraints:
    """The constraints that the network's inputs and outputs place on the samples."""

    outputs: int | None = None
    """The number of outputs (for one time step). Two classes also fit a single output."""
    low: float | None = None
    """Outputs range from this to 1: 0 for sigmoid or step, −1 for tanh. None if unbounded."""
    window: int = 1
    """The number of consecutive rows in a sample, for an unrolled network."""
    every_step: bool = False
    """Whether each row of a window has a target, or only the last."""
