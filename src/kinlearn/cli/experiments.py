"""The commands that play learners against problems: demo, compare, run and report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from kinlearn.cli.log_options import Encoding, Thousands
from kinlearn.cli.terminal import say, show

if TYPE_CHECKING:
    from kinlearn.experiments import Experiment, Results

MAX_DEFAULT_WORKERS = 4

Out = Annotated[Path, Option(metavar="DIR", help="The results folder. A run resumes from it.")]
Seeds = Annotated[int, Option(min=1, help="Repeats, each with other draws.")]
Workers = Annotated[
    int | None, Option(min=1, help="Local processes. [default: one a core, at most 4]")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Use this Dask cluster and not local processes.")
]


def demo(out: Out = Path("results/demo"), seeds: Seeds = 5, workers: Workers = None) -> None:
    """See what sharing saves on real data: classifiers for 418 data sets."""
    from kinlearn.experiments.compare.comparison import comparison
    from kinlearn.experiments.compare.reward_tables import oboe_table

    about = (
        "Each task is a real data set, each action a classifier with its settings, and the reward "
        'its accuracy, from Yang, Akimoto, Kim and Udell, "OBOE: Collaborative Filtering for '
        'AutoML Model Selection". The defaults of Decider and Bandit were calibrated on this '
        "table among others, under other seeds, so they may do less well on a table of yours."
    )
    title = "Choosing a classifier for each of 418 data sets"
    experiment = comparison(
        oboe_table(), title=title, about=about, seeds=seeds, brief=True, bandit="Bandit"
    )
    _play(experiment, out, workers, None)


def compare(
    rewards: Annotated[str, Argument(help="A table with a row for each task and action.")],
    actions: Annotated[
        str | None,
        Option(metavar="TABLE", help="What is known of each action. [default: only its name]"),
    ] = None,
    out: Out = Path("results/compare"),
    task: Annotated[str, Option(metavar="COLUMN", help="The column of task ids.")] = "task",
    action: Annotated[str, Option(metavar="COLUMN", help="The column of action ids.")] = "action",
    reward: Annotated[str, Option(metavar="COLUMN", help="The column to maximise.")] = "reward",
    features: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMNS",
            help="Columns of the actions table: names or patterns, with commas between. "
            "[default: as for fit]",
        ),
    ] = None,
    rounds: Annotated[
        int | None, Option(min=1, help="Rounds. [default: half the actions, at most 30]")
    ] = None,
    offered: Annotated[
        int | None, Option(min=2, help="Actions on offer in a round. [default: a tenth, 5 to 20]")
    ] = None,
    tasks: Annotated[int | None, Option(min=1, help="Use only the first so many tasks.")] = None,
    seeds: Seeds = 5,
    workers: Workers = None,
    scheduler: Scheduler = None,
    encoding: Encoding = None,
    thousands: Thousands = None,
    task_attributes: Annotated[
        str | None, Option(metavar="TABLE", help="What is known of each task, for Decider.")
    ] = None,
) -> None:
    """Play learners against your own full table of rewards."""
    from kinlearn.experiments.compare.comparison import comparison
    from kinlearn.experiments.compare.reward_tables import read_reward_table

    patterns = [name.strip() for given in features or () for name in given.split(",")]
    table = read_reward_table(
        rewards,
        actions,
        task=task,
        action=action,
        reward=reward,
        features=patterns,
        tasks=tasks,
        task_attributes=task_attributes,
        encoding=encoding,
        thousands=thousands,
    )
    experiment = comparison(
        table,
        title=f"Does sharing help on {Path(rewards).name}?",
        rounds=rounds,
        offered=offered,
        seeds=seeds,
    )
    say(*(f"Warning: {warning}" for warning in table.warnings), f"Read {table}.")
    _play(experiment, out, workers, scheduler)


def run(
    experiment: Annotated[
        str,
        Argument(
            metavar="PRESET_OR_TOML",
            help="A TOML file, or one of: quick, scaling, misspecification, action-sets, "
            "transfer, lsvi, bellman-error, bounds, radii.",
        ),
    ],
    out: Out,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run an experiment: a preset that tests the papers' claims, or your own."""
    _play(experiment, out, workers, scheduler)


def report(folder: Annotated[Path, Argument(metavar="DIR", help="A results folder.")]) -> None:
    """Redraw the summary, page and figures of a results folder."""
    from kinlearn.experiments import Results

    results = Results(folder)
    results.write_tables()
    _show(results)


def _play(
    experiment: "Experiment | str", out: Path, workers: int | None, scheduler: str | None
) -> None:
    from joblib import cpu_count

    from kinlearn import experiments

    workers = workers or min(cpu_count(), MAX_DEFAULT_WORKERS)
    results = experiments.run(experiment, out, workers=workers, scheduler=scheduler)
    _show(results)
    if results.failures:
        typer.echo(f"The tracebacks are in {results.path / 'failures.txt'}", err=True)
        raise typer.Exit(1)


def _show(results: "Results") -> None:
    from kinlearn.report.experiment import finding, unfinished_text, write_report
    from kinlearn.report.regret import regret_table

    page = write_report(results)
    for study in results.studies:
        table = regret_table(study)
        caption = f"{study.title or study.name} (seeds: {len(study.seeds)}; 95% intervals)"
        show(table.header, table.rows, caption, table.highlight)
    say("")
    for paragraph in filter(None, results.answer or [finding(results)]):
        say(paragraph, "")
    typer.echo(f"Wrote {results.path / 'summary.csv'} and {page}")
    for failure in results.failures:
        typer.echo(f"Error: {failure}", err=True)
    if results.unfinished:
        typer.echo(unfinished_text(results), err=True)
