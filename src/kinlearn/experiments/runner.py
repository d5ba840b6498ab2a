"""Run an experiment, or what is left of one."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from rich import progress as bars
from rich.console import Console

from kinlearn.experiments.engine.config import Experiment, Study, from_mapping, read_toml, unknown
from kinlearn.experiments.engine.folder import Folder
from kinlearn.experiments.engine.results import Results, settings_text
from kinlearn.experiments.engine.single_run import RELEASE, Run, plain
from kinlearn.experiments.engine.sweep import Cell, cells
from kinlearn.experiments.engine.workers import Failure, Finished, here, in_processes, on_cluster
from kinlearn.experiments.presets import PRESETS, preset
from kinlearn.inputs import InputError, whole
from kinlearn.storage.atomic import FilePath

MAX_WORKERS = 1024


def run(
    experiment: Experiment | Study | Mapping[str, Any] | FilePath,
    out: FilePath,
    *,
    workers: int = 1,
    scheduler: str | None = None,
    progress: bool = True,
) -> Results:
    """Play the runs that `out` does not hold yet, and write summary.csv there.

    A run that fails spares the others and is listed in the results' `failures`.

    Args:
        experiment: A preset's name, a TOML file, a dict with the same keys, or the objects.
        workers: Local processes. With 1, the runs are played in this one.
        scheduler: The address of a Dask scheduler, to be used instead.
        progress: Show a bar with the time left.
    """
    experiment = _as_experiment(experiment)
    whole("workers", workers, high=MAX_WORKERS)
    planned = [(study, list(cells(study))) for study in experiment.studies]
    folder = Folder(out)
    folder.create()
    manifest: dict[str, Any] = {"kinlearn": RELEASE, "title": experiment.title}
    manifest |= {"answer": [], "failures": [], "studies": [_entry(*pair) for pair in planned]}
    folder.write_manifest(manifest)

    runs = {one.key: one for _, group in planned for cell in group for one in cell.runs}
    # Seed by seed, so that cheap and dear runs alternate and the time left is a fair guess.
    missing = sorted((r for r in runs.values() if not folder.read_run(r.key)), key=lambda r: r.seed)
    if scheduler is not None and missing:
        finished = on_cluster(missing, scheduler)
    else:
        finished = in_processes(missing, workers) if workers > 1 else here(missing)
    failures = _collect(finished, folder, len(runs), len(runs) - len(missing), progress)

    manifest["failures"] = _report(failures, planned, folder.path / "failures.txt")
    folder.write_manifest(manifest)
    results = Results(out)
    results.write_tables()
    if experiment.answer and not failures:
        results.answer = manifest["answer"] = list(experiment.answer(results))
        folder.write_manifest(manifest)
    return results


def _as_experiment(source: Experiment | Study | Mapping[str, Any] | FilePath) -> Experiment:
    if isinstance(source, Experiment):
        return source
    if isinstance(source, Study):
        return Experiment(title=source.title or "Experiment", studies=[source])
    if isinstance(source, Mapping):
        return from_mapping(source)
    if str(source) in PRESETS:
        return preset(str(source))
    if Path(source).is_file():
        return read_toml(source)
    if Path(source).suffix:
        raise InputError(f"there is no file {source}")
    raise unknown("preset", str(source), PRESETS)


def _entry(study: Study, group: list[Cell]) -> dict[str, Any]:
    return {
        **study.model_dump(include={"name", "title", "description", "lines", "log_axes"}),
        "baseline": study.baseline or next(iter(study.learners)),
        "seeds": [one.seed for one in group[0].runs],
        "cells": [
            {
                "learner": cell.learner,
                "point": plain(cell.point),
                "tuned": plain(cell.tuned),
                "runs": [one.key for one in cell.runs],
            }
            for cell in group
        ],
    }


def _collect(
    finished: Finished, folder: Folder, total: int, done: int, show: bool
) -> dict[str, Failure]:
    """Store each record as it comes, and return the failures."""
    failures = {}
    columns = (bars.SpinnerColumn(), "{task.description}", bars.BarColumn())
    counts = (bars.MofNCompleteColumn(), "runs,", bars.TimeRemainingColumn(), "left")
    bar = bars.Progress(
        *columns, *counts, console=Console(stderr=True), disable=not show, speed_estimate_period=600
    )
    with bar, closing(finished):
        job = bar.add_task("Resuming" if done else "Playing", total=total, completed=done)
        for one, result in finished:
            if isinstance(result, Failure):
                failures[one.key] = result
            else:
                folder.write_run(result)
            bar.advance(job)
    return failures


def _report(
    failures: dict[str, Failure], planned: list[tuple[Study, list[Cell]]], log: Path
) -> list[str]:
    """A line for each learner and cause. The first traceback of each goes to `log`."""
    causes: defaultdict[tuple[str, str, str], list[tuple[Cell, Run]]] = defaultdict(list)
    for study, group in planned:
        for cell in group:
            for one in cell.runs:
                if one.key in failures:
                    causes[study.name, cell.learner, failures[one.key].message].append((cell, one))
    lines, traces = [], []
    for (name, learner, message), hit in causes.items():
        cell, first = hit[0]
        where = settings_text(plain({**cell.point, **cell.tuned, "seed": first.seed}))
        others = f" and {len(hit) - 1} more" if len(hit) > 1 else ""
        lines.append(f"{learner} failed in study {name} ({where}{others}): {message}")
        traces.append(f"{lines[-1]}\n{failures[first.key].trace}")
    if traces:
        log.write_text("\n".join(traces), encoding="utf-8")
    else:
        log.unlink(missing_ok=True)
    return lines
