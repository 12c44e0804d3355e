"""`neurosim trace`: the worked solution of one or more samples."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from neurosim.analysis.rows import Row, RowEvaluation, select_row
from neurosim.cli.common import add_scenario_options, build_simulation, open_status_line
from neurosim.cli.streams import print_notes
from neurosim.core import Event, Network
from neurosim.errors import InputError, NeurosimError
from neurosim.explain import (
    DEFAULT_DIGITS,
    DEFAULT_MAX_TERMS,
    NOTATIONS,
    Explainer,
    Explanation,
    as_data,
    as_html,
    as_latex,
    as_markdown,
    as_table,
    format_paragraphs,
)
from neurosim.explain.matrices import find_matrix_layers
from neurosim.files import atomic_write, validate_writable
from neurosim.scenario import Scenario
from neurosim.training import Position, train_until
lazy from neurosim import export, plot
lazy from neurosim.plot.figures.saving import render

POSITIVE = click.IntRange(min=1)
MAX_FULL_TRACE_LINKS = 5_000  # a full trace of this size has several hundred pages
MAX_MATRIX_SIZE = 8  # the rows and columns that are shown by default, which fit on a page
FORMATS_BY_SUFFIX = frozendict(
    {".txt": "text", ".md": "markdown", ".tex": "latex", ".json": "json", ".html": "html"}
)


@click.command("trace")
@add_scenario_options
@click.option("--epoch", type=POSITIVE, metavar="E", help="Train up to this epoch first.")
@click.option("--sample", type=POSITIVE, metavar="S", help="Start at this sample of the epoch.")
@click.option("--steps", type=POSITIVE, default=1, metavar="N", help="Number of samples.")
@click.option("--row", metavar="ROW", help="Evaluate this row instead: N, 'test N' or the inputs.")
@click.option(
    "--notation", type=click.Choice([*NOTATIONS, "matrix"]), default="bias", show_default=True
)
@click.option("--opposite-delta", is_flag=True, help="Show δ as +∂E/∂z instead of −∂E/∂z.")
@click.option("-o", "--output", "path", metavar="FILE", help="A .html, .tex, .md, .json or .txt.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", *FORMATS_BY_SUFFIX.values()]),
    help="By default text, or what the suffix of FILE selects.",
)
@click.option(
    "--digits",
    type=click.IntRange(1, 17),
    default=DEFAULT_DIGITS,
    metavar="N",
    help="Significant digits.",
)
@click.option("--terms", type=POSITIVE, metavar="N", help="Show only the N largest terms of a sum.")
@click.option("--full", is_flag=True, help="Show every term, however large the network is.")
def command(
    scenario: Scenario,
    epoch: int | None,
    sample: int | None,
    steps: int,
    row: str | None,
    notation: str,
    opposite_delta: bool,
    path: str | None,
    output_format: str | None,
    digits: int,
    terms: int | None,
    full: bool,
) -> None:
    """Print the worked solution of a training step: symbols, numbers, result.

    \b
    neurosim trace mazur
    neurosim trace negnevitsky --notation threshold --epoch 10000 --sample 2
    neurosim trace and --steps 8 --format table
    neurosim trace iris --epoch 50 --row 71
    neurosim trace mazur --notation matrix -o key.html
    """  # noqa: D301 (\b is for click)
    if terms and full:
        raise InputError("--terms and --full are mutually exclusive", "give one")
    if row is not None and steps > 1:
        raise InputError("--row and --steps are mutually exclusive", "give one")
    output_format = output_format or _get_format_by_suffix(path)
    if (is_matrix := notation == "matrix") and output_format == "table":
        raise InputError("--notation matrix and --format table are mutually exclusive", "give one")
    sim = build_simulation(scenario)
    if path is not None:
        validate_writable(path)
        export.validate_not_source(sim, path)
    if is_matrix:
        layer_size = max(map(len, find_matrix_layers(sim.network)))
        if layer_size > MAX_MATRIX_SIZE and not (terms or full):
            terms = MAX_MATRIX_SIZE
            print_notes(f"a matrix shows only its first {terms} rows and columns; --full shows all")
    selected_row = None if row is None else select_row(sim, row)
    has_equations = output_format not in ("json", "table")
    if has_equations and not (terms or full) and sim.network.link_count > MAX_FULL_TRACE_LINKS:
        terms = DEFAULT_MAX_TERMS
        print_notes(
            f"the network is large, so only the {DEFAULT_MAX_TERMS} largest terms are shown; "
            "--full shows all"
        )
    if epoch or sample:
        with open_status_line() as show:
            last = epoch or sim.position.epoch
            train_until(
                sim, last, sample or 1, lambda s: show(f"epoch {s.position.epoch:,}/{last:,}")
            )
    failures: list[NeurosimError] = []

    def explain_events(network: Network, events: list[Event], start: Position) -> Explanation:
        base_notation = "bias" if is_matrix else notation
        explainer = Explainer(network, events, sim.options, base_notation, terms, opposite_delta)
        return (explainer.explain_matrices if is_matrix else explainer.sample)(*start[:2])

    def explain_row(row: Row) -> Explanation:
        evaluation = RowEvaluation(sim, row)
        explanation = explain_events(evaluation.network, evaluation.events, sim.position)
        note = f"with the weights before {explanation.title.lower()}; nothing is updated"
        return explanation._replace(title=row.title.capitalize(), note=note)

    def explain_samples() -> Iterator[Explanation]:
        """Run and explain each sample. A failed sample is explained up to the failure."""
        for _ in range(steps):
            start = sim.position
            try:  # event by event, so that a network that cannot learn still runs forward
                sim.step()
                while sim.position.event:
                    sim.step()
            except NeurosimError as failure:
                failures.append(failure)
            explanation = explain_events(sim.network, sim.events, start)
            row_number = sim.data.train.get_row_number(sim.schedule.get_row_index(start))
            is_reordered = sim.options.shuffle or row_number != start.sample
            row_prefix = f"row {row_number:,}, " if is_reordered else ""
            yield explanation._replace(note=row_prefix + explanation.note)
            if failures:
                return

    explanations = [explain_row(selected_row)] if selected_row else explain_samples()
    if output_format == "html":  # the figure is drawn before the generator changes the weights
        figure_notation = "bias" if is_matrix else notation
        figure, notes = render("svg", plot.network, sim.network, notation=figure_notation)
        print_notes(*notes)
        _write_output([as_html(explanations, digits, scenario.name, figure)], path)
    else:
        _write_output(_render_explanations(explanations, output_format, digits), path)
    if failures:
        raise failures[0]


def _get_format_by_suffix(path: str | None) -> str:
    """Return the format that the suffix of `path` selects, or "text" for standard output."""
    if path is None:
        return "text"
    if (suffix := Path(path).suffix.lower()) not in FORMATS_BY_SUFFIX:
        raise InputError(
            f"the suffix of {path} selects no format",
            f"use one of {', '.join(FORMATS_BY_SUFFIX)}, or add --format",
        )
    return FORMATS_BY_SUFFIX[suffix]


def _render_explanations(
    explanations: Iterable[Explanation], output_format: str, digits: int
) -> Iterator[str]:
    """Yield the output in parts, each of which ends a line, so that text is streamed."""
    if output_format == "json":
        data = [as_data(explanation, digits) for explanation in explanations]
        yield json.dumps(data, ensure_ascii=False, indent=1)
    elif output_format in ("table", "latex"):
        yield (as_table if output_format == "table" else as_latex)(explanations, digits)
    else:
        if output_format == "text":
            blocks = (text for sample in explanations for text in format_paragraphs(sample, digits))
        else:
            blocks = (as_markdown(sample, digits) for sample in explanations)
        for index, block in enumerate(blocks):
            yield "\n" * bool(index) + block


def _write_output(parts: Iterable[str], path: str | None) -> None:
    """Write each of `parts` and a newline to `path`, or to standard output if it is None."""
    if path is None:
        for part in parts:
            click.echo(part)
        return
    with atomic_write(path) as file:
        file.writelines(f"{part}\n".encode() for part in parts)
    print_notes(f"wrote {path}")
