"""Fit `Decider` to logs of random shape, and report its intervals' coverage and its error.

Usage: python benchmarks/decider_calibration.py [--shapes 300] [--first 1000]
"""

import argparse
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

import kinlearn as kl
from kinlearn.envs.streams import stream

KINDS = ("gaussian", "heavy-tailed", "mostly zero", "clicks")
MOST_ROWS = 20_000


class Result(NamedTuple):
    kind: str
    likeness: str
    rows_a_task: int
    coverage: float
    error: float  # the root mean squared error, over that of one mean for everything
    shape: str


def trial(seed: int, most_rows: int = MOST_ROWS) -> Result:
    """One log, whose sizes, rewards, attributes and context are all drawn at random."""
    rng = stream(seed, "shape")
    kind, likeness = rng.choice(KINDS), rng.choice(["same", "alike", "unrelated"])
    each, count = int(rng.choice([1, 5, 30, 300, 3000])), int(rng.choice([2, 5, 20, 100]))
    size = max(int(np.exp(rng.uniform(np.log(300), np.log(most_rows)))) // each, 1)
    segments, prices = rng.integers(3, size=size), rng.normal(size=count)
    described, in_context = rng.random(2) < 0.5

    scores = rng.normal(0, 0.5, (size, 1)) + rng.normal(0, 0.4, count) + 0.3 * prices
    if likeness == "alike":
        scores += rng.normal(0, 0.5, (size, 2)) @ rng.normal(0, 0.5, (2, count))
        scores += rng.normal(0, 0.3, (3, count))[segments] + rng.normal(0, 0.1, scores.shape)
    elif likeness == "unrelated":
        scores += rng.normal(0, 0.5, scores.shape)
    slopes = rng.normal(0, 0.3, count) * in_context
    base, unit = rng.uniform(-4, 0), 10.0 ** rng.integers(-4, 7)

    def means(tasks: np.ndarray, actions: np.ndarray, degrees: np.ndarray) -> np.ndarray:
        score = scores[tasks, actions] + slopes[actions] * (degrees - 12) / 6
        return expit(base + score) if kind in KINDS[2:] else 50 + score

    rows = size * each
    tasks = rng.permutation(np.arange(size).repeat(each))
    actions = rng.choice(count, rows, p=rng.dirichlet(np.full(count, 3.0)))
    degrees = rng.normal(12, 6, rows)
    rewards = _rewards(kind, means(tasks, actions, degrees), rng)
    unit = 1.0 if kind == "clicks" else unit

    decider = kl.Decider(seed=seed)
    if described:
        decider.describe_tasks({"task": np.arange(size), "segment": segments.astype(str)})
        decider.describe_actions({"action": np.arange(count), "price": 20 + 5 * prices})
    log = {"task": tasks, "action": actions, "reward": unit * rewards, "degrees": degrees}
    for part in np.array_split(np.arange(rows), rng.choice([1, 1, 8])):
        decider.learn({name: log[name][part] for name in log}, ["degrees"] if in_context else [])

    tasks, actions = rng.integers(size, size=2000), rng.integers(count, size=2000)
    degrees = rng.normal(12, 6, 2000)
    question, truth = (
        (tasks, actions[:, None], {"degrees": degrees}),
        means(tasks, actions, degrees),
    )
    low, high = (end[:, 0] / unit for end in decider.interval(*question))
    squares = np.mean((decider.predict(*question)[:, 0] / unit - truth) ** 2)
    error = np.sqrt(squares / np.mean((rewards.mean() - truth) ** 2))
    shape = f"{size} tasks, {count} actions, described {described}, context {in_context}"
    return Result(kind, likeness, each, np.mean((low <= truth) & (truth <= high)), error, shape)


def _rewards(kind: str, means: np.ndarray, rng: Any) -> np.ndarray:
    if kind == "gaussian":
        return rng.normal(means)
    if kind == "heavy-tailed":
        return means + rng.standard_t(3, len(means))
    events = 1.0 * (rng.random(len(means)) < means)
    return events if kind == "clicks" else events * rng.lognormal(-0.32, 0.8, len(means))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=int, default=300)
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    options = parser.parse_args()
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("ignore", UserWarning)
    results = {seed: trial(seed) for seed in range(options.first, options.first + options.shapes)}
    print(f"{'':14}shapes  mean coverage  least  median error  largest")
    for field in ("kind", "likeness", "rows_a_task"):
        for value in sorted({getattr(result, field) for result in results.values()}):
            chosen = [each for each in results.values() if getattr(each, field) == value]
            coverage, error = np.array([(each.coverage, each.error) for each in chosen]).T
            print(
                f"{value!s:14}{len(chosen):6}{coverage.mean():15.3f}{coverage.min():7.2f}"
                f"{np.median(error):14.2f}{error.max():9.2f}"
            )
    for order in (lambda seed: results[seed].coverage, lambda seed: -results[seed].error):
        for seed in sorted(results, key=order)[:5]:
            print(seed, *(f"{x:.2f}" if isinstance(x, float) else x for x in results[seed]))


if __name__ == "__main__":
    main()
