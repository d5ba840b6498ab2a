"""A program written against a release keeps working: its surface may only be added to."""

import inspect
import json
from pathlib import Path

import pytest
from public import surface

RELEASE = json.loads(Path(__file__).with_name("release-0.1.json").read_text(encoding="utf-8"))

# Classes that are returned but not exported may change their names: old name to new.
RENAMED = {"Candidates": "NamedCandidates"}


def broken_calls(old, new):
    """How a call that fitted the arguments `old` could fail with `new`."""

    def bare(argument):
        return argument.strip("*, =")

    def positional(arguments):
        return [bare(argument) for argument in arguments if not argument.startswith("*")]

    if positional(new)[: len(positional(old))] != positional(old):
        yield f"the positional arguments were {positional(old)}"
    for argument in old:
        if argument.startswith("*") and not argument.startswith("*,"):
            if not any(
                other.count("*") == argument.count("*") and "," not in other for other in new
            ):
                yield f"{argument} is gone"
        elif bare(argument) not in map(bare, new):
            yield f"{argument} is gone"
    required = [bare(argument) for argument in old if not argument.endswith("=")]
    for argument in new:
        variadic = argument.startswith("*") and not argument.startswith("*,")
        if not (argument.endswith("=") or variadic or bare(argument) in required):
            yield f"{argument} is required"


def broken_members(old, kind):
    new = surface.members(kind)
    for name, arguments in old.items():
        if name not in new or (arguments is None) != (new[name] is None):
            yield f"{name} is gone, or changed between attribute and method"
        elif arguments is not None:
            yield from (f"{name}: {fault}" for fault in broken_calls(arguments, new[name]))


def test_every_name_is_still_exported():
    assert set(RELEASE["names"]) <= set(surface.exported())


@pytest.mark.parametrize("name", RELEASE["arguments"])
def test_every_call_still_fits(name):
    thing = surface.exported()[name]
    assert not list(broken_calls(RELEASE["arguments"][name], surface.arguments(thing)))
    if name in RELEASE["members"]:
        assert inspect.isclass(thing)
        assert not list(broken_members(RELEASE["members"][name], thing))


@pytest.mark.parametrize("name", RELEASE["returned"])
def test_what_is_returned_keeps_its_members(name):
    kinds = surface.classes_by_name()[RENAMED.get(name, name)]
    assert not min((list(broken_members(RELEASE["returned"][name], k)) for k in kinds), key=len)


@pytest.mark.parametrize("command", RELEASE["flags"])
def test_every_command_line_still_fits(command):
    old, new = RELEASE["flags"][command], surface.flags()[command]
    assert {flag.rstrip("=") for flag in old} <= {flag.rstrip("=") for flag in new}
    assert {flag for flag in new if not flag.endswith("=")} <= set(old)


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        (["a", "b=", "extra=", "*, c=", "*, more=", "**rest"], True),
        (["a=", "b=", "c=", "**options"], True),
        (["b=", "a=", "*, c=", "**rest"], False),
        (["a", "*, b=", "*, c=", "**rest"], False),
        (["a", "b", "*, c=", "**rest"], False),
        (["a", "b=", "**rest"], False),
        (["a", "b=", "*, c="], False),
        (["a", "b=", "*, c=", "*, d", "**rest"], False),
    ],
)
def test_only_additions_pass(new, fits):
    assert fits != any(broken_calls(["a", "b=", "*, c=", "**rest"], new))
