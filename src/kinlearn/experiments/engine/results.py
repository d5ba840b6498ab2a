"""A results folder, read back and summarised over seeds."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kinlearn import intervals
from kinlearn.experiments.engine.config import unknown
from kinlearn.experiments.engine.folder import Folder
from kinlearn.inputs import Floats, InputError
from kinlearn.intervals import Interval
from kinlearn.storage.atomic import FilePath
from kinlearn.tables import write_csv
from kinlearn.tabular import Tabular


@dataclass(frozen=True, repr=False)
class Score(Tabular):
    """One learner at one point of a sweep, with one choice from its tuning grid."""

    learner: str
    point: dict[str, Any]
    tuned: dict[str, Any]
    records: list[dict[str, Any] | None]  # for each seed; None if the run did not finish

    @property
    def finished(self) -> list[dict[str, Any]]:
        return [record for record in self.records if record]

    @property
    def totals(self) -> Floats:
        """Each seed's regret, summed over tasks and steps."""
        return np.array([record["regret"] if record else np.nan for record in self.records])

    @property
    def regret(self) -> Interval:
        return intervals.mean(self.totals)

    @property
    def worst_task(self) -> Interval:
        """The regret of whichever task lost most under each seed."""
        return intervals.mean([record.get("worst_task", np.nan) for record in self.finished])

    def by_task(self) -> dict[Any, Interval]:
        """Each scored task's regret, over the seeds that had it. Empty past 1,000 tasks."""
        regrets = defaultdict(list)
        for record in self.finished:
            for task, regret in zip(
                record.get("tasks", ()), record.get("task_regret", ()), strict=True
            ):
                regrets[task].append(regret)
        return {task: intervals.mean(values) for task, values in regrets.items()}

    def over(self, other: "Score") -> Interval:
        """This regret divided by `other`'s, paired over seeds."""
        return intervals.ratio(self.totals, other.totals)

    def measure(self, name: str) -> Interval:
        values = [record["measures"].get(name) for record in self.finished]
        return intervals.mean([np.nan if value is None else value for value in values])

    @property
    def measure_names(self) -> list[str]:
        """The measures that are single numbers."""
        pairs = (pair for record in self.finished for pair in record["measures"].items())
        return list(dict.fromkeys(name for name, value in pairs if isinstance(value, float)))

    def _title(self) -> str:
        settings = settings_text(self.point | self.tuned)
        return f"{self.learner}{f' ({settings})' * bool(settings)}: regret {self.regret}"

    def _columns(self) -> dict[str, list[Any]]:
        return _by_column(
            {name: record.get(name) for name in ("seed", "regret", "worst_task", "cpu_seconds")}
            | {name: record["measures"].get(name) for name in self.measure_names}
            for record in self.finished
        )


class StudyResults(Tabular):
    """A study's scores. `scores` holds each learner's best tuning at each point; `tried`, all."""

    def __init__(self, entry: dict[str, Any], folder: Folder) -> None:
        self.name: str = entry["name"]
        self.title: str = entry["title"]
        self.description: str = entry["description"]
        self.baseline: str = entry["baseline"]
        self.seeds: list[int] = entry["seeds"]
        self.lines: list[str] = entry["lines"]
        self.log_axes: bool = entry["log_axes"]
        self.tried = [
            Score(c["learner"], c["point"], c["tuned"], [folder.read_run(k) for k in c["runs"]])
            for c in entry["cells"]
        ]
        self._grids: dict[str, list[Score]] = {}
        for score in self.tried:
            self._grids.setdefault(_place(score.learner, score.point), []).append(score)
        self._best = {place: min(grid, key=_rank) for place, grid in self._grids.items()}
        self.scores = list(self._best.values())
        self.learners = list(dict.fromkeys(score.learner for score in self.scores))
        self.sweep = list(self.scores[0].point)
        self.measure_names = list(dict.fromkeys(n for s in self.scores for n in s.measure_names))

    def series(self, learner: str) -> list[Score]:
        """The learner's score at each point of the sweep."""
        if learner not in self.learners:
            raise unknown("learner", learner, self.learners)
        return [score for score in self.scores if score.learner == learner]

    def score(self, learner: str, *point: Any) -> Score:
        """The learner's score where the sweep's keys have the values `point`."""
        for score in self.series(learner):
            if tuple(score.point.values()) == point:
                return score
        raise InputError(f"the sweep over {self.sweep} has no point {point}")

    def ratio(self, score: Score) -> Interval:
        """`score`'s regret over the baseline's at the same point."""
        return score.over(self._best[_place(self.baseline, score.point)])

    def exponent(self, learner: str) -> Interval:
        """The power of the one swept size by which the learner's regret grows."""
        scores = self.series(learner)
        sizes = [value for score in scores for value in score.point.values()]
        if len(self.sweep) != 1 or not all(is_number(size) and size > 0 for size in sizes):
            return intervals.mean([])
        return intervals.exponent(sizes, [score.totals for score in scores])

    def at_edge(self, score: Score) -> list[str]:
        """The tuned options whose best value is an end of the grid, so that a wider one may win."""
        grid = self._grids[_place(score.learner, score.point)]
        edges = []
        for name, best in score.tuned.items():
            values = [other.tuned[name] for other in grid]
            if all(map(is_number, values)) and best and min(values) < max(values):
                edges += [name] * (best in (min(values), max(values)))
        return edges

    def _summary(self) -> list[dict[str, Any]]:
        return [
            {
                **_labels(self, score),
                "seeds": len(score.finished),
                **_with_ends("regret", score.regret),
                "baseline": self.baseline,
                **_with_ends("ratio", self.ratio(score)),
                **_with_ends("worst_task", score.worst_task),
                **{f"mean_{name}": score.measure(name).value for name in score.measure_names},
            }
            for score in self.scores
        ]

    def _title(self) -> str:
        return f"{self.title or self.name}: regret, and its ratio to that of {self.baseline}"

    def _columns(self) -> dict[str, list[Any]]:
        return _leading_first(self._summary(), ["learner", *self.sweep])


