from pathlib import Path

import numpy as np
import pytest
from laboratory import in_id_order, kepler, pair, simulation
from runs import bits, file_of, run

from pnbody.core.bodies import Bodies
from pnbody.core.errors import RunError
from pnbody.integrators.block import Block
from pnbody.integrators.compiled_block import CompiledBlock


def clump(count):
    """Dense at its centre, and every fifth body is a tracer."""
    random = np.random.default_rng(3)
    position = random.normal(size=(count, 3)) * random.uniform(0.05, 1, (count, 1))
    mass = (np.arange(count) % 5 > 0) / count
    return {"position": position, "velocity": random.normal(0, 0.5, (count, 3)), "mass": mass}


@pytest.mark.parametrize(("count", "softening"), [(5, 0), (30, 0), (250, 0), (250, 0.01)])
def test_it_takes_the_steps_that_python_takes(count, softening):
    compiled, plain = (
        simulation(Bodies.of(**clump(count)), integrator="block", softening=softening, t_end=600)
        for _ in range(2)
    )
    assert isinstance(compiled.integrator, CompiledBlock)
    plain.integrator = Block(plain.integrator.setup)
    for each in (compiled, plain):
        each.advance(0.1)
    assert compiled.clock.steps == plain.clock.steps
    assert compiled.integrator.evaluations == pytest.approx(plain.integrator.evaluations, rel=1e-12)
    assert in_id_order(compiled).position == pytest.approx(in_id_order(plain).position, abs=1e-12)


def test_a_binary_follows_keplers_equation_in_long_strides():
    time, position, _ = kepler(4, 0.5)
    running = simulation(pair(0.5), integrator="block", t_end=600)
    running.step_towards(None, 20)
    assert running.clock.steps == 20
    running.advance(time - float(running.clock.now))
    assert np.subtract(*in_id_order(running).position) == pytest.approx(position, abs=1e-3)


@pytest.mark.parametrize("others", [0, 10])
def test_a_head_on_fall_ends_the_run_at_its_time(others):
    position = [[0, 0, 0], [1, 0, 0], *np.outer(np.arange(1, others + 1), [0, 1e3, 0])]
    running = simulation(Bodies.of(position, mass=[0.5, 0.5] + [0] * others), integrator="block", t_end=600)
    with pytest.raises(RunError, match=r"At t = 1\.110\d* the step collapsed"):  # π / √8
        running.advance(2)


@pytest.mark.mpi
def test_neither_ranks_nor_an_extension_change_the_bits(tmp_path):
    source, options = file_of(tmp_path / "few.hdf5", **clump(30)), "--integrator block --snapshot-every 0.1"
    run(source, tmp_path / "whole", f"{options} --t-end 0.3")
    run(source, tmp_path / "parts", f"{options} --t-end 0.1", ranks=3)
    run(source, tmp_path / "parts", f"{options} --t-end 0.3 --resume")
    assert bits(Path(tmp_path / "whole")) == bits(Path(tmp_path / "parts"))
