"""The Cartesian product of the varied values, validated before any run starts."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from itertools import islice, product
from math import prod
from typing import Any

from neurosim.errors import InputError
from neurosim.files import PathLike
from neurosim.scenario import Scenario, read_scenario
from neurosim.sweep import report
from neurosim.sweep.executors import run_locally, run_on_cluster
from neurosim.sweep.results import SEED_KEY, SweepSetting
from neurosim.sweep.task import Task
from neurosim.sweep.value_parser import MAX_RUNS, format_value, validate_run_count
from neurosim.training import Options, Simulation
from neurosim.training.engines import estimate_sample_cost
from neurosim.training.rate_schedule import validate_rates

# Short runs are batched into one task, because dispatching a run costs as much as training it.
TARGET_TASK_COST = 50_000_000  # links × samples
MAX_SEEDS_PER_TASK = 25


class Sweep:
    """The runs of a scenario with every combination of the values in `vary`.

    Parameters
    ----------
    scenario
        A Scenario, a file path, or the name of a bundled example.
    vary
        The values for each scenario key, such as `{"training.rate": [0.1, 1.0]}`.
    curves
        Whether each run keeps its error curve, for `neurosim.sweep.figure.curves`.

    Raises
    ------
    InputError
        If a combination is invalid, or there are more than `MAX_RUNS` runs.
    """

    def __init__(
        self,
        scenario: Scenario | PathLike,
        vary: Mapping[str, Iterable[Any]],
        *,
        curves: bool = False,
    ) -> None:
        base = scenario if isinstance(scenario, Scenario) else read_scenario(scenario)
        values = {key: _validate_values(key, iterable) for key, iterable in vary.items()}
        validate_run_count(prod(map(len, values.values())))
        seeds = list(map(_validate_seed, values.pop(SEED_KEY, ())))
        self.settings: list[SweepSetting] = []
        self._with_curves = curves
        self._task_sizes: list[int] = []
        notes: dict[str, None] = {}
        for combination in product(*values.values()):
            varied = base.with_overrides(dict(zip(values, combination)))
            overrides = dict(varied.overrides[len(base.overrides) :])
            self.settings.append(
                SweepSetting(overrides, varied, seeds or [varied.spec.training.seed])
            )
            sim = _build_and_validate(varied)
            self._task_sizes.append(1 if varied.spec.network.pretrain else _compute_task_size(sim))
            assert sim.origin is not None
            notes.update(dict.fromkeys([*sim.origin.notes, *sim.notes]))
            if varied.is_saved and len(sim.history) >= sim.options.epochs:
                notes[f"{base.source_name} has finished training; add --epochs N for N more"] = None
        self.notes = list(notes)  # without duplicates
        self.run_count = sum(len(setting.seeds) for setting in self.settings)

    @property
    def finished_count(self) -> int:
        """The number of finished runs."""
        return sum(len(setting.finished) for setting in self.settings)

    def run(
        self,
        jobs: int | None = None,
        cluster: str | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> Sweep:
        """Train the pending runs. Finished runs are kept after any exception, including Ctrl-C.

        Parameters
        ----------
        jobs
            The number of local processes. The default is one per core.
        cluster
            The address of a Dask scheduler to use instead of local processes.
        progress
            Called with the number of finished runs after each task.

        Returns
        -------
        Sweep
            This object.

        Raises
        ------
        InputError
            If `jobs` is below 1, both `jobs` and `cluster` are given, or the cluster is unusable.
        NeurosimError
            If a worker process or the cluster fails.
        """
        if jobs is not None and cluster is not None:
            raise InputError("a cluster has its own workers; give either jobs or a cluster")
        if jobs is not None and jobs < 1:
            raise InputError(f"jobs must be at least 1, got {jobs}; omit it to use every core")
        tasks, finished_count = self._create_tasks(), self.finished_count
        results = run_locally(tasks, jobs) if cluster is None else run_on_cluster(tasks, cluster)
        with closing(results):
            for index, runs in results:
                self.settings[index].finished.update({run.seed: run for run in runs})
                finished_count += len(runs)
                if progress is not None:
                    progress(finished_count)
        return self

    def _create_tasks(self) -> list[Task]:
        tasks = []
        for index, (setting, size) in enumerate(zip(self.settings, self._task_sizes)):
            pending = [seed for seed in setting.seeds if seed not in setting.finished]
            for offset in range(0, len(pending), size):
                task = Task(
                    index, setting.scenario, pending[offset : offset + size], self._with_curves
                )
                tasks.append((offset, task))
        # Interleave the settings, so that an interrupted sweep has results for each of them.
        return [task for _, task in sorted(tasks, key=lambda entry: entry[0])]

    def as_dict(self) -> dict[str, Any]:
        """Return the run counts, settings and runs as JSON-serializable data."""
        return {"planned": self.run_count, "finished": self.finished_count} | report.build_report(
            self.settings
        )

    def __repr__(self) -> str:
        return report.format_report(self.settings) or f"<Sweep: {self.run_count:,} runs to do>"


def _validate_values(key: str, iterable: Iterable[Any]) -> list[Any]:
    if isinstance(iterable, str) or not isinstance(iterable, Iterable):
        raise InputError(f"{key} is varied over {iterable!r}; give a list of values")
    values = list(islice(iterable, MAX_RUNS + 1))
    if not values:
        raise InputError(f"{key} is varied over no values; give at least one")
    seen = set()
    for text in map(format_value, values):
        if text in seen:
            raise InputError(f"{key} has the value {text} twice; list each once")
        seen.add(text)
    return values


def _validate_seed(value: Any) -> int:
    try:
        return Options.from_keywords(seed=value).seed
    except InputError:
        raise InputError(
            f"{SEED_KEY} must be integers ≥ 0, got {value!r}; use values such as 1,2,3 or 1..100"
        ) from None


def _build_and_validate(scenario: Scenario) -> Simulation:
    """Build the scenario once, to validate it and to cache the files that workers need."""
    has_pretraining = scenario.spec.network.pretrain is not None
    sim = scenario.with_overrides({"network.pretrain": None} if has_pretraining else {}).build()
    sim.engines.validate_trainable()
    validate_rates(sim.options.rate, len(sim.history) + 1, sim.options.epochs)
    _ = sim.data
    return sim


def _compute_task_size(sim: Simulation) -> int:
    sample_count = len(sim.data.train) * max(sim.options.epochs - len(sim.history), 1)
    run_cost = sample_count * estimate_sample_cost(sim.network)
    return min(max(TARGET_TASK_COST // run_cost, 1), MAX_SEEDS_PER_TASK)
