"""Select one row of the data or a typed input, and evaluate it without training."""

import csv
import re
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

from neurosim.core import Event, FloatArray, Network, Scheduler
from neurosim.data import Samples, Table
from neurosim.data.encoding import Column
from neurosim.errors import InputError, format_names
from neurosim.training import Simulation
from neurosim.training.run_values import compute_metric
from neurosim.training.validation import to_samples
from neurosim.values import Expression, SampleValues

type Part = Literal["train", "test"]
type Cells = dict[str, str | float]  # by column or neuron: a category, or a number in its units


class Row(NamedTuple):
    """One sample as the network receives it.

    Attributes
    ----------
    part, number
        Its origin, and its number in the user's table or list. A typed row has the number 0.
    title
        Its name, such as `row 12` or `row test 3`.
    inputs, targets
        The encoded values. `targets` is None for a typed row without any.
    """

    part: Literal["train", "test", "typed"]
    number: int
    title: str
    inputs: FloatArray
    targets: FloatArray | None


class Field(NamedTuple):
    """A table column at one time step, or else one neuron, with its `indices` in an encoded row."""

    name: str
    indices: slice
    column: Column | None

    def decode(self, row: FloatArray) -> str | float:
        """Return the field's category, or its number in the table's units."""
        column, values = self.column, row[self.indices]
        if column is None:
            return float(values[0])
        values = values * column.scale + column.offset
        if not column.categories:
            is_rounding_error = abs(values[0]) < 1e-12 * abs(column.offset)
            return 0.0 if is_rounding_error else float(values[0])
        return column.categories[int(values[0] > 0.5 if column.binary else values.argmax())]


class RowEvaluation:
    """The forward and backward pass of `row` with the current weights of `sim`, without dropout.

    Attributes
    ----------
    network
        A copy of the network, whose neurons hold the values of the row.
    events
        The events. There is no update, and without targets no backward pass.
    predictions
        Each output's o, or under softmax its probability.
    error
        E, or None without targets.
    """

    def __init__(self, sim: Simulation, row: Row) -> None:
        sim.synchronize_structure()
        self.row, self._sim, self._wiring = row, sim, sim.network.wiring
        self._parameter_state = _get_parameter_state(sim)
        self.network: Network = sim.network.copy()
        scheduler = Scheduler(self.network, sim.loss)
        targets = (
            [np.nan] * len(sim.network.outputs) if row.targets is None else row.targets.tolist()
        )
        self.events: list[Event] = [*scheduler.forward(row.inputs.tolist())]
        loss_event = scheduler.compute_loss(targets)
        self.predictions, self.error = np.array(loss_event.predictions), None
        if row.targets is not None or not sim.loss.uses_targets:
            self.events += [loss_event, *scheduler.backward()]
            self.error = loss_event.error
        self._values = SampleValues(
            self.network, self.events if self.error is not None else [*self.events, loss_event],
            *sim.position[:2], targets, partial(compute_metric, sim),
        )  # fmt: skip

    @property
    def fits_network(self) -> bool:
        """Whether the simulation still has the inputs and outputs that the row has values for."""
        network = self._sim.network
        return (network.inputs, network.outputs) == (self.network.inputs, self.network.outputs)

    @property
    def is_outdated(self) -> bool:
        """Whether the simulation's structure, parameters or loss have changed since."""
        sim = self._sim
        return (
            sim.network.wiring is not self._wiring
            or _get_parameter_state(sim) != self._parameter_state
        )

    def evaluate(self, expression: Expression) -> float:
        """Return the value of `expression`. Raises InputError if it needs an update or a target."""
        for reference in expression.references:
            if reference.is_change:
                raise InputError(
                    f"{self.row.title} has no {reference}, because it is not trained on"
                )
            if reference.kind in ("E", "target", "delta", "grad", "grad_bias"):
                self.require_targets(str(reference))
        return self._values.evaluate(expression)

    def require_targets(self, quantity: str) -> None:
        """Raise InputError that names `quantity`, if the row has no backward pass."""
        if self.error is None:
            raise InputError(f"{quantity} needs a target", "write `row INPUTS -> TARGETS`")


def select_row(sim: Simulation, row: Any, target: Any = None, *, test: bool = False) -> Row:
    """Return a row of the data of `sim`, or encode a new one.

    Parameters
    ----------
    row
        A Row; a row number from 1; the input values in the table's units, as a sequence or a
        mapping by column; or the text of the `row` command, such as `test 3` or `0.5, 0.2 -> 1`.
    target
        The target values or classes that belong to the input values.
    test
        Whether the number refers to the test samples.

    Raises
    ------
    InputError
        If there is no such row, or the values do not fit the network.
    """
    if isinstance(row, Row):
        return row
    if isinstance(row, str):
        if match := re.fullmatch(r"\s*(test\s+)?(\d{1,18})\s*", row):
            row, test = int(match[2]), test or bool(match[1])
        elif row.split()[:1] == ["test"]:
            raise InputError(f"cannot read the row {row!r}", "write `test` and a row number")
        else:
            input_text, arrow, target_text = row.partition("->")
            row, target = _split_cells(input_text), _split_cells(target_text) if arrow else target
    if isinstance(row, Integral) and target is None:
        return _find_row(sim, int(row), test)
    inputs = _encode_cells(sim, row, "inputs")
    if target is None:
        return Row("typed", 0, "the typed row", inputs, None)
    samples = to_samples(sim.network, sim.loss, [inputs], [_encode_cells(sim, target, "targets")])
    return Row("typed", 0, "the typed row", inputs, samples.targets[0])


