"""BUC-MatrixRL on its defaults, against the best tuned lone learner.

    python benchmarks/matrix_rl.py [--seeds 10] [--first-seed 1000] [--taxi]

20 training tasks come in turn, then 8 test tasks, each for 300 episodes and with the bias
still learning. The lone learner is the best of a grid, chosen on the seeds that it is scored on.
`--taxi` instead plays ten rainy Taxi tasks in turn, and times them.
"""

import argparse
import copy
import resource
import time
from collections import defaultdict
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from kinlearn import envs
from kinlearn.intervals import mean, ratio
from kinlearn.rl import UCBVI, BUCMatrixRL, FixedPolicy, PosteriorSampling, UCMatrixRL

EPISODES = 300
TRAINING, TEST, STRANGERS = range(20), range(20, 28), range(28, 36)
simplex = partial(envs.simplex, n_tasks=STRANGERS.stop, strangers=len(STRANGERS))
# Each family, and the sets of test tasks that follow its training.
FAMILIES = [
    (partial(envs.lake, n_tasks=TEST.stop), {"lake(0.1, 1)": TEST}),
    (partial(simplex, 200), {"simplex(200)": TEST, "simplex(200), strangers": STRANGERS}),
    (partial(simplex, 20), {"simplex(20)": TEST, "simplex(20), strangers": STRANGERS}),
    (partial(simplex, 2), {"simplex(2)": TEST}),
]


def regret(agent, family, tasks, seed):
    """The mean total regret of `tasks`, played in turn."""
    total = 0.0
    for task in tasks:
        rng, ids = np.random.default_rng([seed, task]), np.array([task])
        for _ in range(EPISODES):
            starts = family.start_states(ids, rng)
            rollout = family.play(agent.plan(ids, starts), ids, starts, rng)
            agent.learn(ids, rollout.states, rollout.actions, rollout.rewards)
            total += rollout.regret[0]
    return total / len(tasks)


def lone_learners(family, seed):
    """The grid, by name. The tabular learners get most of it where features are one-hot."""
    known = family.shared_rewards, family.horizon
    tabular = family.features.shape[2] == family.n_states * family.n_actions
    for radius in (0.1, 0.3, 0.9):
        for ridge in (0.1, 0.3, 1) if tabular else (0.5, 2, 8):
            agent = UCMatrixRL(family.features, *known, seed=seed, radius=radius, ridge=ridge)
            yield f"UCMatrixRL(radius={radius}, ridge={ridge})", agent
    sizes = family.n_states, family.n_actions
    for width in (0, 0.01, 0.03, 0.1, 0.3) if tabular else (0.1,):
        yield f"UCBVI(width={width})", UCBVI(*sizes, *known, seed, width=width)
    for prior in (0.03, 0.3, 1) if tabular else (1,):
        yield (
            f"PosteriorSampling(prior={prior})",
            PosteriorSampling(*sizes, *known, seed, prior=prior),
        )


def shared_learners(family, seed):
    """Each way to use the training tasks, ready for the test tasks."""
    yield "mean task's policy", FixedPolicy(family.mean_task().optimal_q(0), seed)
    for bias in ("average", "ridge"):
        agent = BUCMatrixRL(
            family.features, family.shared_rewards, family.horizon, None, bias, seed
        )
        regret(agent, family, TRAINING, seed)
        yield bias, agent


def compare(make, tests, seeds):
    alone, shared = (defaultdict(lambda: defaultdict(list)) for _ in range(2))
    for seed in seeds:
        family = make(seed=seed)
        for scores, learners in ((alone, lone_learners), (shared, shared_learners)):
            for label, agent in learners(family, seed):
                for name, tasks in tests.items():
                    scores[name][label].append(regret(copy.deepcopy(agent), family, tasks, seed))
    for name in tests:
        print(f"\n{name}: regret of a test task, and its ratio to the best lone learner's")
        best = min(alone[name].values(), key=sum)
        for label, totals in [*shared[name].items(), *alone[name].items()]:
            print(
                f"  {label:36} {format(mean(totals), '.1f'):24} {ratio(totals, best):.2f}",
                flush=True,
            )


def taxi(seeds, tasks=10):
    began, regrets = time.process_time(), []
    for seed in seeds:
        chances = np.random.default_rng(seed).uniform(0.6, 1.0, tasks)
        family = envs.gymnasium_family(
            "Taxi-v4", [{"is_rainy": True, "rainy_probability": chance} for chance in chances]
        )
        sizes = family.n_states, family.n_actions
        agent = BUCMatrixRL(sizes, family.shared_rewards, family.horizon, seed=seed)
        regrets.append([regret(agent, family, [task], seed) / EPISODES for task in range(tasks)])
    for task, by_seed in enumerate(np.transpose(regrets), 1):
        spread = f"from {by_seed.min():.0f} to {by_seed.max():.0f}"
        print(f"task {task}: regret {by_seed.mean():.0f} an episode, {spread}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts KiB
    each = (time.process_time() - began) / len(seeds)
    print(f"{each:.0f} CPU seconds a seed, {peak:.2f} GiB at most")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--taxi", action="store_true")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with threadpool_limits(1):
        if options.taxi:
            taxi(seeds)
        else:
            for make, tests in FAMILIES:
                compare(make, tests, seeds)
