"""What fit, evaluate and recommend do with episodes. Each takes its command's flags by name."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kinlearn.cli.log_options import as_log, pairs, switch
from kinlearn.cli.terminal import say, show, with_flags
from kinlearn.inputs import InputError

if TYPE_CHECKING:
    from kinlearn.rl import BUCMatrixRL

Episodes = Annotated[
    bool, switch("--episodes", "The log has episode, step and state: learn a policy over steps.")
]
State = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="For a model of episodes. May be repeated. [default: all]"),
]
Step = Annotated[
    list[int] | None,
    Option(metavar="N", help="For a model of episodes, as in its log. [default: all]"),
]


def fit(flags: Mapping[str, Any]) -> None:
    from kinlearn.offline import fit_episodes

    _refuse(flags, "decider", "start", "scheduler")
    model = fit_episodes(as_log(flags["logs"] or [], flags), seed=flags["seed"], echo=say)
    model.save(flags["out"])
    say(f"Wrote {flags['out']}.")


def evaluate(flags: Mapping[str, Any]) -> None:
    from kinlearn.offline import evaluate_episodes
    from kinlearn.report.page import Page, Section, TextTable
    from kinlearn.tables import write_csv

    _refuse(flags, "decider", "estimate_propensities", "target", "new_tasks", "baseline")
    log = as_log(flags["logs"], flags)
    result = evaluate_episodes(log, holdout=flags["holdout"], seed=flags["seed"])
    returns = {"Learned": result.policy, "Logged": result.logged, "Gain": result.gain}
    rows = [(name, f"{interval}") for name, interval in returns.items()]
    table = TextTable(["Policy", "Return"], rows, "What an episode earns, with 95% intervals.")
    say(*result.warnings, str(result))
    show(table.header, table.rows, table.caption)
    say("", *result.notes)

    out: Path = flags["out"]
    out.mkdir(parents=True, exist_ok=True)
    columns = result._columns()
    write_csv(out / "summary.csv", columns, zip(*columns.values(), strict=True))
    sections = [Section("Returns", [table]), Section("The log", [*map(with_flags, result.notes)])]
    alerts = [*map(with_flags, result.warnings)]
    Page("A policy from episodes", str(result), sections, alerts).write(out / "report.html")
    say(f"Wrote {out / 'summary.csv'} and {out / 'report.html'}")


def recommend(model: "BUCMatrixRL", flags: Mapping[str, Any]) -> None:
    from kinlearn.offline import recommend_steps
    from kinlearn.tables import write_csv

    _refuse(flags, "actions")
    given = {"state": list(flags["state"] or ()), "step": list(flags["step"] or ())}
    for name, value in pairs("--context", flags["context"]):
        if name not in given:
            raise InputError(f"a model of episodes knows a state and a step, and no {name}")
        given[name].append(int(value) if name == "step" and value.isdecimal() else value)
    columns = recommend_steps(
        model,
        flags["task"] or None,
        given["state"] or None,
        given["step"] or None,
        requests=flags["requests"],
        encoding=flags["encoding"],
    )._columns()
    rows = list(zip(*columns.values(), strict=True))
    if flags["out"] is None:
        show(list(columns), rows)
    else:
        write_csv(flags["out"], columns, rows)
        say(f"Wrote {len(rows):,} recommendations to {flags['out']}")


def _refuse(flags: Mapping[str, Any], *names: str) -> None:
    if given := [name for name in names if flags[name]]:
        raise InputError(f"`{given[0]}=` does not go with episodes; leave it out")
