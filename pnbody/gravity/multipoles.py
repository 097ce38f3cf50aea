"""The FMM's Cartesian operators: P2M, M2M, M2L, L2L and L2P (Dehnen 2002, J. Comput. Phys. 179, 27).

With psi as in the force law, the acceleration is grad psi. For multi-indices k and n,

    M[k] = sum m (c - x)^k / k!        L[n] = sum_k M[k] D[n + k],  |n| + |k| <= order,

where D are the kernel's derivatives. Cutting the sum at |n| + |k| makes the forces between two cells equal
and opposite. Moments are about the centre of mass, so there is no dipole.

Each cell is its own unit, so that no system of units and no range of scales can overflow: it stores
M[k] / (mass radius^|k|), and L[n] radius^(|n| - 1) for |n| > 0.

These are plain formulas over anything that adds and multiplies. `unrolled` turns them into machine code.
"""

import math
from collections.abc import Iterator, Sequence

from pnbody.backends.simd import Numbers, whole_vectors

Index = tuple[int, ...]
Series = dict[Index, Numbers]
ZERO = (0, 0, 0)


def local_terms(order: int) -> list[Index]:
    """The multi-indices up to `order`, by degree: the potential, the acceleration, the tidal tensor, …"""
    return [
        (i, j, n - i - j) for n in range(order + 1) for i in range(n, -1, -1) for j in range(n - i, -1, -1)
    ]


def harmonic_terms(order: int) -> list[Index]:
    """Those that fix a field with no Laplacian: (order + 1)² of them."""
    return [n for n in local_terms(order) if n[2] < 2]


def moment_terms(order: int) -> list[Index]:
    return [k for k in local_terms(order - 1) if sum(k) != 1]


def moment_columns(order: int) -> int:
    """The width of the table of moments: whole SIMD vectors."""
    return whole_vectors(len(moment_terms(order)))


def p2m(order: int, moments: Numbers, offset: Sequence, share: Numbers) -> None:
    """Add a body with `share` of the cell's mass. `offset` is (centre - position) / radius."""
    terms: Series = {ZERO: share}
    for k in local_terms(order - 1)[1:]:
        axis = _first_axis(k)
        terms[k] = terms[_step(k, axis, -1)] * (offset[axis] * (1 / k[axis]))
    for i, k in enumerate(moment_terms(order)):
        moments[i] += terms[k]


def m2m(
    order: int, moments: Numbers, child: Numbers, offset: Sequence, share: Numbers, ratio: Numbers
) -> None:
    """Add a child's moments. `offset` is (centre - child's centre) / radius, `ratio` its radius / radius."""
    scale = powers(ratio, order, share)
    series = dict.fromkeys(local_terms(order - 1), 0)
    series |= {k: child[i] * scale[sum(k)] for i, k in enumerate(moment_terms(order))}
    series = _shifted(series | {ZERO: share}, offset, -1)
    for i, k in enumerate(moment_terms(order)):
        moments[i] += series[k]


def m2l(
    order: int,
    moments: Numbers,
    direction: Sequence,
    source_angle: Numbers,
    sink_angle: Numbers,
    potential: Numbers,
    pull: Numbers,
    radial: Numbers,
) -> Iterator[Numbers]:
    """A source's field, as the terms of a sink's local expansion.

    In the law's unit of length d, `direction` is (sink - source) / d, the angles are each cell's radius / d,
    `potential` is the source's mass / d and `pull` its mass / d². `radial` is the force law's. If that is
    None the kernel is Newton's, and only the `harmonic_terms` are given.
    """
    scale = powers(source_angle, order, 1)
    moment = {k: moments[i] for i, k in enumerate(moment_terms(order))}
    if radial is None:
        derivative, moment = _derivatives(order, direction, newton(order)), _folded(moment)
        derivative = _traceless(order, {n: derivative[n] for n in harmonic_terms(order)})
    else:
        derivative = _derivatives(order, direction, [radial[m] for m in range(order + 1)])
    moment = {k: value * scale[sum(k)] for k, value in moment.items()} | {ZERO: 1}
    factor = [potential, *powers(sink_angle, order, pull)]
    for n in harmonic_terms(order) if radial is None else local_terms(order):
        yield factor[sum(n)] * sum(
            moment[k] * derivative[_plus(n, k)] for k in moment if sum(n) + sum(k) <= order
        )


