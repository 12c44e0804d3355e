"""SIMD vectors of eight float64 values, and raw pointers, as numba types.

A vector supports + − * /, comparisons, `where` and the functions listed below. Each lane is rounded
exactly as a Python float is, so a scalar formula compiles for eight neurons without a change. LLVM
maps a vector to the registers that the CPU has. These functions exist only in compiled code.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)
from numba.np.arrayobj import populate_array

from neurosim.compiled.structures import WIDTH
from neurosim.core.branchless import where

_INT32, _DOUBLE = ir.IntType(32), ir.DoubleType()
_VECTOR_IR, _MASK_IR = ir.VectorType(_DOUBLE, WIDTH), ir.VectorType(ir.IntType(1), WIDTH)


class SimdVector(types.Type):
    """WIDTH floats. A float converts to a vector with that value in every lane."""

    def can_convert_from(self, context: Any, other: Any) -> Any:
        """Allow the implicit conversion from a float."""
        return Conversion.safe if other == types.float64 else None


class SimdMask(types.Type):
    """WIDTH booleans, the result of comparing vectors."""


VECTOR, MASK = SimdVector("SimdVector"), SimdMask("SimdMask")
register_model(SimdVector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR_IR))
register_model(SimdMask)(lambda manager, kind: models.PrimitiveModel(manager, kind, _MASK_IR))


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, WIDTH)(lanes))


@lower_cast(types.float64, SimdVector)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    vector = builder.insert_element(_VECTOR_IR(ir.Undefined), value, _INT32(0))
    return _shuffle(builder, vector, vector, [0] * WIDTH)


def _define(function: Callable[..., Any], emit: Callable[..., Any], signature: Any) -> None:
    """Let `function` accept vectors, with `emit(builder, *values)` as its LLVM code."""

    def select(*operands: Any) -> Any:
        return signature if VECTOR in operands or MASK in operands else None

    # numba reads the number of operands from the signature of the typing function.
    typers = [lambda a: select(a), lambda a, b: select(a, b), lambda a, b, c: select(a, b, c)]
    type_callable(function)(lambda context: typers[len(signature.args) - 1])
    lower_builtin(function, *signature.args)(lambda _, builder, __, values: emit(builder, *values))


def _call_llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(_VECTOR_IR, [_VECTOR_IR] * len(values))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, values)

    return emit


def _call_c_library(name: str) -> Callable[..., Any]:
    """Call the scalar function that CPython calls, for each lane."""

    def emit(builder: Any, vector: Any) -> Any:
        kind = ir.FunctionType(_DOUBLE, [_DOUBLE])
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        for lane in map(_INT32, range(WIDTH)):
            result = builder.call(function, [builder.extract_element(vector, lane)])
            vector = builder.insert_element(vector, result, lane)
        return vector

    return emit


def _compare(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(comparison, a, b)


def _select_extreme(comparison: str) -> Callable[..., Any]:
    """Keep the first operand unless the second compares true, as Python's min and max do."""
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, b, a), b, a)


def _emit_power_of_two(builder: Any, exponent: Any) -> Any:
    """Write an integer from −1022 to 1023 into the exponent bits. Other values are not valid."""
    words = ir.VectorType(ir.IntType(64), WIDTH)
    biased = builder.fadd(exponent, _VECTOR_IR([2.0**52 + 1023] * WIDTH))
    bits = builder.shl(builder.bitcast(biased, words), words([52] * WIDTH))
    return builder.bitcast(bits, _VECTOR_IR)


_UNARY, _BINARY = VECTOR(VECTOR), VECTOR(VECTOR, VECTOR)
for name, instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    for prefix in "", "i":
        _define(getattr(operator, prefix + name), getattr(ir.IRBuilder, instruction), _BINARY)
for name, symbol in ("lt", "<"), ("le", "<="), ("eq", "=="), ("ge", ">="), ("gt", ">"):
    _define(getattr(operator, name), _compare(symbol), MASK(VECTOR, VECTOR))
for name in "exp", "log", "log1p", "sin", "cos", "erf":
    _define(getattr(math, name), _call_c_library(name), _UNARY)
_define(operator.neg, ir.IRBuilder.fneg, _UNARY)
_define(math.sqrt, _call_llvm("sqrt"), _UNARY)
_define(math.fabs, _call_llvm("fabs"), _UNARY)
_define(math.exp2, _emit_power_of_two, _UNARY)
_define(math.copysign, _call_llvm("copysign"), _BINARY)
_define(min, _select_extreme("<"), _BINARY)
_define(max, _select_extreme(">"), _BINARY)
_define(where, ir.IRBuilder.select, VECTOR(MASK, VECTOR, VECTOR))


def _emit_load(builder: Any, pointer: Any) -> Any:
    return builder.load(builder.bitcast(pointer, _VECTOR_IR.as_pointer()), align=8)


def _emit_store(builder: Any, pointer: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(pointer, _VECTOR_IR.as_pointer()), align=8)


def _get_row_pointers(builder: Any, pointer: Any, stride: Any, count: int) -> list[Any]:
    return [builder.gep(pointer, [builder.mul(stride, stride.type(k))]) for k in range(count)]


