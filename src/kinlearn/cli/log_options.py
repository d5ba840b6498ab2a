"""The flags that the commands for logs share, and the checks of what they name."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from kinlearn.inputs import InputError

if TYPE_CHECKING:
    from kinlearn.bandits import Bandit
    from kinlearn.decider import Decider
    from kinlearn.offline import Log

LOG_HELP = "Tables with a row for each decision, or decision logs."


def column(meaning: str, default: str = "none") -> Any:
    return Option(metavar="COLUMN", help=f"The column of {meaning}. [default: {default}]")


def columns(meaning: str) -> Any:
    return Option(metavar="COLUMNS", help=f"{meaning}: names or patterns, with commas between.")


def switch(flag: str, meaning: str) -> Any:
    return Option(flag, help=meaning)


Task = Annotated[str | None, column("task ids", "task")]
Action = Annotated[str | None, column("action names", "action")]
Reward = Annotated[str | None, column("rewards, where more is better", "reward")]
Weight = Annotated[str | None, column("how many such rows each row stands for")]
Slot = Annotated[str | None, column("each action's place in a slate, from 0 or 1")]
Features = Annotated[list[str] | None, columns("What describes the action, such as 'f_*'")]
Context = Annotated[list[str] | None, columns("What describes the situation")]
Categorical = Annotated[list[str] | None, columns("Numbers that are codes and not amounts")]
Ignore = Annotated[list[str] | None, columns("What not to use")]
Actions = Annotated[
    str | None, Option(metavar="TABLE", help="The actions, with their features or attributes.")
]
TaskAttributes = Annotated[
    str | None, Option(metavar="TABLE", help="For --decider, what is known of each task.")
]
Where = Annotated[
    list[str] | None, Option(metavar="COLUMN=VALUE", help="Use only such rows. May be repeated.")
]
SkipBadRows = Annotated[bool, switch("--skip-bad-rows", "Count unreadable rows, and go on.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="That of the files, such as cp1251. [default: found]")
]
Thousands = Annotated[
    str | None, Option(metavar="MARK", help="'.' or ',': the mark between thousands in the files.")
]
DayFirst = Annotated[
    bool | None, Option("--day-first/--month-first", help="How to read a date like 01/02/2024.")
]
Seed = Annotated[int, Option(min=0, help="The random seed.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]

_LISTS = ("features", "context", "categorical", "ignore", "cluster")


def as_log(logs: list[str], flags: Mapping[str, Any]) -> "Log":
    """Those of a command's `flags` that are arguments of `Log` go to it under the same names."""
    from inspect import signature

    from kinlearn.offline import Log

    options = {name: flags[name] for name in signature(Log).parameters if name in flags}
    for name in _LISTS:
        options[name] = [part.strip() for text in flags.get(name) or () for part in text.split(",")]
    options["where"] = {}
    for name, value in pairs("--where", flags["where"]):
        options["where"].setdefault(name, []).append(value)
    return Log(*logs, **options)


def pairs(option: str, given: Iterable[str] | None) -> list[tuple[str, str]]:
    if malformed := [text for text in given or () if "=" not in text]:
        raise InputError(f"{option} takes COLUMN=VALUE, not {malformed[0]!r}")
    parts = (text.partition("=") for text in given or ())
    return [(name.strip(), value.strip()) for name, _, value in parts]


def load_model(path: Path) -> "Bandit | Decider":
    from kinlearn.loading import load

    return as_bandit(load(path), path)


def as_bandit(model: object, path: Path) -> "Bandit | Decider":
    from kinlearn.bandits import Bandit
    from kinlearn.decider import Decider
    from kinlearn.offline.episodes.names import Names

    if Names.of(model):
        raise InputError(f"{path} is a model of episodes; `kinlearn recommend` lists its policy")
    if not isinstance(model, Bandit | Decider):
        kind = type(model).__name__
        raise InputError(f"{path} holds a {kind}; this command needs a Bandit or a Decider")
    return model


def check_not_input(out: Path | None, inputs: Iterable[str | Path | None]) -> None:
    """Refuse to write over an input under any name: a link, a sheet, or a file of a folder."""
    from kinlearn.tables import table_path

    if out is None or not out.exists():
        return
    for path in filter(None, map(table_path, inputs)):
        places = [out, *out.resolve().parents] if path.is_dir() and _is_parquet(out) else [out]
        if os.path.exists(path) and any(map(path.samefile, places)):  # noqa: PTH110
            raise InputError(f"--out would overwrite {out}, which is an input; name another place")


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"
