"""The result of `diagnose`, as JSON data and as text."""

import json
import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from neurosim.analysis.diagnose.trials import Outcome
from neurosim.analysis.diagnose.variants import Settings
from neurosim.data import Score

TITLES = frozendict({  # causes before their effects
    "diverged": "Training diverges",
    "hidden-step": "A hidden step neuron blocks the error",
    "unreachable": "Neurons that reach no output",
    "unused-input": "Inputs that are not used",
    "cut-off": "Outputs that no input reaches",
    "frozen": "Every parameter is frozen",
    "clamped": "Clamped neurons",
    "out-of-range": "Targets outside the output's range",
    "affine": "The hidden neurons are affine",
    "inseparable": "No line separates the classes",
    "too-narrow": "Too few hidden neurons",
    "no-bias": "Neurons without a bias",
    "sorted": "The samples are sorted",
    "twins": "Twins",
    "small-weights": "The initial weights are too small",
    "large-weights": "The initial weights are too large",
    "bad-start": "A bad start",
    "unscaled": "Data on a large scale",
    "rate-too-high": "The rate is too high",
    "l2-too-high": "The weight decay is too strong",
    "l1-too-high": "The L1 penalty is too strong",
    "clip-too-low": "The gradients are clipped too much",
    "momentum-too-high": "The momentum is too high",
    "dropout-too-high": "The dropout is too high",
    "dead": "Dead neurons",
    "saturated": "Saturated neurons",
    "vanishing": "Vanishing gradients",
    "exploding": "Exploding gradients",
    "overfitting": "Overfitting",
    "slow": "Learning is slow",
    "stalled": "Learning has stalled",
    "one-class": "It always predicts one class",
    "constant": "No better than the mean",
    "float32": "Outputs that round to 0 or 1 in float32",
    "few-samples": "Few samples for so many neurons",
})  # fmt: skip
LINE_WIDTH = 88


@dataclass(frozen=True)
class Finding:
    """One detected problem. `figures` holds the numbers in `evidence`, for programs."""

    kind: str
    neurons: list[str]
    evidence: str
    remedy: str = ""  # empty unless it was measured or is certain
    figures: dict[str, Any] = field(default_factory=dict)
    harmful: bool = True
    location: str = ""  # `neurons` as text, by layer and without time steps

    @property
    def title(self) -> str:
        """The heading for the finding's `kind`."""
        return TITLES[self.kind]

    def __str__(self) -> str:
        heading = f"{'Problem' if self.harmful else 'Note'}: {self.title}"
        return _format_block(
            heading, Neurons=self.location, Evidence=self.evidence, Remedy=self.remedy
        )


