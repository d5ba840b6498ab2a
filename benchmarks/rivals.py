"""Regret beside the strongest rivals that share across tasks, each tuned on the problem itself.

    make rivals ARGS="--data FOLDER --seeds 3"

The rivals' results are kept by seed in the output folder, so a second call plays only kinlearn.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import contenders
import named_peers
import named_problems
import numpy as np
from measurements import play_rounds
from named_peers import CLICKS, Told
from speed import header, row

import kinlearn as kl
from kinlearn import intervals
from kinlearn.envs import LinearBandits

FAMILIES = ("low-rank", "near", "bias", "unrelated")
TUNING_SEEDS = {"visitors": 10, "weka": 3}  # these are noisy; one seed serves for the others


class Rival(NamedTuple):
    make: Callable[..., Any]
    axes: dict[str, list[Any]]  # the values of each setting; the search starts in the middle


class Contest(NamedTuple):
    play: Callable[[Callable[..., Any], int], float]  # from a maker of learners and a seed
    ours: Callable[..., Any]
    rivals: dict[str, Rival]


def family(name):
    def play(make, seed):
        return play_rounds(make, LinearBandits(name, seed=seed), seed)["regret"]

    rivals = {
        "hierarchical": Rival(contenders.Hierarchical, {}),
        "hierarchical-tuned": Rival(contenders.Hierarchical, {"scale": [0.01, 0.1, 0.3]}),
        "hybrid": Rival(contenders.Hybrid, {}),
    }
    return Contest(play, contenders.Kinlearn, rivals)


def clicks(name):
    def play(make, seed):
        return getattr(named_problems, name)(seed).play(make(CLICKS[name], seed))

    by_task = ["-q sa -q ta", "--lrq ta2"] if name == "offers" else []  # a visitor comes once
    models = ["-q sa --coin", "", "-q sa", *by_task, "-q sa --power_t 0"]
    hybrid = {"explore": [0, 0.15, 0.3, 0.6, 1], "crossed": [0.06, 0.12, 0.25, 0.5, 1]}
    hybrid |= {"shared": [0.25, 0.5, 1], "own": [0] if name == "visitors" else [0, 0.1, 0.2, 0.4]}
    rivals = {
        "wabbit": _wabbit(models, rates=[0.002, 0.005, 0.015, 0.05, 0.15, 0.5]),
        "hybrid": Rival(partial(named_peers.Hybrid, logistic=True), hybrid),
    }
    return Contest(play, _decider, rivals)


def table(data, name, newcomers):
    real = named_problems.RealTable(data / name, *named_problems.TABLES[name])
    rewards = real.table[~np.isnan(real.table)]
    spread = np.sqrt(np.nanvar(real.table, axis=1).mean())
    binary = bool(np.isin(rewards, (0, 1)).all())
    told = Told(real.task_names.max() + 1, real.table.shape[1], rewards.mean(), spread, binary)

    def play(make, seed):
        return real.play(make(told, seed), seed, newcomers)

    crossed = " ".join(["-q sa"] * bool(real.tasks) + ["-q tf"] * bool(real.actions))
    spreads = [0.12, 0.25, 0.5, 1, 2]
    hybrid = {"crossed": spreads, "shared": spreads, "explore": [0.3, 0]}
    hierarchical = {"scale": [0.01, 0.03, 0.1, 0.3, 1], "own": spreads if real.actions else [0]}
    rivals = {
        "wabbit": _wabbit(
            ["--coin", "", "--lrq ta4", crossed, f"{crossed} --lrq ta4", f"{crossed} --coin"],
            rates=[0.015, 0.05, 0.15, 0.5, 1.5, 5, 15],
        ),
        "hierarchical": Rival(named_peers.Hierarchical, hierarchical | {"shared": spreads}),
        "hybrid": Rival(named_peers.Hybrid, hybrid | {"logistic": [True] * binary + [False]}),
    }
    return Contest(play, _decider, rivals)


def _wabbit(models, rates):
    axes = {"rate": rates, "gamma": [0.1, 0.3, 1, 3, 10, 30, 100, 1000, 10_000], "model": models}
    return Rival(named_peers.VowpalWabbit, axes)


def _decider(told, seed):
    return kl.Decider(seed=seed)


class Results:
    """One rival's regret on one problem, by settings and seed, kept in the file at `path`."""

    def __init__(self, path, contest, rival):
        self.path, self.play, self.rival = path, contest.play, rival
        self.known = json.loads(path.read_text()) if path.exists() else {}

    def regrets(self, settings, seeds):
        by_seed = self.known.setdefault(json.dumps(settings, sort_keys=True), {})
        for seed in seeds:
            if str(seed) not in by_seed:
                by_seed[str(seed)] = self.play(partial(self.rival.make, **settings), seed)
                self.path.write_text(json.dumps(self.known, indent=1))
        return [by_seed[str(seed)] for seed in seeds]

    def tuned(self, seeds):
        """Change one setting at a time, to a neighbour or to any text, while regret falls."""
        best, before = {name: each[len(each) // 2] for name, each in self.rival.axes.items()}, None
        while best != before:
            before = best
            for name, values in self.rival.axes.items():
                place = values.index(best[name])
                near = (
                    values if isinstance(best[name], str) else values[max(place - 1, 0) : place + 2]
                )
                tried = [best, *(best | {name: value} for value in near)]
                best = min(tried, key=lambda settings: fmean(self.regrets(settings, seeds)))
        return best


def contests(data):
    found = {name: partial(family, name) for name in FAMILIES}
    found |= {name: partial(clicks, name) for name in CLICKS}
    for newcomers, suffix in ((False, ""), (True, "-newcomers")) if data else ():
        found |= {n + suffix: partial(table, data, n, newcomers) for n in named_problems.TABLES}
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", help="by default all")
    parser.add_argument("--data", type=Path, help="holds a folder for each real table")
    parser.add_argument("--out", type=Path, default=Path("results/rivals"))
    parser.add_argument("--rivals", nargs="+", metavar="NAME", help="by default all")
    parser.add_argument("--rivals-only", action="store_true", help="only fill the output folder")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    known = contests(options.data)
    if options.seeds < 1 or not set(options.problems) <= set(known):
        parser.error(f"name at least one seed, and problems among {', '.join(known)}")
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    options.out.mkdir(parents=True, exist_ok=True)
    header("Problem", "Rival", "Its regret", "kinlearn's over that", "Its settings")
    for problem in options.problems or known:
        contest = known[problem]()
        ours = None if options.rivals_only else [contest.play(contest.ours, seed) for seed in seeds]
        for name, rival in contest.rivals.items():
            if name in (options.rivals or contest.rivals):
                results = Results(options.out / f"{problem}.{name}.json", contest, rival)
                settings = results.tuned(seeds[: TUNING_SEEDS.get(problem, 1)])
                regrets = results.regrets(settings, seeds)
                ratio = f"{intervals.ratio(ours, regrets):.2f}" if ours else ""
                row(problem, name, f"{intervals.mean(regrets)}", ratio, json.dumps(settings))


if __name__ == "__main__":
    main()
