"""The tasks as one fit sees them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.linear.rows import Rows
from kinlearn.sharing.learned import rewards
from kinlearn.sharing.learned.units import Units


@dataclass(frozen=True)
class Tasks:
    """Every task informs the mean. The first few are also a sample, which shows how tasks vary."""

    everyone: Rows
    kurtosis: float
    units: Units
    sample: Rows
    rows: Floats  # the sample's, padded and in standard units

    @classmethod
    def of(cls, everyone: Rows, sampled: int, reward_std: float) -> Self:
        sums, sample = everyone.reward_sums, everyone.select(np.arange(sampled))
        kurtosis, units = rewards.kurtosis(sums), Units.of(sample, reward_std)
        return cls(everyone, kurtosis, units, sample, units.standard(sample))
