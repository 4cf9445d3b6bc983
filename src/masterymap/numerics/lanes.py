"""A fixed number of floats as one value in a kernel, with the operators `+`, `-`, `*` and `/`.

The mixture kernel's rows are often a single vector long, and on those the compiler's own vectorised loops
spend most of their time getting started. LLVM fits these operations to whatever the processor has.
They are never reordered, so a student's result does not depend on its index in a batch.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from masterymap.numerics.arrays import Singles, allocate_aligned

LANES = 16
WIDE_LANES = 4 * LANES
"""Long rows are taken this many at a time, which shares the cost of finding them."""
NARROW_LANES = LANES // 2
"""One AVX2 vector of float32, for rows that are no longer."""
_INDEX = ir.IntType(32)
_operation: Callable[..., Any] = intrinsic(prefer_literal=True)


class _Lanes(types.Type):
    def __init__(self, width: int, dtype: Any) -> None:
        super().__init__(f"masterymap.lanes({width}, {dtype})")
        self.width, self.dtype = width, dtype

    @property
    def vector(self) -> Any:
        return ir.VectorType(ir.FloatType() if self.dtype == types.float32 else ir.DoubleType(), self.width)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.vector)


def allocate_aligned_rows(rows: int, columns: int) -> Singles:
    """Zeros, with rows padded to whole vectors that each start on a cache line."""
    return allocate_aligned((rows, -(-columns // LANES) * LANES), np.float32)


def _emit_address(context: Any, builder: Any, signature: Any, arguments: Any, lanes: _Lanes) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    offset = builder.add(builder.mul(arguments[1], builder.extract_value(array.shape, 1)), arguments[2])
    return builder.bitcast(builder.gep(array.data, [offset]), lanes.vector.as_pointer())


@_operation
def load_lanes(_: Any, array: Any, row: Any, column: Any, width: Any) -> Any:
    """`width` values from `array[row, column]` on. `width` is a constant."""
    lanes = _Lanes(width.literal_value, array.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(
            _emit_address(context, builder, signature, arguments, lanes), align=4, typ=lanes.vector
        )

    return lanes(array, types.intp, types.intp, width), emit


@_operation
def store_lanes(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _emit_address(context, builder, signature, arguments, lanes), align=4)

    return types.void(array, types.intp, types.intp, lanes), emit


@_operation
def clear_lanes(_: Any, lanes: Any) -> Any:
    """As many zeros."""
    return lanes(lanes), lambda context, builder, signature, arguments: lanes.vector(None)


@_operation
def sum_lanes(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, by halves."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, size = arguments[0], lanes.width
        while size > 1:
            low, high = list(range(size // 2)), list(range(size // 2, size))
            vector, size = (
                builder.fadd(_emit_shuffle(builder, vector, low), _emit_shuffle(builder, vector, high)),
                size // 2,
            )
        return builder.extract_element(vector, _INDEX(0))

    return lanes.dtype(lanes), emit


def _emit_shuffle(builder: Any, vector: Any, indexes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(indexes))(indexes))


def _emit_broadcast(builder: Any, lanes: _Lanes, scalar: Any) -> Any:
    first = builder.insert_element(lanes.vector(ir.Undefined), scalar, _INDEX(0))
    return _emit_shuffle(builder, first, [0] * lanes.width)


def _register_operator(function: Callable[..., Any], instruction: str) -> None:
    """Define the binary operator `function` between two lanes, and between lanes and a number."""

    def infer_type(left: Any, right: Any) -> Any:
        return next((operand for operand in (left, right) if isinstance(operand, _Lanes)), None)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = signature.return_type
        operands = [
            value
            if kind == lanes
            else _emit_broadcast(builder, lanes, context.cast(builder, value, kind, lanes.dtype))
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        return getattr(builder, instruction)(*operands)

    type_callable(function)(lambda context: infer_type)
    for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(function, *kinds)(emit)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _register_operator(getattr(operator, _name), _instruction)
    _register_operator(getattr(operator, f"i{_name}"), _instruction)