def newton(order: int) -> list[int]:
    """((1 / r) d / dr)^m (1 / r) at r = 1."""
    return [math.prod(range(-1, -2 * m, -2)) for m in range(order + 1)]


def add_harmonic(order: int, local: Numbers, harmonic: Numbers) -> None:
    """Add an expansion that is given by its `harmonic_terms`."""
    series = _traceless(order, {n: harmonic[i] for i, n in enumerate(harmonic_terms(order))})
    for i, n in enumerate(local_terms(order)):
        local[i] += series[n]


def _traceless(order: int, series: Series) -> Series:
    """With the other terms, from Laplace's equation: zz = −xx − yy."""
    for i, j, k in sorted(local_terms(order), key=lambda n: n[2]):
        if k > 1:
            series[i, j, k] = -1 * (series[i + 2, j, k - 2] + series[i, j + 2, k - 2])
    return series


def _folded(moment: Series) -> Series:
    """The moments with z at most once that have the same Newtonian field."""
    for i, j, k in sorted(moment, key=lambda k: -k[2]):
        if k > 1:
            value = moment.pop((i, j, k))
            moment[i + 2, j, k - 2] -= value
            moment[i, j + 2, k - 2] -= value
    return moment


def l2l(
    order: int, child: Numbers, local: Numbers, offset: Sequence, radius: Numbers, ratio: Numbers
) -> None:
    """Hand an expansion down. `offset` is (child's centre - centre) / radius, `ratio` its radius / radius."""
    scale = powers(ratio, order, 1)
    for i, (n, value) in enumerate(_moved_local(order, local, offset, radius).items()):
        child[i] = value * scale[max(sum(n) - 1, 0)]


def l2p(order: int, field: Numbers, local: Numbers, offset: Sequence, radius: Numbers) -> None:
    """Put psi and the acceleration at `offset` = (position - centre) / radius into `field`."""
    moved = _moved_local(order, local, offset, radius)
    for i, n in enumerate(local_terms(1)):
        field[i] = moved[n]


def _moved_local(order: int, local: Numbers, offset: Sequence, radius: Numbers) -> Series:
    series = {n: local[i] for i, n in enumerate(local_terms(order))}
    moved = _shifted(series | {ZERO: 0}, offset, +1)
    return moved | {ZERO: series[ZERO] + radius * moved[ZERO]}


def _shifted(series: Series, offset: Sequence, way: int) -> Series:
    """sum_j series[n + way j] offset^j / j! for each n, by Horner's rule along one axis at a time."""

    def tail(n: Index, axis: int, j: int) -> Numbers:
        beyond = _step(n, axis, way)
        if beyond not in series:
            return series[n]
        return series[n] + tail(beyond, axis, j + 1) * (offset[axis] * (1 / j))

    for axis in range(3):
        series = {n: tail(n, axis, 1) for n in series}
    return series


def _derivatives(order: int, direction: Sequence, radial: list) -> Series:
    """The kernel's derivatives at unit distance, by the recurrence of McMurchie and Davidson (1978)."""
    table: dict[Index, list] = {ZERO: radial}
    for k in local_terms(order)[1:]:
        axis = min((axis for axis in range(3) if k[axis]), key=lambda axis: k[axis])
        table[k] = [direction[axis] * value for value in table[_step(k, axis, -1)][1:]]
        if k[axis] > 1:
            twice = table[_step(k, axis, -2)][1:]
            table[k] = [a + (k[axis] - 1) * b for a, b in zip(table[k], twice, strict=False)]
    return {k: values[0] for k, values in table.items()}


def powers(x: Numbers, count: int, factor: Numbers) -> list:
    found = [factor]
    while len(found) < count:
        found.append(found[-1] * x)
    return found


def _first_axis(k: Index) -> int:
    return next(axis for axis in range(3) if k[axis])


def _step(k: Index, axis: int, by: int) -> Index:
    return tuple(value + by * (i == axis) for i, value in enumerate(k))


def _plus(n: Index, k: Index) -> Index:
    return tuple(i + j for i, j in zip(n, k, strict=True))
