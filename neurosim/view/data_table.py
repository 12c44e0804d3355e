"""The contents of the page's data table: sorted rows, and the attribution of one."""

from dataclasses import replace
from typing import Literal

import numpy as np

from neurosim.analysis.rows import Cells, Part, decode_row, get_fields, get_row, get_samples
from neurosim.data import Samples
from neurosim.debug import Debugger
from neurosim.errors import InputError
from neurosim.training import Simulation
from neurosim.view.protocol import JsonObject

type SortKey = Literal["row", "target", "prediction", "loss"]

PAGE_SIZE = 50
MAX_INPUT_COLUMNS = 12
MAX_EDITABLE_CELLS = 2000
MAX_CONTRIBUTIONS = 12


def build_table_page(
    sim: Simulation, part: Part, sort_key: SortKey, is_descending: bool, offset: int
) -> JsonObject:
    """Return PAGE_SIZE rows of `part` from `offset`, with predictions of the current weights."""
    samples = get_samples(sim, part)
    with np.errstate(all="ignore"):
        recording = sim.engines.observe(samples.inputs, samples.targets, (), "auto")
    is_one_hot = bool(sim.encoding and sim.encoding.one_hot) or sim.loss.normalizes_outputs
    keys = {
        "row": np.arange(len(samples)) if samples.row_numbers is None else samples.row_numbers,
        "target": samples.targets,
        "prediction": recording.predictions,
        "loss": recording.error,
    }[sort_key].astype(float)
    if keys.ndim == 2:
        keys = keys.argmax(axis=1) if is_one_hot else keys[:, 0]
    offset = min(offset, (len(samples) - 1) // PAGE_SIZE * PAGE_SIZE)
    order = np.argsort(-keys if is_descending else keys, kind="stable")[offset:][:PAGE_SIZE]
    image_shape, is_editable = _find_image_shape(sim), has_editable_samples(sim)
    columns = [] if image_shape else [field.name for field in get_fields(sim, "inputs")]
    digits = 15 if is_editable else 6
    return {
        "row_count": len(samples),
        "offset": offset,
        "page_size": PAGE_SIZE,
        "has_test": sim.data.test is not None,
        "is_editable": is_editable,
        "columns": columns[:MAX_INPUT_COLUMNS],
        "hidden_column_count": len(columns[MAX_INPUT_COLUMNS:]),
        "outputs": list(decode_row(sim, samples.targets[0], "targets")),
        "image_shape": image_shape,
        "rows": [
            {
                "index": index,
                "number": samples.get_row_number(index),
                "title": get_row(sim, part, index).title,
                "image": image_shape and _decode_image(sim, samples, index, image_shape),
                "inputs": _format_cells(decode_row(sim, samples.inputs[index], "inputs"), digits)[
                    : min(len(columns), MAX_INPUT_COLUMNS)
                ],
                "targets": _format_cells(
                    decode_row(sim, samples.targets[index], "targets"), digits
                ),
                "predictions": _format_cells(
                    decode_row(sim, recording.predictions[index], "targets"), 3
                ),
                "loss": f"{recording.error[index]:.3g}",
            }
            for index in order.tolist()
        ],
    }


def build_attribution(debugger: Debugger) -> JsonObject:
    """Return the attribution of the selected row, or a `message` that says why it has none."""
    try:
        with np.errstate(all="ignore"):
            result = debugger.attribution()
    except InputError as error:
        return {"message": str(error)}
    sim, largest = debugger.sim, result.contributions[:MAX_CONTRIBUTIONS]
    effect_by_column = {item.column: item.effect for item in result.contributions}
    effects = np.array([effect_by_column[field.name] for field in get_fields(sim, "inputs")])
    image_shape = _find_image_shape(sim)
    return {
        "message": f"The output “{sim.network[result.output].label or result.output}” is "
        f"{result.prediction:.3g}, and {result.baseline:.3g} for the mean row.",
        "labels": [f"{item.column} = {_format_cell(item.value, 4)}" for item in largest],
        "effects": np.array([item.effect for item in largest]),
        "image_shape": image_shape,
        "image": image_shape and effects.reshape(*image_shape, -1).sum(axis=2).ravel(),
    }


def has_editable_samples(sim: Simulation) -> bool:
    """Return whether the samples are few, are not from a table, and all fit the page's table."""
    train, input_count = sim.data.train, len(sim.network.inputs)
    is_small = train.inputs.size + train.targets.size <= MAX_EDITABLE_CELLS
    return sim.encoding is None and is_small and input_count <= MAX_INPUT_COLUMNS


def replace_cell(samples: Samples, index: int, column: int, value: float) -> Samples:
    """Return a copy of `samples` with one new value. `column` counts inputs, then targets."""
    cells, input_count = np.hstack([samples.inputs, samples.targets]), samples.inputs.shape[1]
    if index >= len(cells) or column >= cells.shape[1]:
        raise InputError(f"there is no cell in row {index + 1}, column {column + 1}")
    cells[index, column] = value
    return replace(
        samples, inputs=cells[:, :input_count].copy(), targets=cells[:, input_count:].copy()
    )


def _find_image_shape(sim: Simulation) -> list[int] | None:
    """Return the height and width of the inputs, if they are the pixels of one image."""
    inputs = tuple(sim.network.inputs)
    if len(inputs) <= MAX_INPUT_COLUMNS or len(get_fields(sim, "inputs")) != len(inputs):
        return None
    groups = sim.network.groups.values()
    shapes = (g.shape for g in groups if tuple(g.names) == inputs and len(g.shape or ()) >= 2)
    return next((list(shape[:2]) for shape in shapes if shape), None)


def _decode_image(sim: Simulation, samples: Samples, index: int, shape: list[int]) -> np.ndarray:
    """Return the pixels in the table's units, averaged over the channels."""
    row, fields = samples.inputs[index], get_fields(sim, "inputs")
    scales = np.array([(f.column.scale, f.column.offset) if f.column else (1, 0) for f in fields])
    return (row * scales[:, 0] + scales[:, 1]).reshape(*shape, -1).mean(axis=2).ravel()


def _format_cells(cells: Cells, digits: int) -> list[str]:
    return [_format_cell(value, digits) for value in cells.values()]


def _format_cell(value: str | float, digits: int) -> str:
    return value if isinstance(value, str) else "" if np.isnan(value) else f"{value:.{digits}g}"
