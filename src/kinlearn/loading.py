"""Opening a saved learner of any kind."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, cast

from kinlearn.inputs import InputError, whole
from kinlearn.storage.archive import read_archive
from kinlearn.storage.atomic import FilePath
from kinlearn.storage.migrations import migrate
from kinlearn.storage.saveable import Saveable

__all__ = ["load"]

# The packages whose `__all__` holds the learners that a file can name.
_HOMES = ("bandits", "decider", "rl")


def load(
    path: FilePath,
    features: Callable[..., Any] | None = None,
    *,
    available: Callable[..., Any] | None = None,
    reseed: bool | int = False,
) -> Any:
    """The learner that `save` wrote, ready to continue exactly. No code in the file is run.

    Decisions that were pending keep their ids. New ones get ids that no other copy will give.

    Args:
        path: the model file.
        features: the feature function of an MDP agent, which is not saved.
        available: likewise, its function that masks the actions of continuous states.
        reseed: True for fresh random draws, or a seed for them. Use it where several processes
            load one file, since otherwise all make the same draws.
    """
    seed = None if isinstance(reseed, bool) else whole("reseed", reseed, low=0)
    try:
        with Path(path).open("rb") as file:
            learner = _read(file, {"features": features, "available": available})
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"cannot load {path}: {str(error.strerror).lower()}") from None
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from error.__cause__
    if reseed is not False:
        learner._reseed(seed)
    return learner


def from_bytes(data: bytes) -> Any:
    """The learner whose `_to_bytes` gave `data`."""
    return _read(BytesIO(data), {})


def _read(file: BinaryIO, functions: dict[str, Any]) -> Saveable:
    tree, version = read_archive(file)
    kind = _learner_class(str(tree.get("kind")))
    try:
        migrate(tree["kind"], tree["learner"], version)
        return kind._from_snapshot(tree["learner"], functions)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"its contents are damaged ({error!r})") from error


def _learner_class(name: str) -> type[Saveable]:
    for home in _HOMES:
        package = import_module(f"kinlearn.{home}")
        if name in package.__all__ and Saveable in getattr(vars(package)[name], "__mro__", ()):
            return cast(type[Saveable], vars(package)[name])
    raise InputError("it holds no learner that this release knows")
