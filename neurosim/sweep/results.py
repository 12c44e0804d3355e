"""The results of one run, and of the runs that differ only in their seed."""

import shlex
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from neurosim.core import FloatArray
from neurosim.data import Score
from neurosim.scenario import Scenario
from neurosim.sweep.value_parser import format_value

SEED_KEY = "training.seed"


class Curve(NamedTuple):
    """The mean error per sample at the end of selected epochs."""

    epoch: FloatArray
    update: FloatArray  # the cumulative number of weight updates
    error: FloatArray


class Run(NamedTuple):
    """The result of training one setting with one seed. Non-finite numbers are None."""

    seed: int
    outcome: Literal["success", "failure", "diverged"]
    epochs: int
    updates: int  # the number of weight updates
    error: float | None  # of the last completed epoch
    train: Score | None
    test: Score | None
    divergence: str | None = None
    curve: Curve | None = None

    @property
    def measures(self) -> dict[str, float | None]:
        """`epochs`, `updates`, `error`, and scores such as `train_accuracy` and `test_rmse`."""
        scores = {
            f"{split}_{name}": value
            for split, score in (("train", self.train), ("test", self.test))
            for name, value in (vars(score) if score else {}).items()
            if value is not None
        }
        return {"epochs": self.epochs, "updates": self.updates, "error": self.error, **scores}


class Spread(NamedTuple):
    """The minimum, median and maximum of one measure over the seeds."""

    least: float
    median: float
    most: float


@dataclass
class SweepSetting:
    """One combination of the varied values other than the seed, with its finished runs."""

    values: dict[str, Any]
    scenario: Scenario
    seeds: list[int]
    finished: dict[int, Run] = field(default_factory=dict, repr=False)  # by seed

    @property
    def runs(self) -> list[Run]:
        """The finished runs in the order of `seeds`, independent of the order of execution."""
        return [self.finished[seed] for seed in self.seeds if seed in self.finished]

    @property
    def label(self) -> str:
        """The varied values as text, such as `training.rate=0.5`."""
        return ", ".join(f"{key}={format_value(value)}" for key, value in self.values.items())

    @property
    def has_goal(self) -> bool:
        """Whether success is defined by `training.stop.error`."""
        return self.scenario.spec.training.stop.error is not None

    def count(self, outcome: str) -> int:
        """Return the number of finished runs with this `outcome`."""
        return sum(run.outcome == outcome for run in self.finished.values())

    @property
    def success_rate(self) -> float | None:
        """The fraction of finished runs that succeeded, or None if none has finished."""
        return self.count("success") / len(self.finished) if self.finished else None

    def spread(self, measure: str) -> Spread | None:
        """Return the range of a key of `Run.measures` over non-diverged runs, or None if absent."""
        measured = (run.measures.get(measure) for run in self.runs if run.outcome != "diverged")
        values = [value for value in measured if value is not None]
        return Spread(*np.quantile(values, (0, 0.5, 1)).tolist()) if values else None

    def command(self, run: Run) -> str:
        """Return the shell command that reproduces `run` in the debugger."""
        return f"{self._base_command} --seed {run.seed}"

    @cached_property
    def _base_command(self) -> str:
        arguments = ["neurosim", "debug", self.scenario.source_name]
        overrides = self.scenario.overrides
        for k, (key, value) in enumerate(overrides, 1):
            if key != SEED_KEY and key not in dict(overrides[k:]):  # only a key's last value counts
                arguments += "--set", f"{key}={format_value(value)}"
        return shlex.join(arguments)
