"""Training a simulation up to a given sample."""

from neurosim.errors import InputError
from neurosim.training.schedule import Position
from neurosim.training.simulation import Progress, Simulation


def count_samples_until(sim: Simulation, epoch: int, sample: int) -> int:
    """Return the number of samples that `sim` must finish before `sample` of `epoch` starts.

    Raises
    ------
    InputError
        If that sample does not exist, or is before the current position.
    """
    schedule, position = sim.schedule, sim.position
    if sample > schedule.size:
        raise InputError(f"there is no sample {sample}; an epoch has 1 to {schedule.size:,}")
    sample_count = schedule.count_samples(position, Position(epoch, sample))
    if sample_count < 0:
        raise InputError(
            f"epoch {epoch}, sample {sample} is past: this run is in epoch {position.epoch}, "
            f"sample {position.sample}; ask for a later one, or use the untrained scenario"
        )
    return sample_count


def train_until(sim: Simulation, epoch: int, sample: int, progress: Progress = None) -> None:
    """Train `sim` up to the start of `sample` of `epoch`. Raises as `count_samples_until` does."""
    if sample_count := count_samples_until(sim, epoch, sample):
        sim.advance(sample_count, progress=progress)
