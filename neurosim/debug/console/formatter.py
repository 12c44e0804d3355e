"""Text output of the debugger's state."""

from collections.abc import Iterator, Mapping

from neurosim.analysis.rows import get_fields
from neurosim.core import SUM, EventOrder, LossEvent, Parameter
from neurosim.debug.breakpoints import Hit, Stop
from neurosim.debug.console.reports import format_table
from neurosim.debug.debugger import Debugger
from neurosim.debug.neuron_state import NeuronState
from neurosim.errors import InputError, format_names
from neurosim.explain import Explainer
from neurosim.explain.activations import ACTIVITY_LABELS
from neurosim.explain.formula import select_largest_indices
from neurosim.training import Position
from neurosim.values import Expression, Reference, parse_expression

MAX_LISTED_VALUES = 8


class StateFormatter:
    """Formats the state of `debugger` in `notation`, with `digits` significant digits."""

    def __init__(self, debugger: Debugger, notation: str, digits: int) -> None:
        self._debugger, self._sim = debugger, debugger.sim
        self._notation, self._digits = notation, digits

    def format_equation(self, expression: Expression) -> str:
        """Return `expression` with its value, such as `E = 0.298371`.

        Raises
        ------
        InputError
            If the value has not been computed yet.
        """
        return f"{expression} = {self._format_value(expression, self._debugger.print(expression))}"

    def format_stop(self, stop: Stop) -> Iterator[str]:
        """Yield lines with the reason for `stop`, the position, the last event and the displays."""
        yield from map(self._format_hit, stop.hits)
        if stop.reason == "paused":
            yield "Paused."
        if stop.reason == "beginning":
            yield "Back at the beginning."
        yield from self._format_position()
        yield from map(self.format_display, self._debugger.displays)

    def format_edited_state(self) -> Iterator[str]:
        """Yield the position and the displays after an edit."""
        yield self._format_event()
        yield from map(self.format_display, self._debugger.displays)

    def format_clamp(self, name: str) -> str:
        """Return the clamp of neuron `name`, and for a scaled input its value in table units."""
        network, format_number = self._sim.network, self._format_number
        value = network[name].clamp
        assert value is not None
        text = f"{name} is clamped to {format_number(value)}."
        for _, indices, column in get_fields(self._sim, "inputs"):
            if column and not column.categories and network.inputs[indices] == [name]:
                offset, scale = float(column.offset), float(column.scale)
                if scale and (offset, scale) != (0, 1):
                    text += (
                        f" In the table's units, that is {column.name} = "
                        f"{format_number(value * scale + offset)}. For a value v in those units, "
                        f"clamp it to (v {'+' if offset < 0 else '-'} "
                        f"{format_number(abs(offset))}) / {format_number(scale)}."
                    )
        return text

    def format_display(self, number: int) -> str:
        """Return the current value of the display expression `number` as one line."""
        expression = self._debugger.displays[number]
        try:
            current = parse_expression(expression.text, self._sim.network)  # a group may change
            return f"{number}: {self.format_equation(current)}"
        except InputError:
            return f"{number}: {expression} is not known yet"

    def format_edit(self, parameter: Reference) -> Iterator[str]:
        """Yield the new value of `parameter`, and notes if it is shared or was already used."""
        network = self._sim.network
        target_names = [name for _, name in parameter.get_uses(network)]
        yield f"{parameter} = {self._format_number(self._debugger.print(str(parameter)))}"
        if len(target_names) > 1:
            yield f"It is shared, so it has changed in all {len(target_names):,} places."
        if self._sim.position.event and network[name := target_names[0]].z is not None:  # first use
            yield f"{name} has already fired in this sample, so its z and o stay as they are."

    def format_location(self) -> Iterator[str]:
        """Yield the output of `where`: the position, the sample's data and the next event."""
        sim, position = self._sim, self._debugger.position
        row_index, train = sim.schedule.get_row_index(position), sim.data.train
        input_names, output_names = sim.network.inputs, sim.network.outputs
        inputs = dict(zip(map(self._format_name, input_names), train.inputs[row_index].tolist()))
        targets = dict(zip(map(self._format_name, output_names), train.targets[row_index].tolist()))
        scope = f"of {len(train):,}" if train.row_numbers is None else "of the table"
        rows = [
            ("row", f"{train.get_row_number(row_index):,} {scope}"),
            ("input", self._format_named_values(inputs)),
            ("target", self._format_named_values(targets)),
        ]
        if (batch := sim.schedule.batch) > 1:
            last = min(position.sample + -position.sample % batch, sim.schedule.size)
            rows.append(("batch", f"the weights move in sample {last:,}"))
        if sim.history:
            error = self._format_number(sim.history.error[-1])
            rows.append(("error", f"{error}, summed over epoch {len(sim.history):,}"))
        if sim.divergence is None:
            order = EventOrder(sim.network)
            rows.append(("next", order.describe_event(position.event % order.last + 1)))
        if evaluation := self._debugger.selected_row:
            rows.append(("selected", f"{evaluation.row.title}; `row` returns to this sample"))
        yield from self._format_position()
        yield from format_table(rows)

    def format_neuron(self, state: NeuronState) -> Iterator[str]:
        """Yield the output of `show`: the parameters, values and messages in `state`."""
        neuron, network = state.neuron, self._sim.network
        settings = [
            network.get_role(neuron.name),
            neuron.aggregation != SUM and neuron.aggregation.name,
            not neuron.is_input and neuron.activation.name,
            neuron.dropout and f"dropout {neuron.dropout:g}",
            neuron.clamp is not None and f"clamped to {self._format_number(neuron.clamp)}",
        ]
        yield f"{self._format_name(neuron.name)}: {', '.join(map(str, filter(None, settings)))}"
        downstream = ("downstream", format_names(n.name for n in neuron.downstream) or "none")
        if neuron.is_input:
            yield from format_table([downstream, ("o", self._format_number(state.o))])
            return
        values, theta = network.parameters.values, neuron.threshold_parameter
        links = {source: network.weight(source, neuron.name) for source in neuron.weights}
        weights = {source: values[link.index] for source, link in links.items()}
        threshold = "none"
        if theta is not None:
            value = values[theta.index]
            bias = self._format_number(-value)
            threshold = f"{self._format_number(value)} (bias {bias}){self._format_flags(theta)}"
        mode = ACTIVITY_LABELS[state.is_conducting]
        rows = [
            ("threshold", threshold),
            ("weights", self._format_named_values(weights, links)),
            downstream,
            ("z", self._format_number(state.z) + (mode and f" ({mode})")),
            ("o", self._format_number(state.o)),
            ("δ", self._format_number(state.delta)),
            ("o received", self._format_named_values(state.activations)),
            ("δ received", self._format_named_values(state.deltas)),
        ]
        if evaluation := self._debugger.selected_row:
            rows = [row for row in rows if evaluation.error is not None or "δ" not in row[0]]
            rows.append(("values of", evaluation.row.title))
        else:
            rows.append(("waiting for", self._format_waiting(state)))
        yield from format_table(rows)

    def _format_waiting(self, state: NeuronState) -> str:
        neuron, event_count = state.neuron, len(self._debugger.events)
        if state.o is None:
            senders = format_names(state.waiting_for)
            return f"o from {senders}" if senders else "its turn to fire"
        if state.delta is None:
            pending = ["its own error"] if neuron.is_output and neuron.own_error is None else []
            pending += [f"δ from {format_names(state.waiting_for)}"] if state.waiting_for else []
            return " and ".join(pending) or "its turn to compute δ"
        has_updated = event_count >= EventOrder(neuron.network).get_number(neuron.name, "update")
        return "the next sample" if has_updated else "its turn to update, once every δ is known"

    def _format_event(self) -> str:
        sim, position, event = self._sim, self._debugger.position, self._debugger.event
        if event is None:
            return f"[{_format_sample(position)}] about to begin"
        explainer = Explainer(sim.network, [event], sim.options, self._notation)
        summary = explainer.summarize_event(event, self._digits)
        event_text = f"event {position.event:,}/{sim.events_per_sample:,}"
        return f"[{_format_sample(position)}, {event_text}] {summary}"

    def _format_position(self) -> Iterator[str]:
        debugger, sim = self._debugger, self._sim
        yield self._format_event()
        if (divergence := sim.divergence) is not None:
            yield (
                f"Diverged at neuron {divergence.neuron}: "
                f"{divergence.quantity} is {divergence.value}. "
                "`explain` shows how, `diagnose` says why, and `reverse-step` goes back."
            )
        elif debugger.finish_reason:
            epochs, error = len(sim.history), self._format_number(sim.history.error[-1])
            reason = f" ({sim.stop_reason})" if debugger.finish_reason == sim.stop_reason else ""
            yield f"Training has finished: epoch {epochs:,} had a summed error of {error}{reason}."
            if (best_epoch := sim.restorable_epoch) and not sim.restored_epoch:
                yield (
                    f"These are the last weights. `train` restores those of epoch {best_epoch:,}, "
                    f"which `goto epoch {best_epoch + 1}` returns to."
                )
            if debugger.last_stop.reason in ("finished", "beginning"):
                yield "`step` and `continue` train it further."
        elif debugger.position.event == sim.events_per_sample:
            error = self._format_number(
                next(e.error for e in debugger.events if isinstance(e, LossEvent))
            )
            yield f"The sample is finished, with E = {error}."

    def _format_hit(self, hit: Hit) -> str:
        breakpoint_, expression = hit.breakpoint, hit.breakpoint.expression
        if expression is not None and hit.old is not None and hit.new is not None:
            old, new = (self._format_value(expression, value) for value in (hit.old, hit.new))
            return f"Watch {breakpoint_.number}: {expression} went from {old} to {new}"
        values = [
            f"{term} = {self._format_number(self._debugger.print(term))}"
            for term in (hit.condition.terms if hit.condition else ())
            if term.text not in ("epoch", "sample")
        ]
        details = f"  ({format_names(values, MAX_LISTED_VALUES)})" if values else ""
        return f"Breakpoint {breakpoint_.number}: {breakpoint_}{details}"

    def _format_flags(self, parameter: Parameter) -> str:
        use_count = self._sim.network.wiring.shared_use_counts.get(parameter.index, 0)
        flags = ["frozen"] * bool(parameter.frozen) + ["shared"] * (use_count > 1)
        return f" ({', '.join(flags)})" if flags else ""

    def _format_name(self, name: str) -> str:
        label = self._sim.network[name].label
        return f"{name} ({label})" if label else name

    def _format_value(self, expression: Expression, value: float) -> str:
        return str(bool(value)).lower() if expression.is_condition else self._format_number(value)

    def _format_number(self, value: float | None) -> str:
        if value is None:
            return "not yet"
        is_count = abs(value) < 1e15 and value == int(value)  # an epoch keeps all its digits
        return str(int(value)) if is_count else f"{value:.{self._digits}g}"

    def _format_named_values(
        self, values: Mapping[str, float], parameters: Mapping[str, Parameter] | None = None
    ) -> str:
        """Return `x1: 0.5, x2: -1`, limited to the `MAX_LISTED_VALUES` largest values."""
        names, indices = list(values), select_largest_indices([*values.values()], MAX_LISTED_VALUES)
        listed_names = [names[k] for k in indices]
        text = ", ".join(
            f"{name}: {self._format_number(values[name])}"
            + (self._format_flags(parameters[name]) if parameters else "")
            for name in listed_names
        )
        if omitted_count := len(values) - len(listed_names):
            return f"{text} and {omitted_count:,} more, none larger"
        return text or "none"


def _format_sample(position: Position) -> str:
    return f"epoch {position.epoch:,}, sample {position.sample:,}"
