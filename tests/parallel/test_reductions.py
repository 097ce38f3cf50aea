import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pnbody.parallel.reductions import exact_sum, quantile
from pnbody.parallel.world import World


@given(st.lists(st.floats(-1e300, 1e300), max_size=50))
@example([1e300, 1.0, -1e300, 5e-324])
@example([5e-324, -1e-310])
def test_the_sum_is_correctly_rounded(terms):
    assert exact_sum(World.alone(), np.array(terms)) == math.fsum(terms)


@pytest.mark.parametrize("terms", [[1, math.inf], [math.inf, -math.inf], [math.nan], [1.7e308, 1.7e308]])
def test_a_sum_that_is_not_finite_is_nan(world, terms):
    assert math.isnan(exact_sum(world, np.array(terms)))


@given(st.lists(st.just(0.0) | st.floats(1e-300, 1e300), min_size=1, max_size=50), st.floats(0, 1))
def test_a_quantile_is_at_most_a_sixteenth_too_low(values, share):
    exact = np.quantile(values, share, method="inverted_cdf")
    assert exact * 16 / 17 <= quantile(World.alone(), np.array(values), share) <= exact
