"""Drive cars of many engine strengths up hills of many slopes, from continuous states.

No car can climb straight to the flag: it has to learn to rock back and forth. Every step costs 1,
so nothing guides it until it first arrives. Run with the `gymnasium` extra:

    python examples/mountain_cars.py [--seeds 1]
"""

import argparse
from functools import partial

import gymnasium
import numpy as np

import kinlearn as kl
from kinlearn.envs import play_gymnasium

HORIZON = 200
PUSHES = (-1.0, 0.0, 1.0)


def features(states):
    """(n, 2) states to (n, 3, 9): the terms of a quadratic in position, speed and push."""
    position, speed = (states[:, 0] + 0.3) / 0.9, states[:, 1] / 0.07
    own = [position, speed, position**2, position * speed, speed**2]
    pushes = [np.full(len(states), push) for push in PUSHES]
    terms = [[*own, push, push**2, push * position, push * speed] for push in pushes]
    return np.transpose(terms, (2, 0, 1))


def car(force, gravity):
    env = gymnasium.make("MountainCar-v0", max_episode_steps=HORIZON)
    env.unwrapped.force, env.unwrapped.gravity = force, gravity
    return env


def drive(kind, seed, cars=8, episodes=30):
    """The cars' mean steps to the flag in each episode. One that fails counts the horizon."""
    settings = np.random.default_rng(seed).uniform([0.001, 0.002], [0.002, 0.003], (cars, 2))
    hills = gymnasium.vector.SyncVectorEnv([partial(car, *physics) for physics in settings])
    hills.reset(seed=seed * cars)
    agent, steps = kind(features, HORIZON, seed=seed), []
    for _ in range(episodes):
        played = play_gymnasium(agent, hills, range(cars), HORIZON)
        agent.learn(**played)
        steps.append(played["lengths"].mean())
    hills.close()
    return np.array(steps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    seeds = range(1000, 1000 + parser.parse_args().seeds)
    print(f"Steps to the flag, of {HORIZON}, in episodes 26 to 30:")
    for kind in (kl.LSVI, kl.LSVIUCB):
        last = [drive(kind, seed)[-5:].mean() for seed in seeds]
        print(f"  {kind.__name__:8} {np.mean(last):.0f} (from {min(last):.0f} to {max(last):.0f})")
