"""Recurrent cells as ordinary neurons, with the equations of PyTorch's RNN, LSTM and GRU.

Each part of a cell is one neuron. The part with the empty name is the cell's output h.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Term(NamedTuple):
    """A frozen link from the part `source` of the same cell."""

    source: str
    weight: float = 1.0
    delay: int = 0


class Part(NamedTuple):
    """One neuron of a cell.

    Attributes
    ----------
    fields
        Its keys of `schema.Neurons`.
    terms
        Its links within the cell.
    reads_sources, is_recurrent
        Whether it has trainable links from the layer's sources, and from its previous outputs.
    """

    fields: Mapping[str, Any]
    terms: tuple[Term, ...] = ()
    reads_sources: bool = False
    is_recurrent: bool = False


def _make_gate(activation: str) -> Part:
    return Part({"activation": activation}, reads_sources=True, is_recurrent=True)


def _make_product(*terms: Term) -> Part:
    return Part({"aggregation": "product"}, terms)


def _make_sum(*terms: Term, activation: str = "linear", bias: Any = False) -> Part:
    return Part({"activation": activation, "bias": bias}, terms)


CELL_TYPES: Mapping[str, Mapping[str, Part]] = frozendict(
    # c = f·c′ + i·g and h = o·tanh(c), where ′ marks the previous time step.
    lstm={
        "input": _make_gate("sigmoid"),
        "forget": _make_gate("sigmoid"),
        "candidate": _make_gate("tanh"),
        "output": _make_gate("sigmoid"),
        "keep": _make_product(Term("forget"), Term("cell", delay=1)),
        "write": _make_product(Term("input"), Term("candidate")),
        "cell": _make_sum(Term("keep"), Term("write")),
        "tanh": _make_sum(Term("cell"), activation="tanh"),
        "": _make_product(Term("output"), Term("tanh")),
    },
    # n = tanh(W·x + b + r·(U·h′ + b_h)) and h = z·h′ + (1 − z)·n.
    gru={
        "reset": _make_gate("sigmoid"),
        "update": _make_gate("sigmoid"),
        "recurrent": Part({"activation": "linear"}, is_recurrent=True),
        "gated": _make_product(Term("reset"), Term("recurrent")),
        "keep": _make_product(Term("update"), Term("", delay=1)),
        "complement": _make_sum(Term("update", -1.0), bias={"value": 1.0, "frozen": True}),
        "candidate": Part({"activation": "tanh"}, (Term("gated"),), reads_sources=True),
        "write": _make_product(Term("complement"), Term("candidate")),
        "": _make_sum(Term("keep"), Term("write")),
    },
    rnn={"": _make_gate("tanh")},
)
