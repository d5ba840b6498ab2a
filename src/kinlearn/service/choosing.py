"""Each decision: the model's draw or the caller's own choice, with its true propensity."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Chooser:
    """With chance `control_share`, the actions as listed; otherwise the model's draw.

    The model spreads its play more widely the more decisions are `pending`.
    """

    model: Decider
    rng: np.random.Generator
    control_share: float
    retired: Container[str] = ()
    pending: int = 0

    def choose(self, requests: Sequence[DecisionRequest]) -> list[Choice | Exception]:
        """Requests of one shape share a call of the model, whose overhead is most of its cost."""
        shapes = defaultdict(list)
        for row, request in enumerate(requests):
            shapes[len(request.actions), request.top, *(request.context or ())].append(row)
        choices: dict[int, Choice | Exception] = {}
        for rows in shapes.values():
            choices.update(zip(rows, self._choose([requests[row] for row in rows]), strict=True))
        return [choices[row] for row in range(len(requests))]

    def _choose(self, alike: list[DecisionRequest]) -> list[Choice | Exception]:
        try:
            return list(map(self._with_control, alike, *self._rank(alike)))
        except Exception as error:  # it is one request's failure, and not the batch's
            return [error] if len(alike) == 1 else [self._choose([each])[0] for each in alike]

    def _rank(
        self, alike: list[DecisionRequest], given: list[int] | None = None
    ) -> tuple[list[list[int]], list[list[float]]]:
        first, actions = alike[0], [request.actions for request in alike]
        contexts = [request.context or {} for request in alike]
        return self.model._rank(
            [request.task for request in alike],
            first.actions if actions.count(first.actions) == len(alike) else actions,
            {name: [context[name] for context in contexts] for name in contexts[0]},
            first.top,
            self.rng,
            given=given,
            waiting=self.pending,
        )

    def _with_control(
        self, request: DecisionRequest, places: list[int], chances: list[float]
    ) -> Choice:
        if not self.control_share:
            return Choice(places, chances, False)
        live = (n for n, action in enumerate(request.actions) if str(action) not in self.retired)
        listed = list(islice(live, len(places)))
        if len(listed) < len(places):  # an action was retired or revived in this very moment
            raise InputError("actions: too few of them are not retired")
        control = self.rng.random() < self.control_share
        if control and places != listed:
            (places,), (chances,) = self._rank([request], given=listed)
        return Choice(places, mixed(places, chances, listed, self.control_share), control)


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
