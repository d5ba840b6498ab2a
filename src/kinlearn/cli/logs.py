"""The commands for logs and the models fitted from them: fit, evaluate, recommend and inspect."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from kinlearn.cli import episodes as episodic
from kinlearn.cli import log_options as flag
from kinlearn.cli.log_options import as_log, check_not_input, column, load_model, pairs, switch
from kinlearn.cli.terminal import say, show, with_flags
from kinlearn.inputs import InputError

if TYPE_CHECKING:
    from kinlearn.offline.evaluation.result import Evaluation
    from kinlearn.offline.inspection import DeciderInspection, Inspection


def fit(
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    logs: Annotated[list[str] | None, Argument(metavar="LOG...", help=flag.LOG_HELP)] = None,
    decider: Annotated[
        bool, switch("--decider", "Make a Decider, for actions that have names.")
    ] = False,
    episodes: episodic.Episodes = False,
    task: flag.Task = None,
    action: flag.Action = None,
    reward: flag.Reward = None,
    features: flag.Features = None,
    context: flag.Context = None,
    actions: flag.Actions = None,
    task_attributes: flag.TaskAttributes = None,
    weight: flag.Weight = None,
    time: Annotated[str | None, column("times, with which a Decider allows for drift")] = None,
    slot: flag.Slot = None,
    categorical: flag.Categorical = None,
    ignore: flag.Ignore = None,
    where: flag.Where = None,
    skip_bad_rows: flag.SkipBadRows = False,
    encoding: flag.Encoding = None,
    thousands: flag.Thousands = None,
    day_first: flag.DayFirst = None,
    start: Annotated[
        list[Path] | None,
        Option("--from", metavar="MODEL", help="Continue this model. Repeat it to merge Bandits."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Read the files on this Dask cluster.")
    ] = None,
    seed: flag.Seed = 0,
) -> None:
    """Fit a model to a log of tasks, actions and rewards."""
    flags = dict(locals())
    from kinlearn import offline
    from kinlearn.bandits import Bandit
    from kinlearn.features.recipe import Recipe, counted
    from kinlearn.storage.atomic import check_writable

    check_writable(out)
    check_not_input(out, [*(logs or ()), actions, task_attributes])
    if episodes:
        episodic.fit(flags)
        return
    log = as_log(logs or [], flags) if logs or not start else None
    models = list(map(load_model, start or ()))
    model = offline.fit(
        log, start=models, decider=decider, seed=seed, scheduler=scheduler, echo=say
    )
    model.save(out)
    if isinstance(model, Bandit):
        say(str(offline.inspect(model)))
        if (recipe := Recipe.stored_in(model.metadata)) and recipe.names_only and not start:
            say(_POINTER)
    else:
        say(f"{model!r}.")
    say(f"Wrote {out}, with {counted(len(model.tasks), 'task')}.")


_POINTER = (
    "These actions have names. --decider makes a model for names, which also takes new actions, "
    "attributes and clicks."
)


def evaluate(
    logs: Annotated[list[str], Argument(metavar="LOG...", help=flag.LOG_HELP)],
    out: Annotated[
        Path, Option(metavar="DIR", help="The folder for report.html and the tables.")
    ] = Path("results/evaluate"),
    decider: Annotated[bool, switch("--decider", "Judge a Decider as the shared model.")] = False,
    episodes: episodic.Episodes = False,
    task: flag.Task = None,
    action: flag.Action = None,
    reward: flag.Reward = None,
    propensity: Annotated[
        str | None, column("the probability with which each action was taken", "propensity")
    ] = None,
    estimate_propensities: Annotated[
        bool,
        switch(
            "--estimate-propensities",
            "If the log has none. This assumes that only the task and context swayed the choice.",
        ),
    ] = False,
    target: Annotated[
        str | None, column("the probability that a policy of yours gives each action")
    ] = None,
    cluster: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMNS", help="The group for which each decision was made, such as a class."
        ),
    ] = None,
    time: Annotated[str | None, column("times, to fit on the past and judge on the future")] = None,
    new_tasks: Annotated[
        bool, switch("--new-tasks", "Hold out whole tasks, to judge the cold start.")
    ] = False,
    holdout: Annotated[float, Option(help="The share of the rows to judge on.")] = 0.3,
    baseline: Annotated[
        str | None,
        Option(metavar="ACTION", help="What effects are against. [default: control, or most used]"),
    ] = None,
    features: flag.Features = None,
    context: flag.Context = None,
    actions: flag.Actions = None,
    task_attributes: flag.TaskAttributes = None,
    weight: flag.Weight = None,
    slot: flag.Slot = None,
    offered: Annotated[str | None, column("the names on offer in each row, as a JSON list")] = None,
    categorical: flag.Categorical = None,
    ignore: flag.Ignore = None,
    where: flag.Where = None,
    skip_bad_rows: flag.SkipBadRows = False,
    encoding: flag.Encoding = None,
    thousands: flag.Thousands = None,
    day_first: flag.DayFirst = None,
    seed: flag.Seed = 0,
) -> None:
    """Tell from a log which action to take, whether sharing would help, and what it would earn."""
    flags = dict(locals())
    from kinlearn import offline

    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; give --out a folder")
    for name in _RESULTS:
        check_not_input(out / name, [*logs, actions, task_attributes])
    if episodes:
        episodic.evaluate(flags)
        return
    result = offline.evaluate(
        as_log(logs, flags),
        target=target,
        holdout=holdout,
        seed=seed,
        decider=decider,
        new_tasks=new_tasks,
        estimate_propensities=estimate_propensities,
        baseline=baseline,
    )
    _show_evaluation(result)
    _write_evaluation(result, out, logs)


_RESULTS = ("report.html", "summary.csv", "best_actions.csv")


def _show_evaluation(result: "Evaluation") -> None:
    from kinlearn.report import advice
    from kinlearn.report import evaluation as report

    say(*result.warnings, *result._answer())
    tables = [report.policy_table(result), report.model_table(result)]
    if effects := result.effects:
        tables[:0] = [
            advice.effect_table(effects),
            advice.choice_table(advice.task_advice(effects)),
        ]
    for table in (*tables, report.calibration_table(result)):
        show(table.header, table.rows, table.caption, table.highlight)
    say("", *report.policy_warnings(result))
    say(*(note for note in result.notes if note not in result.warnings))


def _write_evaluation(result: "Evaluation", out: Path, logs: list[str]) -> None:
    from dataclasses import replace

    from kinlearn.report.evaluation import evaluation_page
    from kinlearn.tables import listed

    page, summary, advice = (out / name for name in _RESULTS)
    out.mkdir(parents=True, exist_ok=True)
    result = replace(
        result, notes=[*map(with_flags, result.notes)], columns=with_flags(result.columns)
    )
    evaluation_page(result, listed((Path(name).name for name in logs), most=3)).write(page)
    result.write_summary(summary)
    if result.effects:
        result.effects.write_advice(advice)
    say(f"Wrote {summary}{f', {advice}' if result.effects else ''} and {page}")


def recommend(
    model: flag.Model,
    task: Annotated[
        list[str] | None,
        Option(metavar="ID", help="A task, known or new. May be repeated. [default: all known]"),
    ] = None,
    context: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="The situation. May be repeated.")
    ] = None,
    state: episodic.State = None,
    step: episodic.Step = None,
    requests: Annotated[
        str | None, Option(metavar="TABLE", help="Tasks and contexts, a row for each request.")
    ] = None,
    actions: flag.Actions = None,
    top: Annotated[
        int, Option("--top", "-k", min=1, help="Actions for each request. Episodes have one.")
    ] = 3,
    out: Annotated[Path | None, Option(metavar="CSV", help="Write a file and not a list.")] = None,
    encoding: flag.Encoding = None,
    thousands: flag.Thousands = None,
) -> None:
    """List the best actions for known or new tasks."""
    flags = dict(locals())
    from kinlearn import offline
    from kinlearn.loading import load
    from kinlearn.offline.episodes.names import Names
    from kinlearn.tables import write_csv

    check_not_input(out, [model, requests, actions])
    loaded = load(model)
    if Names.of(loaded) or state or step:
        episodic.recommend(loaded, flags)
        return
    best = offline.recommend(
        flag.as_bandit(loaded, model),
        task,
        context=dict(pairs("--context", context)),
        requests=requests,
        actions=actions,
        top=top,
        encoding=encoding,
        thousands=thousands,
    )
    header = [*best[0]._fields[:-1], *best[0].context]
    rows = [(*each[:-1], *each.context.values()) for each in best]
    if out is None:
        show(header, rows)
    else:
        write_csv(out, header, rows)
        say(f"Wrote {len(rows):,} recommendations to {out}")


def inspect(
    model: flag.Model,
    top: Annotated[int, Option(min=1, help="How many rows of each table to list.")] = 10,
) -> None:
    """Show what a model's tasks share, and which tasks fit the family badly."""
    from kinlearn import offline
    from kinlearn.offline.inspection import Inspection

    found = offline.inspect(load_model(model))
    say(str(found))
    if isinstance(found, Inspection):
        _show_bandit(found, top)
    else:
        _show_decider(found, top)


