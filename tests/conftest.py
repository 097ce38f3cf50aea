import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def world():
    from pnbody.parallel.world import World

    return World.alone()


@pytest.fixture
def data():
    """The folder of other codes' files. Tests that use it carry the `data` mark."""
    if "PNBODY_TEST_DATA" not in os.environ:
        pytest.skip("PNBODY_TEST_DATA does not name a folder of other codes' files")
    return Path(os.environ["PNBODY_TEST_DATA"])
