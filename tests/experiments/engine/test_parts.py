import pytest

from kinlearn.experiments.engine.parts import find

RELEASED = {
    "problem": "HypercubeBandits HypercubeMDPs LinearBandits MDPFamily NeedleBandits TableBandits "
    "gymnasium_family lake lock mix oboe one_task orthogonal_cores river simplex",
    "learner": "BUCMatrixRL Bandit ELEANOR ExploreThenCommit FixedPolicy LSVI LSVIUCB LinTS LinUCB "
    "MTLRLSVI MTLROFUL OFUL PosteriorSampling RLSVI UCBVI UCMatrixRL Uniform",
    "part": "Greedy Independent InverseGap JointOptimism LearnedPrior LowRank Pooled SharedBias "
    "Thompson UCB UnitBall",
    "play": "in_turn together",
    "measure": "coverage lower_bound upper_bound",
}


@pytest.mark.parametrize("role", RELEASED)
def test_every_name_that_a_released_config_could_use_is_found(role):
    names = RELEASED[role].split()
    assert [find(role, name).__name__ for name in names] == names
