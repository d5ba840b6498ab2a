"""The confidence sets of Theorem 4.1 of Müller and Pacchiano, and planning within them."""

from dataclasses import dataclass

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.rl.matrix.backups import ellipsoid_backup
from kinlearn.rl.matrix.cores import CoreModel
from kinlearn.rl.matrix.rewards import Rewards
from kinlearn.theory.buc_confidence import CoreEllipsoid, Regularity


@dataclass
class Ellipsoids:
    """A task's core is in its ellipsoid with chance 1 - `delta`, if |M - W|_F <= `distance`."""

    cores: CoreModel
    constants: Regularity
    delta: float
    distance: float | None

    def radius(self, row: int) -> float:
        regression, distance = self.cores.regression, self.distance
        if distance is None:
            distance = self.constants.core_norm + float(np.linalg.norm(regression.bias))
        steps = regression.sums(row).count
        return self.constants.radius(steps, regression.ridge, self.delta, distance)

    def region(self, row: int) -> CoreEllipsoid:
        regression = self.cores.regression
        gram = regression.sums(row).gram + regression.ridge * self.cores.design.identity
        return CoreEllipsoid(self.cores.expand(regression.fit(row).weights), gram, self.radius(row))

    def back_up(
        self, row: int, rewards: Rewards, barriers: Floats, draws: Floats
    ) -> tuple[Floats, Ints]:
        upper = rewards.upper_bounds(row, self.delta)
        # Zero is in the range because the episode may end.
        bounds = min(float(upper.min()), 0.0), max(float(upper.max()), 0.0)
        core = self.cores.estimate(row)
        return ellipsoid_backup(core, upper + barriers, self.radius(row), bounds, draws)
