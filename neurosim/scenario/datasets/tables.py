"""Load the tables of a `data` section, for a new run or for a saved model."""

from dataclasses import fields
from functools import partial

import numpy as np

from neurosim.core import Network
from neurosim.data import Dataset, Encoding, NetworkConstraints, TableOptions, load_table
from neurosim.errors import InputError
from neurosim.scenario import schema
from neurosim.scenario.context import BuildContext
from neurosim.scenario.parsing.issues import IssueCollector
from neurosim.scenario.persistence import holdout
from neurosim.scenario.source_cache import SourceCache


def get_data_files(data: schema.Data) -> dict[str, str]:
    """Return the file names in a `data` section, by key."""
    files = {"file": data.file, "test": data.test}
    return {key: file for key, file in files.items() if isinstance(file, str)}


def _load_dataset(
    sources: SourceCache,
    data: schema.Data,
    seed: int,
    encoding: Encoding | None,
    constraints: NetworkConstraints | None = None,
) -> tuple[Dataset, Encoding]:
    """Split and encode the table of `data`. Without `encoding`, one is fitted."""
    options = {field.name: getattr(data, field.name) for field in fields(TableOptions)}
    if isinstance(data.test, str):
        options["test"] = partial(sources.read_table, data.test, data.header)
    table, constraints = (
        sources.read_data_table(data, encoding),
        constraints or NetworkConstraints(),
    )
    return load_table(
        table, TableOptions(**options), constraints=constraints, seed=seed, encoding=encoding
    )


class TableLoader:
    """Loads the table of a new run, once for each set of constraints that the network imposes."""

    def __init__(self, sources: SourceCache, spec: schema.Document, issues: IssueCollector) -> None:
        self.spec, self._sources, self._issues = spec, sources, issues
        self._cache: dict[NetworkConstraints, tuple[Dataset, Encoding]] = {}

    def load_dataset(
        self, output_count: int | None = None, low: float | None = None
    ) -> tuple[Dataset, Encoding]:
        """Return the dataset and the encoding that is fitted to it.

        Parameters
        ----------
        output_count
            The number of outputs per time step. None infers it from the table.
        low
            The lower bound of the targets, if the outputs range from `low` to 1.

        Raises
        ------
        IssueCollector
            If a file is missing.
        InputError
            If a table is invalid. The message has the location in that table.
        """
        data, window = self.spec.data, self.spec.network.unroll or 1
        constraints = NetworkConstraints(
            outputs=output_count, low=low, window=window, every_step=data.every_step
        )
        if constraints not in self._cache:
            for key, file in get_data_files(data).items():
                with self._issues.catch_at(("data", key)):
                    self._sources.get_fingerprint(file)
            try:
                seed = self.spec.training.seed
                self._cache[constraints] = _load_dataset(
                    self._sources, data, seed, None, constraints
                )
            except InputError:
                self._issues.raise_if_any()
                raise
        return self._cache[constraints]

    def load_for_network(self, network: Network) -> tuple[Dataset, Encoding]:
        """Return `load_dataset` for the number and the range of the outputs of `network`."""
        ranges = {(network[n].activation.low, network[n].activation.high) for n in network.outputs}
        low, high = ranges.pop()
        output_count = len(network.outputs)
        is_inferred = bool(self._cache) and self.get_widths(None)[1] == output_count
        return self.load_dataset(
            None if is_inferred else output_count, low if high == 1 and not ranges else None
        )

    def load_with_encoding(self, encoding: Encoding) -> Dataset:
        """Return the dataset converted by an existing `encoding`. Raises InputError."""
        return _load_dataset(self._sources, self.spec.data, self.spec.training.seed, encoding)[0]

    def get_widths(self, encoding: Encoding | None) -> tuple[int, int]:
        """Return the input and output counts per time step, from `encoding` or from the table."""
        if self.spec.data.file is None:
            message = "its size is left to the data, but there is none; give data, or the size"
            raise self._issues.add_fatal(("network",), message)
        encoding = encoding or self.load_dataset()[1]
        return sum(c.width for c in encoding.inputs), sum(c.width for c in encoding.outputs)


def load_saved_dataset(context: BuildContext, encoding: Encoding) -> Dataset:
    """Return the dataset of a saved model, with its original split and `encoding`.

    Raises
    ------
    InputError
        If a table is missing or has changed, and its key is not overridden.
    """
    data, state = context.spec.data, context.spec.state
    assert state
    for key, file in get_data_files(data).items():
        if ("data", key) in context.overridden:
            continue
        fix = "--data FILE" if key == "file" else "--set data.test=FILE"
        try:
            fingerprint = context.sources.get_fingerprint(file)
        except InputError:
            raise InputError(
                f"{context.source_name} was trained on {context.sources.get_path(file)}, which "
                f"is no longer there; give its new path with {fix}"
            ) from None
        if state.fingerprints.get(key, fingerprint) != fingerprint:
            raise InputError(
                f"{context.sources.get_path(file)} has changed since {context.source_name} was "
                f"trained on it; restore the original, or name the table to continue with by {fix}"
            )
    dataset = _load_untrained_test(context, encoding)
    validate_sample_number(dataset, state.sample)
    return dataset


def _load_untrained_test(context: BuildContext, encoding: Encoding) -> Dataset:
    """Load a saved model's table with a test part that the model was not trained on."""
    data, state, seed = context.spec.data, context.spec.state, context.spec.split_seed
    assert state and data.file
    dataset, _ = _load_dataset(context.sources, data, seed, encoding)
    if not dataset.test:
        return dataset
    is_fraction = not isinstance(data.test, str)
    is_other_table = context.sources.get_fingerprint(data.file) != state.fingerprints.get("file")
    if state.trained_rows is not None:
        trained = holdout.decode_digests(state.trained_rows)
    elif is_fraction and (is_other_table or ("data", "sheet") in context.overridden):
        # Without a record, the model may have been trained on any row of another table.
        trained = np.concatenate([*map(holdout.compute_digests, (dataset.train, dataset.test))])
    elif not is_fraction and ("data", "test") in context.overridden:
        trained = holdout.compute_digests(dataset.train)
    else:
        return dataset
    is_trained = np.isin(holdout.compute_digests(dataset.test), trained)
    if not is_trained.any():
        return dataset
    if not is_fraction or encoding.window > 1:  # a sequence's test part stays at the file's end
        return holdout.drop_trained_samples(dataset, is_trained)
    table, _ = _load_dataset(
        context.sources, data.model_copy(update={"test": None}), seed, encoding
    )
    return holdout.split_by_record(table, trained, len(dataset.test))


def validate_sample_number(dataset: Dataset, sample: int) -> None:
    """Raise InputError if `dataset` has no training sample with the 1-based number `sample`."""
    if sample > len(dataset.train):
        raise InputError(
            f"the model stopped at sample {sample}, but there are only {len(dataset.train)}; "
            "start the epoch again with --set state.sample=1"
        )
