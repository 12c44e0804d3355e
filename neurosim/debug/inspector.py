"""The Debugger's queries about the current weights, the current sample or a selected row."""

from abc import ABC, abstractmethod
from typing import Any

from neurosim.analysis import influence
from neurosim.analysis.rows import Part, RowEvaluation, get_row, select_row
from neurosim.core import Event, EventOrder, Network
from neurosim.debug.neuron_state import NeuronState
from neurosim.debug.targets import parse_target
from neurosim.debug.timeline import Timeline
from neurosim.errors import InputError
from neurosim.explain import Explainer, Explanation
from neurosim.training import Position, Simulation
from neurosim.training.run_values import get_sample_values
from neurosim.values import Expression, parse_expression


class Inspector(ABC):
    """The base of Debugger that reads values. No method changes the run.

    `print`, `show`, `explain`, `why` and `attribution` refer to `selected_row` if there is one,
    and otherwise to the current sample.
    """

    sim: Simulation
    _selection: tuple[Position, RowEvaluation] | None = None  # cleared by every move

    @property
    def selected_row(self) -> RowEvaluation | None:
        """The result of `row`, updated for later edits, or None after a move."""
        self._synchronize()
        if self._selection is not None:
            position, evaluation = self._selection
            if position[:2] != self.sim.position[:2] or not evaluation.fits_network:
                self._selection = None
            elif evaluation.is_outdated:
                self._selection = position, RowEvaluation(self.sim, evaluation.row)
        return self._selection and self._selection[1]

    def row(self, row: Any, target: Any = None, *, test: bool = False) -> RowEvaluation:
        """Evaluate a row with the current weights, and select it until the next move.

        The arguments and exceptions are those of `analysis.rows.select_row`.
        """
        self._synchronize()
        evaluation = RowEvaluation(self.sim, select_row(self.sim, row, target, test=test))
        self._selection = self.sim.position, evaluation
        return evaluation

    def clear_row(self) -> None:
        """Refer to the current sample again."""
        self._selection = None

    def print(self, expression: str | Expression) -> float:
        """Return the current value of `expression`. Raises InputError if it is not known yet."""
        timeline = self._synchronize()
        if isinstance(expression, str):
            expression = parse_expression(expression, self.sim.network)
        values = self.selected_row or get_sample_values(self.sim, timeline.display_position)
        return values.evaluate(expression)

    def show(self, neuron: str) -> NeuronState:
        """Return the values of `neuron`, the messages that it has, and those that it lacks."""
        network, _ = self._get_sample()
        return NeuronState.from_neuron(network[neuron])

    def explain(self, what: str | None = None, notation: str = "bias") -> Explanation:
        """Return the equations of a neuron, a weight, a threshold or E, or of the last event."""
        network, events = self._get_sample()
        explainer = Explainer(network, events, self.sim.options, notation)
        target = None if what is None else parse_target(what, network)
        if isinstance(target, str):
            return explainer.neuron(target)
        if target is None and not self.selected_row:
            if not events:
                raise InputError("nothing has happened yet; step first")
            return explainer.event(events[-1])
        if target is None or not target.neurons:
            self.print("E")  # raises until it is known
            return explainer.event(events[EventOrder(network).error - 1])
        if target.is_parameter or target.is_change or target.is_parameter_gradient:
            *source, neuron = target.neurons
            return explainer.parameter(source[0] if source else None, neuron)
        return explainer.neuron(target.neurons[0])

    def why(self, neuron: str, notation: str = "bias") -> Explanation:
        """Return the δ of `neuron` as its strongest paths to the outputs, and the remainder."""
        network, events = self._get_sample()
        if row := self.selected_row:
            row.require_targets("δ")
        return Explainer(network, events, self.sim.options, notation).why(network[neuron].name)

    def top_losses(self, part: Part = "train", count: int = 10) -> list[influence.RowLoss]:
        """Return the `count` rows of `part` with the largest error at the current weights."""
        self._synchronize()
        return influence.find_top_losses(self.sim, part, count)

    def importance(self, part: Part = "train") -> influence.Importance:
        """Rank the inputs and hidden neurons by the change in the error of `part` on ablation."""
        self._synchronize()
        return influence.compute_importance(self.sim, part)

    def attribution(self, output: str | None = None) -> influence.Attribution:
        """Split the prediction of `output`, by default the largest, among the input columns."""
        index = self.sim.schedule.get_row_index(self._synchronize().display_position)
        row = self.selected_row.row if self.selected_row else get_row(self.sim, "train", index)
        return influence.compute_attribution(self.sim, row, output)

    @abstractmethod
    def _synchronize(self) -> Timeline:
        """Return the timeline, updated for the external changes since the last command."""

    def _get_sample(self) -> tuple[Network, list[Event]]:
        source = self.selected_row or self.sim
        return source.network, source.events
