"""`neurosim exercise`: an answer sheet with blanks."""

from pathlib import Path

import click

from neurosim.analysis.check import create_exercise_simulation, format_exercise_sheet
from neurosim.cli.common import add_scenario_options
from neurosim.cli.streams import print_notes
from neurosim.errors import format_count
from neurosim.explain import NOTATIONS
from neurosim.scenario import Scenario
lazy from neurosim import homework


@click.command("exercise")
@add_scenario_options
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    metavar="N",
    help="Random seed of the sheet's weights; with --roster, of the whole class.",
)
@click.option(
    "--steps", type=click.IntRange(min=1), default=1, metavar="N", help="Number of samples."
)
@click.option("--notation", type=click.Choice(NOTATIONS), help="Use this notation's symbols.")
@click.option("--symbols", "use_symbols", is_flag=True, help="Label the blanks with symbols.")
@click.option("--solution", is_flag=True, help="Print the same sheet with the answers filled in.")
@click.option("--roster", metavar="TABLE", help="Write an HTML form for each student in TABLE.")
@click.option(
    "-o", "--output", "output_directory", type=Path, metavar="DIR", help="The forms' directory."
)
@click.option(
    "--key", "key_path", type=Path, metavar="FILE", help="The forms' key. Default: DIR-key.csv."
)
def command(
    scenario: Scenario,
    seed: int | None,
    steps: int,
    notation: str | None,
    solution: bool,
    use_symbols: bool,
    roster: str | None,
    output_directory: Path | None,
    key_path: Path | None,
) -> None:
    """Print an answer sheet: the given values, and blanks in the order of computation.

    \b
    neurosim exercise xor --seed 7 > ada.yaml
    neurosim check xor ada.yaml
    neurosim exercise xor --seed 7 --solution
    neurosim exercise xor --roster class.csv -o sheets
    """  # noqa: D301 (\b is for click)
    if roster and output_directory:
        if solution:
            raise click.UsageError("--roster writes the solutions to the key; omit --solution")
        if seed is not None:
            scenario = scenario.with_overrides({"training.seed": seed})
        students = homework.read_roster(roster)
        has_name = output_directory.name not in ("", "..")
        key_prefix = output_directory if has_name else output_directory.resolve()
        key_path = key_path or Path(f"{key_prefix}-key.csv")
        print_notes(
            *homework.write_sheets(
                scenario, students, output_directory, key_path, steps, notation or "bias"
            )
        )
        sheet_count = format_count(len(students), "sheet")
        click.echo(f"Wrote {sheet_count} to {output_directory}, and the key to {key_path}.")
        return
    if seed is None or roster or output_directory or key_path:
        raise click.UsageError("give --seed N for one sheet, or --roster TABLE -o DIR for a class")
    click.echo(
        format_exercise_sheet(scenario, seed, steps, notation, solution, use_symbols), nl=False
    )
    sim, other_sim = (create_exercise_simulation(scenario, s) for s in (seed, seed ^ 1))
    if sim.network.parameters.values == other_sim.network.parameters.values:
        print_notes("This scenario fixes its weights, so every seed has them; omit some of them.")
