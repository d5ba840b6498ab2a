"""The commands for logs and the models fitted from them: fit, evaluate, recommend and inspect."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from kinlearn.cli.terminal import say, show

if TYPE_CHECKING:
    from kinlearn.bandits import Bandit
    from kinlearn.offline import Log

_LOG_HELP = "Tables with a row for each decision, or decision logs."


def _column(meaning: str, default: str) -> Any:
    return Option(metavar="COLUMN", help=f"The column of {meaning}. [default: {default}]")


def _columns(meaning: str) -> Any:
    return Option(metavar="COLUMNS", help=f"{meaning}: names or patterns, with commas between.")


Task = Annotated[str | None, _column("task ids", "task")]
Action = Annotated[str | None, _column("action names", "action")]
Reward = Annotated[str | None, _column("rewards, where more is better", "reward")]
Features = Annotated[list[str] | None, _columns("What describes the action, such as 'f_*'")]
Context = Annotated[list[str] | None, _columns("What describes the situation")]
Categorical = Annotated[list[str] | None, _columns("Numbers that are codes and not amounts")]
Ignore = Annotated[list[str] | None, _columns("What not to use")]
Actions = Annotated[
    str | None, Option(metavar="TABLE", help="The actions on offer, with their features.")
]
Where = Annotated[
    list[str] | None, Option(metavar="COLUMN=VALUE", help="Use only such rows. May be repeated.")
]
SkipBadRows = Annotated[
    bool, Option("--skip-bad-rows", help="Count rows that cannot be read, and go on.")
]
Seed = Annotated[int, Option(min=0, help="The random seed.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]


def fit(
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    logs: Annotated[list[str] | None, Argument(metavar="LOG...", help=_LOG_HELP)] = None,
    task: Task = None,
    action: Action = None,
    reward: Reward = None,
    features: Features = None,
    context: Context = None,
    actions: Actions = None,
    categorical: Categorical = None,
    ignore: Ignore = None,
    where: Where = None,
    skip_bad_rows: SkipBadRows = False,
    start: Annotated[
        list[Path] | None,
        Option("--from", metavar="MODEL", help="Continue this model. Repeat it to merge models."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Read the files on this Dask cluster.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Fit a model to a log of tasks, actions and rewards."""
    from kinlearn import offline
    from kinlearn.features.recipe import counted
    from kinlearn.storage.atomic import check_writable

    _check_not_input(out, [*(logs or ()), actions])
    check_writable(out)
    log = None
    if logs or not start:
        log = _log(
            logs or [],
            where,
            {
                "features": features,
                "context": context,
                "categorical": categorical,
                "ignore": ignore,
            },
            task=task,
            action=action,
            reward=reward,
            actions=actions,
            skip_bad_rows=skip_bad_rows,
        )
    models = list(map(_load, start or ()))
    model = offline.fit(log, start=models, seed=seed, scheduler=scheduler, echo=say)
    model.save(out)
    say(str(offline.inspect(model)))
    say(f"Wrote {out}, with {counted(len(model.tasks), 'task')}.")


def evaluate(
    logs: Annotated[list[str], Argument(metavar="LOG...", help=_LOG_HELP)],
    out: Annotated[
        Path, Option(metavar="DIR", help="The folder for summary.csv and report.html.")
    ] = Path("results/evaluate"),
    task: Task = None,
    action: Action = None,
    reward: Reward = None,
    propensity: Annotated[
        str | None, _column("the probability with which each action was taken", "propensity")
    ] = None,
    target: Annotated[
        str | None, _column("the probability that a policy of yours gives each action", "none")
    ] = None,
    features: Features = None,
    context: Context = None,
    actions: Actions = None,
    categorical: Categorical = None,
    ignore: Ignore = None,
    where: Where = None,
    skip_bad_rows: SkipBadRows = False,
    holdout: Annotated[float, Option(help="The share of each task's rows to judge on.")] = 0.3,
    seed: Seed = 0,
) -> None:
    """Tell from a log whether sharing would help, and what it would have earned."""
    from kinlearn import offline
    from kinlearn.inputs import InputError
    from kinlearn.report import evaluation as report
    from kinlearn.tables import listed

    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; give --out a folder")
    log = _log(
        logs,
        where,
        {"features": features, "context": context, "categorical": categorical, "ignore": ignore},
        task=task,
        action=action,
        reward=reward,
        propensity=propensity,
        actions=actions,
        skip_bad_rows=skip_bad_rows,
    )
    result = offline.evaluate(log, target=target, holdout=holdout, seed=seed)
    say(*result.notes)
    for table in (report.model_table(result), report.policy_table(result)):
        show(table.header, table.rows, table.caption)
    say("", *(f"Warning: {text}" for text in report.policy_warnings(result)), str(result))
    out.mkdir(parents=True, exist_ok=True)
    result.write_summary(out / "summary.csv")
    names = listed((Path(name).name for name in logs), most=3)
    report.write_evaluation(out / "report.html", result, names)
    say(f"Wrote {out / 'summary.csv'} and {out / 'report.html'}")


