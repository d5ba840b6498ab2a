"""When a refit is due."""

from dataclasses import replace

import numpy as np

from kinlearn.linear.prior import Prior
from kinlearn.sharing.schedule import RefitSchedule


def test_a_refit_waits_for_growth_and_twice_as_long_once_settled():
    prior = Prior.ridge(np.zeros(10), 1.0, 1.0, level=True)
    settled, schedule = replace(prior, patience=2), RefitSchedule(90, new=46)
    assert schedule.due(0.5)
    assert not schedule.due(0.5, prior)
    assert not schedule.due(None)
    schedule.new = 99
    assert schedule.due(0.5, prior)
    assert not schedule.due(0.5, settled)
    schedule.restart(189)
    assert not schedule.due(0.0)
