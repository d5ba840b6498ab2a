"""`Decider` on a large sparse log: the cost of the fit, and of a decision afterwards.

python benchmarks/decider_scale.py [--rows 1000000] [--tasks 100000] [--clicks] [--described]
"""

import argparse
import resource
import time

import numpy as np
from scipy.special import expit

import kinlearn as kl
from kinlearn.envs.streams import stream


def ratings(rows, tasks, actions, clicks):
    """A log in which a few tasks and actions have most of the rows, and its true means."""
    rng = stream(0, "ratings")
    of_rows, means = [], 0.0
    for size in tasks, actions:
        popularity = rng.lognormal(0, 1.2, size)
        drawn = rng.choice(size, rows - size, p=popularity / popularity.sum())
        of_rows.append(rng.permutation(np.append(np.arange(size), drawn)))
        means += rng.normal(0, 0.4, size)[of_rows[-1]]
    tastes, traits = rng.normal(size=(tasks, 3)), rng.normal(0, 0.25, (actions, 3))
    means += np.vecdot(tastes[of_rows[0]], traits[of_rows[1]])
    means = expit(means - 2) if clicks else 3.5 + means
    rewards = 1.0 * (rng.random(rows) < means) if clicks else rng.normal(means, 0.8)
    return {"task": of_rows[0], "action": of_rows[1], "reward": rewards}, means


def microseconds_a_decision(decider, repeats=2000):
    start = time.process_time()
    for _ in range(repeats):
        decider.choose(0, list(range(20)))
    return (time.process_time() - start) / repeats * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--actions", type=int, default=10_000)
    parser.add_argument("--clicks", action="store_true")
    parser.add_argument("--described", action="store_true", help="with attributes and context")
    options = parser.parse_args()
    small = kl.Decider(seed=0)
    small.learn(ratings(5000, 50, 20, options.clicks)[0])  # which also compiles the kernels
    microseconds_a_decision(small, repeats=1)

    log, means = ratings(options.rows, options.tasks, options.actions, options.clicks)
    decider, start = kl.Decider(seed=0), time.process_time()
    if options.described:
        rng, sizes = stream(0, "attributes"), {"task": options.tasks, "action": options.actions}
        for key, size in sizes.items():
            columns = {f"x{number}": rng.normal(size=size) for number in range(8)}
            columns["kind"] = rng.choice(list("abcdefghij"), size)
            getattr(decider, f"describe_{key}s")({key: np.arange(size)} | columns)
        log |= {"hour": rng.uniform(0, 24, len(means)), "day": rng.choice(list("MTWF"), len(means))}
    decider.learn(log, context=["hour", "day"] * options.described)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{decider}\nFitted in {seconds:.0f} CPU seconds, at a peak of {peak / 1e6:.2f} GB")
    misses = decider.predict(log["task"], log["action"][:, None])[:, 0] - means
    print(f"It explains {1 - misses.var() / means.var():.0%} of the variance of the true means")
    for each in small, decider:
        cost = microseconds_a_decision(each)
        print(f"A decision among 20 of {len(each.actions):,} actions: {cost:.0f} microseconds")


if __name__ == "__main__":
    main()
