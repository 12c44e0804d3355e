"""NumPy versions of the core's scalar formulas, so that `check` restates none of them."""

import dis
import math
from collections.abc import Callable
from functools import cache
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from neurosim.core.branchless import where
from neurosim.core.exponential import compute_exp, compute_tanh

_MATH = {name: getattr(np, name) for name in dir(math) if name[0] != "_" and hasattr(np, name)}
_MATH["erf"] = np.vectorize(math.erf, otypes=[float])
_REPLACEMENTS: dict[Any, Any] = {
    **{getattr(math, name): function for name, function in _MATH.items()},
    math: SimpleNamespace(**_MATH),
    where: np.where,
    compute_exp: np.exp,
    compute_tanh: np.tanh,
}


@cache
def vectorize(function: Any) -> Callable[..., Any]:
    """Return a version of the scalar `function` that takes arrays.

    The core's formulas have no branches, so they only need NumPy's functions as their globals.
    Any other function is called for each element, and gives NaN outside its domain.
    """

    def call_or_nan(*arguments: float) -> float:
        try:
            return function(*arguments)
        except ArithmeticError, ValueError:
            return math.nan

    if not str(getattr(function, "__module__", "")).startswith("neurosim.core"):
        return np.vectorize(call_or_nan, otypes=[float])
    namespace = function.__globals__ | {"max": np.maximum, "min": np.minimum}
    names = {i.argval for i in dis.get_instructions(function) if i.opname == "LOAD_GLOBAL"}
    for name in names & namespace.keys():
        if (value := namespace[name]) in _REPLACEMENTS:
            namespace[name] = _REPLACEMENTS[value]
        elif isinstance(value, FunctionType):
            namespace[name] = vectorize(value)
    return FunctionType(function.__code__, namespace)
