"""The Simulation: the public interface for training a network and querying it."""

from collections.abc import Callable, Sequence
from copy import copy
from numbers import Integral
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from neurosim.core import (
    LOSSES,
    Event,
    EventOrder,
    FloatArray,
    Loss,
    Network,
    Recording,
    to_name_list,
)
from neurosim.core.naming import parse_step_name
from neurosim.data import Dataset, Encoding, Score, compute_score
from neurosim.errors import DivergenceError, InputError
from neurosim.training import validation
from neurosim.training.best import BestEpoch, find_best_epoch
from neurosim.training.checkpoint import Checkpoint
from neurosim.training.configuration import Configuration, DataSource
from neurosim.training.engines import EngineName, EngineSelector, Probe
from neurosim.training.history import History
from neurosim.training.initialization import (
    Init,
    clear_trainable_values,
    initialize_parameters,
    is_init_ignored,
)
from neurosim.training.journal import EditJournal
from neurosim.training.options import Options, validate_epoch_limit
from neurosim.training.recorder import Interval, Recorder
from neurosim.training.sample_runner import SampleRunner
from neurosim.training.schedule import Position, Schedule
from neurosim.training.state import TrainingState

type Progress = Callable[[Simulation], bool | None] | None


class SimulationOrigin(Protocol):
    """What a simulation was loaded from."""

    @property
    def scenario(self) -> Any:
        """The Scenario, whose class is in a higher layer."""

    @property
    def notes(self) -> list[str]:
        """Messages for the user about how the files were read."""


