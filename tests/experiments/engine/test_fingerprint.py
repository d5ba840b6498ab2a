import numpy as np

from kinlearn.experiments.engine.fingerprint import fingerprint


def test_the_hash_notices_edited_code_and_data():
    def defined(source):
        names = {"__name__": "theirs"}
        exec(source, names)
        return fingerprint(names["make"])

    source = "STEP = {}\nclass A:\n  def f(self): return STEP + {}\ndef make(): return A()"
    assert defined(source.format(1, 1)) == defined("\n\n" + source.format(1, 1))
    assert len({defined(source.format(*pair)) for pair in ((1, 1), (1, 2), (2, 1))}) == 3
    assert len({fingerprint((lambda step: lambda: step)(x)) for x in (1, 2)}) == 2
    assert fingerprint(np.zeros(5000)) != fingerprint(np.arange(5000) == 2500)


def test_a_class_with_annotations_hashes_alike_each_time_it_is_defined():
    """Python 3.14 keeps annotations in a function that closes over the class's namespace."""
    source = """
from abc import ABC
from dataclasses import dataclass
from typing import NamedTuple

class Choice(NamedTuple):
    action: int

@dataclass
class Settings:
    step: float = 0.5

class Mine(ABC):
    width: float = 1.0

    @property
    def choice(self) -> Choice: ...

    def choose(self, tasks: list[int]) -> Choice:
        return Choice(Settings().step)
"""
    modules = [{"__name__": "__main__"}, {"__name__": "__main__"}]
    for names in modules:
        exec(source, names)
    assert fingerprint(modules[0]["Mine"]) == fingerprint(modules[1]["Mine"])
