"""A program written against a release keeps working: its surface may only be added to."""

import inspect
import json
from pathlib import Path

import pytest
from public import surface

RELEASES = {
    path.stem: json.loads(path.read_text(encoding="utf-8"))
    for path in sorted(Path(__file__).parent.glob("release-*.json"))
}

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


def promised(part):
    """(release, name) for each name in this part of each release's description."""
    return [(release, name) for release in RELEASES for name in RELEASES[release][part]]


@pytest.mark.parametrize("release", RELEASES)
def test_every_name_is_still_exported(release):
    assert set(RELEASES[release]["names"]) <= set(surface.exported())


@pytest.mark.parametrize(("release", "name"), promised("arguments"))
def test_every_call_still_fits(release, name):
    thing = surface.exported()[name]
    assert not list(broken_calls(RELEASES[release]["arguments"][name], surface.arguments(thing)))
    if name in RELEASES[release]["members"]:
        assert inspect.isclass(thing)
        assert not list(broken_members(RELEASES[release]["members"][name], thing))


@pytest.mark.parametrize(("release", "name"), promised("returned"))
def test_what_is_returned_keeps_its_members(release, name):
    kinds = surface.classes_by_name()[RENAMED.get(name, name)]
    members = RELEASES[release]["returned"][name]
    assert not min((list(broken_members(members, kind)) for kind in kinds), key=len)


@pytest.mark.parametrize(("release", "command"), promised("flags"))
def test_every_command_line_still_fits(release, command):
    old, new = RELEASES[release]["flags"][command], surface.flags()[command]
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
