"""MTLR-OFUL's theory radius beside its calibrated one: coverage and regret."""

from kinlearn.experiments.engine.config import Study
from kinlearn.experiments.engine.results import Results
from kinlearn.experiments.presets.common import ALONE, MTLR, UNIFORM, lone_linucb

THEORY, OFUL = "MTLR-OFUL, theory radius", "OFUL alone, theory radius"

STUDIES = [
    Study(
        name="bandit-radius",
        title="MTLR-OFUL",
        description=(
            "30 tasks of rank 2 with 12 features, and the paper's noise of 1. Coverage is the "
            "share of rounds in which the set of eq 8 holds the truth, and its minimum says "
            "whether it did in all. The radius needed is the least that would hold it."
        ),
        problem={
            "use": "LinearBandits",
            "tasks": 30,
            "dimension": 12,
            "rank": 2,
            "rounds": 150,
            "noise_std": 1.0,
        },
        learners={
            MTLR: "MTLROFUL",
            THEORY: {"use": "MTLROFUL", "radius": "theory", "rounds": "problem.rounds"},
            OFUL: "OFUL",
            ALONE: lone_linucb([3, 12, 48], [0, 1, 2]),
            UNIFORM: "Uniform",
        },
        baseline=UNIFORM,
        watch=["coverage"],
    )
]


def answer(results: Results) -> list[str]:
    study = results["bandit-radius"]
    theory, calibrated = study.score(THEORY), study.score(MTLR)
    looseness = theory.measure("radius").value / theory.measure("radius_needed").value
    return [
        f"MTLR-OFUL's theory radius, a squared distance, is {looseness:,.0f} times what holds the "
        f"truth in an average round, and costs {theory.over(calibrated):.2f} times the calibrated "
        "radius's regret.",
        f"The theory set held the truth throughout {theory.measure('coverage_min').value:.0%} of "
        "runs, where Lemma 1 promises 95%. The calibrated set, which promises nothing, held it in "
        f"{calibrated.measure('coverage').value:.0%} of rounds. As a share of uniform play's, "
        f"regret is {study.ratio(theory):.2f} with the theory radius and "
        f"{study.ratio(calibrated):.2f} with the calibrated one; alone it is "
        f"{study.ratio(study.score(OFUL)):.2f} for OFUL and "
        f"{study.ratio(study.score(ALONE)):.2f} for tuned LinUCB.",
    ]
