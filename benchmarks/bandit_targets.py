"""Measure the bandits' regret against each of its targets, and print one table.

    python benchmarks/bandit_targets.py --out results/targets --jester DIR

DIR holds the Jester ratings as rewards.csv.gz (task, action, reward) and actions.csv (action, f_*);
they cannot be redistributed, and without them that row is left out. Finished runs are reused, so
name a new folder after a change to kinlearn. The status is 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from kinlearn import intervals
from kinlearn.experiments import Experiment, Results, Study, run
from kinlearn.experiments.compare.comparison import ALONE, POOLED, UNIFORM, tuned_baselines
from kinlearn.experiments.compare.reward_tables import RewardTable, oboe_table, read_reward_table
from kinlearn.experiments.engine.results import settings_text
from kinlearn.intervals import Interval

DEFAULT, MTLR = "default", "MTLR-OFUL"
LEARNERS = {DEFAULT: "Bandit", MTLR: {"use": "MTLROFUL", "rank": 3}, UNIFORM: "Uniform"}
REWARD_SCALES = {"large-rewards": 1e3, "small-rewards": 1e-3}


@dataclass(frozen=True)
class Target:
    """A limit on `learner`'s regret in `study`, over the least of `rivals` in `reference`."""

    study: str
    learner: str
    rivals: tuple[str, ...]
    high: float
    low: float = 0.0
    reference: str | None = None

    def ratio(self, results: Results) -> tuple[Interval, str]:
        """The measured ratio, and what it is a ratio to."""
        reference = results[self.reference or self.study]
        rival = min(map(reference.score, self.rivals), key=lambda score: score.regret.value)
        regret = results[self.study].score(self.learner).totals / REWARD_SCALES.get(self.study, 1)
        about = f"{rival.learner} on {self.reference}" if self.reference else rival.learner
        if rival.tuned:
            edges = "".join(f"; {name} at the grid's end" for name in reference.at_edge(rival))
            about += f" ({settings_text(rival.tuned)}{edges})"
        return intervals.ratio(regret, rival.totals), about


TARGETS = [
    Target("low-rank", DEFAULT, (ALONE,), 0.55),
    Target("low-rank", MTLR, (ALONE,), 0.50),
    Target("low-rank-fixed", DEFAULT, (ALONE,), 0.80),
    Target("low-rank-fixed", MTLR, (ALONE,), 0.85),
    Target("near", DEFAULT, (ALONE,), 0.65),
    Target("bias", DEFAULT, (ALONE,), 0.22),
    Target("unrelated", DEFAULT, (ALONE,), 1.08),
    Target("unrelated-fixed", DEFAULT, (ALONE,), 1.15),
    Target("oboe", DEFAULT, (UNIFORM,), 0.42),
    Target("jester", DEFAULT, (UNIFORM,), 0.68),
    Target("large-rewards", DEFAULT, (DEFAULT,), 1.08, 0.92, "low-rank"),
    Target("small-rewards", DEFAULT, (DEFAULT,), 1.08, 0.92, "low-rank"),
    Target("feature-units", DEFAULT, (DEFAULT,), 1.15, 0.85, "low-rank"),
    Target("late-rewards", DEFAULT, (DEFAULT,), 1.15, reference="low-rank"),
    Target("ten-tasks", DEFAULT, (ALONE, POOLED), 1.15),
    Target("task-scales", DEFAULT, (ALONE, POOLED), 1.15),
    Target("ten-tasks-bias", DEFAULT, (ALONE, POOLED), 1.20),
    Target("task-scales-bias", DEFAULT, (ALONE, POOLED), 1.15),
    Target("frozen-noise", DEFAULT, (ALONE, POOLED), 1.15),
    Target("clicks", DEFAULT, (ALONE, POOLED), 1.10),
    Target("clicks-bias", DEFAULT, (ALONE, POOLED), 1.10),
]


def baselines(noise_std: float, ridges: list[float], widths: list[float], level: bool) -> dict:
    told = {"noise_std": noise_std, "level": level}
    return {
        ALONE: {"use": "LinUCB", **told, "tune": {"ridge": ridges, "width": widths}},
        POOLED: {
            "use": "Bandit",
            "sharing": {"use": "Pooled", **told},
            "exploration": "UCB",
            "tune": {"sharing.ridge": [3, 100, 3000], "exploration.width": [0, 1, 4]},
        },
    }


