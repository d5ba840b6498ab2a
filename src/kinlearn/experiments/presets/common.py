"""What the presets have in common."""

from collections.abc import Iterable, Sequence
from typing import Any

from kinlearn.experiments.engine.results import StudyResults

ALONE, MTLR, DEFAULT, UNIFORM = "alone, tuned", "MTLR-OFUL", "default", "uniform"


def lone_linucb(ridges: list[float], widths: list[float]) -> dict[str, Any]:
    """LinUCB on each task alone, told the noise, with its grid."""
    tune = {"ridge": ridges, "width": widths}
    return {"use": "LinUCB", "noise_std": "problem.noise_std", "tune": tune}


def ratios(study: StudyResults, learner: str) -> str:
    """The learner's ratio to the baseline along the sweep: "0.41, 0.55 and 0.93"."""
    return listing(f"{study.ratio(score).value:.2f}" for score in study.series(learner))


def swept(study: StudyResults) -> list[Any]:
    """The values of the study's one swept key."""
    return [score.point[study.sweep[0]] for score in study.series(study.baseline)]


def span(values: Sequence[float], spec: str) -> str:
    """Such as "1.4 to 4.1", or one figure if both ends print alike."""
    return " to ".join(dict.fromkeys(format(end(values), spec) for end in (min, max)))


def listing(items: Iterable[object]) -> str:
    *most, last = map(str, items)
    return f"{', '.join(most)} and {last}" if most else last
