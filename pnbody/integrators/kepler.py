"""The Kepler drift: exact two-body motion in universal variables, for any conic (Danby 1992, §6.9).

With η = r·v, β = 2μ / r − v² and ζ = μ − β r, the universal anomaly X solves r X + η G₂ + ζ G₃ = dt, where
Gₙ = Xⁿ cₙ(β X²) and the cₙ are Stumpff's functions. Each orbit has a SIMD lane, and takes a fixed number of
iterations there. One for which those are too few is solved again alone, so no orbit changes another's bits.
"""

import math

import numpy as np

from pnbody.backends.compiling import inlined, kernel
from pnbody.backends.simd import WIDTH, Numbers, load, splat, store, total
from pnbody.backends.unrolling import unrolled

# The rows of a table with a column for each orbit. The last five are scratch.
POSITION, VELOCITY, MU, GAUSS, DOUBT, ROWS = 0, 3, 6, 7, 11, 12

SERIES_TERMS, MOST_Z = 8, 0.6  # so many terms of a Stumpff function reach round-off up to this argument
MOST_LAST_CHANGE = 1e-8  # of X, in Newton's last iteration: its square is round-off
MOST_ITERATIONS = 200


def orbit_table(count: int) -> np.ndarray:
    return np.zeros((ROWS, (count // WIDTH + 1) * WIDTH))


@inlined
def kepler_drift(table: np.ndarray, count: int, dt: float) -> None:
    """Move the first `count` orbits, forwards or backwards."""
    for spare in range(count, (count + WIDTH - 1) // WIDTH * WIDTH):
        for row in range(GAUSS):
            table[row, spare] = table[row, count - 1]
    for first in range(0, count, WIDTH):
        x, y, z = vector_at(table, POSITION, first)
        u, v, w = vector_at(table, VELOCITY, first)
        gauss = _gauss_in_lanes(x, y, z, u, v, w, load(table[MU], first), splat(dt))
        f, g, f_dot, g_dot, doubt = gauss
        if not total(doubt) < 1:
            for k in range(5):
                store(table[GAUSS + k], first, gauss[k])
            for lane in range(first, min(first + WIDTH, count)):
                if not table[DOUBT, lane] < 1:
                    _solve_lane(table, lane, dt)
            (f, g, f_dot), g_dot = vector_at(table, GAUSS, first), load(table[GAUSS + 3], first)
        for axis, (place, speed) in enumerate(((x, u), (y, v), (z, w))):
            store(table[POSITION + axis], first, place + (f * place + g * speed))
            store(table[VELOCITY + axis], first, speed + (f_dot * place + g_dot * speed))


@inlined
def vector_at(table: np.ndarray, row: int, first: int) -> tuple[Numbers, Numbers, Numbers]:
    return load(table[row], first), load(table[row + 1], first), load(table[row + 2], first)


def _series(z: Numbers, terms: int = SERIES_TERMS) -> list:
    """c₂ and c₃. Summing the even and the odd powers apart halves the wait for each."""
    z2, found = z * z, []
    for n in (2, 3):
        halves: list = [0, 0]
        for k in reversed(range(terms)):
            halves[k % 2] = halves[k % 2] * z2 + (-1) ** k / math.factorial(2 * k + n)
        found.append(halves[1] * z + halves[0])
    return found


def _in_lanes(*orbit: Numbers) -> list:
    """Gauss's f − 1, g, ḟ and ġ − 1; and a doubt, which is under 1 if they are right to round-off."""
    x, y, z, u, v, w, mu, dt = orbit
    r2, eta = x * x + y * y + z * z, x * u + y * v + z * w
    r = np.sqrt(r2)
    per_r = r * (1 / r2)
    beta = 2 * mu * per_r - (u * u + v * v + w * w)
    zeta, tau = mu - beta * r, dt * per_r

    def at(anomaly: Numbers, terms: int) -> tuple:
        square = anomaly * anomaly
        c2, c3 = _series(beta * square, terms)
        g2, g3 = square * c2, square * anomaly * c3
        g1 = anomaly - beta * g3
        return g1, g2, g3, (r * anomaly - dt) + eta * g2 + zeta * g3, r + eta * g1 + zeta * g2

    second, third = 0.5 * eta * (tau * per_r), (1 / 6) * zeta * (tau * tau * per_r)
    anomaly = tau * (1 - second + 2 * second * second - third)  # the equation's series, inverted
    g1, g2, g3, late, slope = at(anomaly, SERIES_TERMS // 2)
    bend = eta * (1 - beta * g2) + zeta * g1
    anomaly = anomaly - late * slope * (1 / (slope * slope - 0.5 * late * bend))  # Halley
    g1, g2, g3, late, slope = at(anomaly, SERIES_TERMS)
    change = late * (-1 / slope)  # Newton
    g1, g2, g3 = g1 + change * (1 - beta * g2), g2 + change * g1, g3 + change * g2
    pull = mu * (-1 / (r + eta * g1 + zeta * g2))
    unsettled, beyond = change * ((1 / MOST_LAST_CHANGE) / anomaly), beta * anomaly * anomaly * (1 / MOST_Z)
    doubt = unsettled * unsettled + beyond * beyond
    return [-1 * mu * per_r * g2, dt - mu * g3, pull * (per_r * g1), pull * g2, doubt]


_gauss_in_lanes, _stumpff_series = unrolled(_in_lanes, results=5), unrolled(_series, results=2)


@inlined
def _solve_lane(table: np.ndarray, lane: int, dt: float) -> None:
    r2 = eta = v2 = 0.0
    for axis in range(3):
        x, v = table[POSITION + axis, lane], table[VELOCITY + axis, lane]
        r2, eta, v2 = r2 + x * x, eta + x * v, v2 + v * v
    for k, value in enumerate(gauss_functions(math.sqrt(r2), eta, v2, table[MU, lane], dt)):
        table[GAUSS + k, lane] = value


@kernel
def gauss_functions(r: float, eta: float, v2: float, mu: float, dt: float) -> tuple[float, ...]:
    """f − 1, g, ḟ and ġ − 1, for one orbit and any time."""
    beta = 2 * mu / r - v2
    period = 2 * math.pi * mu / (beta * math.sqrt(beta)) if beta > 0 else np.inf
    if abs(dt) > period:
        dt -= period * np.rint(dt / period)
    sign = math.copysign(1.0, dt)
    g1, g2, g3 = _g_functions(beta, sign * _anomaly(r, sign * eta, beta, mu, abs(dt)))
    pull = -mu / (r + eta * g1 + (mu - beta * r) * g2)
    return -mu * g2 / r, dt - mu * g3, pull * g1 / r, pull * g2


@inlined
def _anomaly(r: float, eta: float, beta: float, mu: float, dt: float) -> float:
    """By Newton's method, or by bisection where that is slower: the time only ever grows with X."""
    zeta, low, high, last = mu - beta * r, 0.0, np.inf, np.inf
    anomaly = min(dt / r, (6 * dt / mu) ** (1 / 3))  # along a line, or along a parabola from the centre
    for _ in range(MOST_ITERATIONS):
        g1, g2, g3 = _g_functions(beta, anomaly)
        late = (r * anomaly - dt) + eta * g2 + zeta * g3
        low, high = (anomaly, high) if late < 0 else (low, anomaly)
        new = anomaly - late / (r + eta * g1 + zeta * g2)
        if abs(new - anomaly) <= 4e-16 * anomaly:
            return new
        if not (low < new < min(high, 2 * anomaly) and abs(new - anomaly) < last / 2):
            new = min((low + high) / 2, 2 * anomaly)
        if not low < new < high:
            break
        anomaly, last = new, abs(new - anomaly)
    return anomaly


@inlined
def _g_functions(beta: float, anomaly: float) -> tuple[float, float, float]:
    """G₁, G₂ and G₃, by halving X until the series serves, and doubling it again."""
    halvings = 0
    while MOST_Z < abs(beta * anomaly * anomaly) < np.inf:
        anomaly, halvings = anomaly / 2, halvings + 1
    c2, c3 = _stumpff_series(beta * anomaly * anomaly)
    g2, g3 = anomaly * anomaly * c2, anomaly * anomaly * anomaly * c3
    g1 = anomaly - beta * g3
    for _ in range(halvings):
        g1, g2, g3 = 2 * g1 * (1 - beta * g2), 2 * g1 * g1, 2 * (g3 + g1 * g2)
    return g1, g2, g3
