"""Exclude the samples that a saved model was trained on from its test set.

A model stores a digest of each sample that it was trained on, so the record does not depend on
the table's name, on its row order or on the split.
"""

from base64 import b64decode, b64encode
from dataclasses import replace
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from neurosim.data import Dataset, Samples
from neurosim.errors import InputError, format_count

Digests = NDArray[np.uint32]

NO_TEST_NOTE = (
    "no test part: the model may have been trained on every row; give new rows in data.test"
)


def compute_digests(samples: Samples | None) -> Digests:
    """Return a 32-bit digest of each sample. A collision only costs one test sample."""
    rows = np.hstack([samples.inputs, samples.targets]) + 0.0 if samples else np.empty(0)  # no −0.0
    digests = (blake2b(row.astype("<f8").tobytes(), digest_size=4).digest() for row in rows)
    return np.frombuffer(b"".join(digests), "<u4")


def decode_digests(text: str) -> Digests:
    """Parse `state.trained_rows`. Raises InputError."""
    try:
        return np.frombuffer(b64decode(text, validate=True), "<u4")
    except ValueError:
        raise InputError(
            "state.trained_rows is not a base64 list of digests; restore it, or remove it"
        ) from None


def record_trained_rows(previous: str | None, dataset: Dataset) -> str:
    """Return `state.trained_rows`: the previous record and the training samples of `dataset`.

    A sample that is also in the test part, as in a periodic series, is omitted. The unchanged
    table therefore always keeps its split.
    """
    trained = np.setdiff1d(compute_digests(dataset.train), compute_digests(dataset.test))
    return b64encode(np.union1d(decode_digests(previous or ""), trained).astype("<u4")).decode()


def split_by_record(table: Dataset, trained: Digests, test_count: int) -> Dataset:
    """Split an unsplit table so that about `test_count` samples outside `trained` are the test.

    They are chosen in the order of their digests, so that equal samples stay together.
    """
    digests = compute_digests(table.train)
    is_test = np.isin(digests, np.sort(digests[~np.isin(digests, trained)])[:test_count])
    if not is_test.any():
        return replace(table, notes=(*table.notes, NO_TEST_NOTE))
    train, test = table.train.take(~is_test), table.train.take(is_test)
    note = (
        f"{len(train):,} to train on; tested on {format_count(len(test), 'row')} never trained on"
    )
    return replace(table, train=train, test=test, notes=(*table.notes, note))


def drop_trained_samples(dataset: Dataset, is_trained: NDArray[np.bool_]) -> Dataset:
    """Remove the test samples that `is_trained` selects, and add a note."""
    assert dataset.test
    test = dataset.test.take(~is_trained) or None
    count = format_count(int(is_trained.sum()), "sample")
    note = f"left {count} out of the test part: already trained on" if test else NO_TEST_NOTE
    return replace(dataset, test=test, notes=(*dataset.notes, note))
