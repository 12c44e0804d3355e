"""The events of a layered network as matrix equations: Z = W·A + b, dW = dZ·Aᵀ and db = dZ.

A sample is a column, and W has a row for each neuron of its layer. dX stands for ∂E/∂X, so dZ = −δ.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurosim.core import Hyperparameters, LossEvent, Network, OutputMask, ParameterUpdate
from neurosim.core.numbering import find_layers
from neurosim.errors import InputError, format_names
from neurosim.explain.event_index import EventIndex
from neurosim.explain.formula import (
    DOT,
    PLUS,
    Compound,
    Equation,
    Formula,
    Matrix,
    Quantity,
    Section,
    TextAtom,
    formula,
    make_fraction,
)
from neurosim.explain.update_rules import RULE_EQUATIONS
from neurosim.values import Reference

_MAX_OPERAND_SIZE = 5  # a formula with a larger matrix shows only its symbols and its result
_NO_MASK = OutputMask(1.0, 0.0)


def find_matrix_layers(network: Network) -> list[list[str]]:
    """Return the names in each layer, or raise InputError if `network` has no matrix form."""
    try:
        if custom := [neuron.name for neuron in network if neuron.is_custom]:
            raise InputError(f"a Neuron subclass computes {format_names(custom)}")
        return find_layers(network)
    except InputError as error:
        raise InputError(
            f"the matrix notation needs layers of weighted sums, but {error}",
            "use the bias or the threshold notation, which work on any network",
        ) from None


def build_matrix_sections(index: EventIndex) -> list[Section]:
    """Return a section for each layer in each phase that all of its neurons have completed."""
    names = find_matrix_layers(index.network)
    if index.input is None:
        return []
    inputs = dict(zip(index.input.names, index.input.values))
    activations = _make_matrix(index, "A", 0, [inputs[name] for name in names[0]])
    sections = [Section("Input", "layer 0", [_equate_matrix(activations)], format_names(names[0]))]
    layers = []
    for number, (sources, targets) in enumerate(pairwise(names), 1):
        if not all(name in index.forward for name in targets):
            return sections
        layers.append(layer := _Layer(index, number, sources, targets, activations))
        sections.append(layer.build_forward_section())
        activations = layer.activations
    if loss := next((event for event in index.events if isinstance(event, LossEvent)), None):
        sections.append(layers[-1].build_loss_section(loss))
    next_layer = None
    for layer in reversed(layers):
        if all(name in index.backward for name in layer.names):
            sections.append(layer.build_backward_section(next_layer))
        next_layer = layer
    updated_layers = (layer for layer in layers if all(n in index.update for n in layer.names))
    return sections + [layer.build_update_section() for layer in updated_layers]


def _make_matrix(index: EventIndex, letter: str, layer: int | None, values: ArrayLike) -> Matrix:
    """Return `letter` of `layer` with `values`. A flat sequence becomes a column."""
    array = np.array(values, np.float64)
    symbol: Formula = [letter if layer is None else Compound("layer", ([letter], [str(layer)]))]
    return Matrix(symbol, array.reshape(len(array), -1), index.max_terms)


def _transpose_matrix(matrix: Matrix) -> Matrix:
    return matrix._replace(symbol=[*matrix.symbol, "ᵀ"], values=matrix.values.T)


def _equate_matrix(left: Matrix, right: Formula | None = None, *notes: str) -> Equation:
    """Return `left` = `right` = its operands' values, if they are small, = the value of `left`."""
    right = right or []
    sizes = (max(atom.values.shape) for atom in right if isinstance(atom, Matrix))
    numeric = [right] if max(sizes, default=0) <= _MAX_OPERAND_SIZE else []
    note = "; ".join(filter(None, ["{}×{}".format(*left.values.shape), *notes]))
    name = None
    match left.symbol:
        case [Compound("layer", (letter, layer))]:
            name = Reference(f"{letter[0]}{layer[0]}")
        case [str(text)]:
            name = Reference(text)
    return Equation(Quantity(left.symbol), [right], numeric, note, name, matrix=left)


def _build_descent_step(
    gradient: Matrix, parameters: Matrix, divisor: float, h: Hyperparameters
) -> Formula:
    """Return −η·clip(dW/n + λ·W + λ₁·sign(W), −c, c), without the parts that are unused."""
    total: Formula = [gradient]
    if divisor != 1:
        total = [make_fraction(["1"], [Quantity(["n"], divisor)]), "·", gradient]
    if h.l2:
        total += [PLUS, Quantity(["λ"], h.l2), "·", parameters]
    if h.l1:
        total += [PLUS, Quantity(["λ₁"], h.l1), "·sign(", parameters, ")"]
    if h.clip:
        limit = Quantity(["c"], h.clip)
        total = formula(t"clip({total}, −{limit}, {limit})")
    elif h.l1 or h.l2:
        total = ["(", *total, ")"]
    return ["−", Quantity(["η"], h.rate), "·", *total]


