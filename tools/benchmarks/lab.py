"""What streaming costs: the lab's steps per second, beside those of the same simulation on its own."""

import asyncio
import statistics
import time
from dataclasses import replace

import aiohttp
import numpy as np
from pnbody_lab.catalogue import Catalogue
from pnbody_lab.commands import Start
from pnbody_lab.protocol import Frame
from pnbody_lab.recipe import Recipe
from pnbody_lab.server import LOOPBACK, serving

from benchmarks.report import Entry, table

SCENARIOS = ("plummer", "galaxies")


def report(count: int, steps: int = 30, rounds: int = 5) -> str:
    rows: list[list[Entry]] = []
    for name in SCENARIOS:
        catalogue = Catalogue.of(name)
        run = catalogue.scenarios[name]
        run = catalogue.scenarios[name] = replace(run, settings=replace(run.settings, threads=1))
        recipe, rates = Recipe.of(run, Start(name, count)), []
        for _ in range(rounds):
            first, last, streamed = asyncio.run(_streamed(catalogue, count, steps))
            rates.append((last - first) / np.array([_alone(recipe, first, last), streamed]))
        alone, streamed = np.median(rates, axis=0)[:, 0]
        shares = [statistics.median(100 * lab[at] / own[at] for own, lab in rates) for at in (0, 1)]
        rows.append([name, alone, streamed, *shares])
    caption = (
        f"The lab's sandbox at full speed, with {count:,} bodies on one thread, beside the same steps with "
        f"no server. Medians of {rounds} rounds of about {steps} steps. A client in the same process "
        "unpacks and acknowledges every frame, and its time counts against the lab."
    )
    header = ["Scenario", "Engine, steps/s", "Lab, steps/s", "Lab / engine, wall %", "Lab / engine, CPU %"]
    return table(caption, header, rows)


def _clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def _alone(recipe: Recipe, first: int, last: int) -> np.ndarray:
    simulation = recipe.simulation()
    for goal in first, last:
        began = _clocks()
        while simulation.clock.steps < goal:
            simulation.step_towards(None, 1)
    return _clocks() - began


async def _streamed(catalogue: Catalogue, count: int, steps: int) -> tuple[int, int, np.ndarray]:
    """The steps of two frames, and the wall and CPU seconds between their arrivals."""
    async with (
        serving(catalogue) as address,
        aiohttp.ClientSession() as client,
        client.ws_connect(f"http://{LOOPBACK}:{address.port}/socket?token={address.token}") as socket,
    ):
        hello = await socket.receive_json()
        await socket.send_json({"type": "speed", "value": 100})
        await socket.send_json(hello["start"] | {"bodies": count})
        marks = [(0, _clocks())]
        for goal in 1, steps:
            step, goal = 0, marks[-1][0] + goal
            while step < goal:
                step = Frame.unpacked(await socket.receive_bytes()).status["step"]
                await socket.send_json({"type": "ack"})
            marks.append((step, _clocks()))
    (first, began), (last, ended) = marks[1:]
    return first, last, ended - began