@dataclass(frozen=True)
class Fix:
    """A change that measurably helped.

    Attributes
    ----------
    description
        What changes.
    set
        Each `KEY=VALUE` to pass as `--set`.
    before, after
        The misfit, 1 − R². docs/diagnose.md says on which samples it is measured.
    scores
        For "before" and "after", the `train` and `test` scores. A diverged run has none.
    improved_seeds, seeds
        On how many seeds it clearly helped, and how many were tried.
    has_scenario
        Whether the run has a scenario, to which `--set` applies.
    """

    description: str
    set: list[str]
    before: float
    after: float
    scores: dict[str, dict[str, Any]]
    improved_seeds: int
    seeds: int
    has_scenario: bool

    @classmethod
    def from_outcomes(
        cls, description: str, settings: Settings, before: Outcome, after: Outcome, **fields: Any
    ) -> Fix:
        """Return the fix whose `settings` changed the outcome `before` to `after`."""
        texts = [
            f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
            for key, value in settings.items()
        ]
        scores = {
            name: {"train": outcome.train, "test": outcome.test, "recall": outcome.recall}
            for name, outcome in (("before", before), ("after", after))
        }
        return cls(description, texts, before.misfit, after.misfit, scores, **fields)

    def format_change(self) -> str:
        """Return the training score before and after, or the test score if there is one."""
        before, after = self.scores.values()
        part = "test" if after["test"] else "train"
        if after["recall"] is not None:
            return f"lowest recall {after['recall']:.0%} instead of {before['recall'] or 0:.0%}"
        if after[part].accuracy is None and before[part]:  # scaling can change the RMSE's unit
            return f"misfit {self.after:.2g} instead of {self.before:.2g}"
        old = format_score(before[part]) if before[part] else "divergence"
        return f"{'test ' * (part == 'test')}{format_score(after[part])} instead of {old}"

    def __str__(self) -> str:
        def format_outcome(misfit: float, scores: dict[str, Any]) -> str:
            parts = [f"{k} {format_score(scores[k])}" for k in ("train", "test") if scores[k]]
            if scores["recall"] is not None:
                parts.append(f"lowest recall {scores['recall']:.0%}")
            return ", ".join([*parts, f"misfit {misfit:.2g}"]) if parts else "diverges"

        options = (
            [f"--set {shlex.quote(text)}" for text in self.set] if self.has_scenario else self.set
        )
        block = _format_block(
            f"Fix: {self.description}",
            Before=format_outcome(self.before, self.scores["before"]),
            After=format_outcome(self.after, self.scores["after"]),
            Seeds=f"It helps on {self.improved_seeds} of {self.seeds}.",
        )
        return f"{block}\n  {'Settings':<10}{' '.join(options)}"  # one line, for copying


def _format_block(heading: str, **fields: str) -> str:
    lines = [heading]
    for label, text in fields.items():
        indent = f"  {label:<10}"
        for paragraph in text.splitlines():
            lines += textwrap.wrap(
                paragraph,
                LINE_WIDTH,
                initial_indent=indent,
                subsequent_indent=" " * len(indent),
                break_long_words=False,
                break_on_hyphens=False,
            )
            indent = " " * len(indent)
    return "\n".join(lines)


def format_score(score: Score) -> str:
    """Return the accuracy in `score` as text, or for regression the RMSE."""
    if score.step_accuracy is not None:
        return (
            f"accuracy {score.accuracy:.1%} (whole sequences; time steps {score.step_accuracy:.1%})"
        )
    if score.accuracy is not None:
        return f"accuracy {score.accuracy:.1%}"
    return "no score" if score.rmse is None else f"RMSE {score.rmse:.3g}"


@dataclass(frozen=True)
class Diagnosis:
    """A sequence of the harmful findings, causes before effects. `notes` has the others."""

    summary: str
    findings: list[Finding]
    notes: list[Finding]
    fits: bool  # whether the network fits its training samples
    fixes: list[Fix] = field(default_factory=list)  # the smallest sufficient change first
    is_improvable: bool = False  # whether an intervention helped, also one that is not a setting
    tried: list[str] = field(default_factory=list)  # the interventions that were run
    is_complete: bool = True  # False if the budget excluded a trial

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __len__(self) -> int:
        return len(self.findings)

    def __getitem__(self, index: int) -> Finding:
        return self.findings[index]

    @property
    def kinds(self) -> list[str]:
        """The kind of each harmful finding."""
        return [finding.kind for finding in self.findings]

    def as_dict(self) -> dict[str, Any]:
        """Return JSON-serializable data, with None for each number that is not finite."""
        return json.loads(json.dumps(asdict(self)), parse_constant=lambda _: None)

    def __repr__(self) -> str:
        caveat = "" if self.fits else ", though it does not fit its training samples closely"
        paragraphs = list(map(str, self.findings)) or [f"No problem found{caveat}."]
        paragraphs += map(str, self.fixes)
        if not self.is_improvable:
            if self.tried:
                paragraphs.append(
                    _format_block("Nothing that was tried helps.", Tried=", ".join(self.tried))
                )
            if not self.is_complete:
                paragraphs.append("The budget excluded some trials. A larger budget runs them.")
        return "\n\n".join([self.summary, *paragraphs, *map(str, self.notes)])
