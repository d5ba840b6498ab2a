"""`help()` shows the names of types, such as ArrayLike, and not the pages that they stand for."""

import inspect
import re

import pytest
from public import surface


def signatures(thing):
    if thing is not surface.kinlearn.InputError:
        yield thing
    if inspect.isclass(thing):
        for name, member in inspect.getmembers(thing, inspect.isroutine):
            if not name.startswith("_") and callable(member) and surface.is_ours(member):
                yield member


@pytest.mark.parametrize("name", surface.exported())
def test_no_alias_is_spelled_out(name):
    for function in signatures(surface.exported()[name]):
        spelled_out = re.search(
            r"numpy\._typing|numpy\.ndarray\[", str(inspect.signature(function))
        )
        assert not spelled_out, f"{function.__module__} needs `from __future__ import annotations`"
