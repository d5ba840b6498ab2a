"""The reference is made from docstrings, so each must say what every argument is."""

import inspect
import re

import pytest
from public import surface

PUBLIC = {name: each for name, each in surface.exported().items() if "InputError" not in name}


def unexplained(function):
    """The arguments that neither head an entry, as under `Args:`, nor stand in backticks."""
    text = inspect.getdoc(function) or ""
    heads = re.findall(r"^    ([\w*, ]+): ", text, re.MULTILINE)
    named = set(re.findall(r"\w+", " ".join([*heads, *re.findall(r"`(\w+)[`=]", text)])))
    return [
        name for each in surface.arguments(function) if (name := each.strip("*, =")) not in named
    ]


def members(kind):
    for name, member in inspect.getmembers(kind) if inspect.isclass(kind) else ():
        function = member.fget if isinstance(member, property) else member
        if not name.startswith("_") and inspect.isroutine(function) and surface.is_ours(function):
            yield name, function


@pytest.mark.parametrize("name", PUBLIC)
def test_every_argument_is_explained(name):
    functions = {name: PUBLIC[name], **dict(members(PUBLIC[name]))}
    assert [label for label, each in functions.items() if not inspect.getdoc(each)] == []
    assert {label: lacks for label, each in functions.items() if (lacks := unexplained(each))} == {}


def test_a_name_in_passing_explains_nothing():
    def fit(rows, ridge, level, *, seed=0, **options):
        """Fit `rows` with a ridge.

        Args:
            level, **options: passed on, with the seed.
        """

    assert unexplained(fit) == ["ridge", "seed"]
