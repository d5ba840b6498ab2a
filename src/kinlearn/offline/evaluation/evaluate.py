"""Would sharing help, and what would it have earned? Judged on rows held out from the fit."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass

import numpy as np

from kinlearn.bandits import Bandit
from kinlearn.features.recipe import counted
from kinlearn.inputs import Bools, Floats, InputError, Ints, TaskIndex, number, random_stream, whole
from kinlearn.intervals import around
from kinlearn.offline.evaluation.baselines import LinearModel, tuned_ridge
from kinlearn.offline.evaluation.estimators import Estimate
from kinlearn.offline.evaluation.held_out import hold_out, load_rows
from kinlearn.offline.evaluation.policies import PolicyValue, policy_values
from kinlearn.offline.logs.log import Log, as_log
from kinlearn.offline.logs.reading import open_reader
from kinlearn.storage.atomic import FilePath
from kinlearn.tables import TableLike, write_csv

MIN_JUDGED_ROWS = 10

# In a large log any lead is certain. It counts from this share of what the shared model explains.
MIN_LEAD = 0.03


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found. `str` of it is the answer in words.

    Attributes:
        task_count: How many tasks the log has.
        explained: For "alone", "pooled" and "shared", the share of the variance of held-out
            rewards within tasks that the model explains. At 0 it is no better than a constant.
        shared_over: For "alone" and "pooled", how much more "shared" explains, on the same rows.
        policies: The value of each policy that the log can judge.
        notes: What was read, and what could not be judged.
    """

    task_count: int
    explained: dict[str, Estimate]
    shared_over: dict[str, Estimate]
    policies: dict[str, PolicyValue]
    notes: list[str]

    def __str__(self) -> str:
        return " ".join(filter(None, [self._verdict(), self._earnings()]))

    def write_summary(self, path: FilePath) -> None:
        """Write every estimate as a row of CSV."""
        header = ["learner", "measure", "value", "low", "high", "effective_size", "warning"]
        write_csv(path, header, ((*key, *astuple(value)) for key, value in self._estimates()))

    def _estimates(self) -> Iterator[tuple[tuple[str, str], Estimate]]:
        for name, estimate in self.explained.items():
            yield (name, "explained"), estimate
        for name, estimate in self.shared_over.items():
            yield ("shared", f"explained_over_{name}"), estimate
        for name, policy in self.policies.items():
            for measure, value in vars(policy).items():
                if isinstance(value, Estimate):
                    yield (name, measure), value

    def _verdict(self) -> str:
        if self.task_count == 1:
            return "This log has one task, so there is nothing to share."
        if not self.explained:
            return "This log cannot tell whether sharing would help."
        if all(estimate.low <= 0 for estimate in self.explained.values()):
            return (
                "This log cannot tell whether sharing would help: no model predicts held-out "
                "rewards clearly better than a constant for each task."
            )
        alone, pooled = self.shared_over["alone"], self.shared_over["pooled"]
        least = MIN_LEAD * self.explained["shared"].value
        if alone.high < 0:
            answer = "Sharing does not help here: each task does better alone."
        elif alone.low <= 0:
            answer = "Sharing shows no clear gain here over learning each task alone."
        elif alone.value < least:
            answer = "Sharing adds little here: each task does almost as well alone."
        elif pooled.low > 0 and pooled.value >= least:
            answer = "Sharing helps here: it beats both learning alone and pooling."
        else:
            rival = "does better still" if pooled.high < 0 else "does about as well"
            answer = f"Sharing helps here, and one pooled model for all tasks {rival}."
        shares = ", ".join(f"{name} {share.value:.1%}" for name, share in self.explained.items())
        return f"{answer} Held-out variance explained within tasks: {shares}."

    def _earnings(self) -> str:
        shared = self.policies.get("shared")
        if shared is None or shared.gain is None or shared.doubly_robust is None:
            return ""
        if shared.warning:
            return f"What the shared model would have earned is in doubt ({shared.warning})."
        return (
            f"The shared model's best actions would have earned {shared.doubly_robust} a decision, "
            f"a change of {shared.gain:+} from the logged policy."
        )


