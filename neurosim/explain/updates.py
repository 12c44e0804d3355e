"""The equations of the update phase that are common to all update rules."""

from neurosim.core import ParameterUpdate, UpdateEvent
from neurosim.core.subclassing import overrides
from neurosim.explain.aggregations import build_local_derivative
from neurosim.explain.event_index import CUSTOM_CODE_NOTE, EventIndex
from neurosim.explain.formula import (
    PLUS,
    Equation,
    Formula,
    Quantity,
    Section,
    build_equation,
    describe_omitted,
    formula,
    make_fraction,
    select_largest_indices,
)
from neurosim.explain.passes import build_activation_derivative, build_own_error
from neurosim.explain.update_rules import RULE_EQUATIONS, StepOperands
from neurosim.values import Reference


def make_parameter_reference(source: str | None, target: str) -> Reference:
    """Return the reference to a weight, or to the threshold of `target` if `source` is None."""
    return Reference("theta", (target,)) if source is None else Reference("w", (source, target))


def build_update_section(index: EventIndex, event: UpdateEvent) -> Section:
    """Return the updates of the weights with the largest steps, and that of the threshold."""
    changes, weight_count = event.changes, len(event.sources)
    sizes = [change.step or change.gradient for change in changes[:weight_count]]
    selected = [changes[k] for k in select_largest_indices(sizes, index.max_terms)]
    selected += changes[weight_count:]
    equations, j = [], event.neuron
    for change in selected:
        if change.source and change.total is not None and not index.notation.is_weighted_sum(j):
            equations.append(
                build_local_derivative(index, change.source, j, change.x, of_weight=True)
            )
        equations += UpdateEquations(index, event, change).build()
    note = describe_omitted(len(changes) - len(selected), "moves")
    return Section("Update", event.neuron, equations, note)