class Simulation:
    """Trains `network` in place.

    Parameters
    ----------
    network
        The network to train.
    inputs, targets
        A row for each training sample. They are used as given, without scaling.
    test
        The inputs and targets of the test samples.
    init
        The distribution of the random values for uninitialized parameters.
    redraw
        Whether to give every parameter that is not frozen a new random value.
    **options
        The keys of a scenario's `training` section.

    Attributes
    ----------
    encoding
        How the columns of a table map to inputs and targets, or None without a table.
    engines, runner
        The engines and the SampleRunner, which `synchronize_structure` replaces.

    Raises
    ------
    InputError
        If an argument is invalid, or the data does not fit the network.
    """

    # With slots, an assignment that would have no effect, such as `sim.rate = 0.1`, is an error.
    __slots__ = ("_state", "encoding", "engines", "init", "origin", "runner")

    def __init__(
        self,
        network: Network,
        inputs: ArrayLike | None = None,
        targets: ArrayLike | None = None,
        *,
        test: tuple[ArrayLike, ArrayLike] | None = None,
        init: Init = "auto",
        redraw: bool = False,
        **options: Any,
    ) -> None:
        if not isinstance(network, Network):
            raise InputError(f"network must be a Network, got a {type(network).__name__}")
        parsed_options, data = Options.from_keywords(**options), None
        validate_epoch_limit(parsed_options.epochs)
        if init != "auto" and not redraw and is_init_ignored(network, init):
            raise InputError(
                f"init={init!r} has no effect, because every weight already has a value; "
                "pass redraw=True to draw new values, or omit init to keep them"
            )
        if any(argument is not None for argument in (inputs, targets, test)):
            data = validation.to_dataset(network, parsed_options, inputs, targets, test)
        if redraw:  # validate before any value is lost
            validation.validate_outputs(network, LOSSES[parsed_options.loss])
            clear_trainable_values(network, init)
        self._initialize(TrainingState(network, data, parsed_options), init)

    @classmethod
    def from_dataset(
        cls,
        network: Network,
        data: DataSource,
        options: Options,
        *,
        encoding: Encoding | None = None,
        init: Init = "auto",
    ) -> Simulation:
        """Create a simulation from parsed arguments. A callable `data` is called on first use."""
        sim = cls.__new__(cls)
        sim._initialize(TrainingState(network, data, options), init, encoding)
        return sim

    def copy(self, network: Network | None = None, **options: Any) -> Simulation:
        """Return an independent simulation at the same position.

        Parameters
        ----------
        network
            A result of `Network.copy` to use. By default, the network is copied.
        **options
            The options to change.
        """
        checkpoint = self.checkpoint()
        if not checkpoint.position.event:  # `Network.copy` also remaps references among neurons
            checkpoint = checkpoint._replace(subclass_state=None)
        clone = Simulation.from_dataset(
            self.network.copy() if network is None else network,
            self._state.data_source,
            Options.from_keywords(**dict(self.options) | options),
            encoding=self.encoding,
            init=self.init,
        )
        clone.origin = self.origin
        clone.restore(checkpoint)
        return clone

    @property
    def network(self) -> Network:
        """The network that is trained."""
        return self._state.network

    @property
    def options(self) -> Options:
        """The read-only training options. `set_options(rate=0.1)` replaces them."""
        return self._state.options

    @property
    def loss(self) -> Loss:
        """The loss that `options.loss` names."""
        return LOSSES[self.options.loss]

    @property
    def data(self) -> Dataset:
        """The training and test samples, after scaling and encoding."""
        return self._state.data

    @property
    def schedule(self) -> Schedule:
        """The order of the samples."""
        return self._state.schedule

    @property
    def history(self) -> History:
        """The errors of the finished epochs."""
        return self._state.history

    @history.setter
    def history(self, history: History) -> None:
        self._state.history = history

    @property
    def position(self) -> Position:
        """The epoch, the sample, and the number of its events that have run."""
        return self.runner.position

    @property
    def events(self) -> list[Event]:
        """The events of the current sample, or between samples those of the last one stepped."""
        return self.runner.events

    @property
    def events_per_sample(self) -> int:
        """The number of events in a sample, for the network's current structure."""
        return EventOrder(self.network).last

    @property
    def divergence(self) -> DivergenceError | None:
        """The error for the last event, if that event has a non-finite number."""
        return self.runner.divergence

    @property
    def stop_reason(self) -> str | None:
        """Why `options.stop` ends training at this position, if it does."""
        return None if self.position.event else self._state.find_stop_reason()

    @property
    def restorable_epoch(self) -> int | None:
        """The best epoch, if `stop.patience` ends the run here and its weights are stored."""
        best = self._get_restorable_best()
        return best.epoch if best else None

    @property
    def restored_epoch(self) -> int | None:
        """The epoch whose weights `train` restored when `stop.patience` ended the run."""
        best = self._get_restorable_best()
        return best.epoch if best and best.values == self.network.parameters.values else None

    @property
    def notes(self) -> list[str]:
        """Warnings about the network, for the user."""
        return validation.collect_warnings(self.network)

    # Training.

    def train(
        self, epochs: int | None = None, engine: EngineName = "auto", progress: Progress = None
    ) -> History:
        """Train for `epochs` more epochs, by default up to `options.epochs`, or until `stop` holds.

        If `stop.patience` ends the run, the weights of the best epoch are restored. `engine`,
        `progress` and the exceptions are those of `advance`.

        Returns
        -------
        History
            The errors of all finished epochs.
        """
        start = self.position
        self.advance(self._count_training_samples(epochs), engine, progress, early_stopping=True)
        self._restore_best_values(start)
        return self.history

    def record(
        self,
        expressions: str | Sequence[str],
        epochs: int | None = None,
        every: Interval = "sample",
        engine: EngineName = "auto",
        progress: Progress = None,
    ) -> dict[str, FloatArray]:
        """Train exactly as `train` does, and return the values of each expression, by its text.

        An array has the value at the end of each "sample" or "epoch", as `every` selects.

        Raises
        ------
        InputError
            Before training, if an expression is invalid or the result would be too large.
        """
        self.synchronize_structure()
        start, sample_count = self.position, self._count_training_samples(epochs)
        first_index = self.schedule.get_sample_index(start)
        recorder = Recorder(
            self, expressions, every, range(first_index, first_index + sample_count)
        )
        recorder.validate_expressions()
        recorder.advance(sample_count, engine, progress, early_stopping=True)
        self._restore_best_values(start)
        return recorder.get_series()

    def advance(
        self,
        samples: int,
        engine: EngineName = "auto",
        progress: Progress = None,
        *,
        early_stopping: bool = False,
        probe: Probe | None = None,
    ) -> bool:
        """Finish `samples` samples, including the current one.

        Any exception, including KeyboardInterrupt, leaves the position at the start of a sample.

        Parameters
        ----------
        samples
            The number of samples.
        engine
            "literal", "compiled", or "auto" for the faster one.
        progress
            Called with the simulation many times a second, between samples. True stops training.
        early_stopping
            Whether to stop when `options.stop` holds.
        probe
            A condition that stops training before a sample.

        Returns
        -------
        bool
            False if training stopped before the last sample.

        Raises
        ------
        DivergenceError
            If a number is not finite.
        InputError
            If an argument is invalid, or the network cannot be trained.
        """
        if not isinstance(samples, Integral):
            raise InputError(f"samples must be an integer, got {samples!r}")
        if progress is not None and not callable(progress):
            raise InputError(f"progress must be callable or None, got {progress!r}")
        self.synchronize_structure()
        self.engines.should_compile(engine, 0)  # validates `engine`, also if there is no work
        if samples <= 0:
            return True
        schedule, stop, selector = self.schedule, self.options.stop, None
        end = schedule.offset(self.position, samples)
        validate_epoch_limit(schedule.offset(end, -1).epoch)
        early_stopping = early_stopping and (stop.error, stop.patience) != (None, None)
        try:
            while (remaining_count := schedule.count_samples(self.position, end)) > 0:
                self.synchronize_structure()  # `progress` may have changed the network
                if selector is not self.engines:
                    selector = self.engines
                    selector.validate_trainable()
                    selected = selector.select_engine(engine, remaining_count)
                if self.position.event:
                    self.finish_sample(engine)
                elif (early_stopping and self.stop_reason) or not selected.run_samples(
                    self.runner, remaining_count, early_stopping, probe
                ):
                    return False
                elif progress is not None and progress(self):
                    return self.position == end
        except BaseException:
            self.restart_sample()
            raise
        return True

    def step(self, engine: EngineName = "auto") -> Event:
        """Run one event and return it. `engine` computes the test error when an epoch ends.

        An event with a non-finite number is returned too, and sets `divergence`. Every later step
        raises that error, until `restart_sample` or `restore`.
        """
        self._run_events(1, engine)
        return self.events[-1]

    def finish_sample(self, engine: EngineName = "auto") -> list[Event]:
        """Step to the end of this sample and return all its events. Raises DivergenceError."""
        self._run_events(None, engine)
        if self.divergence is not None:
            raise self.divergence
        return self.events

    def restart_sample(self) -> None:
        """Go back to the start of an unfinished sample. The edits made during it are kept."""
        self.runner.restart_sample()

    def checkpoint(self) -> Checkpoint:
        """Return the current state for `restore`, also in the middle of a sample."""
        self.synchronize_structure()
        return self.runner.create_checkpoint()

    def restore(self, checkpoint: Checkpoint) -> None:
        """Go to the start of the sample of `checkpoint`, and replay its events and edits.

        A checkpoint of this simulation also restores the structure and the options.

        Raises
        ------
        InputError
            If `checkpoint` has more parameters than the network.
        """
        if checkpoint.configuration and checkpoint.configuration.owner is self._state.identity:
            self._restore_configuration(checkpoint.configuration)
        self.synchronize_structure()
        saved_count, count = len(checkpoint.optimizer_state.values), len(self.network.parameters)
        if saved_count > count:
            raise InputError(
                f"checkpoint has {saved_count} parameters but the network has {count}; "
                "pass a checkpoint from this simulation"
            )
        self.runner.restore_sample_start(checkpoint)
        for event_count in range(1, checkpoint.position.event + 1):
            self.step()
            for position, edit, _ in checkpoint.edits:
                if position.event == event_count:
                    edit.apply(self)

    def set_options(self, **options: Any) -> None:
        """Change these training options. An unfinished sample restarts.

        Raises
        ------
        InputError
            If an option is invalid, or does not fit the network or the data.
        """
        self.synchronize_structure()
        state, changed = self._state, Options.from_keywords(**dict(self.options) | options)
        validate_epoch_limit(changed.epochs)
        for epoch in (1, state.epoch):
            changed.get_rate(epoch)  # raises if the rate is not valid
        validation.validate_outputs(self.network, loss := LOSSES[changed.loss])
        if state.data_source is not None:
            validation.validate_dataset(self.network, changed, self.data)
            if loss.uses_targets > self.loss.uses_targets and not self.data.train.targets.any():
                raise InputError(f"the {loss.name} loss needs targets, but the samples have none")
        self.restart_sample()
        state.set_options(changed)
        self.network.invalidate_caches()  # the engines depend on the options too
        self.synchronize_structure()

    def synchronize_structure(self) -> None:
        """Adapt to a change of the network's structure, if there was one.

        New parameters get random values, the columns of removed inputs and outputs are dropped, and
        an unfinished sample restarts. Every method that runs the network calls this first.

        Raises
        ------
        InputError
            If the outputs do not fit the loss, or the neuron of a table's column was removed.
        """
        if self.engines.wiring is not self.network.wiring:
            validation.validate_outputs(self.network, self.loss)
            state, previous, events = self._state, self._state.configuration, self.events
            if removed := previous.find_removed_columns(self.network):
                if self.encoding is not None:
                    raise InputError(
                        f"{removed[0]} cannot be removed, because it encodes a column of the table",
                        "clamp or unlink it, or load the table without that column",
                    )
                state.data_source = previous.select_columns(self.network)
            self.restart_sample()
            self._replace_engines()
            self.runner.events = events
            if state.configuration.structure != previous.structure:
                state.best = None  # its values belong to another network

    # Queries, which do not change the state.

    def predict(self, inputs: Any, engine: EngineName = "auto") -> FloatArray:
        """Return the outputs for rows of `inputs`. A model of a table uses the table's units."""
        if self.encoding is None:
            return self.forward(inputs, engine=engine)
        data = self._state.validated_data
        if data and any(part and _is_view(inputs, part.inputs) for part in (data.train, data.test)):
            raise InputError(
                "predict takes rows in the table's units, but those of sim.data are scaled and "
                "encoded already; give them to sim.forward"
            )
        outputs = self.forward(self.encoding.encode_inputs(inputs), engine=engine)
        return self.encoding.decode_outputs(outputs)

    def forward(
        self, inputs: ArrayLike, neurons: Sequence[str] | None = None, engine: EngineName = "auto"
    ) -> FloatArray:
        """Return the predictions for rows of encoded `inputs`, or the o of `neurons` if given."""
        recording = self.observe(inputs, None, () if neurons is None else neurons, engine)
        return recording.predictions if neurons is None else recording.o

    def observe(
        self,
        inputs: ArrayLike,
        targets: ArrayLike | None = None,
        neurons: Sequence[str] | None = None,
        engine: EngineName = "auto",
    ) -> Recording:
        """Run samples forward, and with `targets` also backward, without training.

        A target of NaN is masked, as in `data.train.targets`.

        Returns
        -------
        Recording
            A column for each of `neurons`: by default all, in execution order.
        """
        self.synchronize_structure()
        neurons = self.network.wiring.names if neurons is None else to_name_list(neurons)
        if targets is None:
            rows = validation.to_rows(inputs, self.network, "inputs")
            return self.engines.observe(rows, None, neurons, engine)
        if isinstance(targets, np.ndarray) and targets.dtype == np.float64:
            targets = np.ma.masked_where(np.isnan(targets), targets)
        samples = validation.to_samples(self.network, self.loss, inputs, targets)
        return self.engines.observe(samples.inputs, samples.targets, neurons, engine)

    def evaluate(self, part: str = "train", engine: EngineName = "auto") -> Score:
        """Return the accuracy or RMSE on the "train" or the "test" samples.

        Masked targets are not scored. Under the loss `output`, every field of the result is None.
        """
        if not isinstance(part, str) or part not in ("train", "test"):
            raise InputError('evaluate takes "train" or "test"; for other rows, use predict')
        samples = self.data.train if part == "train" else self.data.test
        if samples is None:
            raise InputError("there are no test samples to evaluate; hold some out")
        if not self.loss.uses_targets:
            return Score()
        outputs = self.forward(samples.inputs, engine=engine)
        step_count = _count_output_steps(self.network)
        training_targets = self.data.train.targets if part == "test" else None
        return compute_score(outputs, samples.targets, self.encoding, step_count, training_targets)

    def _initialize(
        self, state: TrainingState, init: Init, encoding: Encoding | None = None
    ) -> None:
        self._state, self.init, self.encoding = state, init, encoding
        self.origin: SimulationOrigin | None = None
        validation.validate_outputs(self.network, self.loss)
        self._build_engines()

    def _build_engines(self) -> None:
        state = self._state
        state.optimizer.resize()
        initialize_parameters(state.network, self.init, state.options.seed)
        state.validated_data = None
        self.engines = EngineSelector(state.network, self.loss, state.options.optimizer_config)
        self.runner = SampleRunner(state, self.engines.scheduler)
        state.save_configuration()

    def _replace_engines(self) -> None:
        self.network.parameters.listeners.discard(self.runner)
        self._build_engines()

    def _restore_configuration(self, configuration: Configuration) -> None:
        state = self._state
        if (
            configuration is not state.configuration
            or self.engines.wiring is not self.network.wiring
        ):
            self.network.set_structure(configuration.structure)
            state.set_options(configuration.options)
            if self.encoding is None:  # a table keeps all its columns, and is not read again
                state.data_source = configuration.data_source
            self._replace_engines()
            state.configuration = configuration

    def _run_events(self, max_count: int | None, engine: EngineName) -> None:
        self.synchronize_structure()
        engines, runner = self.engines, self.runner
        if max_count is None or self.position.event == runner.order.error:
            engines.validate_trainable()  # not earlier, so that any network can run forward
        runner.run_events(max_count, lambda samples: engines.compute_total_error(samples, engine))

    def _count_training_samples(self, epochs: int | None) -> int:
        last_epoch = self.options.epochs
        if epochs is not None:
            last_epoch = len(self.history) + Options.from_keywords(epochs=epochs).epochs
        validate_epoch_limit(last_epoch)
        return self.schedule.count_samples(self.position, Position(last_epoch + 1))

    def _restore_best_values(self, start: Position) -> None:
        if self.position != start and (best := self._get_restorable_best()):
            self.network.parameters.values[:] = best.values
            self.runner.clear_sample()

    def _get_restorable_best(self) -> BestEpoch | None:
        """Return the best epoch, if `stop.patience` holds and its values fit the network."""
        best, stop = self._state.best, self.options.stop
        if best is None or stop.patience is None or not self.stop_reason:
            return None
        is_valid = best.epoch == find_best_epoch(self.history, stop)
        is_valid &= len(best.values) == len(self.network.parameters)
        return best if is_valid and len(self.history) - best.epoch >= stop.patience else None

    def __deepcopy__(self, memo: dict[int, Any]) -> Simulation:
        return self.copy()

    def __getstate__(self) -> tuple[Any, ...]:
        # An unfinished sample is a generator, so it is replayed instead of pickled.
        checkpoint, state = self.checkpoint(), copy(self._state)
        state.journal = EditJournal()
        attributes = getattr(self, "__dict__", {}) | {"origin": self.origin}
        return (state, self.init, self.encoding), attributes, self.events, checkpoint

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        arguments, attributes, events, checkpoint = pickled
        self._initialize(*arguments)
        for name, value in attributes.items():
            setattr(self, name, value)
        self.runner.events = events
        if checkpoint.position.event:
            self.restore(checkpoint)

    def __repr__(self) -> str:
        epoch, sample, _ = self.position
        return f"<Simulation at epoch {epoch}, sample {sample} of {self.network!r}>"


def _count_output_steps(network: Network) -> int:
    """Return T if the outputs are those of T time steps (y@1 to y@T), and otherwise 1."""
    outputs = [parse_step_name(name) for name in network.outputs]
    bases = [base for base, step in outputs if step == 1]
    step_count = len(outputs) // len(bases) if bases else 1
    unrolled = [(base, step) for step in range(1, step_count + 1) for base in bases]
    return step_count if outputs == unrolled else 1


def _is_view(rows: object, array: FloatArray) -> bool:
    return isinstance(rows, np.ndarray) and np.may_share_memory(rows, array)


def require_simulation(argument: object, function_name: str) -> Simulation:
    """Return `argument` if it is a Simulation, or raise InputError that names `function_name`."""
    if not isinstance(argument, Simulation):
        raise InputError(
            f"{function_name} takes a Simulation, not a {type(argument).__name__}; "
            "make one with neurosim.load(SCENARIO) or neurosim.Simulation(network, X, Y)"
        )
    return argument
