"""One run: a learner on a problem under a seed. And the runs that a study asks for."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (loads the BLAS that kernels call, so that it is limited too)
from threadpoolctl import threadpool_limits

from kinlearn.envs.streams import stream
from kinlearn.experiments.engine.config import MAX_RUNS, Study, unknown
from kinlearn.experiments.engine.fingerprint import fingerprint
from kinlearn.experiments.engine.parts import Part, as_options, option_names, resolve
from kinlearn.experiments.engine.play import is_bandit
from kinlearn.inputs import InputError

RELEASE = version("kinlearn")
CURVE_POINTS = 200
_EVERY_LEARNER = "learners.*."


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
        watched = defaultdict(list)
        for step, regret in setup.play.build(problem=problem, learner=learner, seed=self.seed):
            regrets[step] += regret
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
            "cpu_seconds": round(time.process_time() - began, 4),
            "settings": {
                name: plain(getattr(setup, name)) for name in ("problem", "learner", "play")
            },
            "step_name": "round" if is_bandit(problem) else "episode",
            "steps": steps.tolist(),
            "curve": curve[steps - 1].tolist(),
            "measures": {name: _as_json(value) for name, value in measures.items()},
        }


@dataclass(frozen=True)
class Cell:
    """One learner, with one choice from its tuning grid, at one point of a sweep."""

    learner: str
    point: dict[str, Any]
    tuned: dict[str, Any]
    runs: list[Run]


def cells(study: Study) -> Iterator[Cell]:
    """Every cell of `study`. A mistyped key is refused here, before anything runs."""
    seeds = range(study.first_seed, study.first_seed + study.seeds)
    measures, watch = (
        tuple(resolve("measure", spec, place) for spec in specs)
        for place, specs in (("measures", study.measures), ("watch", study.watch))
    )
    specs = {"problem": as_options(study.problem)}
    specs["play"] = {"use": "together", **as_options(study.play or {})}
    tunings = {}
    for label, spec in study.learners.items():
        options = specs[f"learners.{label}"] = {"use": label, **as_options(spec)}
        tunings[label] = _grid(f"learners.{label}.tune", options.pop("tune", {}))
    points = _grid("sweep", study.sweep)
    if len(points) * len(seeds) * sum(map(len, tunings.values())) > MAX_RUNS:
        raise InputError(f"the study {study.name} has more than {MAX_RUNS:,} runs; split it")

    for point in points:
        swept = _swept(specs, point)
        problem, play = (resolve(role, swept[role], role) for role in ("problem", "play"))
        for label, tuning in tunings.items():
            place = f"learners.{label}"
            for tuned in tuning:
                learner = resolve("learner", _with(swept[place], tuned), place)
                setup = Setup(problem, learner, play, measures, watch)
                name = fingerprint(setup)
                runs = [Run(f"{name}-{seed}", setup, seed) for seed in seeds]
                yield Cell(label, point, tuned, runs)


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


def _grid(place: str, axes: Any) -> list[dict[str, Any]]:
    """Every combination of the lists in `axes`, whose nested keys are joined by dots."""
    if not isinstance(axes, Mapping):
        raise InputError(f"{place} must be a table of lists, such as {{ridge = [0.1, 1, 10]}}")
    lists = dict(_flattened(axes))
    for key, values in lists.items():
        if not isinstance(values, list | tuple | range | np.ndarray) or not len(values):
            raise InputError(f"{place}.{key} must be a list of one or more values")
    if math.prod(map(len, lists.values())) > MAX_RUNS:
        raise InputError(f"{place} has more than {MAX_RUNS:,} combinations")
    return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]


def _flattened(axes: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in axes.items():
        if isinstance(value, Mapping):
            yield from ((f"{key}.{inner}", item) for inner, item in _flattened(value))
        else:
            yield key, value


def _swept(specs: dict[str, dict[str, Any]], point: dict[str, Any]) -> dict[str, dict[str, Any]]:
    specs = dict(specs)
    for key, value in point.items():
        if key.startswith(_EVERY_LEARNER):
            change = {key.removeprefix(_EVERY_LEARNER): value}
            specs |= {n: _with(s, change) for n, s in specs.items() if n.startswith("learners.")}
            continue
        owner = max((name for name in specs if key.startswith(f"{name}.")), key=len, default=None)
        if owner is None:
            raise unknown("sweep key", key, _sweep_keys(specs))
        specs[owner] = _with(specs[owner], {key.removeprefix(f"{owner}."): value})
    return specs


def _sweep_keys(specs: dict[str, dict[str, Any]]) -> Iterator[str]:
    for place, spec in specs.items():
        role = place if place in ("problem", "play") else "learner"
        yield from (f"{place}.{name}" for name in option_names(resolve(role, spec, place).make))


def _with(spec: Any, changes: dict[str, Any]) -> dict[str, Any]:
    """A copy of `spec` with `changes`, whose dotted keys reach into its parts."""
    options = as_options(spec)
    for key, value in changes.items():
        name, _, rest = key.partition(".")
        options[name] = _with(options.get(name, {}), {rest: value}) if rest else value
    return options


def _measure(parts: tuple[Part, ...], problem: Any, learner: Any) -> dict[str, Any]:
    found = (part.build(problem=problem, learner=learner) for part in parts)
    return {str(name): value for values in found for name, value in values.items()}


def _as_json(value: Any) -> Any:
    """A measure as text, a number or nested lists, with null for what is not finite."""
    if np.asarray(value).dtype.kind == "U":
        return np.asarray(value).tolist()
    array = np.asarray(value, dtype=np.float64)
    return np.where(np.isfinite(array), array, np.array(None)).tolist()
