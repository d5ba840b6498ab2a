"""The learner of Hong, Kveton, Zaheer and Ghavamzadeh, "Hierarchical Bayesian Bandits".

The tasks' mean is mu ~ N(0, Q), each task has theta ~ N(mu, S), and a reward is x'theta plus
Gaussian noise. Q, S and the noise are known, and here Q and S are diagonal.

With theta integrated out, a task's rewards are y ~ N(X mu, X S X' + noise I). If L L' is that
covariance, the task keeps W = L^-1 X and z = L^-1 y, which grow by one row for each reward. Then:

    mu has precision Q^-1 + sum W'W, and that times its mean is sum W'z;
    theta, given mu, has mean mu + S W'(z - W mu) and covariance S - S W'W S.

So no task holds a d x d matrix, and one feature for each action of a real table is affordable.
"""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular


class HierarchicalThompson:
    """For tasks numbered from 0. The variances are the diagonals of Q and S, and the noise's."""

    def __init__(self, tasks, mean_variances, task_variances, noise_variance, seed):
        self.task_variances, self.noise_variance = task_variances, noise_variance
        self.precision, self.moment = np.diag(1 / mean_variances), np.zeros(len(mean_variances))
        self.counts = np.zeros(tasks, int)
        self.rows, self.rewards = np.zeros((tasks, 1, len(self.moment))), np.zeros((tasks, 1))
        self.rng = np.random.default_rng(seed)

    def learn(self, tasks, features, rewards):
        """One row, of the (n, d) `features`, for each of n different tasks."""
        if self.counts[tasks].max() == self.rewards.shape[1]:
            self.rows = np.concatenate([self.rows, np.zeros_like(self.rows)], axis=1)
            self.rewards = np.concatenate([self.rewards, np.zeros_like(self.rewards)], axis=1)
        past_rows, past_rewards = self._past(tasks)
        scaled = features * self.task_variances
        overlap = (past_rows @ scaled[:, :, None])[:, :, 0]
        variance = self.noise_variance + np.vecdot(scaled, features) - np.vecdot(overlap, overlap)
        rows = (features - (overlap[:, None] @ past_rows)[:, 0]) / np.sqrt(variance)[:, None]
        rewards = (rewards - np.vecdot(overlap, past_rewards)) / np.sqrt(variance)
        places = tasks, self.counts[tasks]
        self.rows[places], self.rewards[places] = rows, rewards
        self.counts[tasks] += 1
        self.precision += rows.T @ rows
        self.moment += rows.T @ rewards

    def draw(self, tasks, features):
        """The rewards of (n, K, d) candidates, under one draw of mu and then of each theta."""
        root = cholesky(self.precision)
        mean = cho_solve((root, False), self.moment)
        mean += solve_triangular(root, self.rng.normal(size=len(mean)))
        past_rows, past_rewards = self._past(tasks)
        scaled = features * self.task_variances
        overlap = scaled @ past_rows.mT
        expected = (
            features @ mean + (overlap @ (past_rewards - past_rows @ mean)[..., None])[..., 0]
        )
        covariance = scaled @ features.mT - overlap @ overlap.mT
        # Candidates may be linearly dependent, which leaves the covariance singular.
        covariance += 1e-9 * self.noise_variance * np.eye(features.shape[1])
        noise = self.rng.normal(size=(*expected.shape, 1))
        return expected + (np.linalg.cholesky(covariance) @ noise)[..., 0]

    def _past(self, tasks):
        length = self.counts[tasks].max()
        return self.rows[tasks, :length], self.rewards[tasks, :length]
