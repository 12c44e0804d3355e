"""The actions that a page can request on an open run."""
# ruff: noqa: D102 (an action without a docstring calls the Debugger method of its name)

from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from math import ceil
from time import perf_counter
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, validate_call

from neurosim.analysis.diagnose.variants import SimulationVariants
from neurosim.analysis.rows import Part, get_row, get_samples
from neurosim.data import Samples
from neurosim.debug.console.completion import DELIMITERS
from neurosim.errors import InputError, format_names
from neurosim.explain import NotationName
from neurosim.plot import select_even_indices
from neurosim.scenario import parse_setting, parse_value
from neurosim.scenario.writer import format_document
from neurosim.training import Options, Position, Simulation
from neurosim.values import Reference, parse_expression, quote_name
from neurosim.view import building, data_table
from neurosim.view.data_table import SortKey
from neurosim.view.frame import MAX_CURVE_POINTS
from neurosim.view.protocol import JsonObject
from neurosim.view.session import LIVE_OPTIONS, MAX_PLAY_STEPS, Session

type MoveCommand = Literal["step", "next", "finish", "continue", "reverse-step", "reverse-continue"]
type Count = Annotated[int, Field(ge=0, le=10**15)]

FRAME_INTERVAL = 0.04  # seconds of training between two frames
MAX_PINNED_EXPRESSIONS = 8
UNSAVED_EDITS_QUESTION = "This replaces the run, which has edits that you have not saved."
# These are rejected if the run has changed since the page showed it.
EDIT_ACTIONS = frozenset({
    "set", "freeze", "undo", "restart", "set_option", "set_function", "add_neuron", "remove_neuron",
    "link", "unlink", "add_layer", "edit_layer", "set_cell", "resize_samples", "apply_fix",
})  # fmt: skip


