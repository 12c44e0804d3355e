"""Oversampling of rare classes."""

from dataclasses import replace

import numpy as np

from neurosim.core import FloatArray, IndexArray
from neurosim.data.samples import Dataset
from neurosim.errors import InputError


def find_class_indices(targets: FloatArray) -> IndexArray | None:
    """Return each sample's class, from 0, or None unless `targets` has exactly two values."""
    if np.isnan(targets).any() or len(np.unique(targets)) != 2:
        return None
    return np.unique(targets, axis=0, return_inverse=True)[1]


def balance_classes(data: Dataset) -> Dataset:
    """Repeat the training samples of each class until it is about as frequent as the largest.

    Raises
    ------
    InputError
        If the targets are not classes.
    """
    if (classes := find_class_indices(data.train.targets)) is None:
        raise InputError("data.balance needs classes as targets", "remove it for a regression")
    counts = np.bincount(classes)
    repeats = np.rint(counts.max() / counts).astype(int)[classes]
    return replace(data, train=data.train.take(np.repeat(np.arange(len(classes)), repeats)))
