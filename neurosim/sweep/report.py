"""A sweep's results as text tables and JSON data, independent of the order of execution."""

from collections.abc import Sequence
from typing import Any

from neurosim.explain import format_columns
from neurosim.sweep.results import Run, Spread, SweepSetting
from neurosim.sweep.value_parser import format_value

MEASURES = (
    "epochs",
    "updates",
    "error",
    "train_accuracy",
    "train_rmse",
    "test_accuracy",
    "test_rmse",
)


def build_report(settings: Sequence[SweepSetting]) -> dict[str, Any]:
    """Return a summary of each setting and a record of each run, as JSON-serializable data."""
    return {
        "settings": [_summarize_setting(setting) for setting in settings],
        "runs": [_describe_run(setting, run) for setting in settings for run in setting.runs],
    }


def _summarize_setting(setting: SweepSetting) -> dict[str, Any]:
    return {
        "values": setting.values,
        "runs": len(setting.finished),
        "successes": setting.count("success"),
        "diverged": setting.count("diverged"),
        "success_rate": setting.success_rate,
        **{name: spread._asdict() for name in MEASURES if (spread := setting.spread(name))},
    }


def _describe_run(setting: SweepSetting, run: Run) -> dict[str, Any]:
    return {
        "values": setting.values,
        "seed": run.seed,
        "outcome": run.outcome,
        **run.measures,
        "divergence": run.divergence,
        "command": setting.command(run),
    }


def format_report(settings: Sequence[SweepSetting]) -> str:
    """Format a table of the runs and, if there are several seeds, a table of the settings."""
    rows = [(setting, run, run.measures) for setting in settings for run in setting.runs]
    if not rows:
        return ""
    measures = [name for name in MEASURES if any(name in values for *_, values in rows)]
    if len({run.updates // run.epochs for _, run, _ in rows if run.epochs}) < 2:
        measures.remove("updates")  # proportional to the epochs unless the batch sizes differ
    keys, headings = list(settings[0].values), [name.replace("_", " ") for name in measures]
    runs = [[*keys, "seed", "outcome", *headings, "command"]]
    runs += (
        [
            *map(format_value, setting.values.values()),
            *(str(run.seed), run.outcome),
            *(_format_measure(name, values.get(name)) for name in measures),
            setting.command(run),
        ]
        for setting, run, values in rows
    )
    if len(settings[0].seeds) == 1:
        return format_columns(runs)
    summary = [[*keys, "success", "diverged", *headings]]
    summary += (
        [
            *map(format_value, setting.values.values()),
            f"{setting.count('success')}/{len(setting.finished)} ({setting.success_rate:.0%})",
            str(setting.count("diverged")),
            *(_format_spread(name, setting.spread(name)) for name in measures),
        ]
        for setting in settings
        if setting.finished
    )
    caption = "Over the seeds, as median (least to most):"
    return f"{format_columns(runs)}\n\n{caption}\n{format_columns(summary)}"


def _format_measure(measure: str, value: float | None) -> str:
    if value is None:
        return "-"
    is_count = measure in ("epochs", "updates")
    return format(value, ".1%" if "accuracy" in measure else ".0f" if is_count else ".3g")


def _format_spread(measure: str, spread: Spread | None) -> str:
    if spread is None:
        return "-"
    minimum, median, maximum = (_format_measure(measure, value) for value in spread)
    return median if minimum == maximum else f"{median} ({minimum} to {maximum})"
