import math
from fractions import Fraction
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pnbody.core.clock import Clock, FreeClock, exact
from pnbody.core.errors import RunError

decimals = st.integers(1, 99).map(lambda digits: Fraction(digits, 100))


def walk(clock, end, limits=()):
    """Run the clock to the end. Returns the times of its steps, and of its snapshots on and between them."""
    steps, on, between = [], [], []
    while clock.now < end:
        if limits:
            clock.follow(limits[clock.steps % len(limits)])
        time = clock.next_time(end)
        between += clock.snapshots_before(time)
        clock.tick(time)
        steps.append(time)
        if clock.is_at_snapshot() or time == end:
            on.append(time)
    return steps, on, between


def test_tenths_add_up_to_what_was_typed():
    steps, _, _ = walk(Clock(exact(0), exact(0.1), None), exact(0.45))
    assert list(map(float, steps)) == [0.1, 0.2, 0.3, 0.4, 0.45]


@given(start=decimals, dt=decimals, interval=decimals, duration=decimals)
def test_snapshots_fall_at_their_times_and_leave_a_fixed_step_alone(start, dt, interval, duration):
    steps, on, between = walk(Clock(start, dt, interval), start + duration)
    assert steps == [start + min(k * dt, duration) for k in range(1, math.ceil(duration / dt) + 1)]
    expected = [start + min(k * interval, duration) for k in range(1, math.ceil(duration / interval) + 1)]
    assert sorted(on + between) == expected


@given(start=decimals, interval=decimals, limits=st.lists(st.floats(0.01, 10), min_size=1, max_size=30))
def test_a_following_step_is_always_safe_and_lands_on_every_snapshot(start, interval, limits):
    steps, on, between = walk(Clock(start, interval / 2, interval), start + 3 * interval, limits)
    assert (on, between) == ([start + k * interval for k in (1, 2, 3)], [])
    for number, (before, after) in enumerate(zip([start, *steps], steps, strict=False)):
        assert after - before <= limits[number % len(limits)]
        assert math.log2(interval / (after - before)).is_integer()


def test_the_step_shrinks_at_once_and_grows_only_when_aligned():
    clock, taken = Clock(exact(0), exact(8), None), []
    for limit in (1.9, 100, 2.1, 2.1, 100, 100, 100, 100, 100):
        clock.follow(limit)
        taken.append(clock.dt)
        clock.tick(clock.next_time(None))
    assert taken == [1, 1, 2, 2, 2, 4, 4, 8, 8]


@pytest.mark.parametrize("kind", [Clock, partial(FreeClock, stretch=Fraction(0))])
def test_a_collapsing_step_is_an_error(kind):
    with pytest.raises(RunError, match="--softening"):
        kind(exact(0), exact(1), None).follow(1e-12)


@given(
    start=decimals,
    interval=decimals,
    stretch=st.sampled_from([Fraction(0), Fraction(1, 10)]),
    limits=st.lists(st.floats(0.01, 10), min_size=1, max_size=30),
)
def test_a_free_step_is_safe_and_lands_on_every_snapshot(start, interval, stretch, limits):
    steps, on, between = walk(FreeClock(start, interval, interval, stretch), start + 3 * interval, limits)
    assert (on, between) == ([start + k * interval for k in (1, 2, 3)], [])
    for number, (before, after) in enumerate(zip([start, *steps], steps, strict=False)):
        assert interval / 1e4 < after - before <= limits[number % len(limits)] * (1 + stretch + 1e-8)


@pytest.mark.parametrize(("interval", "count"), [(0.02, 300), (0.1, 310), (0.5, 312), (1, 313)])
def test_free_steps_are_about_as_many_at_any_interval(interval, count):
    clock = FreeClock(exact(0), exact(0.02), exact(interval), Fraction(1, 10))
    steps, _, _ = walk(clock, exact(1), [1 / 312.7])
    assert len(steps) == count


def test_a_free_clock_is_restored_as_one_and_ignores_the_end():
    whole, part = (FreeClock(exact(0), exact(0.1), exact(0.3), Fraction(1, 10)) for _ in range(2))
    limits = [0.07, 0.013, 0.04]
    steps = walk(part, exact(0.3), limits)[0]
    steps += walk(Clock.restored(part.saved(), exact(0.3)), exact(1), limits)[0]
    assert steps == walk(whole, exact(1), limits)[0]


def test_a_scrap_of_time_before_a_snapshot_does_not_shorten_the_steps_after_it():
    clock = FreeClock(exact(0), exact(0.1), exact(1), Fraction(0))
    clock.tick(1 - Fraction(1, 10**12))
    steps, on, _ = walk(clock, exact(2), [0.1])
    assert (len(steps), on) == (11, [1, 2])


@pytest.mark.parametrize("count", [3, 7, 300, 1000])
@pytest.mark.parametrize("end", [1, 2 * math.pi])
def test_rounded_fractions_of_the_end_leave_no_sliver(end, count):
    part = exact(end / count)
    steps, on, between = walk(Clock(exact(0), part, part), exact(end))
    assert (len(steps), len(on), between) == (count, count, [])
    steps, on, between = walk(Clock(exact(0), exact(end), part), exact(end))
    assert (len(steps), len(on), len(between)) == (1, 1, count - 1)


def test_a_rounded_multiple_of_a_long_step_needs_no_side_step():
    dt = exact(2 * math.pi / 1000)
    _, on, between = walk(Clock(exact(0), dt, exact(float(23 * dt))), 230 * dt)
    assert (len(on), between) == (10, [])
