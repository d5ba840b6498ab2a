"""Other libraries and algorithms behind `Decider`'s calls, for names that count from 0.

Each is told more than `Decider` is: how many names there are, and the rewards' mean and spread.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from hierarchical_thompson import HierarchicalThompson
from scipy import sparse

import kinlearn as kl


class Told(NamedTuple):
    tasks: int
    actions: int
    mean: float
    spread: float  # of the rewards within a task
    binary: bool


CLICKS = {
    "offers": Told(tasks=30, actions=50, mean=0.035, spread=0.18, binary=True),
    "visitors": Told(tasks=6000, actions=6, mean=0.1, spread=0.3, binary=True),
}


class _Peer:
    """Keeps attributes as matrices whose rows have a length of about 1."""

    def __init__(self, told, seed):
        self.told, self.rng = told, np.random.default_rng(seed)
        self.of_tasks, self.of_actions = np.zeros((told.tasks, 0)), np.zeros((told.actions, 0))

    def describe_tasks(self, table):
        self.of_tasks = _matrix(table, "task", self.told.tasks)

    def describe_actions(self, table):
        self.of_actions = _matrix(table, "action", self.told.actions)

    def choose(self, tasks, actions, context=None):
        actions = np.broadcast_to(actions, (len(tasks), actions.shape[-1]))
        self.open = tasks, actions[np.arange(len(tasks)), self.pick(tasks, actions)]
        return kl.Decision(self.open[1], None, None, exact=False)

    def observe(self, ids, rewards):
        self.learn({"task": self.open[0], "action": self.open[1], "reward": rewards})

    def standard(self, rewards):
        return (rewards - self.told.mean) / self.told.spread


def _matrix(table, key, size):
    columns = [
        values if values.dtype.kind == "f" else values[:, None] == np.unique(values)
        for name, values in table.items()
        if name != key
    ]
    matrix = np.zeros((max(size, table[key].max() + 1), np.column_stack(columns).shape[1]))
    matrix[table[key]] = np.column_stack(columns)
    return matrix[:size] / np.sqrt(np.mean(np.sum(matrix[:size] ** 2, axis=1)))


class VowpalWabbit(_Peer):
    """SquareCB. The namespaces are t and a for the names, and s and f for their attributes.

    Each name's example is parsed once and kept, which is several times as fast as `ParsingWabbit`.
    """

    def __init__(self, told, seed, model, rate, gamma):
        from vowpalwabbit import Workspace

        super().__init__(told, seed)
        options = f"--cb_explore_adf --squarecb --gamma_scale {gamma} -l {rate} -b 20 {model}"
        self.model, self.kept = Workspace(f"{options} --quiet --random_seed {seed}"), {}

    def line(self, name, is_task):
        start, attributes = (
            (f"shared |t task{name} |s", self.of_tasks[name])
            if is_task
            else (f"|a action{name} |f", self.of_actions[name])
        )
        return start + "".join(f" x{k}:{attributes[k]:.4g}" for k in np.flatnonzero(attributes))

    def example(self, name, is_task, label=""):
        if (key := (name, is_task, label)) not in self.kept:
            self.kept[key] = self.model.example(label + self.line(name, is_task))
        return self.kept[key]

    def chances(self, task, actions):
        examples = [self.example(task, True), *[self.example(name, False) for name in actions]]
        return self.model.predict(examples)

    def pick(self, tasks, actions):
        chances = np.array(list(map(self.chances, tasks.tolist(), actions.tolist()))).cumsum(axis=1)
        return (chances > self.rng.random((len(tasks), 1)) * chances[:, -1:]).argmax(axis=1)

    def learn(self, log):
        costs = -self.standard(log["reward"])
        for row in zip(log["task"].tolist(), log["action"].tolist(), costs.tolist(), strict=True):
            self.update(*row)

    def update(self, task, action, cost):
        """SquareCB regresses on the played action alone, and ignores its propensity."""
        label = f"0:{cost}:1 "
        self.model.learn([self.example(task, True), self.example(action, False, label)])
        if not self.told.binary:  # this cost will not come again
            del self.kept[action, False, label]


class ParsingWabbit(VowpalWabbit):
    """The same learner as its tutorials call it, with each request given as text."""

    def line(self, name, is_task):
        if (name, is_task) not in self.kept:
            self.kept[name, is_task] = super().line(name, is_task)
        return self.kept[name, is_task]

    def chances(self, task, actions):
        return self.model.predict([self.line(task, True), *[self.line(a, False) for a in actions]])

    def update(self, task, action, cost):
        self.model.learn([self.line(task, True), f"0:{cost}:1 {self.line(action, False)}"])


class Hybrid(_Peer):
    """bayesianbandits' hybrid bandit: one sparse Bayesian regression with shared and own weights.

    Args:
        shared: The prior's standard deviation for an action's effect, and for its attributes'.
        crossed: That for task attributes by action, and for action attributes by task.
        own: That for a task's own liking of an action. 0 leaves those weights out.
        explore: The share of the posterior's spread that Thompson sampling uses. 0 is greedy.
        logistic: Use the library's logistic model, in place of its Gaussian one.
    """

    DRAWS = 8  # the requests of a batch spread over these, where its agent would make one draw

    def __init__(self, told, seed, shared, crossed, explore, own=0, logistic=False):
        import sklearn
        from bayesianbandits import BayesianGLM, LaplaceApproximator, NormalRegressor

        super().__init__(told, seed)
        sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
        self.shared, self.crossed, self.own = shared, crossed, own
        self.explore, self.logistic = explore, logistic
        options = {"alpha": 1.0, "sparse": True, "random_state": seed}
        self.model = NormalRegressor(beta=1.0, **options)
        if logistic:  # its default of five steps does not converge on a day of rare clicks
            self.model = BayesianGLM(
                approximator=LaplaceApproximator(n_iter=20, tol=1e-2), **options
            )

    def design(self, tasks, actions):
        """A column's scale is its weight's prior standard deviation."""
        told, ones = self.told, np.ones((len(tasks), 1))
        of_tasks, of_actions = self.of_tasks[tasks], self.of_actions[actions]
        blocks = [
            sparse.csr_array(np.hstack([3 * ones, of_tasks, self.shared * of_actions])),
            in_blocks(tasks, told.tasks, np.hstack([ones, self.crossed * of_actions])),
            in_blocks(
                actions, told.actions, np.hstack([self.shared * ones, self.crossed * of_tasks])
            ),
        ]
        if self.own:
            pairs = tasks * told.actions + actions
            blocks.append(in_blocks(pairs, told.tasks * told.actions, self.own * ones))
        return sparse.hstack(blocks, format="csc")

    def pick(self, tasks, actions):
        pairs, places = np.unique(tasks[:, None] * self.told.actions + actions, return_inverse=True)
        design = self.design(*np.divmod(pairs, self.told.actions))
        scores = self.model.predict(design)[places]
        if self.explore:
            draws = self.model.sample(design, self.DRAWS)
            drawn = draws[self.rng.integers(self.DRAWS, size=(len(tasks), 1)), places]
            scores += self.explore * (drawn - scores)
        return (scores + 1e-9 * self.rng.random(scores.shape)).argmax(axis=1)

    def learn(self, log):
        rewards = log["reward"] if self.logistic else self.standard(log["reward"])
        self.model.partial_fit(self.design(log["task"], log["action"]), rewards)


def in_blocks(owners, count, values):
    """Each row of `values` in its owner's block of columns, of which there are `count`."""
    size, width = values.shape
    columns = (owners[:, None] * width + np.arange(width)).ravel()
    parts = values.flatten(), columns.astype(np.int32), width * np.arange(size + 1, dtype=np.int32)
    matrix = sparse.csr_array(parts, shape=(size, count * width))
    matrix.eliminate_zeros()
    return matrix


