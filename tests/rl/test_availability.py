"""Action masks."""

import numpy as np
import pytest
from rl.agents import AGENTS, VALUE_AGENTS, at_random, log_of

import kinlearn as kl
from kinlearn import envs, rl

S, A, H, TASKS = 4, 3, 3, [0, 1, 2]
MASK = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 0], [0, 1, 1]], dtype=bool)
FEATURES = np.eye(S * A).reshape(S, A, -1)
MOVES = np.random.default_rng(0).dirichlet(np.full(S, 0.4), (S, A))
# What is forbidden pays the most, and the log is full of it.
REWARDS = np.where(MASK, np.random.default_rng(1).random((S, A)), 5.0)
FREE, MASKED = (
    envs.MDPFamily([MOVES] * 3, REWARDS, H, start=np.full(S, 1 / S), available=mask)
    for mask in (None, MASK)
)
LOG, _ = log_of(FREE, at_random(FREE), 300)


def actions_of(policy):
    return np.array([policy.act(step, task, np.arange(S)) for task in TASKS for step in range(H)])


def by_state(table):
    return lambda states: table[states.astype(int)]


CASES = [(name, FEATURES, MASK) for name in AGENTS] + [
    *[(name, by_state(FEATURES), by_state(MASK)) for name in VALUE_AGENTS],
    ("LSVI", by_state(FEATURES), MASK),
    ("UCBVI", FEATURES, by_state(MASK)),
]


@pytest.mark.parametrize(("name", "features", "mask"), CASES, ids=[case[0] for case in CASES])
def test_a_masked_action_is_neither_played_nor_counted_on(name, features, mask, tmp_path):
    agent = AGENTS[name](features, H, available=mask)
    assert MASK[np.arange(S), actions_of(agent.plan(TASKS, [0, 0, 0]))].all()
    agent.learn(*LOG)
    agent.save(tmp_path / "agent")
    agent = kl.load(tmp_path / "agent", by_state(FEATURES), available=by_state(MASK))
    for policy in agent.plan(TASKS, [0, 0, 0]), agent.policy(TASKS):
        assert MASK[np.arange(S), actions_of(policy)].all()
    worth = agent.value(TASKS, [0, 1, 3]).value
    np.testing.assert_allclose(worth, MASKED.optimal_values[0, [0, 1, 3]], atol=0.25)
    if hasattr(agent, "solution"):
        assert agent.solution.objective < 3 * MASKED.optimal_values[0, 0] + 2


def test_a_fixed_policy_takes_a_mask_or_minus_infinity():
    for agent in (
        rl.FixedPolicy(MASKED.optimal_q(0)),
        rl.FixedPolicy(FREE.optimal_q(0), available=MASK),
    ):
        for policy in agent.plan(TASKS, 0), agent.policy(TASKS):
            assert MASK[np.arange(S), actions_of(policy)].all()
    with pytest.raises(kl.InputError, match="available action"):
        rl.FixedPolicy(MASKED.optimal_q(0), available=np.tile([False, False, True], (S, 1)))


@pytest.mark.parametrize("name", ["LSVI", "BUCMatrixRL", "UCBVI"])
@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (MASK.T, "shape"),
        (MASK[0], "shape"),
        (2 * MASK, "True and False"),
        (~MASK & (REWARDS < 0), "row 0"),
    ],
)
def test_a_bad_mask_is_refused(name, mask, cause):
    with pytest.raises(kl.InputError, match=f"available .*{cause}"):
        AGENTS[name](FEATURES, H, available=mask)


def test_a_mask_function_is_checked_at_each_call_and_asked_for_on_loading(tmp_path):
    agent = kl.LSVI(
        by_state(FEATURES),
        H,
        available=lambda states: by_state(MASK)(states) & (states < 3)[:, None],
    )
    with pytest.raises(kl.InputError, match="no action"):
        agent.learn(*LOG)
    assert agent.tasks == []
    agent.save(tmp_path / "agent")
    with pytest.raises(kl.InputError, match="pass that again as available"):
        kl.load(tmp_path / "agent", by_state(FEATURES))
