import re
import tomllib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pytest
from typer.testing import CliRunner

from kinlearn.cli.main import app
from kinlearn.experiments import run
from kinlearn.experiments.engine import parts
from kinlearn.experiments.engine.config import from_mapping
from kinlearn.experiments.engine.sweep import cells
from kinlearn.experiments.presets import PRESETS, preset, transfer

DOCS = Path(__file__).parents[3] / "docs"


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_names_real_parts_and_can_state_its_answer(name, tmp_path, monkeypatch):
    """Presets take minutes, so only the first two steps of each run are played."""
    build = parts.Part.build

    def briefly(part, **run):
        if "episodes" in part.options:
            part = parts.Part(part.make, part.options | {"episodes": 2})
        made = build(part, **run)
        return islice(made, 2) if isinstance(made, Iterator) else made

    monkeypatch.setattr(parts.Part, "build", briefly)
    monkeypatch.setattr(transfer, "EPISODES", 2)  # its training yields no steps to cut short
    experiment = preset(name)
    studies = [study.model_copy(update={"seeds": 1}) for study in experiment.studies]
    results = run(experiment.model_copy(update={"studies": studies}), tmp_path)
    assert not results.failures
    assert re.search(r"\d|least regret", results.answer[0])
    assert name in "".join(CliRunner().invoke(app, ["run", "--help"]).output.split())


def test_the_configs_in_the_docs_name_real_parts():
    page = (DOCS / "how-to/experiments.md").read_text()
    blocks = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    counts = [len(list(cells(from_mapping(tomllib.loads(block)).studies[0]))) for block in blocks]
    assert counts == [3 * (9 + 2), 2, 3 + 1]
