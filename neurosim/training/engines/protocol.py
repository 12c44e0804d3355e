"""The interface that both engines implement."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from neurosim.core import FloatArray, Recording
from neurosim.training.sample_runner import SampleRunner

SLICE_SECONDS = 0.05  # of one call of `run_samples`, so that progress and Ctrl-C respond quickly


class Probe(NamedTuple):
    """Stops training at the start of the first sample whose values meet a condition.

    `find_hit(recording, first_index)` receives consecutive samples, the first of which has that
    index in the Schedule. It returns the first row that meets the condition, or None. It may
    receive a sample twice.
    """

    neurons: Sequence[str]
    parameters: Sequence[int]
    find_hit: Callable[[Recording, int], int | None]


class Engine(Protocol):
    """Runs many samples on one structure of a network."""

    def estimate_sample_count(self, seconds: float) -> int:
        """Return a low estimate of the number of samples that train in `seconds`, at least 1."""

    def run_samples(
        self, runner: SampleRunner, max_count: int, early_stopping: bool, probe: Probe | None
    ) -> bool:
        """Train for about SLICE_SECONDS, from the start of a sample to the start of another.

        Parameters
        ----------
        runner
            The holder of the state to advance.
        max_count
            The maximum number of samples.
        early_stopping
            Whether to return as soon as `options.stop` holds.
        probe
            A condition that stops training before a sample.

        Returns
        -------
        bool
            False if `probe` stopped it.

        Raises
        ------
        DivergenceError
            If a number is not finite. `runner` is then at the start of that sample.
        """

    def observe(
        self, inputs: FloatArray, targets: FloatArray | None, neurons: Sequence[str]
    ) -> Recording:
        """Record `neurons` for these samples, without changing any state."""

    def compute_errors(self, inputs: FloatArray, targets: FloatArray) -> FloatArray:
        """Return the error E of each of these samples."""
