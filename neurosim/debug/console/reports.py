"""Text output of `row`, `top-losses`, `importance`, `attribution` and `history`."""

from collections.abc import Iterator, Sequence

import numpy as np

from neurosim.analysis.influence import Attribution, Importance, RowLoss
from neurosim.analysis.rows import Cells, RowEvaluation, decode_row
from neurosim.core import FloatArray
from neurosim.debug.value_history import ValueHistory
from neurosim.errors import format_count, format_names
from neurosim.training import Simulation

MAX_LISTED_CELLS = 10
MAX_IMAGE_SIZE = 40
HISTORY_ROW_COUNT = 11
RANKING_ROW_COUNT = 15
SPARKLINE_WIDTH = 50
_BARS, _SHADES = "▁▂▃▄▅▆▇█", " ░▒▓█"
_PART_NAMES = frozendict(train="training", test="test")


class ReportFormatter:
    """Formats the results of queries on `sim`, with `digits` significant digits."""

    def __init__(self, sim: Simulation, digits: int) -> None:
        self._sim, self._digits = sim, digits

    def format_row(self, evaluation: RowEvaluation) -> Iterator[str]:
        """Yield a row's inputs, target, prediction and error, and the image that it holds."""
        sim, row, predictions = self._sim, evaluation.row, evaluation.predictions
        part = "" if row.part == "typed" else f", a {_PART_NAMES[row.part]} row"
        yield f"[{row.title}{part}] with the present weights, until the next move"
        table = [("input", self._format_cells(decode_row(sim, row.inputs, "inputs")))]
        if row.targets is not None and sim.loss.uses_targets:
            table.append(("target", self._format_cells(decode_row(sim, row.targets, "targets"))))
        table.append(("prediction", self._format_cells(decode_row(sim, predictions, "targets"))))
        if sim.encoding and sim.encoding.is_classification:
            names = [self._format_name(name) for name in sim.network.outputs]
            largest = np.argsort(-predictions, kind="stable")[:3]
            table.append(("p", self._format_cells({names[k]: predictions[k] for k in largest})))
        if evaluation.error is not None:
            table.append(("E", self._format_value(evaluation.error)))
        yield from format_table(table)
        yield from self._format_image(row.inputs)

    def format_top_losses(self, losses: Sequence[RowLoss]) -> Iterator[str]:
        """Yield a table with a line for each of `losses`."""
        table = [("", "E", "target", "prediction")]
        for row, loss, *outputs in losses:
            target, prediction = (
                format_names(map(self._format_value, cells.values()), MAX_LISTED_CELLS)
                for cells in outputs
            )
            table.append((row.title, self._format_value(loss), target, prediction))
        yield f"The {_PART_NAMES[losses[0].row.part]} rows with the largest error"
        yield from format_table(table)

    def format_importance(self, importance: Importance, count: int) -> Iterator[str]:
        """Yield the `count` most important hidden neurons, and then inputs."""
        loss = self._format_value(importance.loss)
        yield f"The mean E of {format_count(importance.row_count, 'row')} is {loss}."
        yield "This is its change if one neuron always sends its mean output:"
        for role in ("hidden", "input"):
            ablations = [
                a for a in importance.ablations if self._sim.network.get_role(a.neuron) == role
            ]
            rows = [(self._format_name(a.neuron), self._format_change(a.change)) for a in ablations]
            if len(rows) > count:
                bounds = " to ".join(dict.fromkeys([rows[-1][1], rows[count][1]]))
                rows[count:] = [(f"{len(rows) - count:,} more", bounds)]
            if rows:
                yield from format_table([(role, "change of E"), *rows])

    def format_attribution(self, attribution: Attribution) -> Iterator[str]:
        """Yield the two predictions, and a table of the largest contributions."""
        row, output, prediction, baseline, contributions, residual = attribution
        yield (
            f"The prediction of {self._format_name(output)} is {self._format_value(prediction)} "
            f"for {row.title}, and {self._format_value(baseline)} for the mean training row."
        )
        table = [("input", "value", "mean", "effect")]
        for column, value, mean, effect in contributions[:RANKING_ROW_COUNT]:
            mean_text = "" if mean is None else self._format_value(mean)
            table.append(
                (column, self._format_value(value), mean_text, self._format_change(effect))
            )
        if others := [contribution.effect for contribution in contributions[RANKING_ROW_COUNT:]]:
            table.append((f"{len(others):,} more", "", "", self._format_change(sum(others))))
        if abs(residual) > 1e-6 * abs(prediction - baseline):
            table.append(("integration error", "", "", self._format_change(residual)))
        table.append(("total", "", "", self._format_change(prediction - baseline)))
        yield from format_table(table)

    def format_history(self, history: ValueHistory) -> Iterator[str]:
        """Yield a table of evenly spaced values, and a sparkline for each expression."""
        every, indices, series, _ = history
        header = ["epoch", "sample"] if every == "sample" else ["epoch"]
        table = [[*header, *series]]
        rows = np.linspace(0, len(indices) - 1, min(len(indices), HISTORY_ROW_COUNT))
        for row in rows.round().astype(int).tolist():
            position = self._sim.schedule.get_position(indices[row])[: len(header)]
            values = [self._format_value(column[row]) for column in series.values()]
            table.append([*(f"{number:,}" for number in position), *values])
        yield from format_table(table)
        sparklines = []
        for text, column in series.items():
            if len(finite := column[np.isfinite(column)]):
                low, high = map(self._format_value, (finite.min(), finite.max()))
                sparklines.append((text, format_sparkline(column), f"min {low}, max {high}"))
        yield from format_table(sparklines)

    def _format_image(self, inputs: FloatArray) -> Iterator[str]:
        """Yield the shaded `inputs`, if they form an image with one channel."""
        network = self._sim.network
        for names, shape in network.groups.values():
            is_image = shape and shape[2:] in ((), (1,)) and max(shape) <= MAX_IMAGE_SIZE
            if shape and is_image and list(names) == network.inputs:
                for line in _quantize(inputs, len(_SHADES)).reshape(shape[0], -1).tolist():
                    yield f"  │{''.join(2 * _SHADES[level] for level in line)}│"
                return

    def _format_name(self, name: str) -> str:
        label = self._sim.network[name].label
        return f"{name} ({label})" if label and label != name else name

    def _format_cells(self, cells: Cells) -> str:
        texts = (f"{name}: {self._format_value(value)}" for name, value in cells.items())
        return format_names(texts, MAX_LISTED_CELLS)

    def _format_value(self, value: str | float) -> str:
        if isinstance(value, str):
            return value
        return "none" if np.isnan(value) else f"{value + 0.0:.{self._digits}g}"

    def _format_change(self, value: float) -> str:
        return f"{value:+.{self._digits}g}" if value else "0"


def format_table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yield indented lines in which the cells of `rows` are aligned on the left."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    return (("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows)


def format_sparkline(values: FloatArray) -> str:
    """Return a bar for the mean of each part of `values`, or a space if none of it is finite."""
    parts = np.array_split(values, min(len(values), SPARKLINE_WIDTH))
    finite_parts = [part[np.isfinite(part)] for part in parts]
    means = np.array([(part / len(part)).sum() for part in finite_parts if len(part)])
    levels = iter(_quantize(means, len(_BARS)).tolist())
    return "".join(_BARS[next(levels)] if len(part) else " " for part in finite_parts)


def _quantize(values: FloatArray, level_count: int) -> np.ndarray:
    """Map `values` linearly to integers: the minimum to 0, and the maximum to `level_count` − 1."""
    offsets = values / 2 - values.min() / 2  # halved, so that the range cannot overflow
    is_constant = offsets.max() <= 1e-14 * abs(values).max()
    return (
        (offsets / (np.inf if is_constant else offsets.max()) * (level_count - 1))
        .round()
        .astype(int)
    )
