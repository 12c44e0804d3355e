"""`neurosim predict`: apply a saved model to a table."""

from dataclasses import replace

import click
import numpy as np

from neurosim.cli.common import split_comma_list
from neurosim.cli.streams import get_data_stdout, print_notes
from neurosim.core import Network
from neurosim.data import TableOptions, parse_plain_inputs, read_prediction_table, write_predictions
from neurosim.errors import InputError, format_suggestion
from neurosim.scenario import read_scenario
from neurosim.training import Simulation


@click.command("predict")
@click.argument("model")
@click.argument("path", metavar="TABLE")
@click.option("--neurons", metavar="NAME,NAME", help="Write o of these neurons or groups instead.")
@click.option("--header/--no-header", default=None, help="Whether the first row names the columns.")
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook.")
@click.option("--encoding", "charset", metavar="NAME", help="The text encoding, such as cp1252.")
def command(
    model: str,
    path: str,
    neurons: str | None,
    header: bool | None,
    sheet: str | None,
    charset: str | None,
) -> None:
    """Run a saved model on the rows of a table.

    Writes CSV with a row for each row of TABLE: the class and outputs, or the predicted numbers.
    """
    sim = _load_trained_model(model)
    network, encoding = sim.network, sim.encoding
    names = None if neurons is None else _resolve_neurons(network, neurons)
    table = read_prediction_table(path, network, encoding, header, sheet, charset)
    if encoding:
        if encoding.revision > 1 and table.delimiter == encoding.separator:
            assert sim.origin is not None
            options = TableOptions(decimal=sim.origin.scenario.spec.data.decimal)
            table = replace(table, declared_mark=options.decimal_mark)
        inputs = encoding.encode_inputs(table, print_notes)
    else:
        inputs = parse_plain_inputs(table, network)

    outputs, labels, classes = sim.forward(inputs, names), names or network.outputs, {}
    if encoding and not names:
        classes = encoding.classes(outputs) if encoding.is_classification else {}
        with np.errstate(over="ignore"):
            outputs, labels = encoding.decode_outputs(outputs), encoding.output_labels
    first_row = len(table) - len(outputs)  # no sequence ends in the rows before it
    for row, column in np.argwhere(~np.isfinite(outputs))[:1]:
        raise InputError(
            f"{path}, line {table.lines[first_row + row]}: {labels[column]} overflows to "
            f"{outputs[row, column]}",
            "check the row's inputs, or remove it",
        )
    write_predictions(
        get_data_stdout(), labels, outputs, classes, table.row_numbers[first_row:].tolist()
    )


def _load_trained_model(model: str) -> Simulation:
    """Load a saved model, or a scenario that gives every weight."""
    scenario = read_scenario(model)
    if scenario.is_saved:  # only its weights matter; replaying a sample would need its table
        return scenario.with_overrides({"state.event": 0}).build()
    if scenario.spec.data.file is None:
        sim, other_sim = (scenario.with_overrides({"training.seed": s}).build() for s in (0, 1))
        if sim.network.parameters.values == other_sim.network.parameters.values:
            return sim
    raise InputError(
        f"{model} is not a trained model", f"make one with `neurosim train {model} -o model.yaml`"
    )


def _resolve_neurons(network: Network, text: str) -> list[str]:
    names: list[str] = []
    for name in [text] if text in network else split_comma_list(text):
        if name in network:
            names.append(name)
        elif name in network.groups:
            names += network.groups[name].names
        else:
            known_names = [*network.groups, *(neuron.name for neuron in network)]
            raise InputError(
                f"there is no neuron or group {name!r}", format_suggestion(name, known_names)
            )
    return names
