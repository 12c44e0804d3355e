"""The public interface for explaining the events of a sample."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from neurosim.core import (
    BackwardEvent,
    Event,
    ForwardEvent,
    InputEvent,
    LossEvent,
    Network,
    UpdateEvent,
)
from neurosim.core.subclassing import overrides
from neurosim.explain import passes
from neurosim.explain.chain_rule import (
    build_input_gradients,
    build_output_gradient,
    explain_parameter,
)
from neurosim.explain.event_index import EventIndex
from neurosim.explain.formula import Equation, Explanation, Quantity, Section
from neurosim.explain.matrices import build_matrix_sections
from neurosim.explain.render.text import DEFAULT_DIGITS, TextWriter
from neurosim.explain.update_rules import RULE_EQUATIONS
from neurosim.explain.updates import build_update_section
from neurosim.explain.why import explain_why
from neurosim.training import Options, Simulation
from neurosim.values import Reference

DEFAULT_MAX_TERMS = 10
_MAX_SUMMARY_ITEMS = 3


class Explainer:
    """Builds explanations of one complete or partial sample, without modifying any state.

    Parameters
    ----------
    network
        The network that processed the sample.
    events
        The events of the sample so far.
    options
        The training options that were in effect.
    notation
        "bias" or "threshold".
    terms
        The number of largest terms that a sum shows; the others are added up to one number.
        None shows all terms.
    opposite_delta
        Whether δ is displayed as +∂E/∂z instead of −∂E/∂z.

    Raises
    ------
    InputError
        If `notation` is unknown.
    """

    def __init__(
        self,
        network: Network,
        events: Iterable[Event],
        options: Options,
        notation: str = "bias",
        terms: int | None = DEFAULT_MAX_TERMS,
        opposite_delta: bool = False,
    ) -> None:
        self._index = EventIndex(network, events, options, notation, terms, opposite_delta)

    @classmethod
    def of(
        cls,
        sim: Simulation,
        notation: str = "bias",
        terms: int | None = DEFAULT_MAX_TERMS,
        opposite_delta: bool = False,
    ) -> Explainer:
        """Return an Explainer for the current sample of `sim`, or else its last stepped sample."""
        return cls(sim.network, sim.events, sim.options, notation, terms, opposite_delta)

    def sample(self, epoch: int, sample: int) -> Explanation:
        """Return the equations of all events, under a title with `epoch` and `sample`."""
        sections = _LazySections(self._build_sections, self._index.events)
        title = f"Epoch {epoch:,}, sample {sample:,}"
        return Explanation(title, sections, _describe_options(self._index, epoch), (epoch, sample))

    def explain_matrices(self, epoch: int, sample: int) -> Explanation:
        """Return the sample as `sample` does, but with a matrix equation for each layer.

        A matrix shows its first `terms` rows and columns.

        Raises
        ------
        InputError
            If the network is not layered.
        """
        return self.sample(epoch, sample)._replace(sections=build_matrix_sections(self._index))

    def event(self, event: Event) -> Explanation:
        """Return the equations of `event`, which must be one of the sample's events."""
        return Explanation("", self._build_sections(event))

    def neuron(self, name: str) -> Explanation:
        """Return the equations of all events of the neuron `name` so far.

        Raises
        ------
        InputError
            If the network has no such neuron.
        """
        index = self._index
        note = passes.describe_neuron(index, name)
        if index.input and name in index.input.names:
            value = index.input.values[list(index.input.names).index(name)]
            equation = passes.build_input_equation(index, name, value)._replace(note="")
            sections = [Section("Input", "", [equation])]
            if index.backward and (gradient := build_input_gradients(index, [name])):
                sections.append(Section("Backward pass", "", gradient))
            return Explanation(name, sections, note)
        sections = []
        if name in index.forward:
            sections.append(self._build_section(index.forward[name])._replace(note=""))
        if name in index.targets and index.loss.normalizes_outputs:
            sections.append(Section("Error", "", [passes.build_probability_equation(index, name)]))
        sections += [
            self._build_section(e[name]) for e in (index.backward, index.update) if name in e
        ]
        sections = [section._replace(title="") for section in sections]
        return Explanation(name, sections or [Section("", "", [], "it has not fired yet")], note)

    def parameter(self, source: str | None, target: str) -> Explanation:
        """Return a parameter's gradient by the chain rule, and its update.

        Parameters
        ----------
        source, target
            The neurons that the weight links. A `source` of None selects the threshold of `target`.

        Raises
        ------
        InputError
            If the network has no such parameter.
        """
        return explain_parameter(self._index, source, target)

    def why(self, neuron: str, paths: int = 3) -> Explanation:
        """Return δ of `neuron` as the sum of its `paths` largest paths and a remainder.

        Raises
        ------
        InputError
            If `neuron` is an input, or its δ is not computed yet.
        """
        return explain_why(self._index, neuron, paths)

    def summarize_event(self, event: Event, digits: int = DEFAULT_DIGITS) -> str:
        """Return the results of `event` on one line, with `digits` significant digits.

        An example is `forward h1: z[h1] = 0.3775, o[h1] = 0.59327`.
        """
        notation, writer = self._index.notation, TextWriter(digits)
        results: list[str | Quantity] = []
        match event:
            case InputEvent():
                results += map(notation.make_output, event.names, event.values)
            case ForwardEvent():
                total = notation.make_sum(event.neuron, event.z if notation.has_bias else event.net)
                results += [total, notation.make_output(event.neuron, event.o)]
            case LossEvent():
                results.append(self._index.make_error(event.error))
            case BackwardEvent():
                results.append(notation.make_delta(event.neuron, event.delta))
            case UpdateEvent():
                applied = [change for change in event.changes if change.step is not None]
                results += (
                    notation.make_parameter(c.source, event.neuron, c.after) for c in applied
                )
                is_accumulating = any(change.total is not None for change in event.changes)
                results = results or [
                    "gradients summed, nothing moves yet" if is_accumulating else "frozen"
                ]
        if len(results) > _MAX_SUMMARY_ITEMS + 1:
            results[_MAX_SUMMARY_ITEMS:] = [f"and {len(results) - _MAX_SUMMARY_ITEMS:,} more"]
        items = (r if isinstance(r, str) else writer.format_equation(Equation(r)) for r in results)
        label = event.phase if event.neuron is None else f"{event.phase} {event.neuron}"
        return f"{writer.format_text(label)}: {', '.join(items)}"

    def _build_sections(self, event: Event) -> list[Section]:
        """Return the section of `event`. Without targets, each ∂E/∂x follows the last δ."""
        index, sections = self._index, [self._build_section(event)]
        if index.input and not index.loss.uses_targets and self._is_last_backward_event(event):
            equations = build_input_gradients(index, index.input.names)
            sections.append(Section("Backward pass", "inputs", equations))
        return sections

    def _is_last_backward_event(self, event: Event) -> bool:
        backward = self._index.backward
        is_complete = len(backward) == len(self._index.forward)
        return is_complete and event is next(reversed(backward.values()), None)

    def _build_backward_section(self, event: BackwardEvent) -> Section:
        """Return the equations of δ and, if the loss has no targets, of ∂E/∂o."""
        index, name = self._index, event.neuron
        section = passes.build_backward_section(index, event)
        if index.loss.uses_targets or overrides(index.network[name], "compute_delta"):
            return section
        *derivatives, delta = section.equations
        gradient = build_output_gradient(index, event)._replace(name=Reference("grad", (name,)))
        return section._replace(equations=[*derivatives, gradient, delta])

    def _build_section(self, event: Event) -> Section:
        match event:
            case InputEvent():
                return passes.build_input_section(self._index, event)
            case ForwardEvent():
                return passes.build_forward_section(self._index, event)
            case LossEvent():
                return passes.build_loss_section(self._index, event)
            case BackwardEvent():
                return self._build_backward_section(event)
            case UpdateEvent():
                return build_update_section(self._index, event)


@dataclass(frozen=True)
class _LazySections:
    """Sections that are built during iteration, to limit the memory for a large network."""

    build_sections: Callable[[Event], list[Section]]
    events: list[Event]

    def __iter__(self) -> Iterator[Section]:
        return (section for event in self.events for section in self.build_sections(event))


def _describe_options(index: EventIndex, epoch: int) -> str:
    """Return the training options that appear in the formulas, separated by commas."""
    options, update = index.options, next(iter(index.update.values()), None)
    config = options.optimizer_config
    rate = update.hyperparameters.rate if update else options.get_rate(epoch)
    rule = RULE_EQUATIONS[config.rule.name]
    parts = [
        f"rate η = {rate:g}" + f" from {options.rate}" * isinstance(options.rate, str),
        rule.describe_hyperparameters(config.hyperparameters),
        f"decay λ = {options.l2:g}" if options.l2 else "",
        f"L1 penalty λ₁ = {options.l1:g}" if options.l1 else "",
        f"clip c = {options.clip:g}" if options.clip else "",
        rule.title,
        f"batch {options.batch}" if options.batch != 1 else "",
        "δ = +∂E/∂z" if index.notation.opposite_delta else "",
    ]
    return ", ".join(filter(None, parts))
