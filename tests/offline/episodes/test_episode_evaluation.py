from dataclasses import replace

import numpy as np
import pytest

from kinlearn import InputError, offline
from kinlearn.offline.episodes.estimator import held_out_value
from kinlearn.offline.episodes.reading import read_episodes


def estimate(policy, log):
    steps = read_episodes(offline.Log(log)).steps
    return held_out_value(policy, steps, np.full(len(steps.starts), 1 / len(steps.starts)))


def test_the_value_is_that_of_the_counted_mdp(world):
    mdps = world(0, ending=0.1)
    log, policy = mdps.log(400), mdps.rng.integers(3, size=(4, 5, 4))
    cells = tuple(log[["task", "state", "action"]].to_numpy().T)
    moves, pay = np.zeros((4, 4, 3, 5)), np.zeros((4, 4, 3))
    np.add.at(moves, (*cells, log["next_state"]), 1)
    np.add.at(pay, cells, log["reward"])
    counts = moves.sum(axis=-1)
    mdps.moves = np.repeat((moves / counts[..., None])[:, None], 5, axis=1)
    mdps.pay = np.repeat((pay / counts)[:, None], 5, axis=1)
    found = estimate(policy, log)
    assert found.value == pytest.approx(mdps.value(policy))
    assert found.borrowed == found.guessed == 0


@pytest.mark.parametrize("kind", [{}, {"ending": 0.15}], ids=str)
def test_the_standard_error_is_that_of_repeated_logs(world, kind):
    mdps = world(2, **kind)
    policy = mdps.rng.integers(3, size=(4, 5, 4))
    found = [estimate(policy, mdps.log(60)) for _ in range(80)]
    errors = np.array([each.value - mdps.value(policy) for each in found])
    scores = errors / [np.linalg.norm(each.influence) for each in found]
    assert np.mean(np.abs(scores) < 1.96) > 0.88
    assert 0.75 < scores.std() < 1.25


def test_intervals_hold_a_real_gain_and_that_of_a_placebo(world):
    real, placebos = [], []
    for seed in range(20):
        mdps = world(seed, tasks=2)
        log = mdps.log(200)
        gain = offline.evaluate_episodes(log).gain
        best = mdps.value() - mdps.value("logged")  # which the learned policy all but reaches
        real.append(0 < gain.low < best < gain.high)
        placebo = log.assign(reward=mdps.rng.normal(size=len(log)))
        placebos.append("cannot tell" in str(offline.evaluate_episodes(placebo)))
    assert sum(real) >= 17
    assert sum(placebos) >= 17


def test_an_episode_that_was_cut_off_is_not_a_poor_one(machines):
    log = machines.assign(reward=1, terminated=False)
    cut = log[(log["step"] < 3) | (log["task"] == "oslo")]
    assert offline.evaluate_episodes(cut).logged.value == pytest.approx(4)


def test_a_small_log_gets_warnings_or_a_refusal(world):
    result = offline.evaluate_episodes(world(0, states=8).log(3))
    assert "rough" in " ".join(result.warnings)
    assert "too small" in " ".join(result.warnings)
    assert "may overturn" in str(result)
    assert "may overturn" not in str(replace(result, warnings=[]))
    with pytest.raises(InputError, match="too few episodes"):
        offline.evaluate_episodes(world(0, tasks=1).log(2))


def test_an_action_that_is_tied_to_its_step_is_not_credited_at_others():
    """A large order pays on the busy first day, and the log never tries one on the quiet second."""
    log = {"task": ["a"] * 400, "episode": np.arange(400) // 2, "step": [0, 1] * 200}
    log |= {"state": ["empty"] * 400, "action": ["large", "small"] * 200}
    log["reward"] = np.random.default_rng(0).normal([9, 1] * 200)
    assert offline.recommend_steps(offline.fit_episodes(log)).actions == ["large", "small"]
    assert offline.evaluate_episodes(log).gain.value == pytest.approx(0)


@pytest.mark.parametrize("states", [2, 3, 4, 20])
def test_a_chance_of_ending_that_grows_with_the_step_is_no_gain(states):
    rng = np.random.default_rng(states)
    lengths = rng.integers(3, 6, size=1000)
    episodes = np.repeat(np.arange(1000), lengths)
    steps, size = np.concatenate([np.arange(length) for length in lengths]), lengths.sum()
    log = {"task": episodes % 2, "episode": episodes, "step": steps}
    log |= {"state": rng.integers(states, size=size), "action": rng.integers(2, size=size)}
    log |= {"reward": rng.normal(-10, 2, size), "terminated": steps == lengths[episodes] - 1}
    gain = offline.evaluate_episodes(log).gain
    assert gain.low < 0 < gain.high
