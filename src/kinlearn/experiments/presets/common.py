"""What the presets have in common."""

from collections.abc import Iterable, Sequence
from typing import Any

from kinlearn.experiments.engine.results import Score, StudyResults
from kinlearn.intervals import Interval, ratio

ALONE, MTLR, DEFAULT, UNIFORM = "alone, tuned", "MTLR-OFUL", "default", "uniform"
GREEDY = "low rank, greedy"
GREEDY_LOW_RANK = {"use": "Bandit", "sharing": "LowRank", "exploration": "Greedy"}


def lone_linucb(ridges: list[float], widths: list[float]) -> dict[str, Any]:
    """LinUCB on each task alone, told the noise, with its grid."""
    tune = {"ridge": ridges, "width": widths}
    return {"use": "LinUCB", "noise_std": "problem.noise_std", "tune": tune}


def ratios(study: StudyResults, learner: str) -> str:
    """The learner's ratio to the baseline along the sweep, each with its interval."""
    return listing(f"{study.ratio(score):.2f}" for score in study.series(learner))


def looseness(score: Score) -> Interval:
    """A radius over the least one that holds the truth, both in an average step."""
    found = [record["measures"] for record in score.finished]
    return ratio(*([run[name] for run in found] for name in ("radius", "radius_needed")))


def always_held(score: Score) -> str:
    """In how many runs the confidence set never lost the truth."""
    held = sum(record["measures"]["coverage_min"] == 1 for record in score.finished)
    return f"held the truth throughout {held} of {len(score.finished)} runs"


def swept(study: StudyResults) -> list[Any]:
    """The values of the study's one swept key."""
    return [score.point[study.sweep[0]] for score in study.series(study.baseline)]


def span(values: Sequence[float], spec: str) -> str:
    """Such as "1.4 to 4.1", or one figure if both ends print alike."""
    return " to ".join(dict.fromkeys(format(end(values), spec) for end in (min, max)))


def listing(items: Iterable[object]) -> str:
    *most, last = map(str, items)
    return f"{', '.join(most)} and {last}" if most else last
