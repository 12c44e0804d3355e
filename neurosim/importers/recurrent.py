"""RNN, GRU and LSTM layers, unrolled over their time steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from neurosim.importers.layer_graph import LayerGraph, Tensor
from neurosim.importers.operations import (
    add,
    add_all,
    multiply,
    multiply_matrices,
    subtract,
    unify_tensors,
)

type State = tuple[Tensor, ...]  # (h,), or (h, c) for an LSTM
type Function = Callable[[LayerGraph, Tensor], Tensor]


@dataclass
class Cell:
    """One direction of one recurrent layer.

    Attributes
    ----------
    kind
        `rnn`, `gru` or `lstm`.
    gates
        The names of the gates, in the order in which the weights and biases stack them.
    activations
        For an RNN, that of h. Otherwise those of the gates, of the candidate, and of an LSTM's c.
    resets_after_weights
        Whether a GRU's reset gate multiplies R·h + b, as in PyTorch, and not h.
    peepholes
        An LSTM's weights from c into its input, output and forget gates.
    projection
        The matrix that an LSTM applies to h.
    """

    kind: str
    gates: Sequence[str]
    activations: Sequence[Function]
    input_weights: Tensor
    hidden_weights: Tensor
    input_bias: Tensor | None = None
    hidden_bias: Tensor | None = None
    resets_after_weights: bool = True
    peepholes: Tensor | None = None
    projection: Tensor | None = None

    def unroll(
        self, graph: LayerGraph, sequence: Tensor, state: State, is_reversed: bool
    ) -> tuple[Tensor, State]:
        """Return h at each step of a (time, batch, feature) `sequence`, and the final state."""
        run_step = getattr(self, f"_run_{self.kind}")
        outputs, order = [], slice(None, None, -1 if is_reversed else 1)
        for step in range(len(sequence))[order]:
            with graph.enter_scope(f"{'reverse.' * is_reversed}t{step}"):
                state = run_step(graph, sequence[step], *state)
            outputs.append(state[0])
        return np.stack(unify_tensors(graph, outputs[order])), state

    def _project(self, graph: LayerGraph, gate: str, x: Tensor, is_hidden: bool = False) -> Tensor:
        weights = self.hidden_weights if is_hidden else self.input_weights
        bias = self.hidden_bias if is_hidden else self.input_bias
        size, index = len(weights) // len(self.gates), self.gates.index(gate)
        rows = slice(index * size, (index + 1) * size)
        with graph.enter_scope(gate + ".recurrent" * is_hidden):
            return multiply_matrices(
                graph, x, weights[rows].T, bias if bias is None else bias[rows]
            )

    def _compute_gate(
        self, graph: LayerGraph, gate: str, x: Tensor, h: Tensor, c: Tensor | None = None
    ) -> Tensor:
        terms = [self._project(graph, gate, x), self._project(graph, gate, h, True)]
        if c is not None and self.peepholes is not None:
            index = ("input_gate", "output_gate", "forget_gate").index(gate)
            terms.append(multiply(graph, c, self.peepholes.reshape(3, -1)[index], "peephole"))
        return self.activations[gate == "candidate"](graph, add_all(graph, *terms))

    def _run_rnn(self, graph: LayerGraph, x: Tensor, h: Tensor) -> State:
        return (self._compute_gate(graph, "hidden", x, h),)

    def _run_gru(self, graph: LayerGraph, x: Tensor, h: Tensor) -> State:
        reset, update = (self._compute_gate(graph, g, x, h) for g in ("reset_gate", "update_gate"))
        if self.resets_after_weights:
            recurrent = multiply(graph, reset, self._project(graph, "candidate", h, True), "reset")
            total = add(graph, self._project(graph, "candidate", x), recurrent)
            candidate = self.activations[1](graph, total)
        else:
            candidate = self._compute_gate(
                graph, "candidate", x, multiply(graph, reset, h, "reset")
            )
        # (1 − update)·candidate + update·h, with one product
        retained = multiply(graph, update, subtract(graph, h, candidate, "difference"), "retained")
        return (graph.add_layer([(candidate, 1), (retained, 1)], part="hidden"),)

    def _run_lstm(self, graph: LayerGraph, x: Tensor, h: Tensor, c: Tensor) -> State:
        input_gate = self._compute_gate(graph, "input_gate", x, h, c)
        forget_gate = self._compute_gate(graph, "forget_gate", x, h, c)
        added = multiply(graph, input_gate, self._compute_gate(graph, "candidate", x, h), "added")
        retained = multiply(graph, forget_gate, c, "retained")
        c = graph.add_layer([(retained, 1), (added, 1)], part="cell")
        output_gate = self._compute_gate(graph, "output_gate", x, h, c)
        with graph.enter_scope("cell_output"):
            cell_output = self.activations[2](graph, c)
        h = multiply(graph, output_gate, cell_output, "hidden")
        with graph.enter_scope("projection"):
            return h if self.projection is None else multiply_matrices(
                graph, h, self.projection.T
            ), c