def synthetic(family: str = "low-rank", **options: object) -> tuple[dict, dict]:
    problem = {"use": "LinearBandits", "family": family, **options}
    if "click_rate" in options:
        return problem, baselines(0.14, [0.1, 1, 10, 100, 1000], [0, 0.5, 2], level=True)
    if options.get("arms") == "fixed":
        return problem, baselines(0.5, [0.1, 0.5, 2, 8, 32], [0, 0.5, 1, 1.5, 2.5], level=False)
    return problem, baselines(0.5, [2, 8, 32, 128], [0, 1, 2, 4, 8], level=False)


def real(table: RewardTable, offered: int) -> tuple[dict, dict]:
    arrays = {"rewards": table.rewards, "features": table.features}
    return {"use": "TableBandits", **arrays, "offered": offered}, tuned_baselines(**arrays)


def workloads(jester: Path | None) -> dict[str, Callable[[], tuple[dict, dict]]]:
    """For each study, a function that gives its problem and its tuned baselines."""
    found = {
        "low-rank": synthetic,
        "low-rank-fixed": lambda: synthetic(arms="fixed"),
        "near": lambda: synthetic("near"),
        "bias": lambda: synthetic("bias"),
        "unrelated": lambda: synthetic("unrelated"),
        "unrelated-fixed": lambda: synthetic("unrelated", arms="fixed"),
        "oboe": lambda: real(oboe_table(), offered=20),
        "large-rewards": lambda: synthetic(reward_scale=1e3, reward_shift=5e4),
        "small-rewards": lambda: synthetic(reward_scale=1e-3, reward_shift=-1),
        "feature-units": lambda: synthetic(feature_scale_ratio=1e6),
        "late-rewards": lambda: synthetic(delay=10),
        "ten-tasks": lambda: synthetic(tasks=10),
        "task-scales": lambda: synthetic(task_scale_ratio=10),
        "ten-tasks-bias": lambda: synthetic("bias", tasks=10),
        "task-scales-bias": lambda: synthetic("bias", task_scale_ratio=10),
        "frozen-noise": lambda: synthetic(arms="fixed", frozen_noise=True),
        "clicks": lambda: synthetic(click_rate=0.02),
        "clicks-bias": lambda: synthetic("bias", click_rate=0.02),
    }
    if jester:
        files = jester / "rewards.csv.gz", jester / "actions.csv"
        found["jester"] = lambda: real(read_reward_table(*files, tasks=500), offered=10)
    return found


def studies(targets: list[Target], makers: dict, **seeds: int) -> list[Study]:
    """One study for each workload, with only the learners that the targets compare."""
    labels: dict[str, list[str]] = {}
    for target in targets:
        labels.setdefault(target.study, []).append(target.learner)
        labels.setdefault(target.reference or target.study, []).extend(target.rivals)
    made = []
    for name, wanted in labels.items():
        problem, tuned = makers[name]()
        learners = {label: (LEARNERS | tuned)[label] for label in wanted}
        made.append(Study(name=name, problem=problem, learners=learners, **seeds))
    return made


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True, help="the results folder")
    parser.add_argument("--jester", type=Path, help="the folder of the Jester table")
    parser.add_argument("--only", nargs="+", default=["*"], help="workloads, such as 'low-rank*'")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()

    makers = workloads(options.jester)
    chosen = {name for name in makers if any(fnmatch(name, only) for only in options.only)}
    if not chosen:
        parser.error(f"--only matches none of {', '.join(makers)}")
    targets = [target for target in TARGETS if target.study in chosen]
    planned = studies(targets, makers, seeds=options.seeds, first_seed=options.first_seed)
    results = run(Experiment(studies=planned), options.out, workers=options.workers)

    print("| Workload | Learner | Regret | Ratio | Target | Met | Ratio to |\n" + "|---" * 7 + "|")
    missed = 0
    for target in targets:
        ratio, about = target.ratio(results)
        met = target.low <= ratio.value <= target.high
        missed += not met
        regret = intervals.rounded(results[target.study].score(target.learner).regret.value)
        limit = f"{target.low:.2f} to {target.high:.2f}" if target.low else f"{target.high:.2f}"
        cells = target.study, target.learner, regret, f"{ratio:.3f}", limit, "yes" if met else "NO"
        print("|", " | ".join((*cells, about)), "|")
    for failure in results.failures:
        print(failure, file=sys.stderr)
    return int(bool(missed or results.failures))


if __name__ == "__main__":
    sys.exit(main())
