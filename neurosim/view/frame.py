"""The state of a run at one position, as the page renders it. An unknown value is NaN."""

import numpy as np

from neurosim.core import Event, IndexArray, LossEvent
from neurosim.debug import Interpreter, StateFormatter
from neurosim.errors import InputError, format_names
from neurosim.explain import Explainer, Explanation, as_katex
from neurosim.plot import MessageState, error_curves, select_even_indices
from neurosim.view.metrics import compute_mean_deltas, compute_metrics
from neurosim.view.protocol import JsonObject, Selection
from neurosim.view.scene import Scene

MAX_CURVE_POINTS = 600
MAX_IN_FLIGHT_ROUTES = 12  # with more, only the last event's messages are shown
MAX_TERMS = 6  # per sum; the other terms are shown as one subtotal


class FrameBuilder:
    """Builds frames from the state of a debugger, without modifying it.

    With `hide_events`, a method shows the network between samples, with no event.

    Parameters
    ----------
    interpreter
        Provides the debugger, the notation and the number of digits.
    disclosed
        The indices of the only training samples whose values a frame between samples may
        contain, or None for no restriction.
    """

    def __init__(self, interpreter: Interpreter, disclosed: IndexArray | None = None) -> None:
        self._disclosed = disclosed
        self._interpreter, self._debugger = interpreter, interpreter.debugger
        self._sim = interpreter.debugger.sim
        self._metrics_key: object = None
        self._metrics: JsonObject = {"version": 0}

    def build_frame(self, scene: Scene, hide_events: bool) -> JsonObject:
        """Return the frame for `scene` at the current position, without the formulas."""
        sim, position = self._sim, self._debugger.position
        events = self._get_events(hide_events)
        row = self._debugger.selected_row
        message_state = MessageState(sim.network, events)
        table, uses = sim.network.parameters, scene.wiring.parameter_uses
        in_flight = np.unique(scene.route_indices[message_state.forward | message_state.backward])
        if len(in_flight) > MAX_IN_FLIGHT_ROUTES:
            in_flight = np.unique(scene.route_indices[message_state.is_latest])
        offset = sim.schedule.get_sample_index(position) + position.event / sim.events_per_sample
        return {
            "position": list(position),
            "progress": offset / sim.schedule.size,  # in epochs
            "phase": "row" if row else message_state.phase,
            "neuron": None if row else message_state.neuron,
            "o": message_state.o,
            "delta": message_state.delta,
            "mean_delta": None if events else compute_mean_deltas(sim),
            "in_flight": in_flight[in_flight >= 0],
            "weights": np.array(table.values)[uses.parameter],
            "frozen": np.array(table.frozen, np.uint8)[uses.parameter],
            "row": row and {"title": row.row.title, "part": row.row.part, "number": row.row.number},
            "notation": self._interpreter.notation,
            "digits": self._interpreter.digits,
            "outputs": self._collect_outputs(events, message_state),
            **self._collect_errors(),
            **self._collect_stop_state(),
            **self._get_metrics(),
        }

    def build_explanation(
        self, selection: Selection | None, hide_events: bool, width: int
    ) -> JsonObject | None:
        """Return the formulas of `selection`, or else of the last event, as KaTeX input.

        Lines are wrapped at `width` characters. The result is None if there are no events.
        """
        if not (events := self._get_events(hide_events)):
            return None
        notation, row = self._interpreter.notation, self._debugger.selected_row
        explainer = (
            Explainer(row.network, events, self._sim.options, notation, MAX_TERMS)
            if row
            else Explainer.of(self._sim, notation, MAX_TERMS)
        )
        try:
            if selection is None:
                loss_events = (event for event in events if row and isinstance(event, LossEvent))
                explanation = explainer.event(next(loss_events, events[-1]))
            elif selection.kind == "link":
                explanation = explainer.parameter(selection.source, selection.neuron)
            elif selection.kind == "why":
                explanation = explainer.why(selection.neuron)
            else:
                explanation = explainer.neuron(selection.neuron)._replace(note="")
        except InputError as error:
            explanation = Explanation("", [], str(error))
        return as_katex(explanation, self._interpreter.digits, width)

    def format_waiting_message(self, selection: Selection | None, hide_events: bool) -> str:
        """Return a message that names the senders that the selected neuron waits for, or ""."""
        events = self._get_events(hide_events)
        if not (events and selection and selection.neuron in self._sim.network):
            return ""
        state = self._debugger.show(selection.neuron)
        senders = format_names(state.waiting_for, 4)
        return (
            senders and f"Waiting for the {'activation' if state.o is None else 'δ'} of {senders}"
        )

    def _get_events(self, hide_events: bool) -> list[Event]:
        debugger = self._debugger
        if row := debugger.selected_row:
            return row.events
        return debugger.events if debugger.position.event and not hide_events else []

    def _collect_outputs(self, events: list[Event], message_state: MessageState) -> JsonObject:
        """Return the predictions and targets of this sample, or without events of the first row."""
        sim, train = self._sim, self._sim.data.train
        if evaluation := self._debugger.selected_row:
            row, predictions = evaluation.row, evaluation.predictions
            has_targets = row.targets is not None and sim.loss.uses_targets
            return {
                "sample_index": None,
                "row_number": row.number,
                "predictions": predictions,
                "targets": row.targets if has_targets else np.full(len(predictions), np.nan),
            }
        default_index = 0 if self._disclosed is None else int(self._disclosed[0])
        row_index = sim.schedule.get_row_index(self._debugger.position) if events else default_index
        if not events:
            predictions = sim.forward(train.inputs[[row_index]])[0]
        elif error := next((event for event in events if isinstance(event, LossEvent)), None):
            predictions = np.array(error.predictions)
        else:
            index_by_name = sim.network.wiring.index_by_name
            predictions = message_state.o[[index_by_name[name] for name in sim.network.outputs]]
            if sim.loss.normalizes_outputs:  # o is a logit; p is computed with the loss
                predictions[:] = np.nan
        return {
            "sample_index": row_index,
            "row_number": train.get_row_number(row_index),
            "predictions": predictions,
            "targets": np.where(sim.loss.uses_targets, train.targets[row_index], np.nan),
        }

    def _collect_errors(self) -> JsonObject:
        """Return the error `curve` of all visited epochs, and the `errors` of the latest one."""
        last = len(self._sim.history) - 1
        train, test = curves = error_curves(self._sim, self._debugger.error_history)
        indices = select_even_indices(len(train), MAX_CURVE_POINTS)
        latest = [np.nan if errors is None or last < 0 else errors[last] for errors in curves]
        curve = {"train": train[indices], "test": None if test is None else test[indices]}
        return {"curve": curve | {"epochs": indices + 1.0}, "errors": np.array(latest)}

    def _collect_stop_state(self) -> JsonObject:
        """Return the reason for the last stop, the displays and the breakpoints."""
        debugger, interpreter = self._debugger, self._interpreter
        stop, message = debugger.last_stop, ""
        if self._sim.divergence is not None:
            message = f"The {self._sim.divergence}"
        elif stop.hits:
            message = interpreter.format_stop(stop).splitlines()[0]
        elif debugger.finish_reason:
            message = f"Training has finished: {debugger.finish_reason}"
        formatter = StateFormatter(debugger, interpreter.notation, interpreter.digits)
        displays = [{"number": k, "text": formatter.format_display(k)} for k in debugger.displays]
        return {
            "stop": stop.reason,
            "message": message,
            "displays": displays,
            "breakpoints": [
                {
                    "number": breakpoint_.number,
                    "text": str(breakpoint_),
                    "neuron": breakpoint_.neuron,
                    "phase": breakpoint_.phase,
                    "unconditional": breakpoint_.expression is None,
                }
                for breakpoint_ in debugger.breakpoints
            ],
        }

    def _get_metrics(self) -> JsonObject:
        """Return the cached metrics. Their `version` increases whenever they are recomputed."""
        network = self._sim.network
        key = network.wiring, network.parameters.values.tobytes()
        if key != self._metrics_key:
            version = self._metrics["version"] + 1
            self._metrics = compute_metrics(self._sim, self._disclosed) | {"version": version}
            self._metrics_key = key
        return self._metrics
