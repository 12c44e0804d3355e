"""Assignment of a verdict to each entry of the user's arrays, and of known mistakes."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import accumulate
from typing import Any

import numpy as np

from neurosim.analysis.check.answer_precision import Answer
from neurosim.analysis.check.arrays import ArrayReader, UserArray
from neurosim.analysis.check.calculation import Batch, Calculation, State, Task
from neurosim.analysis.check.mistakes import MISTAKES
from neurosim.analysis.check.relations import describe_relation
from neurosim.analysis.check.report import VERDICTS, GradedAnswer, Report
from neurosim.analysis.check.working import explain_value
from neurosim.core import FloatArray
from neurosim.errors import InputError, format_names

_RIGHT, _WRONG, _FOLLOWS = map(VERDICTS.index, ("right", "wrong", "follows"))
# A mistake in one of these steps cannot be confined to one layer.
_GLOBAL_STEPS = frozenset({"p", "own_error", "gradient", "rate"})
_CANCELLATION = 1e-5  # a sum this much smaller than the right values is rounding noise
_MAX_ITERATIONS, _MAX_ITERATION_COST = 40, 2_000_000  # the cost is parameters × iterations


def grade_arrays(task: Task, reader: ArrayReader, tolerance: float | None, notation: str) -> Report:
    """Return the report on the arrays of `reader`. `check` describes the other parameters.

    Raises
    ------
    InputError
        If an array has a wrong shape that no mistake explains, or a dropout mask is unknown.
    """
    arrays = reader.read_arrays()
    for array in arrays:
        array.tolerance = tolerance
    grader = _ArrayGrader(task, reader.batch, arrays)
    verdicts = [grader.verdicts[array].ravel()[array.entry_order] for array in arrays]
    for array in arrays:
        if array.shape_error and not grader.explains_shape(array):
            raise array.shape_error
    if (first := grader.first_wrong) is None:
        return Report(grader, np.concatenate(verdicts))
    if reader.unknown_masks:
        raise InputError(
            f"{first.location} differs, and the dropout masks of "
            f"{format_names(reader.unknown_masks)} are unknown",
            "pass their o, whose zeros show the masks, or set dropout to 0 on both sides",
        )
    entry = first.entry_order[np.argmax(verdicts[arrays.index(first)] == _WRONG)]
    row, column = divmod(int(entry), first.values.shape[1])
    explanation = explain_value(
        task, reader.batch, task.origin.optimizer_state, first.get_reference(row, column),
        notation, row if first.is_per_sample else -1,
    )  # fmt: skip
    relation = describe_relation(
        first.values - first.baseline,
        grader.exact[first] - first.baseline,
        lambda candidate: first.compare(candidate + first.baseline),
        ("sample" if first.is_per_sample else "source", "neuron"),
    )
    subject = f"the step of {first.location}" if first.kind == "parameter" else first.location
    return Report(grader, np.concatenate(verdicts), explanation, f"in {subject}, {relation}")


class _ArrayGrader(Sequence[GradedAnswer]):
    """The graded entries of all arrays. There can be millions, so each is created on access."""

    def __init__(self, task: Task, batch: Batch, arrays: Sequence[UserArray]) -> None:
        self._task, self._batch, self._arrays = task, batch, arrays
        self._offsets = [0, *accumulate(len(array.entry_order) for array in arrays)]
        self._state = State.from_optimizer_state(task.origin.optimizer_state)
        calculation = Calculation(task, batch, self._state)
        self.exact = {array: array.read(calculation) for array in arrays}
        adopt = partial(_adopt_arrays, arrays)
        adopting = Calculation(task, batch, self._state, adopt=adopt)
        self.verdicts: dict[UserArray, Any] = {}
        self.first_wrong: UserArray | None = None
        for array, exact in self.exact.items():
            if not np.isfinite(exact[..., (array.indices >= 0).all(axis=0)]).all():
                task.raise_if_diverged(task.first_index + batch.inputs.shape[1])
            self.verdicts[array] = verdicts = np.where(array.compare(exact), _RIGHT, _WRONG)
            if (verdicts == _WRONG).any():
                is_consistent = (verdicts == _WRONG) & array.compare(array.read(adopting))
                verdicts[is_consistent] = _RIGHT if self.first_wrong is None else _FOLLOWS
                if self.first_wrong is None and (verdicts == _WRONG).any():
                    self.first_wrong = array
        self._mistakes = self._identify_mistakes(self.first_wrong, adopting)

    def explains_shape(self, array: UserArray) -> bool:
        """Return whether a mistake accounts for the wrong shape of `array`."""
        names = {name for names in self._mistakes.values() for name in names}
        expected = "bias-summed" if array.reference_kind == "grad_bias" else "broadcast-targets"
        return not names.isdisjoint({expected, "broadcast-targets"})

    def _identify_mistakes(
        self, first: UserArray | None, adopting: Calculation
    ) -> Mapping[UserArray, list[str]]:
        """Return, by array, the mistakes that reproduce every entry of it and of `first`.

        Mistakes that also reproduce all other arrays exclude those that do not.
        """
        if first is None:
            return {}
        task, batch, adopt = self._task, self._batch, partial(_adopt_arrays, self._arrays)
        state = self._state._replace(get_previous_gradient=cache(self._estimate_previous_gradient))
        complete: dict[UserArray, list[str]] = defaultdict(list)
        incomplete: dict[UserArray, list[str]] = defaultdict(list)
        # Programs often compute E apart from its derivative, so E refutes no mistake.
        others = [array for array in self._arrays if array.kind != "E"]
        for mistake in MISTAKES.values():
            for variant in mistake.list_variants(task, batch.inputs.shape[1]):
                calculation = Calculation(task, batch, state, variant, adopt, adopting)
                if not self._is_reproduced(first, calculation):
                    continue
                refuting = [a for a in others if not self._is_reproduced(a, calculation)]
                is_refuted = any((self.verdicts[a] == _RIGHT).all() for a in refuting)
                if not is_refuted or _GLOBAL_STEPS.isdisjoint(variant):
                    for array in {first, *others}.difference(refuting):
                        (incomplete if refuting else complete)[array].append(mistake.name)
        return complete or incomplete

    def _is_reproduced(self, array: UserArray, calculation: Calculation) -> bool:
        expected = array.read(calculation)
        size, exact_size = (abs(a - array.baseline).max() for a in (expected, self.exact[array]))
        if not size and array.kind == "gradient":  # rounding noise is not a gradient of 0
            return not array.values.any()
        min_scale = exact_size if size < _CANCELLATION * exact_size else 0.0
        return bool(array.compare(expected, min_scale).all())

    def _estimate_previous_gradient(self) -> FloatArray:
        """Return the gradient g of the step that led to the current parameters w.

        After plain descent, g is the previous batch's gradient at w + η·g. That is solved by
        iteration, from the amounts by which the user's gradients exceed the right ones.
        """
        task, values, count = self._task, self._state.values, self._batch.inputs.shape[1]
        start = task.first_index - count
        batch = task.create_batch(start if start >= 0 else start + task.sim.schedule.size, count)
        rate = task.sim.options.get_rate(batch.epoch)
        excess, gradient = np.full_like(values, np.nan), np.zeros_like(values)
        for array in reversed(self._arrays):
            if array.kind in ("gradient", "parameter"):
                difference = array.sign * (array.values - self.exact[array])
                difference /= -rate if array.kind == "parameter" else 1
                excess[array.indices[array.indices >= 0]] = difference[array.indices >= 0]
        for _ in range(min(_MAX_ITERATIONS, _MAX_ITERATION_COST // len(values) + 1)):
            step = rate * ~task.is_frozen * np.where(np.isnan(excess), gradient, excess)
            state = self._state._replace(values=values + step)
            previous, gradient = gradient, Calculation(task, batch, state).read("gradient", ...)
            if np.allclose(previous, gradient, rtol=1e-7, atol=0):
                break
        return gradient

    def __len__(self) -> int:
        return self._offsets[-1]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index := range(len(self))[index], range):
            return [self[k] for k in index]
        array = self._arrays[k := bisect_right(self._offsets, index) - 1]
        entry = divmod(int(array.entry_order[index - self._offsets[k]]), array.values.shape[1])
        row = entry[0] if array.is_per_sample else self._batch.inputs.shape[1] - 1
        epoch, sample, _ = self._task.sim.schedule.get_position(self._task.first_index + row)
        value, verdict = array.values[entry].item(), VERDICTS[self.verdicts[array][entry]]
        answer = Answer(f"{value:.7g}", value, 0.0, location=array.get_location(*entry))
        names = self._mistakes.get(array, []) if verdict == "wrong" else []
        return GradedAnswer(
            array.get_reference(*entry), epoch, sample, answer, self.exact[array][entry].item(),
            verdict, list(dict.fromkeys(names)),
        )  # fmt: skip


def _adopt_arrays(arrays: Sequence[UserArray], calculation: Calculation, kind: str) -> None:
    """Substitute each array of `kind` that has a neuron of the current block, or no block."""
    for array in arrays:
        if array.kind == kind and (
            kind not in ("z", "o", "delta") or calculation.block.first_neuron in array.indices
        ):
            array.adopt(calculation)
