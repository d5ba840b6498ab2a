"""Measure the default bandit's intervals and error on logs whose shape is drawn at random.

    python benchmarks/calibration.py --shapes 100

For each shape it prints how often the 95% intervals hold the expected reward, and the root mean
squared error over that of the better of two tuned ridge regressions: all tasks pooled, and each
alone. The status is 1 if coverage or error is outside the limits below.
"""

import argparse
import sys
from dataclasses import astuple, dataclass, fields
from typing import NamedTuple

import numpy as np

import kinlearn as kl
from kinlearn.offline.evaluation.baselines import tuned_ridge

USUAL_COVERAGE, USUAL_SHARE, LEAST_COVERAGE, MOST_ERROR = 0.85, 0.95, 0.70, 1.25
SCORED_TASKS, SCORED_CANDIDATES = 300, 5
# How far the tasks' own coefficients go, beside the common ones.
RELATIONS = {"same": (1.0, 0.0), "alike": (1.0, 0.4), "unrelated": (0.0, 1.0)}


@dataclass(frozen=True)
class Shape:
    """`rows` is the median of a task's, and `inequality` the deviation of their logarithm.

    `strength` is the signal's deviation over the noise's. Where rewards cannot be negative it is
    instead as large as keeps their means positive, and `rate` is how often they are not 0.
    """

    tasks: int
    rows: int
    inequality: float
    dimension: int
    features: str
    rewards: str
    relation: str
    strength: float
    rate: float

    @classmethod
    def draw(cls, seed: int, most_rows: int) -> "Shape":
        rng = np.random.default_rng([seed, 0])
        while True:
            shape = cls(
                tasks=round(10 ** rng.uniform(0, 5)),
                rows=round(10 ** rng.uniform(0, 4)),
                inequality=float(rng.choice([0, 1, 2])),
                dimension=int(rng.choice([2, 5, 12, 40])),
                features=str(rng.choice(["plain", "offset", "one-hot", "collinear"])),
                rewards=str(rng.choice(["gaussian", "heavy", "skewed", "mostly-zero", "0/1"])),
                relation=str(rng.choice(list(RELATIONS))),
                strength=float(rng.choice([0.3, 1, 3])),
                rate=float(rng.choice([0.03, 0.1, 0.4])),
            )
            if shape.counts().sum() <= most_rows:
                return shape

    def counts(self) -> np.ndarray:
        factors = np.exp(self.inequality * np.random.default_rng(0).normal(size=self.tasks))
        return np.clip(np.round(self.rows * factors), 1, 10_000).astype(np.int64)


