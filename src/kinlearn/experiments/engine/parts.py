"""From a name and options to a problem, a learner, a loop or a measure."""

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from kinlearn.experiments.engine.config import unknown
from kinlearn.inputs import InputError

# A config can name whatever these modules export.
_HOMES = {
    "problem": ("envs", "experiments.compare.reward_tables"),
    "learner": ("decider", "bandits", "rl", "experiments.engine.baselines"),
    "part": ("sharing", "exploration"),
    "play": ("experiments.engine.play",),
    "measure": ("experiments.engine.measures",),
}
_FROM_THE_RUN = ("problem", "learner", "seed")
_FROM_THE_PROBLEM = "problem."


@dataclass(frozen=True)
class Part:
    """A class or function, and the options to call it with. An option may itself be a `Part`."""

    make: Callable[..., Any]
    options: dict[str, Any]

    def build(self, **run: Any) -> Any:
        """Call `make`, adding whichever of the run's `problem`, `learner` and `seed` it takes.

        A required argument that was left out is the problem's attribute of that name. The text
        "problem.NAME" asks for the same in any other. Whatever takes `available` gets the
        problem's mask of actions.
        """
        arguments = {name: _value(value, run) for name, value in self.options.items()}
        for name, parameter in _parameters(self.make).items():
            if name in run:
                arguments[name] = run[name]
            elif name not in arguments and parameter.default is parameter.empty:
                arguments[name] = _fact(run.get("problem"), name)
        mask = getattr(run.get("problem"), "available", None)
        if mask is not None and "available" in option_names(self.make):
            arguments.setdefault("available", mask)
        return self.make(**arguments)


def resolve(role: str, spec: Any, place: str) -> Part:
    """The checked part for `spec`, which stands at `place` in the config."""
    options = as_options(spec)
    try:
        make = find(role, options.pop("use", None))
        if "seed" in options:
            raise InputError("the runner sets seed; use seeds and first_seed")
        known = option_names(make)
        for name in options:
            if name not in known and not _takes_any(_signatures(make)[-1]):
                raise unknown("key", name, [*known, "tune"] if role == "learner" else known)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    for name, value in options.items():
        named = isinstance(value, str) and name in _HOMES["part"]
        if named or (isinstance(value, Mapping) and ("use" in value or name in _HOMES["part"])):
            options[name] = resolve("part", value, f"{place}.{name}")
    return Part(make, options)


def option_names(make: Callable[..., Any]) -> list[str]:
    """The arguments of `make` that a config may set."""
    names = (name for function in _signatures(make) for name in _parameters(function))
    return [name for name in dict.fromkeys(names) if name not in _FROM_THE_RUN]


def as_options(spec: Any) -> dict[str, Any]:
    """A new dict for `spec`, which may be short for {"use": spec}."""
    return dict(spec) if isinstance(spec, Mapping) else {"use": spec}


def find(role: str, use: Any) -> Callable[..., Any]:
    """The class or function that `use` is or names."""
    if callable(use):
        return use  # type: ignore[no-any-return]
    modules = [import_module(f"kinlearn.{home}") for home in _HOMES[role]]
    exported: dict[str, Callable[..., Any]] = {
        name: getattr(module, name) for module in modules for name in getattr(module, "__all__", ())
    }
    if role == "learner":
        exported = {
            name: made for name, made in exported.items() if {"choose", "plan"} & {*dir(made)}
        }
    if use is None:
        raise InputError(f'add use = "NAME", with one of: {", ".join(sorted(exported))}')
    if not isinstance(use, str):
        raise InputError(
            f"each run makes its own {role}, so give a name, a class or a function, "
            f"not a {type(use).__name__}"
        )
    if use not in exported:
        raise unknown(role, use, exported)
    return exported[use]


def _signatures(make: Callable[..., Any]) -> list[Callable[..., Any]]:
    """`make`, then each base class to which it hands its `**options` on."""
    chain = [make]
    for base in make.__mro__[1:] if inspect.isclass(make) else ():
        if _takes_any(chain[-1]) and inspect.isfunction(vars(base).get("__init__")):
            chain.append(base)
    return chain


def _takes_any(make: Callable[..., Any]) -> bool:
    parameters = inspect.signature(make).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def _parameters(make: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return {
        name: parameter
        for name, parameter in inspect.signature(make).parameters.items()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def _value(option: Any, run: dict[str, Any]) -> Any:
    if isinstance(option, Part):
        return option.build(**run)
    if isinstance(option, str) and option.startswith(_FROM_THE_PROBLEM):
        return _fact(run.get("problem"), option.removeprefix(_FROM_THE_PROBLEM))
    return copy.deepcopy(option)  # so that one run cannot change what the next is given


def _fact(problem: Any, name: str) -> Any:
    # An MDP learner is told the rewards that all tasks share, never each task's own.
    attribute = "shared_rewards" if name == "rewards" else name
    if name.startswith("_") or not hasattr(problem, attribute):
        raise InputError(f"{name} must be given, since the problem does not say it")
    return getattr(problem, attribute)
