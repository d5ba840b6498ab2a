"""Sharing and exploration rules as plain data, for the model file."""

from types import ModuleType
from typing import Any

from kinlearn.inputs import InputError

# Part of the file format: each rule that a file can name, and the settings that it stores.
SETTINGS = {
    "Independent": ("ridge", "noise_std", "level"),
    "Pooled": ("ridge", "noise_std", "level"),
    "SharedBias": ("bias", "ridge", "noise_std", "level"),
    "LowRank": ("rank", "ridge", "noise_std", "norm_bound", "refit_growth"),
    "LearnedPrior": (),
    "Greedy": (),
    "UCB": ("width", "horizon"),
    "SelfNormalised": ("norm_bound", "delta"),
    "JointOptimism": ("radius", "rounds", "delta", "misspecification"),
    "Thompson": ("width", "draws"),
    "InverseGap": ("gamma",),
}


def encode_rule(rule: object) -> dict[str, Any]:
    """The rule's name and settings. A class of the user's own is refused."""
    name = type(rule).__name__
    if name not in SETTINGS or not type(rule).__module__.startswith("kinlearn."):
        raise InputError(
            f"cannot save the rule {name}: a model file holds no code, so it can name only "
            "kinlearn's own rules, and no subclass of one"
        )
    return {"rule": name, "settings": {key: getattr(rule, key) for key in SETTINGS[name]}}


def decode_rule(tree: dict[str, Any], package: ModuleType) -> Any:
    """The rule that `encode_rule` was given, whose class is in `package`."""
    settings = {key: tree["settings"][key] for key in SETTINGS[tree["rule"]]}
    return getattr(package, tree["rule"])(**settings)
