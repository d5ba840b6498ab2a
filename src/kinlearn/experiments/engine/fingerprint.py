"""A hash of a run's settings that is the same in every process, and notices edited code."""

import functools
import hashlib
import inspect
import json
from collections.abc import Callable, Mapping
from types import CodeType
from typing import Any

import numpy as np

# What Python adds to a class and that says nothing of its behaviour. From 3.14 annotations are a
# function, which closes over the whole class and so over addresses that differ in each process.
_BOOKKEEPING = ("__firstlineno__", "__annotate__", "__annotate_func__")


def fingerprint(settings: Any) -> str:
    text = json.dumps(_describe(settings, set()), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _describe(value: Any, seen: set[int]) -> Any:
    """`value` as JSON. Pickles will not do: those of one object differ from run to run."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if id(value) in seen:
        return "cycle"
    describe = functools.partial(_describe, seen=seen | {id(value)})
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, functools.partial):
        return describe((value.func, value.args, value.keywords))
    if inspect.ismethod(value):
        return describe((value.__func__, value.__self__))
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, describe(value.co_consts)]
    if inspect.isfunction(value) or inspect.isclass(value):
        return [value.__module__, value.__qualname__, describe(_definition(value))]
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.hasobject:
            return describe(array.tolist())
        return [array.shape, array.dtype.str, hashlib.sha256(array.tobytes()).hexdigest()]
    if hasattr(value, "__dict__") and not inspect.ismodule(value):
        return describe((type(value), vars(value)))
    return repr(value)


def _definition(value: Callable[..., Any]) -> Any:
    """A user's code, with the constants, functions and classes of its module that it names."""
    ours = str(value.__module__).startswith("kinlearn.")  # the release's version stands for these
    if inspect.isclass(value):
        members = {
            name: member
            for name, member in vars(value).items()
            if name not in _BOOKKEEPING and _counts(member, value.__module__)
        }
        return None if ours else (value.__bases__, members)
    names = inspect.getclosurevars(value)
    if ours:
        return names.nonlocals
    used = {k: v for k, v in names.globals.items() if _counts(v, value.__module__)}
    return value.__code__, value.__defaults__, value.__kwdefaults__, names.nonlocals, used


def _counts(value: Any, module: str) -> bool:
    if inspect.isfunction(value) or inspect.isclass(value):
        return value.__module__ == module
    return isinstance(value, int | float | str | np.ndarray)
