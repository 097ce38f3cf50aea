"""Straight-line machine code from the formulas in `multipoles` and `spline`.

A formula runs once, at compile time, on stand-ins that emit an instruction for each `+` and `*`. Its loops
and dictionaries leave no trace. The order reaches it as a type, the length of a tuple, so that numba
compiles and caches each order by itself.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pnbody.kernels import multipoles, spline
from pnbody.kernels.lanes import WIDTH, Lanes, call, listed, transposed_rows

Order = tuple[bool, ...]


def as_type(order: int) -> Order:
    return (True,) * order


class _Number:
    """A scalar or lanes. A product remembers its factors, so that adding to it is one fused instruction."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value, factors: tuple = ()) -> None:
        self.builder, self.value, self.factors = builder, value, factors

    def _like(self, other: Any) -> "_Number":
        if isinstance(other, _Number):
            return other
        kind = self.value.type
        constant = [float(other)] * kind.count if isinstance(kind, ir.VectorType) else float(other)
        return _Number(self.builder, ir.Constant(kind, constant))

    def __mul__(self, other: Any) -> Any:
        if other in (0, 1):
            return self if other else 0
        factors = self.value, self._like(other).value
        return _Number(self.builder, self.builder.fmul(*factors), factors)

    def __add__(self, other: Any) -> "_Number":
        if other == 0:
            return self
        other = self._like(other)
        for product, addend in ((other, self), (self, other)):
            if product.factors:
                return _Number(
                    self.builder, call(self.builder, "llvm.fmuladd", *product.factors, addend.value)
                )
        return _Number(self.builder, self.builder.fadd(self.value, other.value))

    __rmul__, __radd__ = __mul__, __add__

    def __rtruediv__(self, other: float) -> "_Number":
        return _Number(self.builder, self.builder.fdiv(self._like(other).value, self.value))

    def sqrt(self) -> "_Number":
        """`np.sqrt` calls this."""
        return _Number(self.builder, call(self.builder, "llvm.sqrt", self.value))

    def where_below(self, limit: float, below: Any, otherwise: Any) -> "_Number":
        is_below = self.builder.fcmp_ordered("<", self.value, self._like(limit).value)
        choices = self._like(below).value, self._like(otherwise).value
        return _Number(self.builder, self.builder.select(is_below, *choices))


spline.where_below.register(_Number, _Number.where_below)


class _Array:
    """An array as a list: of scalars of the formula's precision if it has one dimension, of lanes if two."""

    def __init__(self, builder: ir.IRBuilder, data: ir.Value, dimensions: int, working: ir.Type) -> None:
        self.builder, self.working = builder, working
        self.data = data if dimensions == 1 else builder.bitcast(data, working.as_pointer())

    def _pointer(self, index: int) -> ir.Value:
        return self.builder.gep(self.data, [ir.IntType(32)(index)])

    def __getitem__(self, index: int) -> _Number:
        return _Number(
            self.builder, self.builder.fpext(self.builder.load(self._pointer(index), align=4), self.working)
        )

    def __setitem__(self, index: int, number: _Number) -> None:
        self.builder.store(
            self.builder.fptrunc(number.value, self.data.type.pointee), self._pointer(index), align=4
        )


def unrolled(formula: Callable) -> Callable:
    """The typing function of an intrinsic that runs `formula`, in the precision of its last argument."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        order, *kinds = signature.args[0]
        _, *arguments = cgutils.unpack_tuple(builder, values[0])

        def stand_in(kind: Any, value: ir.Value) -> Any:
            if hasattr(kind, "ndim"):
                data = context.make_array(kind)(context, builder, value).data
                return _Array(builder, data, kind.ndim, arguments[-1].type)
            if isinstance(value.type, ir.ArrayType):
                return [_Number(builder, item) for item in cgutils.unpack_tuple(builder, value)]
            return _Number(builder, value)

        formula(len(order), *map(stand_in, kinds, arguments))
        return context.get_dummy_value()

    def typer(_: Any, *arguments: Any) -> Any:
        return types.none(types.StarArgTuple.from_types(arguments)), emit

    typer.__name__ = formula.__name__
    return typer


p2m = intrinsic(unrolled(multipoles.p2m))
m2m = intrinsic(unrolled(multipoles.m2m))
m2l = intrinsic(unrolled(multipoles.m2l))
l2l = intrinsic(unrolled(multipoles.l2l))
l2p = intrinsic(unrolled(multipoles.l2p))
spline_m2l = intrinsic(unrolled(spline.m2l))


@intrinsic
def sharpness(_: Any, softening2: Any) -> Any:
    """`spline.sharpness`, of a scalar or of lanes."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return spline.sharpness(_Number(builder, *values)).value

    return softening2(softening2), emit


@intrinsic
def spline_pair(_: Any, distance2: Any, per_h: Any) -> Any:
    """`spline.pair`, of scalars or of lanes."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        results = spline.pair(*(_Number(builder, value) for value in values))
        return context.make_tuple(builder, signature.return_type, [result.value for result in results])

    return types.UniTuple(distance2, 2)(distance2, distance2), emit


def moment_columns(order: int) -> int:
    """The width of the table of moments: whole vectors."""
    return -(-len(multipoles.moment_terms(order)) // WIDTH) * WIDTH


@intrinsic
def gather_moments(_: Any, order: Any, moments: Any, cells: Any, start: Any) -> Any:
    """The moments of `cells[start : start + WIDTH]`, one cell per lane."""
    columns = moment_columns(len(order))

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        table = context.make_array(moments)(context, builder, values[1]).data
        indices = listed(context, builder, cells, *values[2:])
        rows = [builder.gep(table, [builder.mul(index, index.type(columns))]) for index in indices]
        return context.make_tuple(builder, signature.return_type, transposed_rows(builder, rows, columns))

    return types.UniTuple(Lanes(moments.dtype), columns)(order, moments, cells, types.intp), emit
