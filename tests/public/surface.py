"""A description of everything that a program can depend on: names, members, arguments and flags.

Run this file with a release on the path to print that release's fixture.
"""

import ast
import inspect
import json
import pkgutil
import re
import textwrap
from contextlib import suppress
from functools import cache
from importlib import import_module

import typer

import kinlearn
from kinlearn.cli.main import app

PACKAGES = ["", ".bandits", ".envs", ".experiments", ".offline", ".report", ".rl", ".theory"]


def exported():
    modules = [import_module(f"kinlearn{package}") for package in PACKAGES]
    return {f"{m.__name__}.{name}": getattr(m, name) for m in modules for name in m.__all__}


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("kinlearn.")


@cache
def classes_by_name():
    found = {}
    for module in pkgutil.walk_packages(kinlearn.__path__, "kinlearn."):
        if not module.name.startswith(("kinlearn.__main__", "kinlearn.service")):
            for name, thing in vars(import_module(module.name)).items():
                if inspect.isclass(thing) and thing.__module__ == module.name:
                    found.setdefault(name, []).append(thing)
    return found


def members(kind):
    """The public attributes of a class and of its instances; methods with their arguments."""
    found = {}
    for base in filter(is_ours, reversed(kind.__mro__)):
        assigned = [
            node.attr
            for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(base))))
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if getattr(node.value, "id", None) == "self"
        ]
        for name in (*inspect.get_annotations(base), *assigned, *vars(base)):
            member = getattr(kind, name, None)
            if not name.startswith("_"):
                found[name] = arguments(member) if callable(member) else None
    return found


def arguments(function):
    """As in a signature, with `=` after those that have a default and `*` before keyword-only."""
    stars = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**", "KEYWORD_ONLY": "*, "}
    return [
        stars.get(each.kind.name, "") + each.name + ("" if each.default is each.empty else "=")
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]


def flags():
    """Each command's arguments in order, as <0>, <1>, and its flags; `=` marks the optional."""
    found = {}
    group = typer.main.get_command(app)
    for name, command in {"": group, **group.commands}.items():
        places = iter(range(len(command.params)))
        found[name] = [
            (flag if flag.startswith("-") else f"<{next(places)}>") + ("" if each.required else "=")
            for each in command.params
            for flag in (*each.opts, *each.secondary_opts)
        ]
    return found


def _returned(thing):
    """Our classes that the annotations of a function's result, or of a class's members, name."""
    if inspect.isclass(thing):
        for base in filter(is_ours, thing.__mro__):
            for name, member in vars(base).items():
                if not name.startswith("_") and not inspect.isclass(member):
                    yield from _returned(getattr(member, "fget", getattr(member, "func", member)))
            fields = inspect.get_annotations(base)
            yield from _named([fields[name] for name in fields if not name.startswith("_")], base)
    elif inspect.isfunction(thing):
        yield from _named(thing.__annotations__.get("return"), thing)


def _named(annotation, owner):
    """An annotation prints with full paths, or as it was written in its owner's module."""
    for path in re.findall(r"[\w.]+", str(annotation)):
        module = "" if path.startswith("kinlearn.") else f"{owner.__module__}:"
        with suppress(AttributeError, ValueError):
            kind = pkgutil.resolve_name(module + path)
            if inspect.isclass(kind) and is_ours(kind):
                yield kind


def describe():
    public = exported()
    returned, waiting = [], list(public.values())
    while waiting:
        for kind in _returned(waiting.pop()):
            if kind not in (*public.values(), *returned) and not getattr(kind, "_is_protocol", 0):
                returned.append(kind)
                waiting.append(kind)
    plain = {name: thing for name, thing in public.items() if name != "kinlearn.InputError"}
    return {
        "names": list(public),
        "arguments": {name: arguments(thing) for name, thing in plain.items()},
        "members": {
            name: members(thing) for name, thing in plain.items() if inspect.isclass(thing)
        },
        "returned": {kind.__name__: members(kind) for kind in returned},
        "flags": flags(),
    }


if __name__ == "__main__":
    text = json.dumps(describe(), indent=1)
    print(re.sub(r"\[[^][]*\]", lambda match: json.dumps(json.loads(match[0])), text))
