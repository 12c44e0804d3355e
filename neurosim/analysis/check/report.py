"""The result of `check`, as JSON data and as text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_high
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from neurosim.analysis.check.answer_precision import Answer
from neurosim.analysis.check.mistakes import MISTAKES
from neurosim.core import IndexArray, Network
from neurosim.explain import (
    Explanation,
    Notation,
    as_text,
    escape_control_characters,
    format_columns,
    format_unicode_symbol,
    to_json_number,
)
from neurosim.values import Reference

Verdict = Literal["right", "wrong", "follows", "missing"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
MAX_ROWS = 60
_TRUNCATED_ROW_COUNT = 10  # a longer table shows only this many answers that are not right


def format_symbols(
    references: Iterable[Reference], network: Network, notation: str
) -> dict[Reference, str]:
    """Return the symbol in `notation`, such as v₁₁, of each of `references` that has one."""
    quantities = {r: Notation(notation, network).make_symbol(r) for r in references}
    return {r: format_unicode_symbol(quantity) for r, quantity in quantities.items() if quantity}


class GradedAnswer(NamedTuple):
    """An answer with its verdict. `mistakes` has the keys of MISTAKES that reproduce it."""

    reference: Reference
    epoch: int
    sample: int
    answer: Answer | None
    exact: float
    verdict: Verdict
    mistakes: list[str]

    @property
    def name(self) -> str:
        """The name, such as `delta(h1)`, preceded by its location if it is from an array."""
        location = self.answer.location if self.answer else ""
        return f"{location} = {self.reference}" if location else str(self.reference)

    @property
    def significant_digits(self) -> int:
        """The number of significant digits that shows where `answer` and `exact` differ."""
        written = self.answer.text.lower().partition("e")[0].lstrip("+-−0.,") if self.answer else ""
        return min(max(6, sum(map(str.isdigit, written)) + 1), 17)

    def as_data(self) -> dict[str, Any]:
        """Return the fields as JSON-serializable data."""
        return {
            "name": self.name,
            "epoch": self.epoch,
            "sample": self.sample,
            "answer": self.answer and self.answer.text,
            "exact": to_json_number(self.exact),
            "verdict": self.verdict,
            "mistakes": self.mistakes,
        }


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """The result of `check`. It is true if every answer is right, and prints as a table."""

    answers: Sequence[GradedAnswer]  # in the order of computation
    verdict_indices: IndexArray  # of each answer, in VERDICTS
    explanation: Explanation | None = None  # of the first mistake
    relation: str = ""  # of the first wrong value or array to the right one
    candidates: Sequence[str] = ()  # mistakes that give the first wrong answer, maybe by chance
    symbols: Mapping[Reference, str] = frozendict()  # in the selected notation, if there is one

    @property
    def passed(self) -> bool:
        """Whether every answer is right."""
        return self.counts["right"] == len(self.answers)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def first_mistake(self) -> GradedAnswer | None:
        """The first wrong answer in the order of computation, or None."""
        indices = np.flatnonzero(self.verdict_indices == VERDICTS.index("wrong"))
        return self.answers[int(indices[0])] if len(indices) else None

    @property
    def counts(self) -> dict[str, int]:
        """The number of answers with each verdict."""
        return dict(
            zip(VERDICTS, np.bincount(self.verdict_indices, minlength=len(VERDICTS)).tolist())
        )

    @property
    def decimals(self) -> int | None:
        """The median number of decimals in the answers, or None if no answer has any."""
        written = [graded.answer.decimals for graded in self.answers if graded.answer]
        return max(median_high(written), 0) if any(written) else None

    def as_data(self) -> dict[str, Any]:
        """Return the report as JSON-serializable data."""
        first = self.first_mistake
        return {
            "passed": self.passed,
            **self.counts,
            "first_mistake": first and first.as_data(),
            "relation": self.relation,
            "answers": [graded.as_data() for graded in self.answers],
        }

    def __repr__(self) -> str:
        parts = self._format_table(), self._format_first_mistake(), self._format_counts()
        return "\n\n".join(filter(None, parts))

    def _format_table(self) -> str:
        answers = self.answers
        if len(answers) > MAX_ROWS:
            indices = np.flatnonzero(self.verdict_indices != VERDICTS.index("right"))
            answers = [answers[int(k)] for k in indices[:_TRUNCATED_ROW_COUNT]]
        if not answers:
            return ""
        rows = [["epoch", "sample", "value", "answer", "exact", "verdict"]]
        for graded in answers:
            written = graded.answer.text if graded.answer else ""
            exact = f"{graded.exact:z.{graded.significant_digits}g}" if graded.answer else ""
            verdict = ": ".join(filter(None, [graded.verdict, ", ".join(graded.mistakes)]))
            rows.append(
                [str(graded.epoch), str(graded.sample), graded.name, written, exact, verdict]
            )
        if self.symbols:
            symbols = ["symbol", *(self.symbols.get(graded.reference, "") for graded in answers)]
            rows = [[*row[:2], symbol, *row[2:]] for row, symbol in zip(rows, symbols)]
        is_first_sample = all((graded.epoch, graded.sample) == (1, 1) for graded in answers)
        return format_columns([row[2:] for row in rows] if is_first_sample else rows)

    def _format_first_mistake(self) -> str:
        graded = self.first_mistake
        if graded is None or graded.answer is None or self.explanation is None:
            return ""
        position = f" in epoch {graded.epoch:,}, sample {graded.sample:,}"
        summary = (
            "The first mistake is "
            f"{graded.name}{position * ((graded.epoch, graded.sample) != (1, 1))}: "
            f"you have {graded.answer.text}, but it is "
            f"{graded.exact:z.{graded.significant_digits}g}."
        )
        if self.relation:
            summary += f" {self.relation[0].upper()}{self.relation[1:]}."
        causes = [f"  - {MISTAKES[name].description}" for name in graded.mistakes]
        if graded.reference.kind == "delta" and "sign" in graded.mistakes:
            causes.append("    (if your δ is +∂E/∂z, use --opposite-delta or opposite_delta=True)")
        if "mean" in graded.mistakes:
            causes.append("    (if your loss is a mean over the samples, set average to true)")
        if "no-penalty" in graded.mistakes and graded.reference.kind in ("grad", "E"):
            causes.append(
                "    (if your optimizer adds it, as PyTorch's weight_decay does, "
                "use --exclude-penalty or exclude_penalty=True)"
            )
        introduction = (
            "You would get your number if" if causes else "No known mistake gives your number."
        )
        if self.candidates and not causes:
            names = ", ".join(self.candidates)
            introduction = f"Your number has too few digits to prove a cause. It fits: {names}."
        equations = as_text(self.explanation, graded.significant_digits)
        return "\n\n".join(
            [escape_control_characters(summary), equations, "\n".join([introduction, *causes])]
        )

    def _format_counts(self) -> str:
        if self.passed:
            return (
                f"All {len(self.answers):,} answers are right."
                if len(self.answers) > 1
                else "Right."
            )
        labels = {"follows": "following from an earlier mistake"}
        return ", ".join(f"{n:,} {labels.get(v, v)}" for v, n in self.counts.items() if n) + "."
