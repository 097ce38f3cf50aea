"""A grid's cell as one vector of four floats. numba would handle each channel by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from pnbody.backends.numba_internals import Array, emitting

CHANNELS = 4  # red, green and blue light, and a count of bodies
COUNT = 3
_CELL = ir.VectorType(ir.FloatType(), CHANNELS)


def _vector(builder: Any, lanes: list) -> Any:
    vector = ir.Constant(_CELL, None)
    for place, lane in enumerate(lanes):
        vector = builder.insert_element(vector, lane, ir.IntType(32)(place))
    return vector


@intrinsic
def add(typing: Any, grid: Any, cell: Any, share: Any, values: Any) -> Any:
    """Add a share of four values to a cell. Cells are numbered row after row."""

    def emit(builder: ir.IRBuilder, grid: Array, cell: ir.Value, share: ir.Value, values: list) -> None:
        address, more = (
            grid.address(cell, _CELL),
            builder.fmul(_vector(builder, CHANNELS * [share]), _vector(builder, values)),
        )
        builder.store(builder.fadd(builder.load(address, align=4, typ=_CELL), more), address, align=4)

    return types.void(grid, types.intp, types.float32, types.UniTuple(types.float32, CHANNELS)), emitting(
        emit
    )
