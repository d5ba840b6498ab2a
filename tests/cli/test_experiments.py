import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

CONFIG = Path(__file__).parents[1] / "experiments/format1/config.toml"


def test_run_and_then_report(kinlearn):
    assert "uniform" in kinlearn("run", CONFIG, "--out", "out", "--workers", 1).out
    drawn = {name: Path("out", name).read_bytes() for name in ("summary.csv", "report.html")}
    for name in drawn:
        Path("out", name).unlink()
    kinlearn("report", "out")
    assert {name: Path("out", name).read_bytes() for name in drawn} == drawn


def test_a_failed_run_makes_the_status_non_zero(kinlearn):
    text = 'learners.bad = { use = "LinUCB", ridge = -1 }\n' + CONFIG.read_text()
    Path("mine.toml").write_text(text, encoding="utf-8-sig")
    failed = kinlearn("run", "mine.toml", "--out", "out", "--workers", 1, status=1)
    assert "ridge must be" in failed.err
    assert pd.read_csv("out/summary.csv").groupby("learner").seeds.sum().tolist() == [0, 4]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run scalling --out out", "did you mean 'scaling'"),
        ("run absent.toml --out out", "no file absent.toml"),
        ("run broken.toml --out out", "line 1"),
        ("run typo.toml --out out", "learners.LinUCB: unknown key 'rigde'; did you mean 'ridge'"),
        ("run quick --out typo.toml", "is a file"),
        ("run quick --out typo.toml/out", "Not a directory"),
        ("report .", "holds no experiment.json"),
        ("compare absent.csv", "no such file"),
        ("compare flat.csv", "nothing to learn"),
        ("compare flat.csv --rounds 3", "rounds must be a whole number from 1 to 2"),
    ],
)
def test_a_mistake_gets_one_line(kinlearn, arguments, cause):
    Path("broken.toml").write_text("seeds = = 3")
    Path("typo.toml").write_text('problem = "oboe"\nlearners.LinUCB.rigde = 2')
    Path("flat.csv").write_text("task,action,reward\n1,a,5\n1,b,5\n")
    (line,) = kinlearn(*arguments.split(), status=1).err.splitlines()
    assert cause in line


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "kinlearn", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "demo" in done.stdout
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numba", "matplotlib", "duckdb", "pydantic", "scipy"}
