"""A grid's cell as one vector of four floats. numba would handle each channel by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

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

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(grid)(context, builder, arguments[0]).data
        address = builder.gep(builder.bitcast(data, _CELL.as_pointer()), [arguments[1]])
        shares = _vector(builder, CHANNELS * [arguments[2]])
        more = builder.fmul(shares, _vector(builder, cgutils.unpack_tuple(builder, arguments[3])))
        builder.store(builder.fadd(builder.load(address, align=4), more), address, align=4)

    return types.void(grid, types.intp, types.float32, types.UniTuple(types.float32, CHANNELS)), build
