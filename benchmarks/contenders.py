"""kinlearn and its peers behind the same calls, each in its fastest phrasing and best tuning.

A bandit has `choose(tasks, features) -> actions` and `observe(rewards)`. An MDP learner is a
function that plays `episodes` in `env`. Each imports its own library, so that it alone is in
the process whose memory is measured.
"""

import logging
from functools import partial
from types import SimpleNamespace

import numpy as np


class Kinlearn:
    def __init__(self, problem, seed):
        import kinlearn as kl

        self.bandit = kl.Bandit(seed=seed)

    def choose(self, tasks, features):
        self.decision = self.bandit.choose(tasks, features)
        return self.decision.action

    def observe(self, rewards):
        self.bandit.observe(self.decision.id, rewards)


class KinlearnByRequest(Kinlearn):
    def choose(self, tasks, features):
        self.decisions = list(map(self.bandit.choose, tasks.tolist(), features))
        return np.array([decision.action for decision in self.decisions])

    def observe(self, rewards):
        for decision, reward in zip(self.decisions, rewards.tolist(), strict=True):
            self.bandit.observe(decision.id, reward)


class VowpalWabbit:
    """One model, with a rank-6 interaction of the task's id and the candidate's features."""

    OPTIONS = "--cb_explore_adf -b 20 --lrq ta6 --squarecb --gamma_scale 1000 --noconstant -l 0.6"

    def __init__(self, problem, seed):
        from vowpalwabbit import Workspace

        self.model = Workspace(f"{self.OPTIONS} --quiet --random_seed {seed}")
        self.rng = np.random.default_rng(seed)
        # Bare numbers as names would hash to adjacent weights, which --lrq makes overlap.
        line = "\n|a " + " ".join(f"f{column}:%.4f" for column in range(problem.dimension))
        self.template = "shared |t task%d" + line * problem.candidates

    def choose(self, tasks, features):
        self.waiting = []
        for task, offered in zip(tasks.tolist(), features, strict=True):
            examples = self.model.parse(self.template % (task, *offered.ravel().tolist()))
            chances = np.array(self.model.predict(examples))
            action = int(np.searchsorted(chances.cumsum(), self.rng.random() * chances.sum()))
            self.waiting.append((examples, action, chances[action]))
        return np.array([action for _, action, _ in self.waiting])

    def observe(self, rewards):
        for (examples, action, chance), reward in zip(self.waiting, rewards.tolist(), strict=True):
            examples[1 + action].set_label_string(f"0:{-reward}:{chance}")  # parsed only once
            self.model.learn(examples)
            self.model.finish_example(examples)


class _ModelForEachTask:
    """Told the noise and the size of the parameters, as the ridge that they imply."""

    def __init__(self, problem, seed):
        ridge = problem.dimension * problem.noise_std**2
        self.models = [self.model(problem, ridge, seed) for _ in range(problem.n_tasks)]

    def choose(self, tasks, features):
        self.tasks = tasks.tolist()
        pairs = zip(self.tasks, features, strict=True)
        actions = np.array([self.best(self.models[task], offered) for task, offered in pairs])
        self.played = features[np.arange(len(actions)), actions]
        return actions

    def observe(self, rewards):
        for row, task in enumerate(self.tasks):
            self.update(self.models[task], self.played[row : row + 1], rewards[row : row + 1])

    def update(self, model, played, reward):
        model.partial_fit(played, reward)


class MABWiser(_ModelForEachTask):
    """Its arms have no features, so a task is one arm and the candidates are its contexts."""

    ARM = np.zeros(1, int)

    def model(self, problem, ridge, seed):
        from mabwiser.mab import MAB, LearningPolicy

        model = MAB([0], LearningPolicy.LinUCB(alpha=0.5, l2_lambda=ridge), seed=seed)
        model.fit(self.ARM, np.zeros(1), np.zeros((1, problem.dimension)))
        return model

    def best(self, model, offered):
        scores = [row[0] for row in model.predict_expectations(offered)]
        return scores.index(max(scores))

    def update(self, model, played, reward):
        model.partial_fit(self.ARM, reward, played)


class BayesianBandits(_ModelForEachTask):
    """Its regressor without an agent. Greedy play is its quickest, and on fresh arms as good."""

    def model(self, problem, ridge, seed):
        import sklearn
        from bayesianbandits import NormalRegressor

        sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
        precision = problem.noise_std**-2
        return NormalRegressor(alpha=ridge * precision, beta=precision, random_state=seed)

    def best(self, model, offered):
        return model.predict(offered).argmax()


class ContextualBandits(_ModelForEachTask):
    """The compiled regressor behind its LinUCB, whose own arms have no features."""

    def model(self, problem, ridge, seed):
        from contextualbandits.linreg import LinearRegression

        return LinearRegression(ridge, fit_intercept=False, use_float=False)

    def best(self, model, offered):
        return model.predict_ucb(offered, alpha=0.5).argmax()


