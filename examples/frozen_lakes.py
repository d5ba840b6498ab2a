"""Cross frozen lakes that differ in how slippery they are, through Gymnasium's `step`.

The learners are told neither the transitions nor the rewards. Run with the `gymnasium` extra:

    python examples/frozen_lakes.py
"""

import gymnasium
import numpy as np

from kinlearn.rl import BUCMatrixRL, UCMatrixRL

SIZES, HORIZON = (16, 4), 30  # the numbers of states and actions stand for one-hot features


def cross(agent, success_rate, episodes):
    """Play one lake, and return the share of episodes that reached the goal."""
    task, goals = f"lake {success_rate}", 0.0
    with gymnasium.make(
        "FrozenLake-v1", success_rate=success_rate, max_episode_steps=HORIZON
    ) as env:
        env.reset(seed=round(100 * success_rate))
        for _ in range(episodes):
            state, _ = env.reset()
            policy = agent.plan(task, state)
            states, actions, rewards = [state], [], []
            terminated = truncated = False
            while not (terminated or truncated):
                actions.append(policy.act(len(actions), task, state))
                state, reward, terminated, truncated, _ = env.step(actions[-1])
                states.append(state)
                rewards.append(reward)
            agent.learn(task, states, actions, rewards, terminated=terminated)
            goals += sum(rewards)
    return goals / episodes


def compare():
    """The share of goals in the first 50 episodes of new lakes, with and without earlier lakes."""
    shared = BUCMatrixRL(SIZES, None, HORIZON)
    for success_rate in (0.9, 0.6, 0.8, 0.5, 0.7):
        cross(shared, success_rate, episodes=200)
    return [
        np.mean([cross(agent, success_rate, episodes=50) for success_rate in (0.55, 0.75, 0.95)])
        for agent in (shared, UCMatrixRL(SIZES, None, HORIZON))
    ]


if __name__ == "__main__":
    print("Goals on new lakes: {:.0%} after five others, {:.0%} alone".format(*compare()))
