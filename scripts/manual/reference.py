"""The pages of the reference, from what the packages export and what the command's help says."""

import json

import griffe
from typer.main import get_command
from typer.testing import CliRunner

from kinlearn.cli.main import app

# Each page's title, and the packages whose `__all__` it shows.
PAGES = {
    "decider": ("Decider, and loading a model", ["decider", "loading"]),
    "bandits": ("Bandits and their rules", ["bandits", "sharing", "exploration"]),
    "rl": ("MDP agents", ["rl"]),
    "offline": ("Logs: kinlearn.offline", ["offline"]),
    "experiments": ("Experiments and reports", ["experiments", "report"]),
    "envs": ("Problems: kinlearn.envs", ["envs"]),
    "theory": ("Bounds: kinlearn.theory", ["theory"]),
}
INTRODUCTION = "This page is generated from the docstrings. See also the [overview](../api.md)."
OF_THEORY = "[From the papers to the code](../papers.md) says which paper each result is from."
PUBLIC = ("bandits", "rl", "offline", "experiments", "report", "envs", "theory")


def pages(source):
    """Each page's Markdown, by its name. `source` is the folder that holds the package."""
    package = griffe.load("kinlearn", search_paths=[source])
    found, shown = {}, {}
    for page, (title, homes) in PAGES.items():
        names = {name: each for home in homes for name, each in _exported(package, home)}
        found[page] = _page(title, OF_THEORY if page == "theory" else INTRODUCTION, names)
        shown |= {each.path: each for each in names.values()}
    # An agent's plan is annotated with a type variable, which the search does not follow.
    returned = [package["rl.policy.Policy"], *_returned(package, shown)]
    names = {f"{each.name}, in {each.path.split('.')[1]}": each for each in returned}
    found["results"] = _page(
        "What calls return", INTRODUCTION, dict(sorted(names.items())), bare_fields=True
    )
    return found | {"command": _command()}


def _exported(package, home):
    """(The name as a user writes it, the object), in the order of the source."""
    objects = [package[home][str(name)] for name in package[home].exports]
    objects = [each.final_target if each.is_alias else each for each in objects]
    for each in sorted(objects, key=lambda each: (each.parent.path, each.lineno)):
        if each.name in package.exports:
            yield f"kl.{each.name}", each
        elif home in PUBLIC:
            yield f"{home}.{each.name}", each


def _returned(package, shown):
    """The classes that are not exported, but that a user gets from those that are."""
    seen, waiting = dict(shown), list(shown.values())
    while waiting:
        for path in _result_types(waiting.pop()):
            kind = package[path.removeprefix("kinlearn.")]
            kind = kind.final_target if kind.is_alias else kind
            if kind.is_class and kind.path not in seen:
                seen[kind.path] = kind
                waiting.append(kind)
                yield kind


def _result_types(thing):
    if thing.is_class:
        for name, member in thing.all_members.items():
            if not name.startswith("_") or name == "__getitem__":
                yield from _result_types(member)
        return
    annotation = thing.returns if thing.is_function else thing.annotation
    for part in annotation.iterate(flat=True) if isinstance(annotation, griffe.Expr) else ():
        if isinstance(part, griffe.ExprName) and part.canonical_path.startswith("kinlearn."):
            yield part.canonical_path


def _page(title, introduction, objects, bare_fields=False):
    blocks = [f"# {title}", introduction]
    for name, each in objects.items():
        options = {"heading": name, "toc_label": each.name, "show_if_no_docstring": bare_fields}
        blocks.append(f"::: {each.path}\n    options: {json.dumps(options)}")
    return "\n\n".join(blocks)


def _command():
    sections = ["# The command"]
    for name in get_command(app).commands:
        text = CliRunner().invoke(app, [name, "--help"], prog_name="kinlearn").output
        sections.append(f"## kinlearn {name}\n\n```text\n{text.strip()}\n```")
    return "\n\n".join(sections)
