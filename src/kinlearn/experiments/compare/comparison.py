"""The experiment behind `kinlearn compare` and `kinlearn demo`."""

from functools import partial
from typing import Any

import numpy as np

from kinlearn.decider import Decider
from kinlearn.envs.bandits.table import TableBandits
from kinlearn.experiments.compare.reward_tables import RewardTable
from kinlearn.experiments.engine.config import Experiment, Study
from kinlearn.experiments.engine.results import Results, Score
from kinlearn.inputs import Floats, InputError
from kinlearn.intervals import rounded
from kinlearn.sharing import LearnedPrior

# Users' scripts find the rows of summary.csv by these labels.
DECIDER, DEFAULT, MTLR = "Decider", "kinlearn default", "MTLR-OFUL"
MEANS, POOLED, ALONE, UNIFORM = "pooled means, tuned", "pooled, tuned", "alone, tuned", "uniform"
_PICTURE_TASKS, _PICTURE_ACTIONS = 150, 250
_ATTRIBUTES_SHOWN = 8


def comparison(
    table: RewardTable,
    *,
    title: str,
    about: str = "",
    rounds: int | None = None,
    offered: int | None = None,
    seeds: int = 5,
    brief: bool = False,
    bandit: str = DEFAULT,
) -> Experiment:
    """`Decider` and `Bandit` beside MTLR-OFUL, tuned pooled and lone learners, and uniform play.

    `brief` keeps only the part of the tuning grids that is best on the demo's table, and `bandit`
    is the label of `Bandit`. On a table without features, only the learners of names play.
    """
    n_tasks, n_actions = table.rewards.shape
    known = int(np.median((~np.isnan(table.rewards)).sum(axis=1)))
    features = _in_ranges(table.features)
    given: dict[str, Any] = {"rewards": table.rewards, "features": features}
    given |= {name: getattr(table, name) for name in ("task_attributes", "action_attributes")}
    # Made here so that a bad size is one error, and not a failure of every run.
    problem = TableBandits(
        **given,
        rounds=min(30, (known + 1) // 2) if rounds is None else rounds,
        offered=min(20, max(5, known // 10)) if offered is None else offered,
    )
    if not np.any(np.nanmax(table.rewards, axis=1) > np.nanmin(table.rewards, axis=1)):
        raise InputError("no task's reward differs between actions, so there is nothing to learn")
    means = {"use": "PooledMeans", "tune": {"optimism": [0, 0.5, 1], "shrinkage": [2, 6]}}
    learners: dict[str, Any] = {DECIDER: "Decider", MEANS: means}
    cast = (
        "Decider sees the names of tasks and actions, and their attributes where there are any. "
        "Pooled means keeps one average for each action."
    )
    if problem.dimension:
        rank = min(3, n_tasks, problem.dimension)
        learners |= {bandit: "Bandit", MTLR: {"use": "MTLROFUL", "rank": rank}}
        learners |= tuned_baselines(table.rewards, features, brief=brief)
        label = "" if bandit == "Bandit" else f' (shown as "{bandit}")'
        cast += (
            f" The others see each action as {problem.dimension} features: Bandit{label} and "
            'MTLR-OFUL learn what the tasks share, "pooled" is one LinUCB for all tasks, and '
            '"alone" is one for each.'
        )
    study = Study(
        name="regret",
        title="Regret",
        description=(
            f"{about} The table has {n_tasks:,} tasks and {n_actions:,} actions. All tasks start "
            f"cold together. In each of {problem.rounds} rounds a task is offered "
            f"{problem.offered} actions that it has not played, and sees the reward of the one it "
            f"picks. Regret is the reward lost against the best on offer. {cast} The learners "
            "marked as tuned get their best settings in hindsight, and the rest use their defaults."
        ).strip(),
        problem={
            "use": TableBandits,
            **given,
            "rounds": problem.rounds,
            "offered": problem.offered,
        },
        learners=learners | {UNIFORM: "Uniform"},
        baseline=UNIFORM,
        seeds=seeds,
        measures=[_inferred, {"use": _shared, "feature_names": table.feature_names}],
    )
    return Experiment(title=title, studies=[study], answer=partial(_answer, bandit=bandit))


def tuned_baselines(rewards: Floats, features: Floats, *, brief: bool = False) -> dict[str, Any]:
    """LinUCB pooled and alone, each with a level for each task, on grids in the table's units."""
    spread = float(np.sqrt(np.nanmean(_centred(rewards) ** 2)))
    unit = float(features.var(axis=0).sum()) or 1.0
    ridges = [float(f"{unit * factor:.2g}") for factor in (0.003, 0.03, 0.3, 3, 30, 300)]
    widths = [0, 0.5] if brief else [0, 0.5, 1.5]
    fixed = {"noise_std": spread, "level": True}
    return {
        POOLED: {
            "use": "Bandit",
            "sharing": {"use": "Pooled", **fixed},
            "exploration": "UCB",
            "tune": {"sharing.ridge": ridges[2:5], "exploration.width": widths},
        },
        ALONE: {
            "use": "LinUCB",
            **fixed,
            "tune": {"ridge": ridges[:3] if brief else ridges, "width": widths},
        },
    }


def _in_ranges(features: Floats) -> Floats:
    """Each column over its range, so that one ridge suits them all and weights are comparable."""
    ranges = np.ptp(features, axis=0)
    ranges = np.where(ranges > 0, ranges, np.abs(features[0]))
    return np.asarray(features / np.where(ranges > 0, ranges, 1.0))


def _centred(rewards: Floats) -> Floats:
    return np.asarray(rewards - np.nanmean(rewards, axis=1, keepdims=True))


def _inferred(problem: TableBandits, learner: Any) -> dict[str, Any]:
    """A sample of the table as it is and as `Decider` infers it, and the attributes it used."""
    if not isinstance(learner, Decider):
        return {}
    every_action = np.arange(len(problem.features))
    tasks = np.arange(0, problem.n_tasks, -(-problem.n_tasks // _PICTURE_TASKS))
    actions = every_action[:: -(-len(every_action) // _PICTURE_ACTIONS)]
    cells = np.ix_(tasks, actions)
    truth = _centred(problem.table)[cells]
    inferred = _centred(learner.predict(tasks, every_action))[:, actions]
    scale = np.nanmax(np.abs(truth), initial=0.0) or 1.0
    found = learner.by_attribute()
    attributes = [
        [of, name if level is None else f"{name} = {level}", rounded(effect), rounded(variation)]
        for of, name, level, effect, variation in zip(
            found.of, found.attribute, found.level, found.effect, found.variation, strict=True
        )
    ]
    return {
        "table_learner": DECIDER,
        "table_truth": (truth / scale).round(3),
        "table_inferred": (inferred / scale).round(3),
        "table_seen": problem.played[cells],
        "table_attributes": attributes[:_ATTRIBUTES_SHOWN],
    }


def _shared(learner: Any, feature_names: list[str]) -> dict[str, Any]:
    """What `Bandit` found the tasks to share."""
    if not isinstance(getattr(learner, "sharing", None), LearnedPrior):
        return {}
    shared = learner.shared()
    patterns = (shared.basis * shared.strengths).T / shared.feature_scale
    return {
        "shared_text": f"Bandit describes the tasks by the features. {shared}",
        "shared_features": feature_names,
        "shared_weights": np.vstack([shared.mean, patterns]),
    }


def _answer(results: Results, bandit: str) -> list[str]:
    study = results.studies[0]
    decider = study.score(DECIDER)
    finding = f"Decider has {_against(decider, study.score(MEANS))} tuned pooled means"
    if bandit not in study.learners:
        return [f"{finding}."]
    default, alone, pooled = (study.score(label) for label in (bandit, ALONE, POOLED))
    return [
        f"{finding}, and {_against(decider, alone)} learning each task alone.",
        f"Bandit, which knows an action only by its features, has {_against(default, alone)} "
        f"learning each task alone, and {_against(default, pooled)} one pooled LinUCB.",
    ]


def _against(score: Score, other: Score) -> str:
    ratio = score.over(other)
    if np.isnan(ratio.value):
        return "more regret than" if score.regret.value else "no regret, like"
    if ratio.low <= 1 <= ratio.high:
        return "no clear difference in regret from"
    return f"{abs(1 - ratio.value):.0%} {'less' if ratio.value < 1 else 'more'} regret than"
