"""The runs that a study asks for: its sweep, times its learners and their grids, times seeds."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinlearn.experiments.engine.config import MAX_RUNS, Study, unknown
from kinlearn.experiments.engine.fingerprint import fingerprint
from kinlearn.experiments.engine.parts import as_options, option_names, resolve
from kinlearn.experiments.engine.single_run import Run, Setup
from kinlearn.inputs import InputError

_EVERY_LEARNER = "learners.*."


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
