"""The multi-task bandit: any sharing rule with any exploration rule."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import replace
from html import escape

import numpy as np
from numpy.typing import ArrayLike

import kinlearn.exploration
import kinlearn.sharing
from kinlearn.bandits import arguments, costs, notebook
from kinlearn.bandits.feature_names import FeatureNames
from kinlearn.bandits.model import Model
from kinlearn.bandits.online import OnlineLearner
from kinlearn.bandits.results import Coefficients, Decision
from kinlearn.exploration import UCB, JointOptimism, UnitBall
from kinlearn.exploration.base import Exploration, draw
from kinlearn.inputs import Floats, InputError, Ints, TaskId, Tasks, number, task_ids
from kinlearn.linear.beliefs.base import Belief, Requests
from kinlearn.linear.prior import Prior, Shared
from kinlearn.sharing import LearnedPrior, LowRank
from kinlearn.sharing.base import Sharing
from kinlearn.storage.rules import decode_rule, encode_rule
from kinlearn.storage.saveable import Tree


class Bandit(OnlineLearner):
    """Linear bandits for many related tasks. Any method may be called from any thread.

    Args:
        sharing: what the tasks share. By default that is learned.
        exploration: how a belief becomes an action. By default `UCB()`.
        seed: the same seed and calls give the same decisions.
        floor: the share of play that is uniform, so that the log can be evaluated.
        forgetting: each row of a task multiplies the weight of that task's past by this.
            Rows age in the order in which they are learned, not that of their decisions.
        max_pending: how many decisions may wait for a reward; past it the oldest expire.
        auto_refit: if False, only `refit` refits what is shared.

    Attributes:
        metadata: JSON values of your own, saved with the model.
        log: a `DecisionLog` that records every decision and reward, or None. It is not saved.
    """

    def __init__(
        self,
        sharing: Sharing | None = None,
        exploration: Exploration | None = None,
        *,
        seed: int | np.random.SeedSequence | None = None,
        floor: float = 0.0,
        forgetting: float = 1.0,
        max_pending: int = 2_000_000,
        auto_refit: bool = True,
    ) -> None:
        sharing = LearnedPrior() if sharing is None else sharing
        exploration = UCB() if exploration is None else exploration
        if not isinstance(sharing, Sharing):
            raise InputError(f"sharing must be a rule such as Independent(), not {sharing!r}")
        super().__init__(seed=seed, floor=floor, max_pending=max_pending, auto_refit=auto_refit)
        self._model = Model(sharing, entropy=int(self._rng.integers(2**63)))
        self.exploration, self.forgetting = exploration, forgetting
        self._names = FeatureNames()
        self._memory = costs.MemoryGuard()
        # A random mark for each model whose rows this one holds. Copies inherit them.
        self._origins: set[int] = set()

    @property
    def sharing(self) -> Sharing:
        """The rule for what the tasks share."""
        return self._model.sharing

    @property
    def exploration(self) -> Exploration:
        """The rule by which a belief becomes an action. It may be set at any time."""
        return self._exploration

    @exploration.setter
    def exploration(self, rule: Exploration) -> None:
        if not isinstance(rule, Exploration):
            raise InputError(f"exploration must be a rule such as Thompson(), not {rule!r}")
        proved = isinstance(rule, JointOptimism) and rule.radius == "theory"
        if proved and not isinstance(self.sharing, LowRank):
            raise InputError(f'radius="theory" needs LowRank sharing, not {self.sharing}')
        with self._lock:
            self._exploration = rule

    @property
    def forgetting(self) -> float:
        """What each row multiplies the weight of its task's past by. It may be set at any time."""
        return self._keep

    @forgetting.setter
    def forgetting(self, keep: float) -> None:
        self._keep = number("forgetting", keep, high=1, above=True)

    @property
    def tasks(self) -> list[TaskId]:
        """The ids seen so far, in order of arrival."""
        with self._lock:
            return list(self._model.index.ids)

    def choose(
        self, tasks: Tasks, features: ArrayLike | UnitBall, available: ArrayLike | None = None
    ) -> Decision:
        """Pick a candidate for each of n tasks.

        Args:
            tasks: n ids, or one bare id for a `Decision` of scalars.
            features: (n, K, d), or (K, d) when all face the same candidates, or a `UnitBall`.
                The columns of a data frame go by name.
            available: which candidates may be picked, as (n, K) or (K,).
        """
        if isinstance(features, UnitBall):
            return self._choose_in_ball(tasks, features, available)
        ids, single, offered, mask = arguments.request(tasks, features, available)
        with self._lock:
            if named := type(features) is not np.ndarray:
                offered = self._names.arranged(features, offered)
            requests = Requests(self._admit_requests(ids, offered.shape[2]), offered, mask)
            if named:
                self._names.remember(features)
            chances = self._probabilities(self._model.belief, requests, self._rng)
            actions, propensities = draw(chances, self._rng.random(len(ids)))
            if self._log is not None:  # first, so that a failed write opens no decision
                coming = self._pending.next_id + np.arange(len(ids))
                shown = offered if len(offered) == len(ids) else offered[0]
                self._log.decided(
                    coming, ids, shown, mask if len(mask) else None, actions, propensities
                )
            decisions = self._pending.add(requests.rows, offered, actions=actions)
            exact = self._exploration._exact
        if single:
            return Decision(actions.item(), propensities.item(), decisions.item(), exact)
        return Decision(actions, propensities, decisions, exact)

    def _choose_in_ball(self, tasks: Tasks, ball: UnitBall, available: object) -> Decision:
        if available is not None or self.floor or self.log is not None:
            raise InputError("available, floor and log need a finite set of candidates as features")
        if self.exploration._finite_only:
            raise InputError(f"{self.exploration} needs a finite set of candidates as features")
        ids, single = task_ids(tasks)
        if not ids:
            return Decision(np.zeros((0, ball.dimension)), np.zeros(0), np.arange(0), exact=False)
        with self._lock:
            rows = self._admit_requests(ids, ball.dimension)
            vectors = self.exploration._in_ball(self._model.belief, rows, self._rng)
            decisions = self._pending.add(rows, vectors)
        if single:
            return Decision(vectors[0], np.nan, decisions.item(), exact=False)
        return Decision(vectors, np.full(len(ids), np.nan), decisions, exact=False)

    def _admit_requests(self, ids: list[TaskId], dimension: int) -> Ints:
        """The rows of these tasks, ready to be scored.

        Putting Ctrl-C off would add a tenth to a single request, so only new tasks do that.
        """
        self._check_batch(len(ids))
        model = self._model
        rows = model.index.find_known(ids)
        if rows is None or not dimension == model.dimension == self._pending.payload.shape[1]:
            with self._changing():
                self._memory.check(model, ids, dimension, len(ids))
                rows = model.admit(ids, dimension)
                self._pending.widen(dimension)
        try:
            with costs.progress("updating the beliefs of", model, len(rows) * dimension**3):
                model.belief.prepare(rows)
        except BaseException:
            model.belief.adopt(model.belief.prior)  # it may hold half-built posteriors
            raise
        return rows

    def _probabilities(
        self, belief: Belief, requests: Requests, rng: np.random.Generator
    ) -> Floats:
        if len(requests.rows) == 0:
            return np.zeros((0, requests.features.shape[1]))
        chances = self._exploration._probabilities(belief, requests, rng)
        return self._with_floor(chances, requests.available)

    def _learn_decided(self, ids: Ints, rows: Ints, payload: Floats, rewards: Floats) -> None:
        self._model.update(rows, payload, rewards, self._keep, ids)
        self._mark_origin()

    def _mark_origin(self) -> None:
        """Not at birth, since copies of an empty model have no rows in common."""
        if not self._origins:
            self._origins.add(secrets.randbits(53))

    def learn(
        self,
        tasks: Tasks,
        chosen_features: ArrayLike,
        rewards: ArrayLike,
        weights: ArrayLike | None = None,
    ) -> None:
        """Learn from history.

        Args:
            tasks: n ids.
            chosen_features: (n, d), the features of the candidates that were played.
            rewards: n numbers.
            weights: how many such rows each row stands for.
        """
        ids, features, values = arguments.history(tasks, chosen_features, rewards)
        counts = None if weights is None else arguments.row_weights(weights, len(ids), self._keep)
        if not ids:
            return
        dimension = features.shape[1]
        with self._changing():
            features = self._names.arranged(chosen_features, features, "chosen_features")
            self._memory.check(self._model, ids, dimension, len(ids))
            rows = self._model.admit(ids, dimension, "chosen_features")
            with costs.progress("adding rows to", self._model, len(rows) * dimension**2):
                if counts is None:
                    self._model.update(rows, features, values, self._keep)
                else:
                    self._model.update_weighted(ids, features, values, counts)
            self._names.remember(chosen_features)
            self._mark_origin()
        self._refit_if_due()

    def predict(self, tasks: Tasks, features: ArrayLike) -> Floats:
        """The expected reward of each candidate, (n, K). Changes nothing.

        `tasks` and `features` are as in `choose`.
        """
        return self._moments(tasks, features)[0]

    def uncertainty(self, tasks: Tasks, features: ArrayLike) -> Floats:
        """The standard deviation of each candidate's expected reward, (n, K). Changes nothing.

        `tasks` and `features` are as in `choose`.
        """
        return np.sqrt(self._moments(tasks, features)[1])

    def _moments(self, tasks: Tasks, features: ArrayLike) -> tuple[Floats, Floats]:
        ids, single, offered, _ = arguments.request(tasks, features, None)
        with self._lock:
            offered = self._names.arranged(features, offered)
            belief = self._model.reading(offered.shape[2])
            mean, variance = belief.predict(Requests(self._model.index.find(ids), offered))
        return (mean[0], variance[0]) if single else (mean, variance)

    def probabilities(
        self, tasks: Tasks, features: ArrayLike, available: ArrayLike | None = None
    ) -> Floats:
        """The chance that `choose` would play each candidate, (n, K). Changes nothing.

        `tasks`, `features` and `available` are as in `choose`.
        """
        ids, single, offered, mask = arguments.request(tasks, features, available)
        with self._lock:
            offered = self._names.arranged(features, offered)
            belief = self._model.reading(offered.shape[2])
            requests = Requests(self._model.index.find(ids), offered, mask)
            chances = self._probabilities(belief, requests, self._model.side_stream())
        return chances[0] if single else chances

    def shared(self) -> Shared:
        """What the tasks were found to share. Printed, it is one sentence."""
        with self._lock:
            return self._model.shared()

    def coefficients(self, tasks: Tasks | None = None) -> Coefficients:
        """The coefficients of these `tasks`, or of all, with their uncertainty."""
        with self._lock:
            found = self._model.coefficients(self.tasks if tasks is None else task_ids(tasks)[0])
            return replace(found, feature_names=tuple(self._names.names))

    @property
    def refit_due(self) -> bool:
        """Whether the data has grown enough since the last refit to repay another."""
        return self._model.refit_due()

    def _begin_refit(self, afresh: bool) -> Callable[[], Prior] | None:
        fit = self._model.begin_refit(afresh)
        if fit is None:
            return None
        progress = costs.progress(
            "refitting", self._model, len(self._model.index) * self._model.dimension**3
        )

        def fit_and_report() -> Prior:
            with progress:
                return fit()

        return fit_and_report

    def _adopt(self, fitted: Prior) -> None:
        self._model.belief.adopt(fitted)

    def merge(self, other: Bandit) -> None:
        """Add all that `other` has learned from, as if `learn` had been given it here.

        It is refused if the same rows would count twice: if both models descend from one that had
        learned something, or one was merged into the other before, and they have a task in common.
        """
        if not isinstance(other, Bandit) or other is self:
            raise InputError(f"other must be another Bandit, not {other!r}")
        ours, theirs = (bandit.metadata.get("encoder") for bandit in (self, other))
        if ours and theirs and ours != theirs:
            raise InputError(
                "other has other columns or actions; merge with offline.fit(start=...)"
            )
        first, second = sorted((self._lock, other._lock), key=id)
        with first, second, self._changing():
            self._names.check_same_order(other._names)
            if (
                self._origins & other._origins
                and self._tasks_with_rows() & other._tasks_with_rows()
            ):
                raise InputError(
                    "other holds rows that this model has already, since both come from one model "
                    "or were merged before; learn the new rows in a new Bandit, and merge that"
                )
            self._memory.check(self._model, other.tasks, other._model.dimension, other._model.rows)
            self._model.merge(other._model)
            self._origins |= other._origins
            self._names.names = self._names.names or other._names.names
        self._refit_if_due()

    def _tasks_with_rows(self) -> set[str]:
        counts = self._model.belief.tallies[:, 0]
        return {str(task) for task, count in zip(self.tasks, counts, strict=False) if count}

    def remove(self, tasks: Tasks) -> None:
        """Drop the data and pending decisions of these `tasks`, and refit what is shared."""
        with self._lock:
            with self._changing():
                self._pending.renumber(self._model.remove(task_ids(tasks)[0]))
                self._abandon_refits()
            self.refit()

    def _snapshot(self) -> Tree:
        with self._lock:
            snapshot = super()._snapshot()
            snapshot["options"]["forgetting"] = self._keep
            rules = {"sharing": self.sharing, "exploration": self.exploration}
            snapshot |= {name: encode_rule(rule) for name, rule in rules.items()}
            snapshot |= {"feature_names": self._names.names, "origins": sorted(self._origins)}
            return snapshot | {"model": self._model.snapshot()}

    def __setstate__(self, snapshot: Tree) -> None:
        rules = (
            decode_rule(snapshot["sharing"], kinlearn.sharing),
            decode_rule(snapshot["exploration"], kinlearn.exploration),
        )
        Bandit.__init__(self, *rules, **snapshot["options"])
        self._model = Model.from_snapshot(snapshot["model"], self.sharing)
        self._restore(snapshot, len(self._model.index))
        if self._pending.payload.shape[1] not in (0, self._model.dimension):
            raise ValueError("its pending decisions and its model differ in size")
        self._names = FeatureNames([str(name) for name in snapshot["feature_names"]])
        self._origins = set(snapshot["origins"])
        if self._model.dimension and self._model.belief.tallies.any():
            self._mark_origin()

    def __repr__(self) -> str:
        return f"Bandit({self.sharing}, {self.exploration}) with {len(self._model.index)} tasks"

    def _repr_html_(self) -> str:
        with self._lock:
            title = f"<p>{escape(repr(self))} and {self._pending.open:,} pending decisions</p>"
            if not self._model.dimension:
                return title
            shown = self.coefficients(self._model.index.ids[: notebook.SHOWN_TASKS])
            return title + notebook.portrait(self.shared(), shown, self.metadata)