def evaluate(
    log: Log | TableLike, *, target: str | None = None, holdout: float = 0.3, seed: int = 0
) -> Evaluation:
    """Fit alone, pooled and shared on part of each task's rows, and judge them on the rest.

    Args:
        log: A `Log`, or one table with the default column names.
        target: A column with the probability that a policy of yours gives the logged action.
        holdout: The share of each task's rows to hold out, drawn at random.
        seed: Decides which rows those are.
    """
    holdout, seed = number("holdout", holdout, 0.01, 0.99), whole("seed", seed, low=0)
    log = as_log(log)
    reader = open_reader(log, for_evaluation=True, target=target)
    rows, notes = load_rows(log, reader)
    tasks, features = TaskIndex().add(rows.tasks.tolist()), reader.features(rows)
    held, task_count = (
        hold_out(tasks, holdout, random_stream(seed, "hold-out")),
        int(tasks.max()) + 1,
    )
    if held.all() or not held.any():
        raise InputError(f"the log has only {counted(len(held), 'row')}, too few to hold some out")
    notes.append(
        f"Fitted on {counted(int((~held).sum()), 'row')} and held out {held.sum():,}, "
        f"of {counted(task_count, 'task')} with {counted(features.shape[1], 'feature')}."
    )
    training = tasks[~held], features[~held], rows.rewards[~held]
    models = {
        "alone": tuned_ridge(*training, task_count, pooled=False),
        "pooled": tuned_ridge(*training, task_count, pooled=True),
        "shared": _shared_model(*training, task_count, seed),
    }
    explained, shared_over = _explained(tasks, features, rows.rewards, held, models)
    if not explained:
        notes.append("Too few held-out rewards differ within a task to judge the models.")
    if rows.propensities is None:
        notes.append("No policy is valued, as the log has no propensities (`propensity=`).")
    elif not reader.most_offered(rows):
        notes.append(
            "The models' policies are not valued, as the log has features for the action taken "
            "only. Give every action's features with `actions=`."
        )
    policies = policy_values(rows, tasks, held, reader, models)
    return Evaluation(task_count, explained, shared_over, policies, notes)


def _shared_model(
    tasks: Ints, features: Floats, rewards: Floats, task_count: int, seed: int
) -> LinearModel:
    bandit = Bandit(seed=seed, auto_refit=False)
    bandit.learn(tasks, features, rewards)
    bandit.refit()
    coefficients = bandit.coefficients(range(task_count))
    return LinearModel(coefficients.level, coefficients.mean)


def _explained(
    tasks: Ints, features: Floats, rewards: Floats, held: Bools, models: dict[str, LinearModel]
) -> tuple[dict[str, Estimate], dict[str, Estimate]]:
    """Errors are centred within each task, since an error in its level changes no decision."""
    sizes = np.bincount(tasks, weights=held)
    judged = held & (sizes[tasks] > 1)
    tasks, features, rewards = tasks[judged], features[judged], rewards[judged]
    size = sizes[tasks]

    def squares(errors: Floats) -> Floats:
        return (errors - np.bincount(tasks, weights=errors)[tasks] / size) ** 2

    total = squares(rewards)
    if len(total) < MIN_JUDGED_ROWS or total.sum() <= 1e-24 * (rewards @ rewards):
        return {}, {}

    def share(saved: Floats) -> Estimate:
        value = float(saved.sum() / total.sum())
        # Centring leaves a task's n rows with n - 1 degrees of freedom.
        variance = np.sum(((saved - value * total) / total.sum()) ** 2 * size / (size - 1))
        return Estimate(*around(value, np.sqrt(variance)), len(total))

    left = {
        name: squares(rewards - model.predict(tasks, features[:, None, :])[:, 0])
        for name, model in models.items()
    }
    return (
        {name: share(total - errors) for name, errors in left.items()},
        {name: share(left[name] - left["shared"]) for name in ("alone", "pooled")},
    )
