"""The default sharing rule: a prior that the tasks' data teach."""

import math
from dataclasses import dataclass, replace

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.linear.moments import Moments
from kinlearn.linear.prior import Prior, Shared, relative_spread
from kinlearn.linear.roots import precision_root
from kinlearn.sharing.base import Sharing
from kinlearn.sharing.learned.compressed import Compressed, compress
from kinlearn.sharing.learned.residuals import missed_direction, stray_shape
from kinlearn.sharing.learned.sampler import Sampler
from kinlearn.sharing.learned.sampler_state import DIRECTIONS, Chain
from kinlearn.sharing.learned.units import standard_units, standardised, within_squares

MAX_RANK = 32
_SWEEPS_A_ROUND = 4  # of which the first is thorough


@dataclass(frozen=True)
class LearnedPrior(Sharing):
    """Learn what to share: theta_i = mean + B w_i + e_i, with nothing to set.

    It learns the mean, the directions B and their number, how far tasks stray, each task's level
    and scale, and which tasks do not belong. It is indifferent to the units of rewards and
    features. Where nothing is shared, e_i takes over and each task learns alone.
    """

    level = True

    def _initial(self, dimension: int) -> Prior:
        return replace(Prior.ridge(np.zeros(dimension), 1.0, 1.0, level=True), tentative=True)

    def _tasks_to_fit(self, tasks: int) -> int:
        return min(tasks, max(500, 8 * math.isqrt(tasks)))

    def _fit(self, moments: Moments, previous: Prior, rng: np.random.Generator) -> Prior:
        tasks, size, _ = moments.gram.shape
        origin, scale = standard_units(moments)
        if scale[-1] == 0:
            return self._initial(size - 1).shifted(origin)
        products = standardised(moments, origin, scale)
        last = previous.details
        # A chain in other units is worse than none.
        if not last or not 0.25 < previous.usual_spread / scale[-1] < 4:
            start = Chain.start(size - 1, levels=products[:, 0, -1] / products[:, 0, 0])
            last = {"chain": start.snapshot(), "rows": 0, "rank": 0}
        chain = Chain.from_snapshot(last["chain"])
        # Rewards that mostly repeat one value, as clicks do, would make tasks without an event
        # look noiseless and outweigh the rest.
        spreads = None
        if not moments.discrete:
            spreads = relative_spread(within_squares(moments), moments.gram[:, 0, 0], scale[-1])
        data = compress(products, moments.counts)
        sampler = Sampler(data, spreads, chain, rng)

        # A chain that last saw far less data, or none, has that much further to go.
        rows = float(moments.counts.sum())
        doublings = math.log2(max(rows / max(last["rows"], 3 * size), 1))
        behind = min(max(round(4 * doublings - 4), 0), 12)
        searching = behind > 0 or _could_show_a_direction(data, previous, moments.discrete)
        most = min(size - 1, tasks, MAX_RANK)
        columns = max(last["rank"], 1) + 2 - previous.settled if searching else last["rank"]
        chain.keep_directions(min(columns, most))
        _burn_in(sampler, 1 + behind, most if searching else 0)
        rounds = 3 if searching and not previous.settled else 1
        # With rows for every feature and little explained, directions are hard to see, or absent.
        if searching and rows > size * tasks and chain.strays_much():
            rounds += 3
        prior, rank = _average(sampler, rounds + behind // 2, scale)

        settled = rows > 1.5 * size * tasks and rank == last["rank"] and not chain.strays_much()
        details = {"chain": chain.snapshot(), "rows": rows, "rank": rank}
        return replace(prior.shifted(origin), settled=settled, details=details)


def _could_show_a_direction(data: Compressed, previous: Prior, discrete: bool) -> bool:
    """Whether tasks differ by enough, for their data; until then spare columns only fit noise."""
    shared, tasks = previous.shared, len(data.counts)
    dimension = len(shared.mean)
    variation = np.sum((shared.strengths / shared.noise_std) ** 2)
    variation += dimension * (shared.stray_std / shared.noise_std) ** 2
    information = data.overlap.diagonal.sum() / (tasks * dimension)
    needed = (10 if discrete else 3) * dimension / tasks
    return not previous.tentative and bool(variation * information > needed)


def _burn_in(sampler: Sampler, rounds: int, most: int) -> None:
    """Each direction found adds a column and a round, so that the rank can jump."""
    chain, found = sampler.chain, 0
    while rounds > 0:
        sampler.sweep(thorough=True)
        rounds -= 1
        wanted = found < min(most, 3 + rounds)
        direction = missed_direction(sampler.residuals()) if wanted else None
        sampler.draw_variances()
        if direction is not None:
            chain.keep_directions(min(len(chain.loadings) - DIRECTIONS + 1, most))
            chain.loadings[-1, 1:] = direction
            found, rounds = found + 1, rounds + 1


def _average(sampler: Sampler, rounds: int, scale: Floats) -> tuple[Prior, int]:
    """Run the chain, and summarise a new task's distribution by its first two moments.

    Also gives the number of directions that the next fit should keep.
    """
    chain = sampler.chain
    sweeps, scalars, gradients = [], [], []
    for _ in range(rounds):
        sweeps += [sampler.sweep(thorough=sweep == 0) for sweep in range(_SWEEPS_A_ROUND)]
        gradient, information = sampler.residuals()
        gradients.append(gradient)
        sampler.draw_variances()
        of_tasks = chain.outsider_share, 1 / chain.scale_dof, *sampler.slopes
        scalars.append((chain.noise, chain.stray, chain.shared_variance(), *of_tasks))
    means, covariances = map(np.array, zip(*sweeps, strict=True))
    covariance = covariances.mean(axis=0) + np.cov(means, rowvar=False, bias=True)
    noise, stray, outsider_stray, outsider_share, inverse_dof, *slopes = np.mean(scalars, axis=0)
    basis, variances, rest, rank = _directions(covariance[1:, 1:], information)
    covariance[1:, 1:] += stray_shape(np.array(gradients), information, stray)

    identity = np.diag(np.arange(sampler.size) > 0)
    mixture = covariance + np.multiply.outer(stray + outsider_stray * np.array([0, 1, 2]), identity)
    # Alone, a task may have any level, and may as well oppose the mean as follow it.
    mixture[2, 1:, 1:] += 4 * np.outer(means.mean(axis=0)[1:], means.mean(axis=0)[1:])
    mixture[2, 0, 0] += 1e4
    feature_scale, reward_scale = np.append(1.0, scale[:-1]), scale[-1]
    mean = means.mean(axis=0) * reward_scale / feature_scale
    roots = precision_root(mixture / noise) * feature_scale
    shared = Shared(
        mean=mean[1:],
        basis=basis,
        strengths=reward_scale * np.sqrt(variances),
        stray_std=float(reward_scale * np.sqrt(stray + rest)),
        noise_std=float(reward_scale * np.sqrt(noise)),
        feature_scale=scale[:-1],
    )
    prior = Prior(
        mean,
        roots[:2],
        shared,
        log_weights=np.log([1 - outsider_share, outsider_share]),
        noise_dof=float(1 / inverse_dof),
        alone=roots[2],
        trend=np.append(slopes[0] * reward_scale, slopes[1] * mean[1:]),
        usual_spread=float(reward_scale),
    )
    return prior, rank


def _directions(covariance: Floats, information: Floats) -> tuple[Floats, Floats, float, int]:
    """The directions that stand out of the sampling error, their variances, the variance of the
    rest, and how many directions are likely.

    With g = d / M, and in units of the error variance of one task's estimate, a direction can be
    detected once its variance passes sqrt(g), and chance alone reaches (1 + sqrt(g))^2 - 1.
    """
    variances, axes = np.linalg.eigh(covariance)
    variances, axes = variances[::-1], axes[:, ::-1]
    precisions = np.vecdot(axes.T, axes.T @ information.mean(axis=0))
    signal = (variances - variances[-1]) * precisions
    ratio = len(covariance) / len(information)
    likely = signal > 1.5 * max(math.sqrt(ratio), ratio / 2)
    found = signal > (1 + math.sqrt(ratio)) ** 2 - 0.75
    basis = axes[:, found]
    basis *= np.sign(basis[np.abs(basis).argmax(axis=0), np.arange(found.sum())])
    rest = variances[~found].sum() / len(covariance)
    return basis, variances[found], float(rest), int(likely.sum())
