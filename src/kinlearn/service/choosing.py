"""One decision: the model's draw or the caller's own choice, with its true propensity."""

from collections.abc import Container
from itertools import islice
from typing import NamedTuple

import numpy as np

from kinlearn.decider import Decider
from kinlearn.inputs import InputError
from kinlearn.service.messages import DecisionRequest


class Choice(NamedTuple):
    places: list[int]  # among the actions on offer, one for each slot
    propensities: list[float]  # each given the slots above it
    control: bool


def choose(
    model: Decider,
    request: DecisionRequest,
    rng: np.random.Generator,
    *,
    control_share: float,
    retired: Container[str] = (),
    pending: int = 0,
) -> Choice:
    """With chance `control_share`, the actions as listed; otherwise the model's draw.

    The model spreads its play more widely the more decisions are `pending`.
    """
    actions = request.actions
    question = request.task, actions, request.context, request.top, rng
    places, propensities = model._rank(*question, waiting=pending)
    if not control_share:
        return Choice(places, propensities, False)
    live = (place for place, action in enumerate(actions) if str(action) not in retired)
    listed = list(islice(live, len(places)))
    if len(listed) < len(places):  # an action was retired or revived in this very moment
        raise InputError("actions: too few of them are not retired")
    control = rng.random() < control_share
    if control and places != listed:
        places, propensities = model._rank(*question, given=listed, waiting=pending)
    return Choice(places, mixed(places, propensities, listed, control_share), control)


def mixed(places: list[int], chances: list[float], listed: list[int], share: float) -> list[float]:
    """Each slot's propensity when the slate `listed` is played with chance `share`.

    `chances` are the model's for `places`. After each slot, Bayes's rule gives the chance that
    the control is what is being played, and that is the next slot's share.
    """
    propensities = []
    for place, chance, listed_place in zip(places, chances, listed, strict=True):
        by_control = share * (place == listed_place)
        propensities.append(min(by_control + (1 - share) * chance, 1.0))
        share = by_control and by_control / propensities[-1]
    return propensities
