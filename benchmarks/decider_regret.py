"""`Decider`'s regret over that of the best hand-made learner, on problems with names.

    python benchmarks/decider_regret.py [PROBLEM ...] [--data FOLDER] [--seeds 10]

Each rival's setting is chosen on the seeds that it is scored on, which favours the rival.
"""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

import named_problems
from named_rivals import CrossedBandit, Grouped

import kinlearn as kl
from kinlearn import intervals
from kinlearn.experiments.engine.baselines import PooledMeans


class Problem(NamedTuple):
    play: Callable[[Any, int], float]  # from a learner and a seed to its regret
    rivals: dict[str, Callable[..., Any]]  # each takes a seed


def simulated(name, **sizes):
    make = partial(getattr(named_problems, name), **sizes)
    if name == "weather":
        rivals = {"Bandit": partial(CrossedBandit, sizes.get("kinds", 2))}
    else:
        usual = make(0).usual_reward
        strengths = [1 / usual, 3 / usual, 10 / usual] if usual else [0.1, 1, 4]
        rivals = {
            f"one for {group}, prior of {strength:.3g}": partial(Grouped, group, usual, strength)
            for group, strength in product(["all", "segment", "task"], strengths)
        }
    return Problem(lambda learner, seed: make(seed).play(learner), rivals)


def real(data, name, newcomers):
    table = named_problems.RealTable(data / name, *named_problems.TABLES[name])
    rivals = {f"pooled means + {width} s.e.": partial(PooledMeans, width) for width in (0, 0.5, 1)}
    return Problem(partial(table.play, newcomers=newcomers), rivals)


def problems(data):
    names = "offers", "visitors", "regulars", "strangers", "weather"
    found = {name: partial(simulated, name) for name in names}
    found["weather-4"] = partial(simulated, "weather", kinds=4)
    for newcomers, suffix in ((False, "-cold"), (True, "-newcomers")) if data else ():
        found |= {n + suffix: partial(real, data, n, newcomers) for n in named_problems.TABLES}
    return found


def regrets(problem, make, seeds):
    return [problem.play(make(seed=seed), seed) for seed in seeds]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", help="by default all")
    parser.add_argument("--data", type=Path, help="holds a folder for each real table")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    known = problems(options.data)
    if options.seeds < 2 or not set(options.problems) <= set(known):
        parser.error(f"name at least two seeds, and problems among {', '.join(known)}")
    seeds, ratios = range(options.first_seed, options.first_seed + options.seeds), {}
    print("| Problem | Best rival | Its regret | Decider's over that |\n|---|---|---|---|")
    for name in options.problems or known:
        problem = known[name]()
        ours = regrets(problem, kl.Decider, seeds)
        theirs = {rival: regrets(problem, make, seeds) for rival, make in problem.rivals.items()}
        best = min(theirs, key=lambda rival: fmean(theirs[rival]))
        ratio, ratios[name] = intervals.ratio(ours, theirs[best]), sum(ours) / sum(theirs[best])
        print(f"| {name} | {best} | {fmean(theirs[best]):.4g} | {ratio:.2f} |", flush=True)
    for suffix in "-cold", "-newcomers":
        if chosen := [ratio for name, ratio in ratios.items() if name.endswith(suffix)]:
            print(f"Geometric mean, {suffix[1:]}: {geometric_mean(chosen):.2f}")


if __name__ == "__main__":
    main()
