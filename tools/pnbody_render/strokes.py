"""Anti-aliased lines and discs of light, drawn onto rows of 8-bit RGB pixels."""

from math import exp, hypot

import numpy as np

from pnbody_render.compiling import inlined, kernel

LINE_GLOW, DISC_GLOW = 0.3, 0.75  # their brightness at the edge
LINE_REACH, DISC_REACH = 5, 7  # how far each glows, in radii


@kernel
def line(picture: np.ndarray, points: np.ndarray, colours: np.ndarray, radii: np.ndarray) -> None:
    """Join the points, each with a colour and a radius. A pixel keeps its brightest, to hide joints."""
    for end in range(1, len(points)):
        x0, y0, x1, y1 = points[end - 1, 0], points[end - 1, 1], points[end, 0], points[end, 1]
        radius, length = radii[end], max((x1 - x0) ** 2 + (y1 - y0) ** 2, 1e-12)
        reach = LINE_REACH * radius + 1
        for row in _pixels(min(y0, y1) - reach, max(y0, y1) + reach, picture.shape[0]):
            for column in _pixels(min(x0, x1) - reach, max(x0, x1) + reach, picture.shape[1]):
                x, y = column + 0.5 - x0, row + 0.5 - y0
                along = min(max((x * (x1 - x0) + y * (y1 - y0)) / length, 0.0), 1.0)
                distance = np.sqrt((x - along * (x1 - x0)) ** 2 + (y - along * (y1 - y0)) ** 2)
                if distance < reach:
                    light = max(_cover(distance, radius), LINE_GLOW * (1 - distance / reach) ** 3)
                    for channel in range(3):
                        value = np.uint8(255 * light * colours[end, channel])
                        picture[row, column, channel] = max(picture[row, column, channel], value)


@kernel
def dots(picture: np.ndarray, points: np.ndarray, colours: np.ndarray, radii: np.ndarray) -> None:
    """Each is a line of no length, so a crowd of them keeps its colour and does not burn out to white."""
    for dot in range(len(points)):
        twice = np.full(2, dot)
        line(picture, points[twice], colours[twice], radii[twice])


@kernel
def disc(picture: np.ndarray, x: float, y: float, radius: float, colour: np.ndarray) -> None:
    """White at its heart, with a coloured rim and a glow."""
    reach = DISC_REACH * radius
    for row in _pixels(y - reach, y + reach, picture.shape[0]):
        for column in _pixels(x - reach, x + reach, picture.shape[1]):
            distance = hypot(column + 0.5 - x, row + 0.5 - y)
            cover = _cover(distance, radius)
            glow = DISC_GLOW * exp(min(0.55 * (1 - distance / radius), 0.0)) * max(1 - distance / reach, 0.0)
            white = 1 - 0.55 * min(distance / radius, 1.0) ** 3
            for channel in range(3):
                behind = picture[row, column, channel] / 255
                behind += (1 - behind) * glow * colour[channel]
                face = white + (1 - white) * colour[channel]
                picture[row, column, channel] = np.uint8(255 * (behind + cover * (face - behind)) + 0.5)


@inlined
def _cover(distance: float, radius: float) -> float:
    """The share of a pixel that lies within the radius."""
    return min(max(radius + 0.5 - distance, 0.0), 1.0)


@inlined
def _pixels(low: float, high: float, count: int) -> range:
    return range(int(min(max(low, 0.0), count)), int(min(max(high + 1, 0.0), count)))
