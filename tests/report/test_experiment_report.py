import os
import subprocess
import sys

import pytest
from experiments import toys
from experiments.toys import Gradient, config

from kinlearn.experiments import run
from kinlearn.report import write_report
from kinlearn.report.regret import regret_figure


def test_the_page_names_the_winner_and_redraws_to_the_same_bytes(tmp_path):
    learners = {"uniform": "Uniform", "=mine <b>": Gradient}
    results = run(config(learners=learners, problem=toys.PROBLEM | {"rounds": 80}), tmp_path)
    page = write_report(results).read_text()
    ratio = results["main"].ratio(results["main"].score("=mine <b>"))
    assert f"=mine &lt;b&gt; has the least regret: {ratio:.2f} times that of uniform" in page
    assert "'=mine <b>" in (tmp_path / "summary.csv").read_text()
    paper = (tmp_path / "figures/main.pdf").read_bytes()
    assert paper.startswith(b"%PDF")
    assert b"/Type3" not in paper
    assert write_report(tmp_path).read_text() == page
    assert (tmp_path / "figures/main.pdf").read_bytes() == paper


@pytest.mark.parametrize(
    "sweep",
    [
        {},
        {"problem.rounds": [5, 10]},
        {"problem.family": ["near", "bias"], "problem.tasks": [2, 3]},
    ],
)
def test_failed_runs_are_shown_beside_the_rest(tmp_path, sweep):
    learners = {"bad": toys.raising, "mine": Gradient}
    results = run(config(learners=learners, sweep=sweep, log_axes=True, seeds=2), tmp_path)
    page = write_report(results).read_text()
    assert "ZeroDivisionError" in page
    assert f"left out: {results.unfinished}." in page
    assert all(f"{score.regret}" in page for score in results["main"].series("mine"))


@pytest.mark.parametrize("sweep", [{}, {"problem.tasks": [2, 3]}, {"problem.family": ["near"]}])
def test_every_label_is_in_the_legend(tmp_path, sweep):
    learners = {"_base": "Uniform", " spaced": Gradient}
    study = run(config(learners=learners, sweep=sweep, seeds=1), tmp_path)["main"]
    (legend,) = regret_figure(study).figure.legends
    assert [text.get_text() for text in legend.get_texts()] == list(learners)


@pytest.mark.parametrize(("backend", "kept"), [("inline_absent", False), ("pdf", True)])
def test_a_backend_that_is_not_installed_does_no_harm(backend, kept):
    script = """
import os, kinlearn.report, matplotlib
print(os.environ["MPLBACKEND"], matplotlib.get_backend())
"""
    environment = os.environ | {"MPLBACKEND": backend}
    named, used = subprocess.check_output(
        [sys.executable, "-c", script], env=environment, text=True
    ).split()
    assert (named, used == backend) == (backend, kept)
