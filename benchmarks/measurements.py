"""What speed.py measures. Each function is run in a new process, and warms its learner up first."""

import statistics
import time
from bisect import bisect
from tempfile import TemporaryDirectory

import numpy as np
from contenders import BANDITS, MDP_LEARNERS, Kinlearn

from kinlearn.envs import LinearBandits, MDPFamily

WARM_UP_ROUNDS = 12


def bandit(name, seed):
    """A contender on the low-rank family, and NumPy's bare product on the same candidates."""
    play_rounds(BANDITS[name], LinearBandits(rounds=WARM_UP_ROUNDS, seed=0), 0)
    found = play_rounds(BANDITS[name], LinearBandits(seed=seed), seed)
    problem, times = LinearBandits(seed=seed), []
    matrices = np.random.default_rng(seed).random((problem.n_tasks, *[problem.dimension] * 2))
    for _ in range(problem.rounds):
        features = problem.offer().features
        began = time.process_time()
        features @ matrices
        times.append(time.process_time() - began)
    return found | {"bare_round": statistics.median(times)}


def sized(clock="process_time", **sizes):
    """The default learner on `LargeBandits` of these sizes."""
    small = sizes | {"tasks": 100, "rounds": WARM_UP_ROUNDS, "candidates": 20}
    for dimension in 32, 64:  # wide features have kernels of their own
        play_rounds(Kinlearn, LargeBandits(**small | {"dimension": dimension}), 0)
    return play_rounds(Kinlearn, LargeBandits(**sizes), 0, getattr(time, clock))


def crowd(tasks, rounds, batch=20_000):
    """Rank-3 tasks with 32 features, which come a batch at a time to 20 shared candidates."""
    rng, learner, seconds = np.random.default_rng(1000), Kinlearn(None, 0), 0.0
    weights, basis = rng.normal(size=(tasks, 3)), rng.normal(0, 96**-0.5, (3, 32))
    for ids in [*np.array_split(np.arange(tasks), tasks // batch)] * rounds:
        offered, began = rng.normal(0, 32**-0.5, (20, 32)), time.process_time()
        played = offered[learner.choose(ids, offered)]
        learner.observe(rng.normal(np.vecdot(played @ basis.T, weights[ids]), 0.5))
        seconds += time.process_time() - began
    return {"speed": tasks * rounds / seconds}


def play_rounds(contender, problem, seed, clock=time.process_time):
    """Only the learner's calls are timed."""
    learner, regret, times = contender(problem, seed), 0.0, []
    for _ in range(problem.rounds):
        tasks, features, _ = problem.offer()
        began = clock()
        actions = learner.choose(tasks, features)
        choosing = clock() - began
        rewards, lost = problem.pull(actions)
        began = clock()
        learner.observe(rewards)
        times.append((choosing, clock() - began))
        regret += float(lost.sum())
    return {
        "regret": regret,
        "speed": problem.n_tasks * problem.rounds / np.sum(times),
        "median_round": np.median(np.sum(times, axis=1)),
        "slowest_call": np.max(times),
    }


def offers(name, seed):
    """A learner of names on the `offers` problem. Only its own calls are timed."""
    import named_problems
    from named_peers import OFFERS_LEARNERS

    named_problems.offers(0, days=4, requests=30).play(OFFERS_LEARNERS[name](0))
    learner = _Timed(OFFERS_LEARNERS[name](seed))
    regret = named_problems.offers(seed).play(learner)
    return {"regret": regret, "speed": learner.decisions / learner.seconds}


class _Timed:
    def __init__(self, learner):
        self.learner, self.seconds, self.decisions = learner, 0.0, 0

    def __getattr__(self, name):
        def timed(*arguments):
            began = time.process_time()
            result = getattr(self.learner, name)(*arguments)
            self.seconds += time.process_time() - began
            self.decisions += len(result.action) if name == "choose" else 0
            return result

        return timed


class LargeBandits:
    """Rank-3 tasks with one array of candidates, renewed in place so that it is the only one."""

    def __init__(self, tasks=100, dimension=32, rounds=50, candidates=20, shared=False):
        self.n_tasks, self.rounds, self.rng = tasks, rounds, np.random.default_rng(1000)
        self.theta = self.rng.normal(size=(tasks, 3)) @ self.rng.normal(size=(3, dimension))
        self.theta /= np.linalg.norm(self.theta, axis=1, keepdims=True)
        shape = (candidates, dimension) if shared else (tasks, candidates, dimension)
        self.features = self.rng.normal(0, dimension**-0.5, shape)

    def offer(self):
        self.features *= self.rng.choice([-1.0, 1.0], self.features.shape[-2:])
        return np.arange(self.n_tasks), self.features, None

    def pull(self, actions):
        means = (self.features @ self.theta[:, :, None])[:, :, 0]
        chosen = means[np.arange(self.n_tasks), actions]
        return self.rng.normal(chosen, 0.5), means.max(axis=1) - chosen


class RandomMDP:
    """10 states, 4 actions and 10 steps, behind Gymnasium's calls at almost no cost.

    `regret` sums the gaps V*(s) - Q*(s, a) of the steps taken, whose mean is the exact regret.
    """

    horizon, reward_range = 10, (0.0, 1.0)

    def __init__(self, seed, episodes):
        rng = np.random.default_rng(seed)
        transitions, self.rewards = rng.dirichlet(np.ones(10), (10, 4)), rng.random((10, 4))
        self.features = np.eye(40).reshape(10, 4, 40)
        q = MDPFamily([transitions], self.rewards, self.horizon).optimal_q(0)
        self._gaps = (q.max(axis=2, keepdims=True) - q).tolist()
        self._edges, self._paid = transitions.cumsum(2)[..., :-1].tolist(), self.rewards.tolist()
        self._draws = rng.random(episodes * self.horizon).tolist()
        self.regret = 0.0

    def reset(self, seed=None):
        self._state = self._step = 0
        return 0, {}

    def step(self, action):
        state = self._state
        self.regret += self._gaps[self._step][state][action]
        self._state, self._step = (
            bisect(self._edges[state][action], self._draws.pop()),
            self._step + 1,
        )
        return self._state, self._paid[state][action], False, False, {}


def mdp(name, seeds, episodes=100):
    """A learner on each seed's MDP, its construction and the environment's steps included."""
    MDP_LEARNERS[name](RandomMDP(0, 3), 3)
    regrets, speeds = [], []
    for seed in seeds:
        env = RandomMDP(seed, episodes)
        began = time.process_time()
        MDP_LEARNERS[name](env, episodes)
        speeds.append(episodes * env.horizon / (time.process_time() - began))
        regrets.append(env.regret)
    return {"regrets": regrets, "speed": statistics.median(speeds)}


def experiment(workers, seeds):
    """The wall time of an experiment, the start of its workers included."""
    from kinlearn.experiments import run

    learners = {"Bandit": {}, "MTLROFUL": {}, "LinUCB": {"tune": {"ridge": [2, 8, 32]}}}
    with TemporaryDirectory() as folder:
        began = time.perf_counter()
        study = {"problem": "LinearBandits", "learners": learners, "seeds": seeds}
        if failures := run(study, folder, workers=workers, progress=False).failures:
            raise RuntimeError(failures)
        return {"seconds": time.perf_counter() - began}
