"""The part of a simulation that only an edit changes: structure, options and data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from types import NoneType
from typing import Any

from neurosim.core import Network
from neurosim.core.network import Structure
from neurosim.data import Dataset, Samples
from neurosim.training.options import Options

type DataSource = Dataset | Callable[[], Dataset] | None


@dataclass(frozen=True, eq=False, repr=False)
class Configuration:
    """A snapshot that only the simulation identified by `owner` can restore."""

    owner: object
    structure: Structure
    options: Options
    data_source: DataSource
    event_count: int  # in each sample

    def __reduce__(self) -> tuple[Any, ...]:
        return NoneType, ()  # a copy would belong to no simulation

    def find_removed_columns(self, network: Network) -> list[str]:
        """Return the inputs and outputs that `network` has removed and not replaced."""
        pairs = (self.structure.inputs, network.inputs), (self.structure.outputs, network.outputs)
        return [n for old, new in pairs if len(new) < len(old) for n in old if n not in network]

    def select_columns(self, network: Network) -> Dataset | None:
        """Return the data without the columns of `find_removed_columns`."""
        data = self.data_source() if callable(self.data_source) else self.data_source
        removed = self.find_removed_columns(network)
        inputs = [name not in removed for name in self.structure.inputs]
        outputs = [name not in removed for name in self.structure.outputs]

        def select(samples: Samples) -> Samples:
            x, y = samples.inputs.compress(inputs, 1), samples.targets.compress(outputs, 1)
            return replace(samples, inputs=x, targets=y)

        return data and replace(
            data, train=select(data.train), test=data.test and select(data.test)
        )
