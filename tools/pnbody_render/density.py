"""Many bodies as light: each is a faint point, within the glow of its smoothed mass."""

from typing import NamedTuple

import numpy as np

from pnbody_render.camera import Camera
from pnbody_render.compiling import inlined, kernel
from pnbody_render.smoothing import CHANNELS, COUNT, CROWDED, glow
from pnbody_render.tone import LEVELS, Tone


class Lamps(NamedTuple):
    position: np.ndarray
    light: np.ndarray
    shade: np.ndarray  # a row of the palette
    palette: np.ndarray


def draw(lamps: Lamps, camera: Camera, tone: Tone) -> np.ndarray:
    """Rows of 8-bit RGB pixels."""
    palette = (lamps.palette / lamps.palette.sum(axis=1, keepdims=True)).astype(np.float32)
    points = np.zeros((camera.height, camera.width, CHANNELS), np.float32)
    _deposit(lamps._replace(palette=palette), camera, points)
    picture = np.empty((camera.height, camera.width, 3), np.uint8)
    _develop(points, glow(points), tone, picture)
    return picture


@kernel
def _deposit(lamps: Lamps, camera: Camera, grid: np.ndarray) -> None:
    """Share each body among nine pixels (the triangular-shaped cloud), so that it glides between them."""
    for body in range(len(lamps.position)):
        x = _along(0, lamps.position, body, camera) + camera.width / 2
        y = _along(1, lamps.position, body, camera) + camera.height / 2
        if not (0 <= x < camera.width and 0 <= y < camera.height):
            continue
        light, shade = lamps.light[body], lamps.shade[body]
        red, green, blue = lamps.palette[shade, 0], lamps.palette[shade, 1], lamps.palette[shade, 2]
        columns, across = _cloud(x, camera.width)
        rows, down = _cloud(y, camera.height)
        for j in range(3):
            for i in range(3):
                share, row, column = down[j] * across[i], rows[j], columns[i]
                grid[row, column, 0] += share * (light * red)
                grid[row, column, 1] += share * (light * green)
                grid[row, column, 2] += share * (light * blue)
                grid[row, column, COUNT] += share


@inlined
def _along(axis: int, position: np.ndarray, body: int, camera: Camera) -> float:
    offset = 0.0
    for each in range(3):
        offset += (position[body, each] - camera.centre[each]) * camera.axes[axis, each]
    return offset * camera.scale


@inlined
def _cloud(place: float, pixels: int) -> tuple[tuple, tuple]:
    """Three pixels along one axis, and their shares."""
    pixel = int(place)
    past, half = np.float32(place - pixel), np.float32(0.5)
    before, after = half * (np.float32(1) - past) ** 2, half * past**2
    return (
        (np.uint32(max(pixel - 1, 0)), np.uint32(pixel), np.uint32(min(pixel + 1, pixels - 1))),
        (before, np.float32(1) - before - after, after),
    )


@kernel
def _develop(points: np.ndarray, glow: np.ndarray, tone: Tone, picture: np.ndarray) -> None:
    """Where pixels are crowded the points are smooth enough as they are, and cores stay sharp."""
    one = np.float32(1)
    for row in range(picture.shape[0]):
        for column in range(picture.shape[1]):
            sharp = min(tone.sparkle + glow[row, column, COUNT] * np.float32(0.25 / CROWDED), one)
            red = sharp * points[row, column, 0] + (one - sharp) * glow[row, column, 0]
            green = sharp * points[row, column, 1] + (one - sharp) * glow[row, column, 1]
            blue = sharp * points[row, column, 2] + (one - sharp) * glow[row, column, 2]
            exposure = min((red + green + blue) * tone.gain, one)
            level = np.uint32(np.sqrt(np.sqrt(exposure)) * np.float32(LEVELS - 1))
            tint = tone.tint[level] / max(red, green, blue, np.float32(1e-30))
            picture[row, column, 0] = _exposed(tone.base[level, 0], tint * red)
            picture[row, column, 1] = _exposed(tone.base[level, 1], tint * green)
            picture[row, column, 2] = _exposed(tone.base[level, 2], tint * blue)


@inlined
def _exposed(base: float, light: float) -> np.uint8:
    """Each channel saturates gently and by itself, as on film, so bright amber turns gold and then white."""
    unexposed = max(np.float32(1) - np.float32(0.5) * light, np.float32(0)) ** 2
    return np.uint8(np.float32(255.5) - np.float32(255) * (np.float32(1) - base) * unexposed)