def _show_bandit(found: "Inspection", top: int) -> None:
    caption = f"The features that matter most, of {len(found.features):,}, in reward per unit."
    show(["Feature", "Shared effect", "Spread over tasks"], found.features[:top], caption)
    directions = [
        (place, ", ".join(f"{weight:+.2f} {name}" for name, weight in list(weights.items())[:4]))
        for place, weights in enumerate(found.directions, 1)
    ]
    caption = "Tasks differ mostly along these directions. Weights are for features of one size."
    show(["Direction", "Largest weights"], directions, caption)
    show(["Task", "Rows", "Misfit"], found.tasks[:top], "The tasks that fit the family worst.")


def _show_decider(found: "DeciderInspection", top: int) -> None:
    def first(columns: Mapping[str, Any], order: Sequence[int], caption: str) -> None:
        rows = [[values[row] for values in columns.values()] for row in order[:top]]
        cells = [["" if cell is None or cell != cell else cell for cell in row] for row in rows]
        show([name.capitalize() for name in columns], cells, caption)

    caption = f"The best actions for a typical task, of {len(found.actions):,}, with 95% intervals."
    first(found.actions._columns(), range(len(found.actions)), caption)
    caption = "The attributes and context that matter most. Variation is what makes choices differ."
    first(found.attributes._columns(), range(len(found.attributes)), caption)
    caption = "The tasks that fit the family worst, each with its best action."
    first(found.tasks._columns(), (-found.tasks.oddity).argsort().tolist(), caption)
