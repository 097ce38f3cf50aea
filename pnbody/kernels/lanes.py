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
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, array, *arguments[:2]), align=4)

    return types.none(array, types.intp, lanes), emit


@intrinsic
def prefetch(_: Any, table: Any, row: Any, size: Any) -> Any:
    """Start loading `size` bytes, a constant, from a row that will soon be read. The row need not exist."""
    if not isinstance(size, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        array, whole = context.make_array(table)(context, builder, values[0]), values[1].type
        start = builder.mul(values[1], builder.extract_value(array.strides, 0))
        for offset in [*range(0, size.literal_value, 64), size.literal_value - 1]:
            address = cgutils.pointer_add(
                builder, array.data, builder.add(start, whole(offset)), cgutils.voidptr_t
            )
            kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
            hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            builder.call(hint, [address, _INDEX(0), _INDEX(3), _INDEX(1)])  # to read, to keep, data

    return types.none(table, types.intp, size), emit


@intrinsic
def narrow(_: Any, lanes: Any) -> Any:
    """float64 lanes rounded to float32."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.fptrunc(arguments[0], context.get_value_type(signature.return_type))

    return Lanes(types.float32)(lanes), emit


@intrinsic
def sqrt(_: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda context, builder, signature, arguments: call(builder, "llvm.sqrt", *arguments)


def _extreme(comparison: str, neon: str) -> Callable:
    """One instruction on either kind of processor. They differ only in what they make of a NaN."""

    def pick(builder: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
        if isinstance(x.type, ir.IntType):
            return builder.select(builder.icmp_signed(comparison, x, y), x, y)
        return (
            call(builder, neon, x, y)
            if NEON
            else builder.select(builder.fcmp_ordered(comparison, x, y), x, y)
        )

    return pick


_larger, _smaller = _extreme(">", "llvm.maxnum"), _extreme("<", "llvm.minnum")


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
larger = _lane_by_lane(_larger)  # these two take scalars too
smaller = _lane_by_lane(_smaller)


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


@intrinsic
def gather(_: Any, records: Any, rows: Any, start: Any) -> Any:
    """The first eight float64 of the records `rows[start : start + WIDTH]`, one record per lane."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        table = context.make_array(records)(context, builder, values[0]).data
        pointers = [builder.gep(table, [row]) for row in listed(context, builder, rows, *values[1:])]
        numbers = [builder.bitcast(pointer, ir.DoubleType().as_pointer()) for pointer in pointers]
        return context.make_tuple(builder, signature.return_type, transposed_rows(builder, numbers, 8))

    return types.UniTuple(Lanes(types.float64), 8)(records, rows, types.intp), emit


def listed(context: Any, builder: ir.IRBuilder, kind: types.Array, array: Any, start: Any) -> list[ir.Value]:
    """The indices `array[start : start + WIDTH]`, none of which is negative."""
    first, whole = builder.gep(context.make_array(kind)(context, builder, array).data, [start]), start.type
    return [builder.zext(builder.load(builder.gep(first, [whole(k)])), whole) for k in range(WIDTH)]