class _Layer:
    """The matrices of layer `number`, whose neurons `names` receive `inputs` from `sources`."""

    def __init__(
        self, index: EventIndex, number: int, sources: list[str], names: list[str], inputs: Matrix
    ) -> None:
        self.index, self.number, self.inputs = index, number, inputs
        self.sources, self.names, self.title = sources, names, f"layer {number}"
        self.neurons = [index.network[name] for name in names]
        self.events = events = [index.forward[name] for name in names]
        self.weights = self._make_link_matrix(
            "W", [dict(zip(e.sources, e.weights)) for e in events]
        )
        self.biases = self._make_matrix("b", [-(event.threshold or 0.0) for event in events])
        self.sums = self._make_matrix("Z", [event.z for event in events])
        self.activations = self._make_matrix("A", [event.o for event in events])
        self.has_bias = any(event.threshold is not None for event in events)
        self.is_dense = all(len(event.sources) == len(sources) for event in events)
        self.has_all_biases = all(event.threshold is not None for event in events)
        masks = [event.mask or _NO_MASK for event in events]
        self.scales = self._make_matrix("R", [mask.scale for mask in masks])
        self.offsets = self._make_matrix("C", [mask.offset for mask in masks])
        self.mask_factor: Formula = (
            [self.scales, " ⊙ "] if any(m != _NO_MASK for m in masks) else []
        )

    def _make_matrix(self, letter: str, values: ArrayLike) -> Matrix:
        return _make_matrix(self.index, letter, self.number, values)

    def _make_link_matrix(self, letter: str, rows: list[dict[Any, float]]) -> Matrix:
        """Return the matrix of each neuron's values by source. An absent link has 0."""
        return self._make_matrix(letter, [[r.get(s, 0.0) for s in self.sources] for r in rows])

    def _make_sum_gradient(self) -> Matrix:
        return self._make_matrix("dZ", [-self.index.backward[name].delta for name in self.names])

    def _make_parameter_gradients(self) -> tuple[Matrix, Matrix]:
        """Return dW and db of this sample."""
        rows, biases = [], []
        for neuron, forward in zip(self.neurons, self.events):
            event = self.index.backward[neuron.name]
            gradients = (neuron.gradient(event.delta, x) for x in event.weight_derivatives)
            rows.append(dict(zip(forward.sources, gradients)))
            biases.append(0.0 if forward.threshold is None else -event.delta)
        return self._make_link_matrix("dW", rows), self._make_matrix("db", biases)

    def build_forward_section(self) -> Section:
        """Return W, b, Z = W·A + b and A = f(Z)."""
        equations = [_equate_matrix(self.weights)]
        total: Formula = [self.weights, DOT, self.inputs]
        if self.has_bias:
            equations.append(_equate_matrix(self.biases))
            total += [PLUS, self.biases]
        equations.append(_equate_matrix(self.sums, total))
        output = formula(t"{self.mask_factor}f({self.sums.symbol})")
        if self.mask_factor:
            equations.append(_equate_matrix(self.scales, None, "the scale of dropout or a clamp"))
        if self.offsets.values.any():
            equations.append(_equate_matrix(self.offsets, None, "the values of clamped neurons"))
            output += [PLUS, self.offsets]
        equations.append(_equate_matrix(self.activations, output)._replace(numeric=()))
        functions = ", ".join(dict.fromkeys(neuron.activation.name for neuron in self.neurons))
        note = f"{format_names(self.names)}; {functions}"
        return Section("Forward pass", self.title, equations, note)

    def _make_loss_operands(self) -> tuple[Matrix, Matrix]:
        """Return the targets Y and the predictions, which are A, or P after a softmax."""
        index = self.index
        targets = _make_matrix(index, "Y", None, [index.targets[name] for name in self.names])
        if not index.loss.normalizes_outputs:
            return targets, self.activations
        return targets, _make_matrix(index, "P", None, [index.predictions[n] for n in self.names])

    def _describe_masked_targets(self) -> str:
        masked = [name for name in self.names if self.index.is_masked(name)]
        return f"masked, with no error: {format_names(masked)}" if masked else ""

    def build_loss_section(self, event: LossEvent) -> Section:
        """Return Y, P = softmax(A) if the loss has it, and E, for the output layer."""
        (targets, predictions), loss = self._make_loss_operands(), self.index.loss_equations
        equations = [_equate_matrix(targets)] if self.index.loss.uses_targets else []
        if predictions is not self.activations:
            softmax = formula(t"softmax({self.activations.symbol})")
            equations.append(_equate_matrix(predictions, softmax)._replace(numeric=()))
        y, a = Quantity(targets.symbol), Quantity(predictions.symbol)
        terms = [" ⊙ ".join(atom.split("·")) if isinstance(atom, str) else atom
                 for atom in loss.term(y, a, formula(t"({a} − {y})"))]  # fmt: skip
        total = loss.total([Quantity(formula(t"sum({terms})"))])
        equations.append(Equation(Quantity(["E"], event.error), [total], name=Reference("E")))
        return Section("Error", "", equations, self._describe_masked_targets())

    def build_backward_section(self, next_layer: _Layer | None) -> Section:
        """Return dA, dZ, dW and db. `next_layer` is None for the output layer."""
        sum_gradient = self._make_sum_gradient()
        weight_gradient, bias_gradient = self._make_parameter_gradients()
        equations = list(self._build_sum_gradient_equations(sum_gradient, next_layer))
        product: Formula = [sum_gradient, DOT, _transpose_matrix(self.inputs)]
        note = "" if self.is_dense else "0 where there is no link"
        equations.append(_equate_matrix(weight_gradient, product, note))
        if self.has_bias:
            note = "" if self.has_all_biases else "0 where there is no bias"
            equations.append(_equate_matrix(bias_gradient, [sum_gradient], note))
        note = "" if next_layer else self._describe_masked_targets()
        return Section("Backward pass", self.title, equations, note)

    def _build_sum_gradient_equations(
        self, sum_gradient: Matrix, next_layer: _Layer | None
    ) -> Iterator[Equation]:
        """Yield dA, f′(Z) and dZ = dA ⊙ f′(Z), or only dZ = A − Y if the loss cancels f′."""
        events = [self.index.backward[name] for name in self.names]
        right: Formula = []
        if next_layer:
            right = [_transpose_matrix(next_layer.weights), DOT, next_layer._make_sum_gradient()]
        elif self.index.loss.uses_targets:
            targets, predictions = self._make_loss_operands()
            right = formula(t"{predictions} − {targets}")
        if all(event.is_direct for event in events):
            is_step = self.neurons[0].activation.is_step
            note = "the perceptron rule" if is_step else "the loss cancels the slope"
            yield _equate_matrix(sum_gradient, right, note)
            return
        if any(event.is_direct for event in events):
            yield _equate_matrix(sum_gradient, None, "the perceptron rule in the rows of a step")
            return
        if not next_layer and self.index.loss.name == "squared":
            right = formula(t"2·({right})")
        output_gradient = self._make_matrix("dA", [-(event.error_sum or 0.0) for event in events])
        derivatives = [
            neuron.activation.derivative(event.z, neuron.activate(event.z))
            for neuron, event in zip(self.neurons, self.events)
        ]
        symbol = formula(t"f′({self.sums.symbol})")
        derivative = self._make_matrix("f′", derivatives)._replace(symbol=symbol)
        yield _equate_matrix(output_gradient, right)
        yield _equate_matrix(derivative)
        yield _equate_matrix(sum_gradient, [output_gradient, " ⊙ ", *self.mask_factor, derivative])

    def build_update_section(self) -> Section:
        """Return the new W and b, or the gradient sums in the middle of a batch."""
        weight_gradient, bias_gradient = self._make_parameter_gradients()
        equations = list(self._build_update_equations("W", self.weights, weight_gradient))
        if self.has_bias:
            equations += self._build_update_equations("b", self.biases, bias_gradient)
        return Section("Update", self.title, equations)

    def _build_update_equations(
        self, letter: str, before: Matrix, gradient: Matrix
    ) -> Iterator[Equation]:
        """Yield the update of the weights if `letter` is "W", or of the biases if it is "b"."""
        options, is_bias = self.index.options, letter == "b"
        events = [self.index.update[name] for name in self.names]
        rows = [[c for c in e.changes if (c.source is None) == is_bias] for e in events]
        changes = [change for row in rows for change in row]

        def collect_matrix(name: str, read: Callable[[ParameterUpdate], float | None]) -> Matrix:
            values = [{change.source: read(change) or 0.0 for change in row} for row in rows]
            if is_bias:  # b = −θ
                return self._make_matrix(name, [-row.get(None, 0.0) for row in values])
            return self._make_link_matrix(name, values)

        if all(change.total is None for change in changes):
            yield _equate_matrix(before, None, "frozen")
            return
        frozen_note = "0 where frozen" if any(change.total is None for change in changes) else ""
        if options.batch != 1:
            gradient = collect_matrix(f"S{letter}", lambda change: change.total and -change.total)
            note = f"d{letter} summed over the batch" + " so far" * (not events[0].ends_batch)
            yield _equate_matrix(gradient, None, note, frozen_note)
        if not events[0].ends_batch:
            return
        event = events[0]
        h = event.hyperparameters.without_penalty() if is_bias else event.hyperparameters
        has_formula = event.rule.name in ("sgd", "momentum")
        right = _build_descent_step(gradient, before, event.divisor, h) if has_formula else []
        if event.rule.name == "momentum":
            previous = collect_matrix(
                f"Δ{letter}", lambda change: next(iter(change.state_before), 0.0)
            )
            previous = previous._replace(symbol=[*previous.symbol, TextAtom(" (previous)")])
            right += [PLUS, Quantity(["μ"], h.momentum), "·", previous]
        step = collect_matrix(f"Δ{letter}", lambda change: change.step)
        title = RULE_EQUATIONS[event.rule.name].title
        yield _equate_matrix(step, right, title and f"the step of {title}", frozen_note)
        after = collect_matrix(letter, lambda change: change.after)
        assignment = _equate_matrix(after, [before, PLUS, step])
        yield assignment._replace(relation=":=", name=Reference(f"{letter}{self.number}_new"))
