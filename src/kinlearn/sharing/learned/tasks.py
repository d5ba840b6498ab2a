"""The tasks as one fit sees them."""

from dataclasses import dataclass
from typing import Self

from kinlearn.linear.rows import Dataset, Rows
from kinlearn.sharing.learned import rewards
from kinlearn.sharing.learned.units import Units


@dataclass(frozen=True)
class Tasks:
    """Every task informs the mean. The first few are also a sample, which shows how tasks vary."""

    everyone: Dataset
    kurtosis: float
    units: Units
    sample: Dataset
    rows: Rows  # the sample's, in standard units

    @classmethod
    def of(cls, everyone: Dataset, sampled: int, reward_std: float) -> Self:
        sample = everyone.select(slice(sampled))
        rows = sample.rows()
        units = Units.of(rows, everyone.feature_ranges, reward_std)
        kurtosis = rewards.kurtosis(everyone.reward_sums)
        return cls(everyone, kurtosis, units, sample, units.standard(rows))