def _generate(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    """Return what an intrinsic returns, for the LLVM code `emit(builder, *values)`."""
    return signature, lambda context, builder, _, values: emit(builder, *values)


@intrinsic
def to_vector(typing: Any, value: Any) -> Any:
    """Return a vector as it is, or a float in every lane."""
    return _generate(VECTOR(VECTOR), lambda builder, vector: vector)


@intrinsic
def to_mask(typing: Any, bits: Any) -> Any:
    """Return the mask whose lane k is bit k of a byte."""
    return _generate(MASK(types.uint8), lambda builder, byte: builder.bitcast(byte, _MASK_IR))


@intrinsic
def shift(typing: Any, pointer: Any, count: Any) -> Any:
    """Return pointer[count:]."""
    return _generate(pointer(pointer, types.intp), lambda builder, p, k: builder.gep(p, [k]))


@intrinsic
def load(typing: Any, pointer: Any, index: Any) -> Any:
    """Return pointer[index : index + WIDTH]."""
    return _generate(
        VECTOR(pointer, types.intp), lambda builder, p, k: _emit_load(builder, builder.gep(p, [k]))
    )


@intrinsic
def store(typing: Any, pointer: Any, index: Any, vector: Any) -> Any:
    """Assign a vector, or a float in every lane, to pointer[index : index + WIDTH]."""
    return _generate(
        types.void(pointer, types.intp, VECTOR),
        lambda builder, p, k, value: _emit_store(builder, builder.gep(p, [k]), value),
    )


@intrinsic
def gather(typing: Any, pointer: Any, indices: Any) -> Any:
    """Return the vector of pointer[indices[k]] for each lane k."""

    def emit(builder: Any, values: Any, index_pointer: Any) -> Any:
        vector = _VECTOR_IR(ir.Undefined)
        for lane in map(_INT32, range(WIDTH)):
            address = builder.gep(values, [builder.load(builder.gep(index_pointer, [lane]))])
            vector = builder.insert_element(vector, builder.load(address), lane)
        return vector

    return _generate(VECTOR(pointer, indices), emit)


@intrinsic
def view_vectors(typing: Any, pointer: Any, count: Any) -> Any:
    """Return the `count` vectors at `pointer`, which must be aligned to a vector, as an array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(signature.return_type)(context, builder)
        data, size = builder.bitcast(values[0], _VECTOR_IR.as_pointer()), values[1].type(8 * WIDTH)
        populate_array(array, data, [values[1]], [size], size, meminfo=None)
        return array._getvalue()

    return types.Array(VECTOR, 1, "C")(pointer, types.intp), emit


@intrinsic(prefer_literal=True)
def load_rows(typing: Any, pointer: Any, stride: Any, count: Any) -> Any:
    """Return a tuple of `count` vectors that lie `stride` apart."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = _get_row_pointers(builder, values[0], values[1], count.literal_value)
        vectors = [_emit_load(builder, row) for row in rows]
        return context.make_tuple(builder, signature.return_type, vectors)

    result = types.BaseTuple.from_types([VECTOR] * count.literal_value)
    return result(pointer, types.intp, count), emit


@intrinsic
def store_rows(typing: Any, pointer: Any, stride: Any, vectors: Any) -> Any:
    """Store a tuple of vectors where `load_rows` reads it."""

    def emit(builder: Any, first: Any, step: Any, values: Any) -> None:
        rows = _get_row_pointers(builder, first, step, len(vectors))
        for row, vector in zip(rows, cgutils.unpack_tuple(builder, values, len(vectors))):
            _emit_store(builder, row, vector)

    return _generate(types.void(pointer, types.intp, vectors), emit)


@intrinsic
def transpose_tile(typing: Any, source: Any, target: Any) -> Any:
    """Write the transpose of the WIDTH × WIDTH matrix at `source` to `target`."""

    def emit(builder: Any, source_pointer: Any, target_pointer: Any) -> None:
        stride = _INT32(WIDTH)
        rows = _get_row_pointers(builder, source_pointer, stride, WIDTH)
        tile = [_emit_load(builder, row) for row in rows]
        for size in (1, 2, 4):  # swap the off-diagonal blocks of each size
            upper = [WIDTH + k - size if k & size else k for k in range(WIDTH)]
            lower = [lane + size for lane in upper]
            for k in (k for k in range(WIDTH) if not k & size):
                pair = tile[k], tile[k + size]
                tile[k] = _shuffle(builder, *pair, upper)
                tile[k + size] = _shuffle(builder, *pair, lower)
        for row, vector in zip(_get_row_pointers(builder, target_pointer, stride, WIDTH), tile):
            _emit_store(builder, row, vector)

    return _generate(types.void(source, target), emit)


@intrinsic
def multiply_tuples(typing: Any, first: Any, second: Any) -> Any:
    """Return the elementwise product of two tuples of floats."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factors = (cgutils.unpack_tuple(builder, value) for value in values)
        return context.make_tuple(builder, first, list(map(builder.fmul, *factors)))

    return first(first, second), emit


@intrinsic
def to_pointers(typing: Any, fields: Any) -> Any:
    """Return the same named tuple, with each array of numbers reduced to a pointer to its data.

    A pointer is one word, has no reference count, and needs no test for a negative index.
    """
    is_array = [isinstance(t, types.Array) and isinstance(t.dtype, types.Number) for t in fields]
    members = [types.CPointer(t.dtype) if array else t for t, array in zip(fields, is_array)]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        unpacked = cgutils.unpack_tuple(builder, values[0])
        reduced = [
            context.make_array(kind)(context, builder, value).data if array else value
            for kind, array, value in zip(fields, is_array, unpacked)
        ]
        return context.make_tuple(builder, signature.return_type, reduced)

    return types.BaseTuple.from_types(members, fields.instance_class)(fields), emit