class Hierarchical(_Peer):
    """Hierarchical Thompson sampling on a level, the action's attributes and its name.

    Args:
        shared: The standard deviation of the mean's weights, over that of the noise.
        own: The same for a task's departure from the mean in the attributes' weights.
        scale: Multiplies all standard deviations, which changes only how much it explores.
    """

    def __init__(self, told, seed, shared, own, scale):
        super().__init__(told, seed)
        self.settings, self.seed = (shared, own, scale), seed
        self._start()

    def describe_actions(self, table):
        super().describe_actions(table)
        self._start()

    def _start(self):
        (shared, own, scale), (actions, width) = self.settings, self.of_actions.shape
        self.features = np.column_stack([np.ones(actions), self.of_actions, np.eye(actions)])
        # No task plays an action twice, so its own weight on a name is one with the noise.
        spreads = np.repeat([[3, shared, shared], [1, own, 0]], [1, width, actions], axis=1)
        self.model = HierarchicalThompson(
            self.told.tasks, *(scale * spreads) ** 2, scale**2, self.seed
        )

    def pick(self, tasks, actions):
        return self.model.draw(tasks, self.features[actions]).argmax(axis=1)

    def learn(self, log):
        left, rewards = np.arange(len(log["task"])), self.standard(log["reward"])
        while len(left):
            tasks, first = np.unique(log["task"][left], return_index=True)
            self.model.learn(tasks, self.features[log["action"][left[first]]], rewards[left[first]])
            left = np.delete(left, first)


class DeciderByRequest:
    """`Decider`, with a call for each request and for each reward."""

    def __init__(self, seed):
        self.decider = kl.Decider(seed=seed)
        self.describe_tasks = self.decider.describe_tasks

    def choose(self, tasks, actions, context=None):
        names = actions.tolist()
        made = [self.decider.choose(task, names) for task in tasks.tolist()]
        ids = [decision.id for decision in made]
        return kl.Decision(np.array([decision.action for decision in made]), None, ids, exact=True)

    def observe(self, ids, rewards):
        for decision, reward in zip(ids, rewards.tolist(), strict=True):
            self.decider.observe(decision, reward)


_ON_OFFERS = {"model": "-q sa --power_t 0", "rate": 0.015, "gamma": 3}  # as rivals.py tunes it
OFFERS_LEARNERS = {
    "Decider, in batches": lambda seed: kl.Decider(seed=seed),
    "Decider, one request at a time": DeciderByRequest,
    "Vowpal Wabbit, given text": partial(ParsingWabbit, CLICKS["offers"], **_ON_OFFERS),
    "Vowpal Wabbit, examples kept": partial(VowpalWabbit, CLICKS["offers"], **_ON_OFFERS),
}
