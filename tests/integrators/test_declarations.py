"""What would spoil a restart, or share compiled code, is refused where it is declared."""

import numpy as np
import pytest

from pnbody.core.bodies import Column
from pnbody.core.restart import RestartState
from pnbody.core.tables import Table
from pnbody.integrators.shared import SharedSteps
from pnbody.io.layout import listed_columns


def test_two_classes_of_one_name_cannot_join_a_table():
    with pytest.raises(TypeError, match="share a name"):
        Table("pnbody.integrators", {"leapfrog": "schemes:Leapfrog", "mine": "mine:Leapfrog"})


@pytest.mark.parametrize("dataset", ["Acceleration", "Velocities"])
def test_a_restart_column_cannot_take_another_datasets_name(dataset):
    with pytest.raises(TypeError, match=dataset):
        type("Mine", (SharedSteps,), {"restart_columns": (Column(dataset, row=(3,)),)})


def test_a_restart_column_is_not_rounded_on_its_way_to_the_disk():
    with pytest.raises(TypeError, match="float32"):
        listed_columns(RestartState({}, {Column("Mine", "<f4"): np.zeros(3)}))
