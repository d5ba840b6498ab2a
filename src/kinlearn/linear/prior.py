"""What a sharing rule hands to every task: a prior over its level and coefficients."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import formula
from kinlearn.kernels.triangular import pack
from kinlearn.tabular import Tabular

KNOWN_NOISE = 1e18  # degrees of freedom that no amount of data outweighs
PINNED, FREE = 1e100, 1e-6  # roots of the precision of a level held at zero, or left to the data

# The keys of the model file. A new field is stored only if it is added here, with a migration.
_STORED_SHARED = "mean", "basis", "strengths", "stray_std", "noise_std", "feature_scale"
_STORED = (
    *("mean", "roots", "log_weights", "noise_dof", "alone", "trend", "usual_spread"),
    *("wild", "tentative", "patience", "details"),
)


@formula
def relative_spread(squares: Any, count: Any, usual: float) -> Any:
    """The standard deviation of a task's rewards over the `usual` one, shrunk toward 1.

    `squares` is the sum of their squared deviations from their own mean.
    """
    return np.sqrt((1 + squares / usual**2) / np.maximum(count, 1.0))


@dataclass(frozen=True, repr=False)
class Shared(Tabular):
    """What the tasks have in common.

    `mean` is in reward per unit of each feature. The rest is in reward per `feature_scale`: a
    task's coefficients times `feature_scale` vary with standard deviation `strengths[j]` along
    the unit vector `basis[:, j]`, and by `stray_std` in every direction.
    """

    mean: Floats
    basis: Floats
    strengths: Floats
    stray_std: float
    noise_std: float
    feature_scale: Floats

    @property
    def rank(self) -> int:
        return len(self.strengths)

    def _title(self) -> str:
        return str(self)

    def _columns(self) -> dict[str, Any]:
        columns = {"feature": np.arange(len(self.mean)), "mean": self.mean}
        columns["feature_scale"] = self.feature_scale
        return columns | {f"direction_{j}": direction for j, direction in enumerate(self.basis.T)}

    def __str__(self) -> str:
        parts = np.array(
            [
                np.sum((self.mean * self.feature_scale) ** 2),
                np.sum(self.strengths**2),
                len(self.mean) * self.stray_std**2,
            ]
        )
        common, directed, own = parts / (parts.sum() or 1.0)
        directions = f"{self.rank} shared direction{'' if self.rank == 1 else 's'}"
        return (
            f"Of a task's coefficients, {common:.0%} is common to all tasks, {directed:.0%} lies "
            f"along {directions} and {own:.0%} is its own or not yet known; rewards have noise "
            f"of {self.noise_std:.3g}."
        )


@dataclass(frozen=True)
class Prior:
    """A mixture of Gaussians over [level, coefficients] with one mean.

    Hypothesis c has precision roots[c]' roots[c] / noise variance, and the first is the usual one.
    `alone` is the root of a far wider one. Each task scales noise and prior together by a factor
    of its own, which is inverse-gamma with `noise_dof` degrees of freedom.

    A task that weighs heavily in the mean would meet its own data twice. So it has an entry in
    `own`: its row, and a mean and roots (ending in `alone`) that were fitted without it.

    Only priors saved by version 0.1 have a `trend`. A task's mean then moves by trend (spread - 1),
    where spread is its `relative_spread` to `usual_spread`.
    """

    mean: Floats
    roots: Floats
    shared: Shared
    log_weights: Floats = field(default_factory=lambda: np.zeros(1))
    noise_dof: float = KNOWN_NOISE
    alone: Floats | None = None
    trend: Floats | None = None
    usual_spread: float = 1.0
    tentative: bool = False  # a placeholder: the data gave nothing to fit
    patience: float = 1.0  # multiplies the growth of the data at which a refit is due
    own: tuple[tuple[int, Floats, Floats], ...] = ()
    wild: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # rows left out of the fit
    details: dict[str, Any] = field(default_factory=dict)  # the rule's own, for its next fit

    @classmethod
    def ridge(cls, centre: Floats, ridge: float, noise_std: float, level: bool) -> Self:
        """The prior behind ridge regression toward `centre`."""
        size = len(centre)
        root = np.diag(np.append(FREE if level else PINNED, np.full(size, np.sqrt(ridge))))
        stray_std = float(noise_std / np.sqrt(ridge))
        nothing = np.zeros((size, 0)), np.zeros(0)
        shared = Shared(centre, *nothing, stray_std, noise_std, np.ones(size))
        return cls(np.append(0.0, centre), root[None], shared)

    @property
    def noise_variance(self) -> float:
        return self.shared.noise_std**2

    def shifted(self, origin: Floats) -> Self:
        """This prior, fitted to [x, y] measured from `origin`, for x and y as they come."""
        mean, roots = self.mean.copy(), self.roots.copy()
        mean[0] += origin[-1] - origin[:-1] @ mean[1:]
        roots[:, 0, 1:] += roots[:, 0, :1] * origin[:-1]
        return replace(self, mean=mean, roots=roots)

    def with_alone(self) -> Self:
        """With `alone` as one more component, as likely as the last."""
        if self.alone is None:
            return self
        roots = np.concatenate([self.roots, self.alone[None]])
        log_weights = np.append(self.log_weights, self.log_weights[-1])
        return replace(self, roots=roots, log_weights=log_weights, alone=None)

    def factors(self) -> Floats:
        """Each component as the packed factor of imaginary rows."""
        square = np.zeros((len(self.roots), *[len(self.mean) + 1] * 2))
        square[:, :-1, :-1], square[:, :-1, -1] = self.roots, self.roots @ self.mean
        return pack(square)

    @cached_property
    def as_rows(self) -> tuple[Floats, Floats, Floats]:
        """What a kernel needs of the components: their factors, trend shifts and log weights."""
        return self.factors(), self.trend_shifts(), self.log_weights

    def trend_shifts(self) -> Floats:
        """What a spread larger by 1 adds to each factor's right-hand side, (components, d + 1)."""
        return self.roots @ (np.zeros_like(self.mean) if self.trend is None else self.trend)

    def snapshot(self) -> dict[str, Any]:
        shared = {key: getattr(self.shared, key) for key in _STORED_SHARED}
        own = [{"row": row, "mean": mean, "roots": roots} for row, mean, roots in self.own]
        return {"shared": shared, "own": own} | {key: getattr(self, key) for key in _STORED}

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any]) -> Self:
        shared = Shared(**{key: snapshot["shared"][key] for key in _STORED_SHARED})
        own = tuple((task["row"], task["mean"], task["roots"]) for task in snapshot["own"])
        return cls(shared=shared, own=own, **{key: snapshot[key] for key in _STORED})
