"""Which samples of a dataset a lesson file may contain."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from neurosim.core import IndexArray
from neurosim.errors import format_count, format_names
from neurosim.scenario import list_examples
from neurosim.scenario.datasets.tables import get_data_files
from neurosim.training import Position, Simulation

MAX_LISTED_ROWS = 1_000  # more than a lesson can record


def has_bundled_data(sim: Simulation) -> bool:
    """Return whether all of `sim`'s samples are distributed with neurosim, and so are public."""
    if not sim.origin:
        return False
    scenario = sim.origin.scenario
    directory = Path(next(iter(list_examples().values()))).parent.resolve()
    if files := get_data_files(scenario.spec.data).values():
        return all(scenario.sources.get_path(file).resolve().parent == directory for file in files)
    is_overridden = any(key_path[0] == "data" for key_path in scenario.overridden)
    return scenario.sources.directory == directory and not is_overridden


def find_disclosed_samples(sim: Simulation, positions: Iterable[Position]) -> IndexArray | None:
    """Return the indices of the training samples that frames at `positions` reveal.

    A sample is revealed if the weights before and after it are both recorded, since
    Δw_ij / Δbias_j = x_ij. That covers a stepped sample, and a lone one between two recorded
    states. Returns None if every sample of the dataset is revealed.
    """
    schedule, starts, stepped = sim.schedule, set(), set()
    for position in positions:
        sample_index = schedule.get_sample_index(position)
        is_end = position.event == sim.events_per_sample
        starts.add(sample_index + is_end)
        if position.event == 1:
            stepped.add(sample_index)
            batch_offset = (position.sample - 1) % schedule.batch
            starts.add(sample_index - batch_offset)  # the batch's gradient sum is 0 here
    revealed = stepped | {index for index in starts if index + 1 in starts}
    row_indices = np.unique([schedule.get_row_index(schedule.get_position(k)) for k in revealed])
    return None if len(row_indices) == schedule.size and sim.data.test is None else row_indices


def describe_disclosure(sim: Simulation, disclosed: IndexArray | None) -> str:
    """Return what a lesson holds of the data, such as `2 of 200 samples: rows 7, 31`."""
    train = sim.data.train
    total = len(train) + len(sim.data.test or ())
    if disclosed is None:
        return format_count(total, "sample") if total == 1 else f"all {total:,} samples"
    rows = format_names((str(train.get_row_number(k)) for k in disclosed.tolist()), MAX_LISTED_ROWS)
    window = sim.encoding.window if sim.encoding else 1
    prefix = f"the {window}-row sequences that end in " if window > 1 else ""
    return (
        f"{len(disclosed):,} of {total:,} samples: {prefix}row{'s' * (len(disclosed) > 1)} {rows}"
    )
