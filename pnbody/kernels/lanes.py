"""One vector register's worth of numbers as a numba value.

Explicit lanes fix the order of sums, which leaving the vectorising to the compiler would not.
"""

import operator
import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

NEON = platform.machine() in ("aarch64", "arm64")
WIDTH = 4 if NEON else 8  # float32 numbers in a NEON or an AVX register

_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager[lanes.dtype].get_value_type(), WIDTH))


def call(builder: ir.IRBuilder, name: str, *values: ir.Value) -> ir.Value:
    """Call an LLVM intrinsic whose arguments and result have one type."""
    kind = values[0].type
    vector = isinstance(kind, ir.VectorType)
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if vector else kind.intrinsic_name
    signature = ir.FunctionType(kind, [kind] * len(values))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"{name}.{suffix}"), values)


def _shuffle(builder: ir.IRBuilder, x: ir.Value, y: ir.Value, order: list[int]) -> ir.Value:
    return builder.shuffle_vector(x, y, ir.Constant(ir.VectorType(_INDEX, WIDTH), order))


def _pointer(context: Any, builder: ir.IRBuilder, kind: types.Array, array: Any, index: Any) -> ir.Value:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(first, context.get_value_type(Lanes(kind.dtype)).as_pointer())


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The number in every lane."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        zeros = ir.Constant(context.get_value_type(signature.return_type), None)
        return _shuffle(builder, builder.insert_element(zeros, arguments[0], _INDEX(0)), zeros, [0] * WIDTH)

    return Lanes(number)(number), emit


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + WIDTH]`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.load(_pointer(context, builder, array, *arguments), align=4)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def narrow(_: Any, lanes: Any) -> Any:
    """float64 lanes rounded to float32."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.fptrunc(arguments[0], context.get_value_type(signature.return_type))

    return Lanes(types.float32)(lanes), emit


@intrinsic
def sqrt(_: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda context, builder, signature, arguments: call(builder, "llvm.sqrt", *arguments)


def _larger(builder: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
    if NEON:
        return call(builder, "llvm.maximum", x, y)
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _across(combine: Callable) -> Any:
    def typer(_: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
            (x,) = arguments
            for bit in range(WIDTH.bit_length() - 1):
                x = combine(builder, x, _shuffle(builder, x, x, [lane ^ 1 << bit for lane in range(WIDTH)]))
            return builder.extract_element(x, _INDEX(0))

        return lanes.dtype(lanes), emit

    return intrinsic(typer)


def _lane_by_lane(combine: Callable) -> Any:
    def typer(_: Any, x: Any, y: Any) -> Any:
        return x(x, x), lambda context, builder, signature, arguments: combine(builder, *arguments)

    return intrinsic(typer)


total = _across(ir.IRBuilder.fadd)
largest = _across(_larger)
larger = _lane_by_lane(_larger)


def _define(operation: Callable, instruction: Callable) -> None:
    apply = _lane_by_lane(lambda builder, x, y: instruction(builder, x, y, flags=("contract",)))

    @overload(operation, strict=False)
    def _(x: Any, y: Any) -> Any:
        return (lambda x, y: apply(x, y)) if isinstance(x, Lanes) and x == y else None


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.iadd, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)


def transposed_rows(builder: ir.IRBuilder, rows: list[ir.Value], columns: int) -> list[ir.Value]:
    """Load one row per lane from the given pointers, and return one vector per column."""
    kind = ir.VectorType(rows[0].type.pointee, WIDTH)
    half, result = WIDTH // 2, []
    zips = [[start + lane // 2 + WIDTH * (lane % 2) for lane in range(WIDTH)] for start in (0, half)]
    for column in range(0, columns, WIDTH):
        pointers = [builder.bitcast(builder.gep(row, [_INDEX(column)]), kind.as_pointer()) for row in rows]
        block = [builder.load(pointer, align=4) for pointer in pointers]
        for _ in range(WIDTH.bit_length() - 1):
            block = [
                _shuffle(builder, block[k], block[k + half], order) for k in range(half) for order in zips
            ]
        result += block
    return result
