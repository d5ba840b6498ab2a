"""One run, which is a learner on a problem under a seed, and the record that it leaves."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (loads the BLAS that kernels call, so that it is limited too)
from threadpoolctl import threadpool_limits

from kinlearn.envs.streams import stream
from kinlearn.experiments.engine.parts import Part
from kinlearn.experiments.engine.play import is_bandit
from kinlearn.inputs import InputError

RELEASE = version("kinlearn")
CURVE_POINTS = 200
MAX_LISTED_TASKS = 1000  # with more, a record keeps only the worst task's regret


@dataclass(frozen=True)
class Setup:
    """All that decides a run's figures, but for the seed. Labels and order play no part."""

    problem: Part
    learner: Part
    play: Part
    measures: tuple[Part, ...]
    watch: tuple[Part, ...]
    release: str = RELEASE


@dataclass(frozen=True)
class Run:
    key: str
    setup: Setup
    seed: int

    def execute(self) -> dict[str, Any]:
        """Play the run on one BLAS thread, and return its record."""
        if self.setup.release != RELEASE:
            raise InputError(f"a worker has kinlearn {RELEASE}; install {self.setup.release} there")
        with threadpool_limits(1):
            return self._record()

    def _record(self) -> dict[str, Any]:
        began, setup = time.process_time(), self.setup
        problem = setup.problem.build(seed=self.seed)
        own_seed = int(stream(self.seed, "learner").integers(2**32))
        learner = setup.learner.build(problem=problem, seed=own_seed)
        regrets: defaultdict[int, float] = defaultdict(float)
        by_task: defaultdict[Any, float] = defaultdict(float)
        watched = defaultdict(list)
        for step, regret in setup.play.build(problem=problem, learner=learner, seed=self.seed):
            regrets[step] += regret
            for task, part in getattr(regret, "parts", ()):
                by_task[task] += part
            for name, value in _measure(setup.watch, problem, learner).items():
                watched[name].append(float(value))
        curve = np.cumsum([regrets[step] for step in range(max(regrets) + 1)])
        if not math.isfinite(curve[-1]):
            raise InputError(f"the problem gave a regret of {curve[-1]}")
        steps = np.unique(np.linspace(1, len(curve), CURVE_POINTS).round().astype(int))
        measures = _measure(setup.measures, problem, learner)
        for name, values in watched.items():
            measures |= {name: np.mean(values), f"{name}_min": np.min(values)}
        return {
            "key": self.key,
            "seed": self.seed,
            "regret": float(curve[-1]),
            "worst_task": max(by_task.values(), default=None),
            "tasks": list(by_task) if len(by_task) <= MAX_LISTED_TASKS else [],
            "task_regret": list(by_task.values()) if len(by_task) <= MAX_LISTED_TASKS else [],
            "cpu_seconds": round(time.process_time() - began, 4),
            "settings": {
                name: plain(getattr(setup, name)) for name in ("problem", "learner", "play")
            },
            "step_name": "round" if is_bandit(problem) else "episode",
            "steps": steps.tolist(),
            "curve": curve[steps - 1].tolist(),
            "measures": {name: _as_json(value) for name, value in measures.items()},
        }


def plain(value: Any) -> Any:
    """A setting as JSON for people to read: code by its name, and an array by its shape."""
    if isinstance(value, Part):
        return {"use": plain(value.make), **plain(value.options)}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray):
        return f"array{value.shape}"
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return getattr(value, "__name__", None) or repr(value)


def _measure(parts: tuple[Part, ...], problem: Any, learner: Any) -> dict[str, Any]:
    found = (part.build(problem=problem, learner=learner) for part in parts)
    return {str(name): value for values in found for name, value in values.items()}


def _as_json(value: Any) -> Any:
    """A measure as text, a number or nested lists, with null for what is not finite."""
    if np.asarray(value).dtype.kind == "U":
        return np.asarray(value).tolist()
    array = np.asarray(value, dtype=np.float64)
    return np.where(np.isfinite(array), array, np.array(None)).tolist()
