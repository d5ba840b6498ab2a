"""The experiment behind `kinlearn compare` and `kinlearn demo`."""

from typing import Any

import numpy as np

from kinlearn.envs.bandits.table import TableBandits
from kinlearn.experiments.compare.reward_tables import RewardTable
from kinlearn.experiments.engine.config import Experiment, Study
from kinlearn.experiments.engine.results import Results, Score
from kinlearn.inputs import Floats, InputError
from kinlearn.sharing import LearnedPrior

DEFAULT, MTLR, POOLED, ALONE, UNIFORM = (
    "kinlearn default",
    "MTLR-OFUL",
    "pooled, tuned",
    "alone, tuned",
    "uniform",
)
_PICTURE_TASKS, _PICTURE_ACTIONS = 150, 250


def comparison(
    table: RewardTable,
    *,
    title: str,
    about: str = "",
    rounds: int | None = None,
    offered: int | None = None,
    seeds: int = 5,
    brief: bool = False,
) -> Experiment:
    """The default learner beside MTLR-OFUL, tuned lone and pooled learners, and uniform play.

    `brief` keeps only the part of the tuning grids that is best on the demo's table.
    """
    n_tasks, n_actions = table.rewards.shape
    known = int(np.median((~np.isnan(table.rewards)).sum(axis=1)))
    features = _in_ranges(table.features)
    # Made here so that a bad size is one error, and not a failure of every run.
    problem = TableBandits(
        table.rewards,
        features,
        rounds=min(30, (known + 1) // 2) if rounds is None else rounds,
        offered=min(20, max(5, known // 10)) if offered is None else offered,
    )
    sizes = {"rounds": problem.rounds, "offered": problem.offered}
    study = Study(
        name="regret",
        title="Regret",
        description=(
            f"{about} The table has {n_tasks:,} tasks, {n_actions:,} actions and "
            f"{problem.dimension} features. All tasks start cold together. In each of "
            f"{problem.rounds} rounds a task is offered {problem.offered} actions that it has not "
            "played, and sees the reward of the one it picks. Regret is the reward lost against "
            "the best on offer. The default learner is told nothing and tuned on nothing; the "
            "tuned ones get their best settings in hindsight."
        ).strip(),
        problem={"use": TableBandits, "rewards": table.rewards, "features": features, **sizes},
        learners={
            DEFAULT: "Bandit",
            MTLR: {"use": "MTLROFUL", "rank": min(3, n_tasks, problem.dimension)},
            **tuned_baselines(table.rewards, features, brief=brief),
            UNIFORM: "Uniform",
        },
        baseline=UNIFORM,
        seeds=seeds,
        measures=[{"use": _portrait, "feature_names": table.feature_names}],
    )
    return Experiment(title=title, studies=[study], answer=_answer)


def tuned_baselines(rewards: Floats, features: Floats, *, brief: bool = False) -> dict[str, Any]:
    """LinUCB pooled and alone, each with a level for each task, on grids in the table's units."""
    spread = float(np.sqrt(np.nanmean(_centred(rewards) ** 2)))
    if not np.any(np.nanmax(rewards, axis=1) > np.nanmin(rewards, axis=1)):
        raise InputError("no task's reward differs between actions, so there is nothing to learn")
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


def _portrait(problem: TableBandits, learner: Any, feature_names: list[str]) -> dict[str, Any]:
    """What the default learner found, and a sample of the table as it is and as it is inferred."""
    if not isinstance(getattr(learner, "sharing", None), LearnedPrior):
        return {}
    shared = learner.shared()
    tasks = np.arange(0, problem.n_tasks, -(-problem.n_tasks // _PICTURE_TASKS))
    actions = np.arange(0, len(problem.features), -(-len(problem.features) // _PICTURE_ACTIONS))
    cells = np.ix_(tasks, actions)
    truth = _centred(problem.table)[cells]
    inferred = _centred(learner.predict(tasks, problem.features))[:, actions]
    patterns = (shared.basis * shared.strengths).T / shared.feature_scale
    scale = np.nanmax(np.abs(truth), initial=0.0) or 1.0
    return {
        "shared_text": str(shared),
        "shared_features": feature_names,
        "shared_weights": np.vstack([shared.mean, patterns]),
        "table_truth": (truth / scale).round(3),
        "table_inferred": (inferred / scale).round(3),
        "table_seen": problem.played[cells],
    }


def _answer(results: Results) -> list[str]:
    study = results.studies[0]
    default, alone, pooled = (study.score(label) for label in (DEFAULT, ALONE, POOLED))
    return [
        f"With no tuning, sharing across tasks has {_against(default, alone)} learning each task "
        f"alone, and {_against(default, pooled)} one pooled model, though both were tuned."
    ]


def _against(score: Score, other: Score) -> str:
    ratio = score.over(other)
    if np.isnan(ratio.value):
        return "more regret than" if score.regret.value else "no regret, like"
    if ratio.low <= 1 <= ratio.high:
        return "no clear difference in regret from"
    return f"{abs(1 - ratio.value):.0%} {'less' if ratio.value < 1 else 'more'} regret than"
