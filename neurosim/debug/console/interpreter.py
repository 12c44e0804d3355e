"""Execution of typed commands. It has no terminal I/O, so the prompt and the page share it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from os.path import expanduser

from neurosim.analysis.rows import Part
from neurosim.core import PHASES
from neurosim.debug.breakpoints import Stop
from neurosim.debug.console.commands import format_help, get_command
from neurosim.debug.console.completion import find_completions
from neurosim.debug.console.formatter import StateFormatter
from neurosim.debug.console.reports import ReportFormatter
from neurosim.debug.debugger import Debugger
from neurosim.debug.editor import OPTION_PATTERN, SETTING_PATTERN
from neurosim.debug.targets import resolve_parameters
from neurosim.errors import InputError, format_count, format_names, format_suggestion
from neurosim.explain import DEFAULT_DIGITS, Notation, as_text
from neurosim.training.recorder import Interval
from neurosim.values import (
    find_group_members,
    parse_expression,
    parse_reference,
    resolve_name,
    unquote_name,
)

type Lines = Iterable[str]

MAX_LINE_LENGTH = 4000
_EXPRESSION = re.compile(r"(?:\([^()]*+\)|[^;；])++")  # a name in brackets may contain `;`


class Interpreter:
    """Runs typed commands on a debugger. The command `name` is the method `_do_name`.

    Parameters
    ----------
    debugger
        The debugger to control.
    notation
        The symbols of the formulas: `bias` or `threshold`.
    digits
        The number of significant digits in the output.
    """

    def __init__(
        self, debugger: Debugger, *, notation: str = "bias", digits: int = DEFAULT_DIGITS
    ) -> None:
        self.debugger = debugger
        self.notation, self.digits = notation, digits
        self.has_quit = False  # set by `quit`
        self._line_to_repeat = ""

    def execute(self, line: str) -> str:
        """Run the command in `line` and return its output. An empty line repeats the last one.

        Raises
        ------
        InputError
            If the command is invalid. The debugger is then unchanged.
        """
        line, self._line_to_repeat = " ".join(line.splitlines()).strip() or self._line_to_repeat, ""
        if not line or line.startswith("#"):
            return ""
        if len(line) > MAX_LINE_LENGTH:
            raise InputError(
                f"a command may have at most {MAX_LINE_LENGTH:,} characters, got {len(line):,}"
            )
        word = re.split(r"(?<=.)[\s(（]", line, maxsplit=1)[0]
        command = get_command(word)
        arguments = command.parse_arguments(line.removeprefix(word).strip())
        result = getattr(self, f"_do_{command.name.replace('-', '_')}")(*arguments)
        self._line_to_repeat = line if command.is_repeatable else ""
        return self.format_stop(result) if isinstance(result, Stop) else "\n".join(result)

    def format_stop(self, stop: Stop) -> str:
        """Return the reason for `stop`, the position and the last event as text."""
        return "\n".join(self._formatter.format_stop(stop))

    def complete(self, line: str) -> list[str]:
        """Return the candidates for the last, incomplete word of `line`."""
        return find_completions(line, self.debugger.sim.network)

    @property
    def _formatter(self) -> StateFormatter:
        return StateFormatter(self.debugger, self.notation, self.digits)

    @property
    def _reports(self) -> ReportFormatter:
        return ReportFormatter(self.debugger.sim, self.digits)

    def _resolve_neuron(self, text: str) -> str:
        return resolve_name(unquote_name(text), self.debugger.sim.network)

    # Execution.

    def _do_step(self, events: str | None) -> Stop:
        return self.debugger.step(_parse_integer(events, 1))

    def _do_next(self) -> Stop:
        return self.debugger.next()

    def _do_finish(self) -> Stop:
        return self.debugger.finish()

    def _do_continue(self) -> Stop:
        return self.debugger.continue_()

    def _do_reverse_step(self, events: str | None) -> Stop:
        return self.debugger.reverse_step(_parse_integer(events, 1))

    def _do_reverse_continue(self) -> Stop:
        return self.debugger.reverse_continue()

    def _do_goto(self, epoch: str | None, sample: str | None, event: str | None) -> Stop:
        position = self.debugger.position
        return self.debugger.goto(
            _parse_integer(epoch, position.epoch),
            _parse_integer(sample, 1 if epoch else position.sample),
            _parse_integer(event, 0),
        )

    # Breakpoints.

    def _do_break(self, neuron: str | None, phase: str | None, condition: str | None) -> Lines:
        network, name = self.debugger.sim.network, neuron and self._resolve_neuron(neuron)
        if name and name not in network and not find_group_members(name, network):
            if {*"<>=("} & {*name}:
                raise InputError(f"there is no neuron {name!r}", "put `if` before a condition")
            hint = format_suggestion(name.split()[-1], [*network.graph, *PHASES])
            raise InputError(f"there is no neuron or phase {name!r}", hint)
        breakpoint_ = self.debugger.break_(name, phase, condition)
        return [f"Breakpoint {breakpoint_.number} is set: {breakpoint_}"]

    def _do_watch(self, expression: str) -> Lines:
        breakpoint_ = self.debugger.watch(expression)
        return [f"Watch {breakpoint_.number} is set: {breakpoint_}"]

    def _do_delete(self, numbers: str) -> Lines:
        self.debugger.delete(*map(int, re.findall(r"\d+", numbers)))
        return []

    def _do_info(self) -> Lines:
        entries = {entry.number: str(entry) for entry in self.debugger.breakpoints}
        entries |= {k: f"display {expression}" for k, expression in self.debugger.displays.items()}
        lines = [f"{number}: {entry}" for number, entry in sorted(entries.items())]
        return lines or ["No breakpoint, watch or display is set."]

    # Inspection.

    def _do_where(self) -> Lines:
        return self._formatter.format_location()

    def _do_show(self, neuron: str) -> Lines:
        return self._formatter.format_neuron(self.debugger.show(self._resolve_neuron(neuron)))

    def _do_print(self, expression: str) -> Lines:
        parsed = parse_expression(expression, self.debugger.sim.network)
        return [self._formatter.format_equation(parsed)]

    def _do_display(self, expression: str) -> Lines:
        return [self._formatter.format_display(self.debugger.display(expression))]

    def _do_explain(self, target: str | None) -> Lines:
        return [as_text(self.debugger.explain(target, self.notation), self.digits)]

    def _do_why(self, neuron: str) -> Lines:
        explanation = self.debugger.why(self._resolve_neuron(neuron), self.notation)
        return [as_text(explanation, self.digits)]

    def _do_row(self, text: str | None) -> Lines:
        if text is not None:
            return self._reports.format_row(self.debugger.row(text))
        self.debugger.clear_row()
        return self._formatter.format_location()

    def _do_top_losses(self, part: Part | None, count: str | None) -> Lines:
        losses = self.debugger.top_losses(part or "train", _parse_integer(count, 10))
        return self._reports.format_top_losses(losses)

    def _do_importance(self, part: Part | None, count: str | None) -> Lines:
        importance = self.debugger.importance(part or "train")
        return self._reports.format_importance(importance, _parse_integer(count, 10))

    def _do_attribution(self, output: str | None) -> Lines:
        attribution = self.debugger.attribution(output and unquote_name(output))
        return self._reports.format_attribution(attribution)

    def _do_history(self, expressions: str, every: Interval | None) -> Lines:
        texts = _split_expressions(expressions)
        return self._reports.format_history(self.debugger.history(texts or [""], every))

    def _do_gradcheck(self) -> Lines:
        return [str(self.debugger.gradcheck())]

    def _do_diagnose(self) -> Lines:
        return [str(self.debugger.diagnose())]

    def _do_notation(self, name: str | None) -> Lines:
        self.notation = Notation(name or self.notation, self.debugger.sim.network).name
        return [f"Formulas are in the {self.notation} notation."]

    def _do_plot(
        self, kind: str | None, file: str, symbols: str | None, paths: str | None,
        around: str | None, subjects: str | None,
    ) -> Lines:  # fmt: skip
        path, neuron = _parse_path(file), around and unquote_name(around)
        notes = self.debugger.plot(
            path, neuron, self.notation, kind or "network", symbols=bool(symbols),
            paths=int(paths) if paths else None, of=_split_expressions(subjects or ""),
        )  # fmt: skip
        return [f"Wrote {path}.", *notes]

    # Editing.

    def _do_set(self, target: str, text: str) -> Lines:
        is_option, value = OPTION_PATTERN.fullmatch(target), unquote_name(text)
        if not (is_option or SETTING_PATTERN.fullmatch(target)):
            self.debugger.set(target, text)
            return self._formatter.format_edit(parse_reference(target, self.debugger.sim.network))
        self.debugger.set(target, _parse_option_value(value) if is_option else value)
        return self._format_reconfiguration(f"{target} = {value}")

    def _do_add(self, name: str, activation: str | None) -> Lines:
        self.debugger.add(name := unquote_name(name), activation)
        activation = self.debugger.sim.network[name].activation.name
        return self._format_reconfiguration(f"Added {name} ({activation}), with no links yet.")

    def _do_remove(self, neuron: str) -> Lines:
        links = self.debugger.remove(name := self._resolve_neuron(neuron))
        names = format_names(f"{source} -> {target}" for source, target in links)
        suffix = f" and {format_count(len(links), 'link')}: {names}" if links else ""
        return self._format_reconfiguration(f"Removed {name}{suffix}.")

    def _do_link(self, source: str, target: str, expression: str | None) -> Lines:
        source, target = self._resolve_neuron(source), self._resolve_neuron(target)
        self.debugger.link(source, target, expression)
        weight = self.debugger.sim.network.weight(source, target)
        suffix = f"{weight.value:.{self.digits}g}{' (frozen)' * weight.frozen}"
        return self._format_reconfiguration(f"Linked {source} -> {target} with weight {suffix}.")

    def _do_unlink(self, source: str, target: str) -> Lines:
        source, target = self._resolve_neuron(source), self._resolve_neuron(target)
        self.debugger.unlink(source, target)
        return self._format_reconfiguration(f"Removed the link {source} -> {target}.")

    def _do_clamp(self, neuron: str, expression: str) -> Lines:
        self.debugger.clamp(name := self._resolve_neuron(neuron), expression)
        return self._format_reconfiguration(self._formatter.format_clamp(name))

    def _do_unclamp(self, neuron: str) -> Lines:
        self.debugger.unclamp(name := self._resolve_neuron(neuron))
        return self._format_reconfiguration(f"{name} sends its own output.")

    def _do_undo(self) -> Lines:
        return self._format_reconfiguration(f"Reverted `{self.debugger.undo()}`.")

    def _do_edits(self) -> Lines:
        return [
            f"[epoch {epoch:,}, sample {sample:,}{f', event {event:,}' if event else ''}] "
            f"{description}{'' if is_applied else ' (in the future)'}"
            for (epoch, sample, event), description, is_applied in self.debugger.edits
        ] or ["There are no edits."]

    def _format_reconfiguration(self, summary: str) -> Lines:
        return [summary, *self._formatter.format_edited_state()]

    def _do_freeze(self, target: str) -> Lines:
        self.debugger.freeze(target)
        return [f"{target} is frozen{self._format_sharing_note(target)}."]

    def _do_unfreeze(self, target: str) -> Lines:
        self.debugger.unfreeze(target)
        return [f"{target} learns{self._format_sharing_note(target)}."]

    def _format_sharing_note(self, target: str) -> str:
        network = self.debugger.sim.network
        parameters = resolve_parameters(target, network)
        is_shared = any(network.wiring.shared_use_counts.get(p.index, 0) > 1 for p in parameters)
        return ", also where it is shared" if is_shared else ""

    def _do_save(self, file: str) -> Lines:
        self.debugger.save(_parse_path(file))
        suffix = "" if self.debugger.sim.divergence is None else ", as this sample began"
        return [f"Wrote {_parse_path(file)}{suffix}."]

    def _do_help(self, topic: str | None) -> Lines:
        return format_help(topic)

    def _do_quit(self) -> Lines:
        self.has_quit = True
        return []


def _parse_integer(digits: str | None, default: int) -> int:
    return default if digits is None else int(re.sub("[,_]", "", digits))


def _parse_option_value(text: str) -> object:
    """Return the number, boolean or None that `text` spells, or else `text`."""
    for convert in (int, float):
        with suppress(ValueError):
            return convert(text)
    return {"true": True, "false": False, "null": None, "none": None}.get(text.lower(), text)


def _split_expressions(text: str) -> list[str]:
    return [part.strip() for part in _EXPRESSION.findall(text) if part.strip()]


def _parse_path(text: str) -> str:
    if "\0" in text:
        raise InputError(f"{text!r} is not a valid file name", "remove the NUL character")
    return expanduser(unquote_name(text))
