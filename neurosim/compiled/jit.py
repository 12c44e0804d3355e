"""Make the core's formulas callable from compiled code, and select them by their table index."""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from neurosim.core import (
    activations,
    aggregations,
    branchless,
    exponential,
    losses,
    neuron,
    update_rules,
)

# fastmath would reorder sums. The kernel allocates nothing, so it needs no reference counts.
OPTIONS = {"error_model": "numpy", "_nrt": False}

_FORMULA_MODULES = branchless, exponential, activations, aggregations, losses, update_rules, neuron
SOURCE_FILES = [
    *(Path(inspect.getfile(module)) for module in _FORMULA_MODULES),
    *sorted(Path(__file__).parent.glob("*.py")),
]


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` callable from compiled code, as part of its caller."""
    return register_jitable(forceinline=True, **OPTIONS)(function)


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` callable from compiled code."""
    return register_jitable(**OPTIONS)(function)


def switch(functions: Iterable[Callable[..., Any]]) -> Callable[..., Any]:
    """Return a compiled function of `(k, *arguments)` that calls the k-th of `functions`.

    All `functions` must return the same type.
    """
    choices = list(functions)

    @intrinsic
    def call(typing: Any, index: Any, *arguments: Any) -> Any:
        callees = [typing.resolve_value_type(function) for function in choices]
        signatures = [callee.get_call_type(typing, arguments, {}) for callee in callees]

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            result = cgutils.alloca_once(builder, context.get_value_type(signature.return_type))
            unpacked, end = cgutils.unpack_tuple(builder, values[1]), builder.append_basic_block()
            branch = builder.switch(values[0], end)
            for k, (callee, callee_signature) in enumerate(zip(callees, signatures)):
                branch.add_case(k, block := builder.append_basic_block())
                builder.position_at_end(block)
                builder.store(
                    context.get_function(callee, callee_signature)(builder, unpacked), result
                )
                builder.branch(end)
            builder.position_at_end(end)
            return builder.load(result)

        return signatures[0].return_type(types.intp, types.StarArgTuple.from_types(arguments)), emit

    return call


for module in _FORMULA_MODULES:  # numba compiles only the functions that the kernel calls
    for _, formula in inspect.getmembers(module, inspect.isfunction):
        if inspect.getmodule(formula) is module:
            inlined(formula)

_neuron_gradient: Any = inlined(neuron.Neuron.gradient)


@inlined
def add_descent(total: Any, delta: Any, x: Any) -> Any:
    """Return total + δ·x, by subtracting `Neuron.gradient` as the Optimizer does."""
    return total - _neuron_gradient(None, delta, x)
