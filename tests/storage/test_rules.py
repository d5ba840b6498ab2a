"""The one codec for rules, and the step from an older file to the current tree."""

import dataclasses
from pathlib import Path

import pytest

import kinlearn as kl
from kinlearn import exploration, loading, sharing
from kinlearn.storage.migrations import to_2
from kinlearn.storage.rules import SETTINGS, decode_rule, encode_rule


@pytest.mark.parametrize(
    "name", sorted({*SETTINGS, *sharing.__all__, *exploration.__all__} - {"UnitBall"})
)
def test_every_setting_of_every_rule_is_stored(name):
    package = sharing if hasattr(sharing, name) else exploration
    rule = kl.LowRank(3) if name == "LowRank" else getattr(package, name)()
    assert {field.name for field in dataclasses.fields(rule)} == set(SETTINGS[name])
    assert decode_rule(encode_rule(rule), package) == rule


@pytest.mark.parametrize("name", ["Bolder", "UCB"])
def test_a_subclass_of_a_rule_is_refused_at_save(name, tmp_path):
    bandit = kl.Bandit(exploration=type(name, (kl.UCB,), {})())
    with pytest.raises(kl.InputError, match=f"cannot save the rule {name}"):
        bandit.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_step_runs_on_older_files_only(tmp_path, monkeypatch):
    (tmp_path / "mark.py").write_text("def upgrade(kind, tree): tree['metadata']['was'] = kind")
    monkeypatch.setattr(to_2, "__path__", [*to_2.__path__, str(tmp_path)])
    old = kl.load(Path(__file__).parents[1] / "bandits/format1/Pooled.kin")
    assert old.metadata.pop("was") == "Bandit"
    assert "was" not in loading.from_bytes(old._to_bytes()).metadata
