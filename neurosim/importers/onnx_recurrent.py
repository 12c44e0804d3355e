"""The ONNX operators RNN, GRU and LSTM."""

from collections.abc import Callable
from itertools import batched, islice
from typing import Any

import numpy as np

from neurosim.errors import InputError
from neurosim.importers import operations as ops
from neurosim.importers.layer_graph import LayerGraph, Tensor, require_constant
from neurosim.importers.recurrent import Cell

_GATES = frozendict(
    RNN=("hidden",),
    GRU=("update_gate", "reset_gate", "candidate"),
    LSTM=("input_gate", "output_gate", "forget_gate", "candidate"),
)
_DEFAULT_ACTIVATIONS = frozendict(
    RNN=["Tanh"], GRU=["Sigmoid", "Tanh"], LSTM=["Sigmoid", "Tanh", "Tanh"]
)
ACTIVATIONS: frozendict[str, Callable[..., Tensor]] = frozendict(
    {name: ops.UNARY_OPERATIONS[name.lower()] for name in ("Sigmoid", "Tanh", "Relu")},
    Softsign=lambda g, x: ops.divide(g, x, ops.add(g, ops.activate(g, x, "abs", "abs"), 1)),
    HardSigmoid=lambda g, x, alpha=0.2, beta=0.5: ops.apply_hard_sigmoid(g, x, alpha, beta),
)


def list_activations(kind: str, direction_count: int, settings: dict[str, Any]) -> list[Any]:
    """Return for each direction its activations, each as (name, *arguments)."""
    defaults, specs = _DEFAULT_ACTIVATIONS[kind], []
    arguments = zip(settings.get("activation_alpha", ()), settings.get("activation_beta", ()))
    for name in settings.get("activations") or defaults * direction_count:
        if (match := next((x for x in ACTIVATIONS if x.lower() == name.lower()), None)) is None:
            raise InputError(f"the activation {name} is not supported in a recurrent layer")
        specs.append((match, *(next(arguments, ()) if match == "HardSigmoid" else ())))
    return list(islice(batched(specs, len(defaults), strict=True), direction_count))


def run_recurrent(
    kind: str, graph: LayerGraph, x: Any, *inputs: Any, **settings: Any
) -> tuple[Tensor, ...]:
    """Return h at each step, and the final states."""
    padded_inputs: Any = (*inputs, *[None] * 5)
    weights, hidden_weights, biases, lengths, *initial, peepholes = padded_inputs[:7]
    for name in "clip", "input_forget":
        if settings.get(name):
            raise InputError(f"the attribute {name} is not supported")
    if settings.get("layout"):
        x, *initial = (v if v is None else v.swapaxes(0, 1) for v in (x, *initial))
    if lengths is not None and np.any(require_constant(lengths, "sequence_lens") != len(x)):
        raise InputError(f"sequence_lens must be {len(x)}, the length of the input")
    zeros = np.zeros((len(weights), x.shape[1], hidden_weights.shape[2]))
    initial = [zeros if state is None else state for state in initial][: 1 + (kind == "LSTM")]
    results = []
    for k, specs in enumerate(list_activations(kind, len(weights), settings)):
        cell = Cell(
            kind.lower(),
            _GATES[kind],
            [lambda g, z, s=spec: ACTIVATIONS[s[0]](g, z, *s[1:]) for spec in specs],
            weights[k],
            hidden_weights[k],
            resets_after_weights=bool(settings.get("linear_before_reset")),
            peepholes=None if peepholes is None else peepholes[k],
        )
        if biases is not None:
            cell.input_bias, cell.hidden_bias = np.split(biases[k], 2)
        is_reversed = k == 1 or settings.get("direction") == "reverse"
        outputs, state = cell.unroll(graph, x, tuple(s[k] for s in initial), is_reversed)
        results.append((outputs, *state))
    y, *states = map(np.stack, zip(*results))  # y has the axes (direction, time, batch, feature)
    if settings.get("layout"):
        return y.swapaxes(0, 2), *(state.swapaxes(0, 1) for state in states)
    return y.swapaxes(0, 1), *states
