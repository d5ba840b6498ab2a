"""Which action to take, whether sharing would help, and what it would have earned."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from kinlearn.features.recipe import batches, counted
from kinlearn.inputs import Floats, InputError, number, random_stream
from kinlearn.offline.doubts import doubts_about
from kinlearn.offline.evaluation import propensities
from kinlearn.offline.evaluation.action_effects import Effects, ranking
from kinlearn.offline.evaluation.adjusting import covariates, setting_effects
from kinlearn.offline.evaluation.contenders import Contender, Predictor, contenders
from kinlearn.offline.evaluation.estimators import Estimate
from kinlearn.offline.evaluation.held_out import split
from kinlearn.offline.evaluation.policies import (
    BEST_SINGLE,
    PolicyValue,
    Replay,
    logged_value,
    replay,
    target_value,
)
from kinlearn.offline.evaluation.predictions import Calibration, explained_variance, judge_rates
from kinlearn.offline.evaluation.result import Evaluation
from kinlearn.offline.evaluation.sample import MAX_CELLS, LoadedLog, Sample
from kinlearn.offline.logs.log import Log, as_log
from kinlearn.offline.logs.reading import Purpose, open_reader
from kinlearn.tables import TableLike


def evaluate(
    log: Log | TableLike,
    *,
    target: str | None = None,
    holdout: float = 0.3,
    seed: int = 0,
    decider: bool = False,
    new_tasks: bool = False,
    estimate_propensities: bool = False,
    baseline: str | int | None = None,
) -> Evaluation:
    """Fit alone, pooled and shared on part of a log, and judge them on the rest.

    What is held out is a random part of each task's rows. If the `Log` names a `cluster` it is
    whole clusters, and if it names a `time` it is the latest.

    Args:
        log: A `Log`, or one table with the default column names.
        target: A column with the probability that a policy of yours gives the logged action.
        holdout: The share to hold out.
        seed: Decides which rows those are.
        decider: Judge a `Decider` as the shared model, and not a `Bandit`. A Decider's own log
            is always judged so.
        new_tasks: Hold out whole tasks, to judge how a task fares before it has any rows.
        estimate_propensities: Estimate them from the task and context, if the log has none. That
            assumes that nothing else which bears on the reward swayed the logged choice.
        baseline: The action that effects are measured against, as in `effects`.
    """
    holdout, random = number("holdout", holdout, 0.01, 0.99), random_stream(seed, "hold-out")
    log = as_log(log)
    purpose = Purpose(
        judging=True, by_name=decider, target=target, estimating=estimate_propensities
    )
    loaded = LoadedLog(log, open_reader(log, purpose))
    doubts = doubts_about(loaded.rows, loaded.reader)
    notes, rows, effects = doubts.warnings + loaded.notes, loaded.rows, None
    if rows.action_codes is not None:
        effects = Effects(loaded, baseline, doubts.columns)
        notes += effects.notes
    elif baseline is not None:
        raise InputError("`baseline=` needs actions with names; name their column with `action=`")
    if estimate_propensities and rows.propensities is None:
        columns = covariates(loaded, rows, doubts.columns)
        rows = replace(
            rows, propensities=propensities.estimated_propensities(loaded, columns, random)
        )
        notes.append(propensities.ASSUMPTION)
    training, held, how = split(rows, holdout, new_tasks, random)
    model = (
        "a Decider" if loaded.reader.by_name else f"a Bandit of {counted(loaded.size, 'feature')}"
    )
    notes.append(
        f"Fitted on {counted(training.counts.sum(), 'row')} and held out {held.counts.sum():,.0f} "
        f"({how}), of {counted(len(loaded.task_names), 'task')}. The shared model is {model}."
    )
    trial = _Trial(loaded, training, held, contenders(loaded, seed), notes)
    explained, shared_over, log_loss, calibration = trial.predictions()
    is_like_the_rest = not new_tasks and rows.times is None
    policies, earns_over = trial.earnings(doubts.columns, is_like_the_rest)
    return Evaluation(
        *(len(loaded.task_names), explained, shared_over, policies, notes),
        *(earns_over, effects, log_loss, calibration, " ".join(loaded.reader.notes)),
    )


@dataclass
class _Trial:
    """The contenders, fitted on some rows and judged on others. It adds to the `notes`."""

    log: LoadedLog
    training: Sample
    held: Sample
    contenders: dict[str, Contender]
    notes: list[str]

    def __post_init__(self) -> None:
        self.models = {name: fit(self.log, self.training) for name, fit in self.contenders.items()}

    def predictions(
        self,
    ) -> tuple[dict[str, Estimate], dict[str, Estimate], dict[str, Estimate], list[Calibration]]:
        held = self.held
        predictions = {name: self._predicted(model) for name, model in self.models.items()}
        rewards = held.rewards - setting_effects(self.log, held)
        explained, shared_over = explained_variance(
            held, rewards, predictions, self.training.task_codes
        )
        if not explained:
            self.notes.append("Too few held-out rewards differ within a task to judge the models.")
        first = held.in_first_slot
        if not self.log.rows.is_binary or not first.any():
            return explained, shared_over, {}, []
        predictions = {name: values[first] for name, values in predictions.items()}
        return explained, shared_over, *judge_rates(self.training, held.take(first), predictions)

    def earnings(
        self, doubted: Collection[str], on_all_rows: bool
    ) -> tuple[dict[str, PolicyValue], dict[str, Estimate]]:
        """Each policy's value, and the shared model's lead over each rival.

        Policies that are not fitted can be valued `on_all_rows`, where those are like the held.
        """
        log = self.log
        training, held = (rows.take(rows.in_first_slot) for rows in (self.training, self.held))
        if not len(held):
            self.notes.append("No policy is valued, as no held-out row is in the first slot.")
            return {}, {}
        if held.propensities is None:
            self.notes.append(
                "No policy is valued, as the log has no propensities. Name their column with "
                "`propensity=`, or give `estimate_propensities=True` if the choice of action "
                "depended on nothing but the task and the context."
            )
            return {}, {}
        if held.slots is not None:
            self.notes.append("Policies are valued by what they put in the first slot.")
        on_all_rows = on_all_rows and len(training) > 0
        rows = Sample.joined([training, held]) if on_all_rows else held
        policies = {"logged": logged_value(rows)}
        if rows.targets is not None:
            policies["target"] = target_value(log, rows)
        if not 0 < log.width * len(rows) <= MAX_CELLS:
            self.notes.append(_NO_MENUS if not log.width else _TOO_MANY_MENUS)
            return policies, {}
        models = dict(self.models)
        if held.action_codes is not None:
            scores = ranking(log, self.training, doubted)
            models = {BEST_SINGLE: lambda _, menu: scores[menu.actions], **models}
            best = log.action_names[scores.argmax()]
            self.notes.append(f"In the rows that were fitted on, the best single action is {best}.")
        played = uniform = replay(log, held, models["shared"], models)
        if on_all_rows:
            judge = self.contenders["pooled"](log, self.held)
            uniform = Replay.joined([replay(log, training, judge, {}), played], "uniform")
        policies["uniform"] = uniform.value("uniform")
        policies |= {name: played.value(name) for name in models}
        return policies, {name: played.lead("shared", name) for name in models if name != "shared"}

    def _predicted(self, model: Predictor) -> Floats:
        parts = map(self.held.take, batches(len(self.held), self.log.reader.row_size))
        return np.concatenate([model(part, self.log.logged(part))[:, 0] for part in parts])


_NO_MENUS = (
    "The models' policies are not valued, as the log has features for the action taken only. Give "
    "every action's features with `actions=`."
)
_TOO_MANY_MENUS = (
    f"The models' policies are not valued, as rows times actions on offer pass {MAX_CELLS:,}. "
    "Name the column of each row's offer with `offered=`."
)
