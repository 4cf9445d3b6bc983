"""Elementary functions of float32 lanes. A number among the later arguments stands for equal lanes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial

_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_ROUNDING_CONSTANT = 1.5 * 2**_MANTISSA_BITS
"""Adding it rounds a float32 to an integer, which the low bits of the sum then hold."""
_EXP2_COEFFICIENTS = Chebyshev.interpolate(np.exp2, 4, (-0.5, 0.5)).convert(kind=Polynomial).coef
_operation: Callable[..., Any] = intrinsic


@_operation
def multiply_add(_: Any, lanes: Any, factor: Any, addend: Any) -> Any:
    """`lanes * factor + addend`, in one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_multiply_add(builder, *_emit_operands(context, builder, signature, arguments))

    return lanes(lanes, factor, addend), emit


@_operation
def clip_lanes(_: Any, lanes: Any, low: Any, high: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, low, high = _emit_operands(context, builder, signature, arguments)
        value = builder.select(builder.fcmp_ordered("<", value, high), value, high)
        return _emit_maximum(builder, value, low)

    return lanes(lanes, low, high), emit


@_operation
def exponentiate_lanes(_: Any, lanes: Any) -> Any:
    """2 to the power of each lane, which must be within ±125. The relative error is below 4e-6."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, integers = lanes.vector, _get_integer_vector(lanes)
        # An instruction without flags gets Numba's fast-math flags, which would cancel the rounding.
        rounded = builder.fadd(arguments[0], vector(_ROUNDING_CONSTANT), flags=["nsz"])
        nearest = builder.fsub(rounded, vector(_ROUNDING_CONSTANT), flags=["nsz"])
        fraction = builder.fsub(arguments[0], nearest, flags=["nsz"])
        series = vector(float(_EXP2_COEFFICIENTS[-1]))
        for coefficient in _EXP2_COEFFICIENTS[-2::-1]:
            series = _emit_multiply_add(builder, series, fraction, vector(float(coefficient)))
        exponent = builder.shl(builder.bitcast(rounded, integers), integers(_MANTISSA_BITS))
        return builder.bitcast(builder.add(builder.bitcast(series, integers), exponent), vector)

    return lanes(lanes), emit


@_operation
def split_exponents(_: Any, lanes: Any) -> Any:
    """The mantissas, from 1 to 2, and the binary exponents of the absolute values."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = _get_integer_vector(lanes)
        bits = builder.bitcast(arguments[0], integers)
        fraction = builder.and_(bits, integers((1 << _MANTISSA_BITS) - 1))
        mantissa = builder.or_(fraction, integers(_EXPONENT_BIAS << _MANTISSA_BITS))
        biased = builder.and_(builder.lshr(bits, integers(_MANTISSA_BITS)), integers(0xFF))
        exponent = builder.sitofp(builder.sub(biased, integers(_EXPONENT_BIAS)), lanes.vector)
        parts = builder.bitcast(mantissa, lanes.vector), exponent
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(lanes, 2)(lanes), emit


@_operation
def find_greatest_lane(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, integers = arguments[0], _get_integer_vector(lanes)
        for bit in range(lanes.width.bit_length() - 1):
            partners = integers([lane ^ 1 << bit for lane in range(lanes.width)])
            vector = _emit_maximum(builder, vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, integers.element(0))

    return types.float32(lanes), emit


def _get_integer_vector(lanes: Any) -> Any:
    return ir.VectorType(ir.IntType(32), lanes.width)


def _emit_operands(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    lanes, operands = signature.return_type, []
    for kind, value in zip(signature.args, arguments, strict=True):
        if kind == lanes:
            operands.append(value)
        else:
            integers, scalar = _get_integer_vector(lanes), context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(lanes.vector(ir.Undefined), scalar, integers.element(0))
            operands.append(builder.shuffle_vector(first, first, integers(None)))
    return operands


def _emit_maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _emit_multiply_add(builder: Any, *operands: Any) -> Any:
    vector = operands[0].type
    function_type, name = ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{vector.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), operands)