def recommend(
    model: Model,
    task: Annotated[
        list[str] | None,
        Option(metavar="ID", help="A task, known or new. May be repeated. [default: all known]"),
    ] = None,
    context: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="The situation. May be repeated.")
    ] = None,
    requests: Annotated[
        str | None, Option(metavar="TABLE", help="Tasks and contexts, a row for each request.")
    ] = None,
    actions: Actions = None,
    top: Annotated[int, Option("--top", "-k", min=1, help="Actions for each request.")] = 3,
    out: Annotated[Path | None, Option(metavar="CSV", help="Write a file and not a list.")] = None,
) -> None:
    """List the best actions for known or new tasks."""
    from kinlearn import offline
    from kinlearn.tables import write_csv

    _check_not_input(out, [model, requests, actions])
    values = dict(_pairs("--context", context))
    best = offline.recommend(
        _load(model), task, context=values, requests=requests, actions=actions, top=top
    )
    header = [*best[0]._fields[:-1], *best[0].context]
    rows = [(*each[:-1], *each.context.values()) for each in best]
    if out is None:
        show(header, rows)
    else:
        write_csv(out, header, rows)
        say(f"Wrote {len(rows):,} recommendations to {out}")


def inspect(
    model: Model,
    top: Annotated[int, Option(min=1, help="How many features and tasks to list.")] = 10,
) -> None:
    """Show what a model's tasks share, and which tasks fit the family badly."""
    from kinlearn import offline

    found = offline.inspect(_load(model))
    say(str(found))
    caption = f"The features that matter most, of {len(found.features):,}, in reward per unit."
    show(["Feature", "Shared effect", "Spread over tasks"], found.features[:top], caption)
    directions = [
        (place, ", ".join(f"{weight:+.2f} {name}" for name, weight in list(weights.items())[:4]))
        for place, weights in enumerate(found.directions, 1)
    ]
    caption = "Tasks differ mostly along these directions. Weights are for features of one size."
    show(["Direction", "Largest weights"], directions, caption)
    show(["Task", "Rows", "Misfit"], found.tasks[:top], "The tasks that fit the family worst.")


def _log(
    logs: list[str], where: list[str] | None, columns: dict[str, list[str] | None], **options: Any
) -> "Log":
    from kinlearn.offline import Log

    for name, given in columns.items():
        options[name] = [part.strip() for text in given or () for part in text.split(",")]
    values: dict[str, list[str]] = {}
    for name, value in _pairs("--where", where):
        values.setdefault(name, []).append(value)
    return Log(*logs, where=values, **options)


def _pairs(option: str, given: list[str] | None) -> list[tuple[str, str]]:
    from kinlearn.inputs import InputError

    if malformed := [text for text in given or () if "=" not in text]:
        raise InputError(f"{option} takes COLUMN=VALUE, not {malformed[0]!r}")
    parts = (text.partition("=") for text in given or ())
    return [(name.strip(), value.strip()) for name, _, value in parts]


def _load(path: Path) -> "Bandit":
    from kinlearn.bandits import Bandit
    from kinlearn.inputs import InputError
    from kinlearn.loading import load

    model = load(path)
    if not isinstance(model, Bandit):
        raise InputError(f"{path} holds a {type(model).__name__}; this command needs a bandit")
    return model


def _check_not_input(out: Path | None, inputs: Iterable[str | Path | None]) -> None:
    from kinlearn.inputs import InputError

    if out and any(Path(path).resolve() == out.resolve() for path in inputs if path):
        raise InputError(f"--out would overwrite {out}, which is an input; name another file")
