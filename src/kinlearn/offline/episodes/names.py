"""What an agent's states, actions and steps are called in the log that it learned from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from kinlearn.inputs import InputError
from kinlearn.tables import listed, spelling_key

METADATA_KEY = "kinlearn.episodes"
VERSION = 1


@dataclass(frozen=True)
class Names:
    """Where the step matters, each logged state at each step is a state of the agent's."""

    states: list[str]  # of each of the agent's states
    actions: list[str]
    first_step: int  # the log's number for step 0
    steps: list[int] | None = None  # of each of the agent's states, if the step matters

    def store_in(self, metadata: dict[str, Any]) -> None:
        metadata[METADATA_KEY] = {
            "version": VERSION,
            "states": self.states,
            "actions": self.actions,
            "first_step": self.first_step,
            "steps": self.steps,
        }

    @classmethod
    def of(cls, model: object) -> Self | None:
        """None unless the model was fitted to a table of episodes."""
        stored = getattr(model, "metadata", {}).get(METADATA_KEY)
        if stored is None:
            return None
        if stored.get("version") != VERSION:
            raise InputError(
                f"the model's names are version {stored.get('version')} and this release reads "
                f"version {VERSION}; upgrade kinlearn"
            )
        return cls(stored["states"], stored["actions"], stored["first_step"], stored["steps"])

    def known_state(self, state: str) -> str:
        """The log's own spelling of a state."""
        if state in self._places:
            return state
        if known := self._spellings.get(spelling_key(state)):
            return known
        raise InputError(
            f"the log shows no action in the state {state!r}; its states are {listed(self._places)}"
        )

    def locate(self, step: int, state: str) -> tuple[int, int]:
        """The agent's step and state. A state that was not seen at `step` has its nearest step."""
        places, steps = self._places[state], self.steps
        if steps is None:
            return step, places[0]
        nearest = min(places, key=lambda place: abs(steps[place] - step))
        return steps[nearest], nearest

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, state in enumerate(self.states):
            places.setdefault(state, []).append(place)
        return places

    @cached_property
    def _spellings(self) -> dict[str, str | None]:
        """None for a key that two states share."""
        spellings: dict[str, str | None] = {}
        for state in self._places:
            key = spelling_key(state)
            spellings[key] = None if key in spellings else state
        return spellings