class Actions:
    """The action `name` is the method `do_name`.

    It returns the fields of its reply, None, or a Session that replaces `session`. A reply with a
    `question` changes nothing; the page repeats the request with `is_confirmed` if the user agrees.
    """

    def __init__(self, session: Session) -> None:
        self._session, self._interpreter = session, session.interpreter
        self._debugger, self._sim = session.debugger, session.sim

    # Navigation, and the commands of the console.

    @validate_call
    def do_move(self, command: MoveCommand) -> None:
        self._interpreter.execute(command)

    @validate_call
    def do_play(self, unit: Literal["event", "sample", "epoch", "full"]) -> None:
        """Advance by one `unit`. The page repeats the request while it is playing."""
        debugger, sim = self._debugger, self._sim
        if unit == "event":
            debugger.step()
        elif unit == "sample":
            debugger.continue_(1)
        else:
            deadline = perf_counter() + FRAME_INTERVAL
            debugger.progress = lambda _: perf_counter() > deadline
            samples_per_step = max(1, ceil(sim.options.epochs / MAX_PLAY_STEPS)) * sim.schedule.size
            offset = sim.schedule.get_sample_index(sim.position) % samples_per_step
            debugger.continue_(samples_per_step - offset if unit == "epoch" else None)
            self._session.hide_sample_events()

    @validate_call
    def do_seek(self, epochs: Count) -> None:
        """Go to the end of epoch `epochs`, or to the beginning of the run if that is later."""
        beginning, size = self._debugger.beginning, self._sim.schedule.size
        end = Position(epochs, size, self._debugger.get_event_count(epochs, size))
        self._debugger.goto(*max(beginning, end))
        self._session.hide_sample_events()

    @validate_call
    def do_goto(self, event: Count) -> None:
        """Go to an event of this sample."""
        self._debugger.goto(*self._debugger.position._replace(event=event))
        self._session.seek_position = None

    @validate_call
    def do_break(self, neuron: str | None, phase: str | None, condition: str | None = None) -> None:
        self._debugger.break_(neuron, phase, condition)

    @validate_call
    def do_delete(self, number: int) -> None:
        self._debugger.delete(number)

    @validate_call
    def do_set(self, source: str | None, target: str, value: str) -> None:
        self._debugger.set(self._format_parameter(source, target), value)

    @validate_call
    def do_freeze(self, source: str | None, target: str, frozen: bool) -> None:
        self._debugger.freeze(self._format_parameter(source, target), frozen)

    @validate_call
    def do_notation(self, name: NotationName) -> None:
        self._interpreter.notation = name

    @validate_call
    def do_command(self, line: str) -> JsonObject:
        output = self._interpreter.execute(line)
        if line.split()[:1] == ["save"]:
            self._session.mark_saved()
        return {"output": output}

    @validate_call
    def do_complete(self, line: str) -> JsonObject:
        """Return `line` extended by the common prefix of its completions, and their list."""
        choices = self._interpreter.complete(line)
        prefix = line[: 1 + max(map(line.rfind, DELIMITERS))]
        common_prefix = "".join(c[0] for c in takewhile(lambda c: len(set(c)) == 1, zip(*choices)))
        return {
            "completion": prefix + common_prefix if choices else line,
            "choices": format_names(choices, 40) if len(choices) > 1 else "",
        }

    # Edits.

    @validate_call
    def do_undo(self) -> JsonObject:
        return {"notice": f"Undid: {self._debugger.undo()}"}

    @validate_call
    def do_restart(self) -> None:
        building.restart_run(self._debugger, "restart", {})

    @validate_call
    def do_set_option(self, key: Literal[*LIVE_OPTIONS], text: str) -> None:  # type: ignore[valid-type]
        """Change a training option as `set` does. For a seed or a diverged run, also restart."""
        if key == "seed" or self._sim.divergence is not None:
            description = f"restart with {key} = {text.strip()}"
            building.restart_run(self._debugger, description, {key: parse_value(text)})
        else:
            self._interpreter.execute(f"set {key} = {text}")

    @validate_call
    def do_set_function(
        self, key: Literal["activation", "aggregation"], neuron: str, name: str
    ) -> None:
        self._debugger.set(f"{key}({quote_name(neuron)})", name)

    @validate_call
    def do_add_neuron(self) -> JsonObject:
        self._debugger.add(name := building.find_unused_name(self._sim.network, "n"))
        return {"neuron": name}

    @validate_call
    def do_remove_neuron(self, name: str) -> None:
        self._debugger.remove(name)

    @validate_call
    def do_link(self, source: str, target: str) -> None:
        self._debugger.link(source, target)

    @validate_call
    def do_unlink(self, source: str, target: str) -> None:
        self._debugger.unlink(source, target)

    @validate_call
    def do_add_layer(self) -> None:
        building.add_layer(self._debugger)

    @validate_call
    def do_edit_layer(self, operation: Literal["grow", "shrink", "remove"], index: Count) -> None:
        getattr(building, f"{operation}_layer")(self._debugger, index)

    @validate_call
    def do_set_cell(self, part: Part, index: Count, column: Count, text: str) -> None:
        samples = self._get_editable_samples(part)
        samples = data_table.replace_cell(samples, index, column, self._debugger.print(text))
        description = f"set column {column + 1} of {part} row {index + 1} = {text}"
        building.replace_samples(self._debugger, description, **{part: samples})

    @validate_call
    def do_resize_samples(
        self, part: Part, removed_index: Count | None, is_confirmed: bool = False
    ) -> JsonObject | Session:
        """Remove a sample, or with None repeat the last. Positions change, so a new run starts."""
        sim, samples = self._sim, self._get_editable_samples(part)
        indices = [index for index in range(len(samples)) if index != removed_index]
        if not indices:
            raise InputError(f"cannot remove the only {part} sample", "add another one first")
        if not is_confirmed and len(self._debugger.error_history):
            return {"question": "This starts a new run from the current weights, with no history."}
        indices += indices[-1:] if removed_index is None else []
        data = replace(sim.data, **{part: samples.take(np.array(indices))})  # type: ignore[arg-type]
        resized = Simulation.from_dataset(sim.network.copy(), data, sim.options, init=sim.init)
        return self._session.create_successor(resized, keeps_edits=True)

    # Analyses.

    @validate_call
    def do_list_rows(
        self, part: Part, sort_key: SortKey, is_descending: bool, offset: Count
    ) -> JsonObject:
        part = part if self._sim.data.test else "train"
        table = data_table.build_table_page(self._sim, part, sort_key, is_descending, offset)
        attribution = self._debugger.selected_row and data_table.build_attribution(self._debugger)
        return {"table": table | {"part": part}, "attribution": attribution}

    @validate_call
    def do_select_row(self, part: Part, index: Count | None) -> None:
        """Select the sample at `index` of `part`, or with None the current sample again."""
        if index is None:
            self._debugger.clear_row()
        elif index >= len(get_samples(self._sim, part)):
            raise InputError(f"there is no {part} sample with index {index}")
        else:
            self._debugger.row(get_row(self._sim, part, index))

    @validate_call
    def do_pin(self, text: str) -> None:
        pinned = self._session.pinned_expressions
        parse_expression(text := text.strip(), self._sim.network)
        if len(pinned) >= MAX_PINNED_EXPRESSIONS:
            raise InputError(f"at most {MAX_PINNED_EXPRESSIONS} values can be pinned", "remove one")
        pinned += [] if text in pinned else [text]

    @validate_call
    def do_pin_value(
        self, kind: Literal["o", "delta", "parameter"], source: str | None, neuron: str
    ) -> None:
        is_parameter = kind == "parameter"
        self.do_pin(
            self._format_parameter(source, neuron)
            if is_parameter
            else str(Reference(kind, (neuron,)))
        )

    @validate_call
    def do_unpin(self, text: str) -> None:
        with suppress(ValueError):  # another tab has removed it
            self._session.pinned_expressions.remove(text)

    @validate_call
    def do_record_pinned(self) -> JsonObject:
        """Return the pinned values from the beginning to the current position."""
        history = self._debugger.history(self._session.pinned_expressions)
        indices = select_even_indices(len(history.indices), MAX_CURVE_POINTS)
        return {
            "epochs": (np.array(history.indices)[indices] + 1.0) / self._sim.schedule.size,
            "series": [{"name": k, "values": v[indices]} for k, v in history.series.items()],
        }

    @validate_call
    def do_diagnose(self) -> JsonObject:
        diagnosis, session = self._debugger.diagnose(), self._session
        session.fixes, session.diagnosed_edits = diagnosis.fixes, self._debugger.edits
        return {
            "summary": diagnosis.summary,
            "fits": diagnosis.fits,
            "findings": [
                {
                    key: getattr(finding, key)
                    for key in ("title", "location", "evidence", "remedy", "harmful")
                }
                for finding in (*diagnosis.findings, *diagnosis.notes)
            ],
            "fixes": [
                {"description": fix.description, "change": fix.format_change(), "set": fix.set}
                for fix in diagnosis.fixes
            ],
        }

    @validate_call
    def do_apply_fix(self, index: Count, is_confirmed: bool = False) -> JsonObject | Session:
        """Apply a fix of the options as an edit. For another fix, start the run that it tested."""
        session, sim, edits = self._session, self._sim, self._debugger.edits
        if index >= len(session.fixes) or [e[:2] for e in edits] != [
            e[:2] for e in session.diagnosed_edits
        ]:
            raise InputError("the run was edited after this diagnosis", "diagnose it again")
        fix = session.fixes[index]
        settings = dict(map(parse_setting, fix.set))
        options = {key.removeprefix("training."): value for key, value in settings.items()}
        is_continuation = not fix.has_scenario and any(
            e.position > self._debugger.beginning for e in edits
        )
        # The seed and the loss also determine a scenario's split and output activation.
        if options.keys() <= Options.model_fields.keys() - {"seed", "loss"}:
            if is_continuation:  # its trials continued from the current weights
                with self._debugger.edit(fix.description):
                    sim.set_options(**options)
            else:
                building.restart_run(self._debugger, f"restart: {fix.description}", options)
            return {}
        if session.has_unsaved_edits and not is_confirmed:
            return {"question": UNSAVED_EDITS_QUESTION}
        if fix.has_scenario and sim.origin:
            variant = sim.origin.scenario.with_overrides(settings).build()
        else:
            if not is_continuation:
                self._debugger.goto(*self._debugger.beginning)
            variant = SimulationVariants(sim).build_variant(settings)
        return session.create_successor(variant, keeps_edits=not fix.has_scenario)

    @validate_call
    def do_download(self, kind: Literal["scenario", "model"]) -> JsonObject:
        text = format_document(self._sim, has_state=kind == "model")
        self._session.mark_saved()
        return {"file_name": f"{self._session.title}-{kind}.yaml", "text": text}

    def _get_editable_samples(self, part: Part) -> Samples:
        if not data_table.has_editable_samples(self._sim):
            raise InputError("these samples cannot be edited in the page", "edit their file")
        return get_samples(self._sim, part)

    def _format_parameter(self, source: str | None, target: str) -> str:
        """Return the expression for a weight, or with no `source` for the bias or threshold."""
        if source is not None:
            return str(Reference("w", (source, target)))
        kind = "bias" if self._interpreter.notation == "bias" else "theta"
        return str(Reference(kind, (target,)))
