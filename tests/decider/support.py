"""Small worlds with a known truth."""

import numpy as np
from scipy.special import expit

import kinlearn as kl

MENU = ["tea", "soup", "cake"]


def log_of(means, rows, rng, noise=None):
    """Uniform play over a (tasks, actions) table: of rates, or of means if there is `noise`."""
    tasks, actions = (rng.integers(size, size=rows) for size in means.shape)
    truth = means[tasks, actions]
    rewards = 1.0 * (rng.random(rows) < truth) if noise is None else rng.normal(truth, noise)
    return {"task": tasks, "action": actions, "reward": rewards}


def fitted(log, **options):
    roles = "context", "time", "slot", "weight"
    arguments = {name: options.pop(name) for name in roles if name in options}
    decider = kl.Decider(seed=0, **options)
    decider.learn(log, **arguments)
    return decider


def shop(rounds=12, **options):
    """A decider that has used attributes, context and slates, and has decisions pending."""
    rng, decider = np.random.default_rng(1), kl.Decider(seed=0, **options)
    stores = [f"store {number}" for number in range(12)]
    decider.describe_tasks({"task": stores, "size": rng.lognormal(size=12), "kind": list("ab" * 6)})
    decider.describe_actions({"action": MENU, "price": [2.0, 5.0, None]})
    for _ in range(rounds):
        context = {"weather": rng.choice(["rain", "sun", "fog"], 12), "degrees": rng.normal(9, 5)}
        decision = decider.choose(stores, MENU, context, top=2)
        logits = 2.0 * (decision.action == "soup") - 1
        decider.observe(decision.id, rng.random((12, 2)) < expit(logits))
    return decider, stores, decider.choose(stores[:3], MENU, {"weather": "rain"})