def _true_variances(problem):
    """Of a weight: in the tasks' mean, and in a task's departure from that mean."""
    return np.mean(problem.theta.mean(axis=0) ** 2), problem.theta.var(axis=0).mean()


class Hierarchical:
    """Hierarchical Thompson sampling, told the true variances.

    `scale` multiplies all standard deviations, which changes only how much it explores.
    """

    def __init__(self, problem, seed, scale=1.0):
        from hierarchical_thompson import HierarchicalThompson

        variances = scale**2 * np.outer(_true_variances(problem), np.ones(problem.dimension))
        noise = (scale * problem.noise_std) ** 2
        self.model = HierarchicalThompson(problem.n_tasks, *variances, noise, seed)

    def choose(self, tasks, features):
        actions = self.model.draw(tasks, features).argmax(axis=1)
        self.played = tasks, features[np.arange(len(tasks)), actions]
        return actions

    def observe(self, rewards):
        self.model.learn(*self.played, rewards)


class Hybrid:
    """bayesianbandits' hybrid bandit: one sparse regression on shared weights and each task's own.

    It is told the true variances, and plays greedily, as `BayesianBandits` does.
    """

    def __init__(self, problem, seed):
        import sklearn
        from bayesianbandits import NormalRegressor

        sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
        self.model = NormalRegressor(1.0, problem.noise_std**-2, sparse=True, random_state=seed)
        self.spreads = np.sqrt(_true_variances(problem))
        self.weights = np.zeros((1 + problem.n_tasks, problem.dimension))

    def choose(self, tasks, features):
        thetas = self.spreads[0] * self.weights[0] + self.spreads[1] * self.weights[1 + tasks]
        actions = (features @ thetas[:, :, None])[:, :, 0].argmax(axis=1)
        self.played = tasks, features[np.arange(len(tasks)), actions]
        return actions

    def observe(self, rewards):
        from named_peers import in_blocks

        (tasks, played), count = self.played, len(self.weights)
        shared = in_blocks(0 * tasks, count, self.spreads[0] * played)
        design = shared + in_blocks(1 + tasks, count, self.spreads[1] * played)
        self.weights = self.model.partial_fit(design.tocsc(), rewards).coef_.reshape(count, -1)


BANDITS = {
    "kinlearn": Kinlearn,
    "kinlearn, one request at a time": KinlearnByRequest,
    "Vowpal Wabbit": VowpalWabbit,
    "MABWiser": MABWiser,
    "bayesianbandits": BayesianBandits,
    "contextualbandits": ContextualBandits,
    "bayesianbandits, hybrid": Hybrid,
    "hierarchical Thompson sampling": Hierarchical,
}


def _play(agent, env, episodes):
    for _ in range(episodes):
        state, _ = env.reset()
        policy, states, actions, rewards = agent.plan(0, state), [state], [], []
        for step in range(env.horizon):
            action = policy.act(step, 0, state)
            state, reward, _, _, _ = env.step(action)
            states.append(state)
            actions.append(action)
            rewards.append(reward)
        agent.learn(0, states, actions, rewards)


def kinlearn_lsvi(env, episodes):
    import kinlearn as kl

    _play(kl.LSVIUCB(env.features, env.horizon, seed=0), env, episodes)


def kinlearn_matrix_rl(env, episodes, told_rewards=True):
    import kinlearn as kl

    rewards = env.rewards if told_rewards else None
    _play(kl.UCMatrixRL(env.features, rewards, env.horizon), env, episodes)


def _fit(kind, env, episodes, **options):
    """An rlberry agent in `env` itself, with its logging off."""
    import rlberry
    from rlberry.spaces import Discrete

    rlberry.logger.setLevel(logging.ERROR)
    env.observation_space, env.action_space = map(Discrete, env.rewards.shape)
    agent = kind(env, horizon=env.horizon, gamma=1.0, copy_env=False, **options)
    agent.set_writer(None)
    agent.fit(episodes)


def rlberry_lsvi(env, episodes):
    from rlberry_scool.agents.linear import LSVIUCBAgent

    table = SimpleNamespace(shape=env.features.shape[2:], map=lambda s, a: env.features[s, a])
    _fit(LSVIUCBAgent, env, episodes, feature_map_fn=lambda _: table, bonus_scale_factor=0.1)


def rlberry_ucbvi(env, episodes, **options):
    from rlberry_scool.agents import UCBVIAgent

    _fit(UCBVIAgent, env, episodes, bonus_scale_factor=0.001, **options)


MDP_LEARNERS = {
    "kinlearn LSVI-UCB": kinlearn_lsvi,
    "rlberry LSVI-UCB": rlberry_lsvi,
    "kinlearn UC-MatrixRL": kinlearn_matrix_rl,
    "kinlearn UC-MatrixRL, rewards unknown": partial(kinlearn_matrix_rl, told_rewards=False),
    "rlberry UCBVI": rlberry_ucbvi,
    # Another algorithm: it backs up only the states that it visits.
    "rlberry UCBVI-RTDP": partial(rlberry_ucbvi, real_time_dp=True),
}
