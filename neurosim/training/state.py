"""The mutable state that training carries from one sample to the next."""

from neurosim.core import EventOrder, Network, Optimizer
from neurosim.data import Dataset
from neurosim.errors import InputError
from neurosim.training.best import BestEpoch
from neurosim.training.configuration import Configuration, DataSource
from neurosim.training.history import History
from neurosim.training.journal import EditJournal
from neurosim.training.options import Options
from neurosim.training.schedule import Schedule
from neurosim.training.validation import validate_dataset


class TrainingState:
    """A network with its options and data, and the progress of its training."""

    configuration: Configuration  # as of the last `save_configuration`

    def __init__(self, network: Network, data_source: DataSource, options: Options) -> None:
        self.network, self.data_source, self.options = network, data_source, options
        self.validated_data: Dataset | None = None
        self._schedule: Schedule | None = None
        self.epoch = self.sample = 1
        self.epoch_error = 0.0
        self.history = History()
        self.best: BestEpoch | None = None
        self.optimizer = Optimizer(network.parameters, options.optimizer_config)
        self.journal = EditJournal()
        self.identity = object()

    def set_options(self, options: Options) -> None:
        """Replace the options. The optimizer keeps its state unless its rule changes."""
        self.optimizer.resize()
        optimizer_state = self.optimizer.get_state()
        self.options = options
        self._schedule = self._schedule and Schedule(self._schedule.size, options)
        self.optimizer = Optimizer(self.network.parameters, options.optimizer_config)
        self.optimizer.set_state(optimizer_state)

    def save_configuration(self) -> None:
        """Set `configuration` to the current structure, options and data."""
        structure, event_count = self.network.get_structure(), EventOrder(self.network).last
        self.configuration = Configuration(
            self.identity, structure, self.options, self.data_source, event_count
        )

    @property
    def data(self) -> Dataset:
        """The samples, which are loaded and validated on first use."""
        if self.validated_data is None:
            if self.data_source is None:
                raise InputError("there is no data to train on; give samples or a table")
            if callable(self.data_source):
                self.data_source = self.data_source()
            validate_dataset(self.network, self.options, self.data_source)
            self.validated_data = self.data_source
        return self.validated_data

    @property
    def schedule(self) -> Schedule:
        """The order of the samples."""
        if self._schedule is None:
            self._schedule = Schedule(len(self.data.train), self.options)
        return self._schedule

    def find_stop_reason(self) -> str | None:
        """Return why `options.stop` holds, if the last finished sample ended an epoch."""
        if self.sample > 1 or not self.history:
            return None
        stop = self.history.find_early_stop(self.options.stop, after=len(self.history) - 1)
        return None if stop is None else stop[1]