class Results(Tabular):
    """What the results folder at `path` holds. Index it by a study's name."""

    def __init__(self, path: FilePath) -> None:
        folder = Folder(path)
        manifest = folder.read_manifest()
        self.path: Path = folder.path
        self.title: str = manifest["title"]
        self.release: str = manifest["kinlearn"]
        self.answer: list[str] = manifest["answer"]
        self.failures: list[str] = manifest["failures"]
        self.studies = [StudyResults(entry, folder) for entry in manifest["studies"]]

    def __getitem__(self, name: str) -> StudyResults:
        studies = {study.name: study for study in self.studies}
        if name not in studies:
            raise unknown("study", name, studies)
        return studies[name]

    @property
    def unfinished(self) -> int:
        """How many runs failed or were never played."""
        return sum(score.records.count(None) for study in self.studies for score in study.tried)

    def summary(self) -> list[dict[str, Any]]:
        """The rows of summary.csv. `to_frame()` has the same as a data frame."""
        return [row for study in self.studies for row in study._summary()]

    def write_tables(self) -> None:
        """Write summary.csv, and runs.csv with a row for each finished run."""
        runs = [
            _labels(study, score) | {k: record[k] for k in ("seed", "regret", "cpu_seconds", "key")}
            for study in self.studies
            for score in study.tried
            for record in score.finished
        ]
        for name, rows in (("summary.csv", self.summary()), ("runs.csv", runs)):
            columns = _by_column(rows)
            cells = ([_cell(value) for value in row] for row in zip(*columns.values(), strict=True))
            write_csv(self.path / name, list(columns), cells)

    def _title(self) -> str:
        unfinished = f"; {self.unfinished:,} runs did not finish" * bool(self.unfinished)
        return f"{self.title}, in {self.path}{unfinished}"

    def _columns(self) -> dict[str, list[Any]]:
        return _leading_first(self.summary(), ["study", "learner", *self.studies[0].sweep])


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def settings_text(settings: dict[str, Any]) -> str:
    """Such as "width=0.5, ridge=1"."""
    return ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in settings.items()
    )


def _place(learner: str, point: dict[str, Any]) -> str:
    return json.dumps([learner, point])


def _rank(score: Score) -> tuple[int, float]:
    """A tuning cannot win by failing on its hard seeds."""
    return -len(score.finished), float(np.nansum(score.totals))


def _labels(study: StudyResults, score: Score) -> dict[str, Any]:
    tuned = json.dumps(score.tuned) if score.tuned else ""
    return {"study": study.name, "learner": score.learner, **score.point, "tuned": tuned}


def _by_column(rows: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    table = list(rows)
    names = dict.fromkeys(name for row in table for name in row)
    return {name: [row.get(name) for row in table] for name in names}


def _leading_first(rows: list[dict[str, Any]], labels: list[str]) -> dict[str, list[Any]]:
    """A summary's columns, starting with those that a short preview should show."""
    columns = _by_column(rows)
    leading = [*labels, "regret", "ratio", "ratio_low", "ratio_high"]
    return {name: columns[name] for name in leading} | columns


def _with_ends(name: str, interval: Interval) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval, strict=True))


def _cell(value: Any) -> Any:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return json.dumps(value) if isinstance(value, list | dict) else value