class World:
    """One draw of a shape: the truth, and a source of features and rewards."""

    def __init__(self, shape: Shape, rng: np.random.Generator) -> None:
        self.shape, self.rng, size = shape, rng, shape.dimension
        self.mixing = rng.normal(size=(max(size // 3, 1), size)) / np.sqrt(max(size // 3, 1))
        self.popularity = rng.dirichlet(np.full(size, 3.0))
        self.offsets, self.units = np.zeros(size), np.ones(size)
        if shape.features == "offset":
            self.offsets, self.units = 1000 * rng.normal(size=size), 10 ** rng.uniform(-2, 2, size)
        common, own = RELATIONS[shape.relation]
        theta = common * rng.normal(size=size) + own * rng.normal(size=(shape.tasks, size))
        self.theta = theta / np.sqrt(1 if shape.features == "one-hot" else size)
        self.levels = own * rng.normal(size=shape.tasks) / 2

    def features(self, count: int) -> np.ndarray:
        """Bounded, and before their offsets and units."""
        rng, size = self.rng, self.shape.dimension
        if self.shape.features == "one-hot":
            return np.eye(size)[rng.choice(size, size=count, p=self.popularity)]
        plain = rng.uniform(-1.7, 1.7, size=(count, size))
        if self.shape.features == "collinear":
            return plain[:, : len(self.mixing)] @ self.mixing + 0.02 * np.roll(plain, 1, axis=0)
        return plain

    def shown(self, features: np.ndarray) -> np.ndarray:
        return (features + self.offsets) * self.units

    def signals(self, tasks: np.ndarray, features: np.ndarray) -> np.ndarray:
        return self.levels[tasks] + np.vecdot(features, self.theta[tasks])

    def means(self, signals: np.ndarray) -> np.ndarray:
        if self.shape.rewards in ("0/1", "mostly-zero"):
            return self.shape.rate * (1 + signals / max(np.abs(signals).max(), 2))
        return self.shape.strength * signals

    def rewards(self, means: np.ndarray) -> np.ndarray:
        rng, count = self.rng, len(means)
        match self.shape.rewards:
            case "gaussian":
                return means + rng.normal(size=count)
            case "heavy":
                return means + rng.standard_t(3, size=count) / np.sqrt(3)
            case "skewed":
                return means + (rng.lognormal(size=count) - np.exp(0.5)) / np.sqrt(np.e**2 - np.e)
            case "mostly-zero":
                return (rng.random(count) < means) * rng.exponential(size=count)
        return (rng.random(count) < means).astype(np.float64)


def trial(shape: Shape, seed: list[int]) -> list[float]:
    """The coverage, and the mean squared errors of the bandit, the pooled fit and the lone ones."""
    rng = np.random.default_rng(seed)
    world, tasks = World(shape, rng), rng.permutation(np.repeat(range(shape.tasks), shape.counts()))
    scored = min(shape.tasks, SCORED_TASKS)
    each = max(SCORED_CANDIDATES, SCORED_TASKS // scored)
    everyone = np.append(tasks, np.repeat(range(scored), each))
    features = world.features(len(everyone))
    means, truth = np.split(world.means(world.signals(everyone, features)), [len(tasks)])
    played, asked = np.split(world.shown(features), [len(tasks)])
    asked, truth = asked.reshape(scored, each, -1), truth.reshape(scored, each)
    rewards, names = world.rewards(means), np.arange(scored)

    bandit = kl.Bandit(seed=int(rng.integers(2**31)))
    bandit.learn(tasks, played, rewards)
    errors = [bandit.predict(names, asked) - truth]
    coverage = np.mean(np.abs(errors[0]) <= 1.96 * bandit.uncertainty(names, asked))
    own = tasks < scored
    pooled = tuned_ridge(tasks, played, rewards, shape.tasks, pooled=True)
    alone = tuned_ridge(tasks[own], played[own], rewards[own], scored, pooled=False)
    errors += [rival.predict(names, asked) - truth for rival in (pooled, alone)]
    return [coverage, *(np.mean(error**2) for error in errors)]


class Score(NamedTuple):
    coverage: float
    error: float  # over the better rival's
    draws: int


def score(shape: Shape, seed: int, most_draws: int) -> Score:
    """Draw until the coverage has a standard error under 0.02, and the error under 0.04."""
    trials = []
    while True:
        trials.append(trial(shape, [seed, 1 + len(trials)]))
        coverages, ours, *rivals = np.array(trials).T
        rival = min(rivals, key=np.mean)
        ratio = ours.mean() / rival.mean()
        doubt = max(coverages.std(), np.std(ours - ratio * rival) / rival.mean() / 4)
        # A draw of few tasks is mostly luck, and a few such draws can agree by chance.
        fewest = 2 if shape.tasks >= SCORED_TASKS else 4 if shape.tasks >= 20 else 10
        settled = len(trials) >= fewest and doubt < 0.02 * np.sqrt(len(trials) - 1)
        if settled or len(trials) == most_draws:
            return Score(float(coverages.mean()), float(np.sqrt(ratio)), len(trials))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shapes", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--most-rows", type=int, default=1_000_000)
    parser.add_argument("--most-draws", type=int, default=40)
    options = parser.parse_args()

    names = ["seed", *(field.name for field in fields(Shape)), *Score._fields]
    print("|", " | ".join(names), "|\n" + "|---" * len(names) + "|")
    scores = []
    for seed in range(options.first_seed, options.first_seed + options.shapes):
        shape = Shape.draw(seed, options.most_rows)
        scores.append(score(shape, seed, options.most_draws))
        cells = seed, *astuple(shape), *(round(figure, 2) for figure in scores[-1])
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    coverages, errors, _ = np.array(scores).T
    share = np.mean(coverages >= USUAL_COVERAGE)
    print(
        f"\nCoverage: median {np.median(coverages):.0%}, least {coverages.min():.0%}, and at least "
        f"{USUAL_COVERAGE:.0%} in {share:.0%} of shapes.\n"
        f"Error over the better rival's: median {np.median(errors):.2f}, most {errors.max():.2f}."
    )
    return int(share < USUAL_SHARE or coverages.min() < LEAST_COVERAGE or errors.max() > MOST_ERROR)


if __name__ == "__main__":
    sys.exit(main())