class UpdateEquations:
    """A builder for the equations of one parameter's `change` in an update `event`."""

    def __init__(self, index: EventIndex, event: UpdateEvent, change: ParameterUpdate) -> None:
        self.index, self.event, self.change = index, event, change
        self.notation, self.options = index.notation, index.options
        self.link = source, target = change.source, event.neuron
        self.neuron = index.network[target]
        self.reference = make_parameter_reference(source, target)
        if source is None and self.notation.has_bias:
            self.reference = Reference("bias", (target,))
        parameter = self.reference.get_parameter(index.network)
        use_count = index.network.wiring.shared_use_counts.get(parameter.index, 1)
        self.share = parameter.share if use_count > 1 else None
        self.is_accumulated = self.share is not None or self.options.batch != 1
        self.sign = self.notation.get_sign(source)
        self.subscripts = self.notation.get_subscripts(source, target)
        self.before = self.notation.make_parameter(source, target, change.before)
        self.hyperparameters = event.hyperparameters
        if source is None:
            self.hyperparameters = event.hyperparameters.without_penalty()
        self.has_custom_gradient = overrides(self.neuron, "gradient")

    def build(self) -> list[Equation]:
        """Return the equations of the gradient sum, the step and the new value, where present."""
        if self.change.total is None:
            return [Equation(self.before, note="frozen", name=self.reference, link=self.link)]
        total = self.notation.make_quantity("S", self.sign * self.change.total, *self.subscripts)
        equations = self._build_accumulation(total) if self.is_accumulated else []
        if self.change.step is not None:
            step = Quantity(["Δ", *self.before.symbol], self.sign * self.change.step)
            equations += self._build_step(step, total)
            after = self.notation.make_parameter(*self.link, self.change.after)
            assignment = build_equation(after, [self.before, PLUS, step], name=self.reference)
            equations.append(assignment._replace(relation=self.notation.assignment))
        if self.has_custom_gradient:
            equations[0] = equations[0]._replace(note=f"the gradient is {CUSTOM_CODE_NOTE}")
        return [equation._replace(link=self.link) for equation in equations]

    def _build_negative_gradient(self) -> tuple[str, Formula]:
        """Return −∂E/∂w of this sample and this link, as a sign and a product."""
        source, target = self.link
        if self.has_custom_gradient:
            gradient = self.sign * self.change.gradient
            return "−", [self.index.make_error_derivative(self.before, gradient)]
        delta = self.notation.make_delta(target, self.event.delta)
        if source is None:
            return self.notation.format_delta_sign(not self.notation.has_bias), [delta]
        factor = self.notation.make_update_factor(source, target, self.change.x)
        return self.notation.format_delta_sign(False), [delta, "·", factor]

    def _build_accumulation(self, total: Quantity) -> list[Equation]:
        """Return this link's term of the gradient sum, and the sum `total`."""
        sign, product = self._build_negative_gradient()
        term = formula(t"{sign}{product}")
        scopes = ["the batch"] * (self.options.batch != 1)
        scopes += [f"the uses of {self.share}"] * (self.share is not None)
        suffix = " so far" if self.change.step is None else ""
        return [
            Equation(Quantity(term, -self.sign * self.change.gradient), numeric=[term]),
            Equation(total, note=f"summed over {' and '.join(scopes)}{suffix}"),
        ]

    def _build_step(self, step: Quantity, total: Quantity) -> list[Equation]:
        """Return the update rule's equations for `step`."""
        sign, product = self._build_negative_gradient()
        if self.is_accumulated:
            sign, product = "", [total]
        if self.options.average and self.options.batch != 1:
            product = [make_fraction([total], [Quantity(["n"], self.event.divisor)])]
        rate = Quantity(["η"], self.event.hyperparameters.rate)
        direction, scaled = formula(t"{sign}{product}"), formula(t"{sign}{rate}·{product}")
        expanded = [] if self.is_accumulated else self._expand_output_step(rate)
        if (adjusted := self._apply_penalties_and_clip(direction)) != direction:
            direction = adjusted
            scaled, expanded = (
                formula(
                    t"{rate}·{direction}" if self.hyperparameters.clip else t"{rate}·({direction})"
                ),
                [],
            )
        operands = StepOperands(
            self.change,
            self.hyperparameters,
            self.event.powers,
            lambda letter, value: self.notation.make_quantity(letter, value, *self.subscripts),
            self.sign,
            self.notation.assignment,
            rate,
            self.before,
            step,
            direction,
            scaled,
            expanded,
        )
        *equations, last = RULE_EQUATIONS[self.event.rule.name].build_equations(operands)
        step_reference = self.reference._replace(kind="d" + self.reference.kind)
        return [*equations, last._replace(name=step_reference)]

    def _apply_penalties_and_clip(self, direction: Formula) -> Formula:
        """Return clip(`direction` − λ·w − λ₁·sign(w), −c, c), without the parts that are unused."""
        h, w = self.hyperparameters, self.before
        if h.l2:
            direction = formula(t"{direction} − {Quantity(['λ'], h.l2)}·{w}")
        if h.l1:
            direction = formula(t"{direction} − {Quantity(['λ₁'], h.l1)}·sign({w})")
        if h.clip:
            limit = Quantity(["c"], h.clip)
            direction = formula(t"clip({direction}, −{limit}, {limit})")
        return direction

    def _expand_output_step(self, rate: Quantity) -> Formula:
        """Return Δu = −η·(ŷ − y)·f′·h of the threshold notation, or [] if it does not apply."""
        source, target = self.link
        if self.notation.has_bias or self.neuron.is_custom or not self.neuron.is_output:
            return []
        event = self.index.backward[target]
        if event.is_direct or event.downstream or self.index.loss.name != "half_squared":
            return []
        own_error = build_own_error(self.index, event, is_negated=True)
        derivative, _ = build_activation_derivative(self.index, event)
        if not own_error:
            return []
        if source is None:
            return formula(t"{rate}·{own_error}·{derivative}")
        factor = self.notation.make_update_factor(source, target, self.change.x)
        return formula(t"−{rate}·{own_error}·{derivative}·{factor}")