def get_row(sim: Simulation, part: Part, index: int) -> Row:
    """Return the sample at `index` of the training or test samples."""
    samples = get_samples(sim, part)
    number = samples.get_row_number(index)
    title = f"row test {number}" if part == "test" and _has_separate_test(sim) else f"row {number}"
    return Row(part, number, title, samples.inputs[index], samples.targets[index])


def get_samples(sim: Simulation, part: str) -> Samples:
    """Return the "train" or the "test" samples. Raises InputError if there are none."""
    if part not in ("train", "test"):
        raise InputError(f'part must be "train" or "test", got {part!r}')
    if (samples := sim.data.train if part == "train" else sim.data.test) is None:
        raise InputError("there are no test samples", "set data.test, or omit `test`")
    return samples


def get_fields(sim: Simulation, kind: Literal["inputs", "targets"]) -> list[Field]:
    """Return the fields of an encoded row of inputs or of targets, in order."""
    network, encoding = sim.network, sim.encoding
    if encoding is None:
        names = network.inputs if kind == "inputs" else network.outputs
        return [Field(name, slice(k, k + 1), None) for k, name in enumerate(names)]
    columns, step_count = (
        (encoding.inputs, encoding.window)
        if kind == "inputs"
        else (encoding.outputs, encoding.output_steps)
    )
    fields, start = [], 0
    for step in range(1, step_count + 1):
        for column in columns:
            name = f"{column.name}@{step}" if step_count > 1 else column.name
            fields.append(Field(name, slice(start, start + column.width), column))
            start += column.width
    return fields


def decode_row(sim: Simulation, values: FloatArray, kind: Literal["inputs", "targets"]) -> Cells:
    """Return encoded inputs, or encoded targets or predictions, as the table has them."""
    if kind == "targets" and sim.encoding and sim.encoding.is_classification:
        return {name: classes[0] for name, classes in sim.encoding.classes(values[None]).items()}
    return {field.name: field.decode(values) for field in get_fields(sim, kind)}


def _find_row(sim: Simulation, number: int, is_test: bool) -> Row:
    parts: list[Part] = ["test" if is_test else "train"]
    if not is_test and sim.data.test and not _has_separate_test(sim):
        parts.append("test")
    candidates = []
    for part in parts:
        samples = get_samples(sim, part)
        numbers = (
            np.arange(1, len(samples) + 1) if samples.row_numbers is None else samples.row_numbers
        )
        candidates.append(get_row(sim, part, int(abs(numbers - float(number)).argmin())))
    nearest = min(candidates, key=lambda row: abs(row.number - number))
    if nearest.number != number:
        description = "test sample" if is_test else "sample"
        raise InputError(
            f"there is no {description} in row {number}", f"the nearest is {nearest.title}"
        )
    return nearest


def _has_separate_test(sim: Simulation) -> bool:
    """Return whether the test samples have row numbers of their own."""
    is_table = sim.origin is not None and sim.data.train.row_numbers is not None
    return not (is_table and sim.origin and isinstance(sim.origin.scenario.spec.data.test, float))


def _split_cells(text: str) -> list[str]:
    """Split typed values at commas or, if there is none, at spaces. A cell may be quoted."""
    text = text.replace("，", ",").strip().removeprefix("[").removesuffix("]")
    delimiter = "," if "," in text else " "
    reader = csv.reader([" ".join(text.split())], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(reader)]


def _encode_cells(sim: Simulation, cells: Any, kind: Literal["inputs", "targets"]) -> FloatArray:
    """Return the neuron values for a sequence of cells, or a mapping of them by field name."""
    fields = get_fields(sim, kind)
    names = [field.name for field in fields]
    if hasattr(cells, "keys"):
        if missing := [name for name in names if name not in cells]:
            raise InputError(f"the {kind} lack {format_names(missing)}")
        cells = [cells[name] for name in names]
    cells = np.array(cells, object).ravel().tolist()
    if len(fields) == 1 and fields[0].column and fields[0].column.categories and cells:
        cells = [" ".join(map(str, cells))]  # a category may contain spaces
    if len(cells) != len(fields):
        raise InputError(
            f"expected a value for each of the {len(fields)} {kind}, got {len(cells)}",
            f"give {format_names(names)}, separated by commas",
        )
    table = replace(Table.from_rows([cells]), names=tuple(names), header=True)
    if sim.encoding:
        table = replace(table, revision=sim.encoding.revision)
    encoded = []
    for index, (name, _, column) in enumerate(fields):
        values = column.parse(table, index) if column else table.parse_numbers(index)
        if np.isnan(values[0]) and (column is None or kind == "targets"):
            raise InputError(f"the value of {name} is missing, got {cells[index]!r}")
        encoded.append(column.encode(values)[0] if column else values)
    return np.concatenate(encoded)


def _get_parameter_state(sim: Simulation) -> tuple[bytes, bytes, str]:
    table = sim.network.parameters
    return table.values.tobytes(), bytes(table.frozen), sim.loss.name
