"""Stock control at 20 sites with real demand: learning online, and fitting a policy to a log.

    python benchmarks/inventory.py [--seeds 10] [--first-seed 1000] [--demand TABLE]

Every agent runs on its defaults. Losses are in per cent of the best possible profit.
"""

import argparse
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import kinlearn as kl
from kinlearn import envs, rl
from kinlearn.intervals import mean, ratio

WEEKS, QUARTER, LOGGED_WEEKS = 104, 13, 52


def by_features(kind, shops, seed):
    return kind(shops.features, shops.horizon, available=shops.available, seed=seed)


def by_model(shops, seed):
    """Its one model serves every step, so its features must say the weekday too."""
    stocked, ordered = shops.features[:, :, :-1].argmax(axis=2), shops.features[:, :, -1] > 0
    cells = shops.weekday[:, None] * (shops.shelf + 1) + stocked
    billed = np.eye(2 * shops.n_states)[2 * cells + (ordered & (shops.delivery_cost > 0))]
    options = {"reward_features": billed, "available": shops.available, "seed": seed}
    return kl.BUCMatrixRL(np.eye(shops.n_states)[cells], None, shops.horizon, **options)


def tabular(shops, seed):
    sizes = shops.n_states, shops.n_actions
    return kl.BUCMatrixRL(sizes, None, shops.horizon, available=shops.available, seed=seed)


def by_rule(kind, shops, seed):
    return kind(shops.shelf, shops.price, shops.holding_cost, shops.delivery_cost)


def with_features(make, shops, seed):
    """LSVI, with the features that `make` builds from the stock and the order."""
    stock, order = np.meshgrid(shops.stock, np.arange(shops.n_actions), indexing="ij")
    features = np.dstack(make(stock, order, shops.shelf))
    return kl.LSVI(features, shops.horizon, available=shops.available, seed=seed)


def quadratic(stock, order, shelf):
    stocked = np.minimum(stock + order, shelf) / shelf
    return stocked, stocked**2, order > 0


def apart(stock, order, shelf):
    return np.eye(shelf + 1)[stock], np.eye(shelf + 1)[order]


class FixedLevels:
    """Each site orders up to one level on every day: its mean demand from Monday to Friday."""

    def __init__(self, shops, seed):
        usual = shops.demand_chances[:, :5].mean(axis=1) @ np.arange(shops.shelf + 1)
        self.levels, self.stock = np.rint(usual).astype(int), shops.stock

    def plan(self, sites, starts):
        return self

    def act(self, step, sites, states):
        return np.maximum(self.levels[sites] - self.stock[states], 0)

    def learn(self, *episodes):
        pass


LEARNERS = {
    "LSVI": partial(by_features, kl.LSVI),
    "LSVIUCB": partial(by_features, kl.LSVIUCB),
    "BUCMatrixRL": by_model,
}
RULES = {
    "Newsvendor": partial(by_rule, rl.Newsvendor),
    "StockPlanner": partial(by_rule, rl.StockPlanner),
}
OTHER_FEATURES = {
    "LSVI, quadratic": partial(with_features, quadratic),
    "LSVI, stock and order": partial(with_features, apart),
    "BUCMatrixRL, one-hot": tabular,
}
LOGGERS = {"a fixed level": FixedLevels, **RULES}


def loss(shops, regrets):
    return 100 * np.mean(regrets, axis=-1) / shops.optimal_values[:, 0].mean()


def play(agent, shops, weeks, seed):
    """The arguments of `learn` for all the weeks, and each week's loss."""
    rng, sites, played = np.random.default_rng(seed), np.arange(shops.n_tasks), []
    for _ in range(weeks):
        starts = shops.start_states(sites, rng)
        played.append(shops.play(agent.plan(sites, starts), sites, starts, rng))
        agent.learn(sites, *played[-1][:3])
    *log, _ = map(np.concatenate, zip(*played, strict=True))
    return (np.tile(sites, weeks), *log), loss(shops, [week.regret for week in played])


def online(shops, seeds):
    print(f"  Loss in the first {QUARTER} weeks, all {WEEKS}, and the last {QUARTER}")
    losses = {}
    for name, make in (LEARNERS | OTHER_FEATURES | LOGGERS).items():
        weekly = np.array([play(make(shops, seed), shops, WEEKS, seed)[1] for seed in seeds])
        losses[name] = [
            part.mean(axis=1) for part in (weekly[:, :QUARTER], weekly, weekly[:, -QUARTER:])
        ]
        print(
            f"    {name:22}", *(f"{mean(part):.1f}" for part in losses[name]), sep="  ", flush=True
        )
    ratios = map(ratio, losses["LSVI"], losses["LSVIUCB"])
    print(f"    {'LSVI over LSVIUCB':22}", *(f"{part:.2f}" for part in ratios), sep="  ")


def from_logs(shops, seeds):
    sites = np.arange(shops.n_tasks)
    for source, logger in LOGGERS.items():
        logs = [play(logger(shops, seed), shops, LOGGED_WEEKS, seed) for seed in seeds]
        logged = [weekly.mean() for _, weekly in logs]
        print(f"  The log of {source} lost {mean(logged):.1f}. The policy's loss over that:")
        for name, make in LEARNERS.items():
            deployed, covered = [], []
            for seed, (log, _) in zip(seeds, logs, strict=True):
                agent = make(shops, seed)
                agent.learn(*log)
                regrets = shops.regret(agent.policy(sites), sites, 0 * sites)
                truth, claimed = shops.optimal_values[:, 0] - regrets, agent.value(sites, 0)
                deployed.append(loss(shops, regrets))
                covered.append((claimed.low <= truth) & (truth <= claimed.high))
            coverage = f"its value's interval covers {np.mean(covered):.0%}"
            print(f"    {name:22}  {ratio(deployed, logged):.2f}  {coverage}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--demand", help="a table for envs.inventory; by default its own")
    options = parser.parse_args()
    with threadpool_limits(1):
        for cost in (0.0, 1.5):
            print(f"A delivery costs {cost}")
            shops = envs.inventory(options.demand, delivery_cost=cost)
            for measure in (online, from_logs):
                measure(shops, range(options.first_seed, options.first_seed + options.seeds))
