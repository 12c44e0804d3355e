"""Run an original ONNX model with `onnx.reference`, replacing operators that it gets wrong."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from neurosim.importers.layer_graph import Tensor
from neurosim.importers.onnx_file import read_attributes
from neurosim.importers.onnx_recurrent import list_activations

_ACTIVATIONS: frozendict[str, Callable[..., Tensor]] = frozendict(
    Sigmoid=lambda x: 0.5 + 0.5 * np.tanh(x / 2),
    Tanh=np.tanh,
    Relu=lambda x: np.maximum(x, 0),
    Softsign=lambda x: x / (1 + abs(x)),
    HardSigmoid=lambda x, alpha=0.2, beta=0.5: np.clip(alpha * x + beta, 0, 1),
)


class BatchNormalization(OpRun):
    """The built-in one uses the statistics of the batch at opsets 9 to 13."""

    def _run(self, x: Tensor, *values: Tensor, epsilon: float, **_: Any) -> tuple[Tensor]:
        weight, bias, mean, variance = (v.reshape(-1, *[1] * (x.ndim - 2)) for v in values)
        return ((weight * (x - mean) / np.sqrt(variance + epsilon) + bias).astype(x.dtype),)


class LogSoftmax(OpRun):
    """Before opset 13, it spans all axes from `axis` on. The built-in one ignores that."""

    def _run(self, x: Tensor, **_: Any) -> tuple[Tensor]:
        is_flattened = self.run_params["opsets"][""] < 13
        axis = read_attributes(self.onnx_node).get("axis", 1 if is_flattened else -1) % x.ndim
        axes = tuple(range(axis, x.ndim)) if is_flattened else axis
        x = x - x.max(axes, keepdims=True)
        return (x - np.log(np.exp(x).sum(axes, keepdims=True)),)


class Softmax(LogSoftmax):
    """See LogSoftmax."""

    def _run(self, x: Tensor, **_: Any) -> tuple[Tensor]:
        return (np.exp(super()._run(x)[0]),)


class RNN(OpRun):
    """The built-in recurrent operators ignore `activations`."""

    def _run(self, x: Any, *inputs: Any, **_: Any) -> tuple[Tensor, ...]:
        settings, kind = read_attributes(self.onnx_node), self.onnx_node.op_type
        padded_inputs: Any = (*inputs, *[None] * 5)
        weights, hidden_weights, biases, _lengths, *initial, peepholes = padded_inputs[:7]
        if settings.get("layout"):
            x, *initial = (v if v is None else v.swapaxes(0, 1) for v in (x, *initial))
        outputs, states = [], []
        for k, specs in enumerate(list_activations(kind, len(weights), settings)):
            f = [lambda z, s=spec: _ACTIVATIONS[s[0]](z, *s[1:]) for spec in specs]
            zeros = np.zeros((x.shape[1], hidden_weights.shape[2]), x.dtype)
            h, c = (zeros if state is None else state[k] for state in initial)
            b, hidden_b = np.split(
                np.zeros(2 * len(weights[k])) if biases is None else biases[k], 2
            )
            p = (0, 0, 0) if peepholes is None else np.split(peepholes[k], 3)
            order, steps = -1 if k or settings.get("direction") == "reverse" else 1, []
            for row in x[::order]:
                u, v = row @ weights[k].T + b, h @ hidden_weights[k].T + hidden_b
                if kind == "LSTM":
                    i, o, forget, candidate = np.split(u + v, 4, 1)
                    c = f[0](forget + p[2] * c) * c + f[0](i + p[0] * c) * f[1](candidate)
                    h = f[0](o + p[1] * c) * f[2](c)
                elif kind == "GRU":
                    z, r, _candidate = np.split(f[0](u + v), 3, 1)
                    v_reset = (r * h) @ hidden_weights[k].T + hidden_b
                    u, v, v_reset = (np.split(a, 3, 1)[2] for a in (u, v, v_reset))
                    v = r * v if settings.get("linear_before_reset") else v_reset
                    h = (1 - z) * f[1](u + v) + z * h
                else:
                    h = f[0](u + v)
                steps.append(h)
            outputs.append(steps[::order])
            states.append((h, c))
        y, (h, c) = np.stack(outputs, 1), np.stack(states, 1)
        if settings.get("layout"):
            y, h, c = y.transpose(2, 0, 1, 3), h.swapaxes(0, 1), c.swapaxes(0, 1)
        return tuple(a.astype(x.dtype) for a in (y, h, c)[: len(self.onnx_node.output)])


class GRU(RNN):
    """See RNN."""


class LSTM(RNN):
    """See RNN."""


def create_evaluator(
    nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], opsets: dict[str, int]
) -> Callable[[dict[str, Tensor]], list[Tensor]]:
    """Return a function that computes `outputs` from the inputs and initializers, by name."""
    output_infos = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = onnx.helper.make_graph(nodes, "original", [], output_infos)
    for node in graph.node:
        node.domain = "" if node.domain == "ai.onnx" else node.domain
    replacements = [BatchNormalization, LogSoftmax, Softmax, RNN, GRU, LSTM]
    evaluator: Any = ReferenceEvaluator(graph, opsets=opsets, new_ops=replacements)
    return lambda values: list(evaluator.run(None, values))
