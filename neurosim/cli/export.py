"""`neurosim export`: write a lesson page or a network file."""

import re

import click

from neurosim import export
from neurosim.cli.common import (
    add_scenario_options,
    build_simulation,
    monitor_training,
    train_with_progress,
)
from neurosim.cli.streams import print_notes
from neurosim.errors import InputError
from neurosim.explain import NOTATIONS
from neurosim.files import atomic_write
from neurosim.scenario import Scenario
lazy from neurosim.view.lesson_recorder import record_lesson

HTML_SUFFIX = ".html"


@click.command("export")
@add_scenario_options
@click.option("-o", "--output", required=True, metavar="FILE", help="Its suffix sets the format.")
@click.option("--float32", is_flag=True, help="ONNX: single precision instead of double.")
@click.option(
    "--sample",
    "samples",
    multiple=True,
    metavar="EPOCH:SAMPLE",
    help="HTML: a sample to step through; repeatable. By default the first few and the last.",
)
@click.option("--notation", type=click.Choice(NOTATIONS), help="HTML: the formulas' symbols.")
@click.option(
    "--include-data",
    is_flag=True,
    help="HTML: put all your samples in the file, not only those that it steps through.",
)
def command(
    scenario: Scenario,
    output: str,
    float32: bool,
    samples: tuple[str, ...],
    notation: str | None,
    include_data: bool,
) -> None:
    """Write a web page (.html), ONNX (.onnx), GraphML (.graphml) or DOT (.dot).

    It first trains as the scenario says (--epochs 0: not at all). A saved model is written as it
    is.
    """
    suffix = export.validate_path(output, (HTML_SUFFIX, *export.SUFFIXES))
    for option, value, required_suffix in (
        ("--float32", float32, ".onnx"),
        ("--sample", samples, HTML_SUFFIX),
        ("--notation", notation, HTML_SUFFIX),
        ("--include-data", include_data, HTML_SUFFIX),
    ):
        if value and suffix != required_suffix:
            raise InputError(f"{option} is for {required_suffix} files, not {output}", "omit it")
    sample_positions = [_parse_sample_position(text) for text in samples]

    sim = build_simulation(scenario)
    export.validate_not_source(sim, output)
    if suffix == HTML_SUFFIX:
        with monitor_training(sim) as progress:
            lesson = record_lesson(
                sim, scenario.name, sample_positions, notation or "bias", include_data, progress
            )
        with atomic_write(output) as file:
            file.write(lesson.html.encode())
        disclosure = lesson.disclosure and f", which holds {lesson.disclosure}"
        print_notes(f"wrote {output}{disclosure}")
        return
    if scenario.needs_training:
        train_with_progress(sim)
    export.write(sim, output, float32=float32)
    epochs = len(sim.history)
    print_notes(f"wrote {output}, {f'as it is after epoch {epochs:,}' if epochs else 'untrained'}")


def _parse_sample_position(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,18}):(\d{1,18})", text.strip())):
        raise InputError(f"--sample must be EPOCH:SAMPLE, as in 100:2, got {text!r}")
    return int(match[1]), int(match[2])
