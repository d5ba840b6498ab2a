"""LSVI and MTLR-LSVI on their defaults, against the best tuned LSVI-UCB.

    python benchmarks/lsvi.py [--seeds 10] [--first-seed 1000] [--out DIR] [--workers N]

30 tasks play together. LSVI-UCB is the best of a grid, chosen for each row on the seeds that it is
scored on. With `--out`, finished runs are kept there and are not played again.
"""

import argparse
import tempfile

from kinlearn.experiments import Experiment, Study, run
from kinlearn.experiments.engine.results import settings_text

ESTIMATED, FIXED = ALONE = "LSVIUCB, noise estimated", "LSVIUCB, fixed bonus"
# Longer runs want more optimism, and the lock more than mix.
RIDGES = {"mix": [3, 10, 30], "lock": [0.5, 1, 3]}
WIDTHS = {
    ("mix", 200): ([0.5, 1, 1.5], [0.05, 0.1, 0.2]),
    ("mix", 1000): ([1, 1.5], [0.1, 0.2]),
    ("lock", 200): ([0.5, 1, 1.5, 2], [0.05, 0.1, 0.2]),
    ("lock", 1000): ([1, 1.5, 2], [0.1, 0.2]),
}
RANKS = {"mix": 3, "lock": 4}
# The family, whether its tasks share anything, the episodes, and the most that each ratio may be.
ROWS = [
    ("lock", True, 200, {"LSVI": 0.78, "MTLRLSVI": 0.85}),
    ("mix", True, 200, {}),
    ("lock", False, 200, {"LSVI": 1.15}),
    ("mix", False, 200, {"LSVI": 1.15}),
    ("lock", True, 1000, {"LSVI": 0.70}),
    ("mix", True, 1000, {"LSVI": 0.70}),
]


def study(family, shared, episodes, seeds):
    estimated, fixed = (
        {"ridge": RIDGES[family], "width": widths} for widths in WIDTHS[family, episodes]
    )
    learners = {
        ESTIMATED: {"use": "LSVIUCB", "tune": estimated},
        FIXED: {"use": "LSVIUCB", "noise_std": 1, "tune": fixed},
        "LSVI": "LSVI",
    }
    if episodes == 200:
        learners["MTLRLSVI"] = {"use": "MTLRLSVI", "rank": RANKS[family]}
    return Study(
        name=f"{family}-{'shared' if shared else 'unshared'}-{episodes}",
        problem={"use": family, "shared": shared},
        play={"episodes": episodes},
        learners=learners,
        **seeds,
    )


def measure(out, workers, **seeds):
    """Print each row, and return whether every target was met."""
    studies = [study(*row[:3], seeds) for row in ROWS]
    results, met = run(Experiment(studies=studies), out, workers=workers), True
    for found, (*_, targets) in zip(results.studies, ROWS, strict=True):
        best = min(map(found.score, ALONE), key=lambda score: score.regret.value)
        print(f"\n{found.name}: {best.regret:.0f} for {best.learner}, {settings_text(best.tuned)}")
        for name in found.learners[len(ALONE) :]:
            ratio, verdict = found.score(name).over(best), ""
            if name in targets:
                reached = ratio.value <= targets[name]
                verdict = f"target {targets[name]}: {'met' if reached else 'MISSED'}"
                met &= reached
            print(f"  {name:10} {format(ratio, '.2f'):24} {verdict}")
    return met and not results.failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--out")
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch:
        raise SystemExit(not measure(**options | {"out": options["out"] or scratch}))
