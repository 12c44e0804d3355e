"""Assignment of a verdict to each answer of a sheet, and of known mistakes to each wrong one."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from math import isfinite

import numpy as np

from neurosim.analysis.check.answers import SampleAnswers
from neurosim.analysis.check.calculation import Task
from neurosim.analysis.check.mistakes import MISTAKES
from neurosim.analysis.check.relations import describe_ratio
from neurosim.analysis.check.replay import Entry, Replay, Sheet
from neurosim.analysis.check.report import MAX_ROWS, VERDICTS, GradedAnswer, Report, Verdict
from neurosim.analysis.check.working import explain_value

# The maximum parameters × samples that a mistake is trained for before an answered sample.
MAX_REPLAY_COST, MAX_CONVERGING_REPLAY_COST = 2_000, 200_000

type IndexedEntry = tuple[int, Entry]  # with the index of its sample in the sheet


def grade_sheet(
    task: Task, samples: Sequence[SampleAnswers], tolerance: float | None, notation: str
) -> Report:
    """Return the report on `samples`. `check` describes the other parameters."""
    if tolerance is not None:
        samples = [
            s._replace(answers={r: a and a.with_tolerance(tolerance) for r, a in s.answers.items()})
            for s in samples
        ]
    grader = _Grader(sheet := Sheet(task, samples))
    graded = {item: grader.grade_entry(*item) for item in grader.entries}
    answers = list(graded.values())
    verdicts = np.array([VERDICTS.index(answer.verdict) for answer in answers])
    if not (wrong := [item for item, answer in graded.items() if answer.verdict == "wrong"]):
        return Report(answers, verdicts)
    fits = grader.identify_mistakes(wrong[:MAX_ROWS])
    for item, name, is_certain in fits:
        if is_certain and name not in graded[item].mistakes:
            graded[item].mistakes.append(name)
    candidates = dict.fromkeys(name for item, name, _ in fits if item == wrong[0])
    index, entry = wrong[0]
    batch, start = sheet.batches[index], sheet.exact_starts[index]
    explanation = explain_value(task, batch, start, entry.reference, notation)
    relation = describe_ratio(entry.answer, graded[wrong[0]].exact) if entry.answer else ""
    return Report(answers, verdicts, explanation, relation, tuple(candidates))


class _Grader:
    """Compares answers with three replays, which adopt no answer, the right ones, or all."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self.entries = [(k, entry) for k, entries in enumerate(sheet.entries) for entry in entries]
        self._exact = exact = Replay(sheet)

        def is_right(index: int, entry: Entry, value: float) -> bool:
            return bool(entry.answer and entry.answer.matches(value)) or entry.matches(exact[index])

        self._from_right_answers = Replay(sheet, policy=is_right)
        self._from_all_answers = Replay(sheet, policy=_adopt_all)

    def grade_entry(self, index: int, entry: Entry) -> GradedAnswer:
        """Return the verdict on `entry` of the sample at `index`."""
        (epoch, sample, _), answer = self._sheet.samples[index], entry.answer
        if not isfinite(exact := entry.read(self._exact[index])):
            self._sheet.task.raise_if_diverged(self._sheet.sample_indices[index] + 1)
        verdict: Verdict
        if answer is None:
            verdict = "missing"
        elif answer.matches(exact) or entry.matches(self._from_right_answers[index]):
            verdict = "right"
        else:
            verdict = "follows" if entry.matches(self._from_all_answers[index]) else "wrong"
        is_too_short = verdict == "wrong" and answer is not None and answer.is_rounding_of(exact)
        mistakes = ["too-few-decimals"] if is_too_short else []
        return GradedAnswer(entry.reference, epoch, sample, answer, exact, verdict, mistakes)

    def identify_mistakes(self, wrong: list[IndexedEntry]) -> list[tuple[IndexedEntry, str, bool]]:
        """Return each of `wrong`, the name of a mistake that gives it, and whether that is certain.

        Mistakes that reproduce the whole sheet exclude all others. If there are none, a mistake is
        certain only for an answer that has too many digits to match by chance.
        """
        complete, partial = [], []
        # People often compute E apart from its derivative, so E refutes no mistake.
        others = [(k, e) for k, e in self.entries if e.answer and e.kind != "E"]
        for name, replays, explained in self._try_variants(wrong):
            if len(explained) == len(wrong) and all(
                any(entry.matches(replay[k]) for replay in replays) for k, entry in others
            ):
                complete += [(item, name, True) for item in explained]
            for k, entry in explained:
                exact = entry.read(self._exact[k])
                partial.append(
                    ((k, entry), name, bool(entry.answer and entry.answer.is_far_from(exact)))
                )
        return complete or partial

    def _try_variants(
        self, wrong: list[IndexedEntry]
    ) -> Iterator[tuple[str, list[Replay], list[IndexedEntry]]]:
        """Yield each variant's name, its replays, and those of `wrong` that they reproduce.

        One replay adopts all answers. The other adopts none, because a calculator keeps digits
        that the sheet omits; it must reproduce its sample up to the first wrong answer.
        """
        sheet, task, (index, first) = self._sheet, self._sheet.task, wrong[0]
        preceding = [e for e in takewhile(first.__ne__, sheet.entries[index]) if e.answer]
        is_distinct = bool(
            first.answer and first.answer.is_far_from(first.read(self._exact[index]))
        )
        is_first_value = not preceding and sheet.sample_indices[index] == task.first_index
        is_identified = False  # if so, no further mistake is trained for long
        for mistake in MISTAKES.values():
            for k, variant in enumerate(mistake.list_variants(task, task.sim.schedule.batch)):
                can_converge = mistake.can_converge and not (k or is_identified)
                max_cost = MAX_CONVERGING_REPLAY_COST if can_converge else MAX_REPLAY_COST
                adopting = Replay(
                    sheet, variant, _adopt_all, self._from_all_answers, MAX_REPLAY_COST
                )
                independent = Replay(sheet, variant, None, self._exact, max_cost)
                probe = (adopting if is_first_value else independent)[index]  # they agree there
                is_consistent = all(entry.matches(probe) for entry in (first, *preceding))
                is_identified |= is_consistent and is_distinct
                replays = [adopting, independent] if is_consistent else [adopting]
                explained = [(i, e) for i, e in wrong if any(e.matches(r[i]) for r in replays)]
                yield mistake.name, replays, explained


def _adopt_all(*_: object) -> bool:
    return True
