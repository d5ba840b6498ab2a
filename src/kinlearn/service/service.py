"""What the routes do: decide, take rewards, change the model and report."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from kinlearn.inputs import InputError
from kinlearn.service import messages
from kinlearn.service.batching import Batcher
from kinlearn.service.choosing import Choice, Chooser
from kinlearn.service.gain import gain
from kinlearn.service.learning import LearningLoop
from kinlearn.service.messages import DecisionRequest
from kinlearn.service.replica import Replica
from kinlearn.service.settings import Settings
from kinlearn.service.store import decisions, tallies
from kinlearn.service.store.database import Database, UnavailableError
from kinlearn.service.store.decisions import Record, Reward, Verdict
from kinlearn.service.store.journal import Change
from kinlearn.service.store.schema import COUNTS, SUMS


class UnknownError(Exception):
    """The store has no such decision."""


class ConflictError(Exception):
    """The request contradicts what the store holds."""


class Service:
    """One process's share of the service. The coroutines are quick, and the rest may block."""

    def __init__(
        self, database: Database, settings: Settings, clock: Callable[[], float] = time.time
    ) -> None:
        self.database, self.settings, self.clock = database, settings, clock
        self.replica = Replica(database)
        self._check_reward("`default_reward=`", settings.default_reward or 0)
        self.loop = LearningLoop(database, self.replica, settings.keep, clock)
        self._batcher = Batcher(self._write)
        # Never the model's own generator: processes and restarts would repeat each other's draws.
        self.rng = np.random.default_rng()

    def close(self) -> None:
        self._batcher.close()
        self.loop.stop()

    async def decide(self, request: DecisionRequest) -> dict[str, Any]:
        """A `messages.Answer`, once the decision is stored."""
        answer: dict[str, Any] = await self._batcher.submit(request)
        return answer

    async def reward(self, id: str, request: messages.RewardRequest) -> dict[str, Any]:
        """A `messages.Receipt`, once the reward is stored."""
        self._check_reward("reward", request.reward)
        slot = request.slot or 0
        verdict: Verdict = await self._batcher.submit(
            Reward(id, slot, request.reward, self.clock())
        )
        match verdict.result:
            case "unknown":
                raise UnknownError("id: no decision has this id")
            case "no such slot":
                raise InputError(f"slot: this decision has no slot {slot}; slots count from 0")
            case "refused":
                ending = "no reward" if verdict.value is None else f"the reward {verdict.value}"
                raise ConflictError(f"reward: the decision is closed, with {ending}")
        return {"id": id, "slot": slot, "reward": verdict.value, "closed": verdict.closed}

    def predict(self, question: messages.Question) -> messages.Predictions:
        with suppress(UnavailableError):  # the model in memory needs no store
            self.replica.catch_up()
        model, version = self.replica.model, self.replica.step
        arguments = [question.task], question.actions, question.context
        (means,), ((lows,), (highs,)) = model.predict(*arguments), model.interval(*arguments)
        predictions = [
            messages.Prediction(action=action, reward=mean, low=low, high=high)
            for action, mean, low, high in zip(question.actions, means, lows, highs, strict=True)
        ]
        return messages.Predictions(predictions=predictions, model_version=version)

    def erase(self, task: str) -> int:
        """Take a task out of the store and the model. Each step is safe to repeat."""
        erased = decisions.erase(self.database, task, self.clock())
        with suppress(InputError):  # the model never learned it, or an earlier call got this far
            self.replica.change(Change("remove", [task]))
        self.replica.save_removals()
        self.database.overwrite_deleted()
        return erased

    def status(self) -> messages.Status:
        with self.database.reading() as connection:
            strata = tallies.by_control_share(connection)
        self.replica.catch_up()  # so that what is counted as learned is in this process's model
        total = {name: sum(getattr(row, name) for row in strata) for name in COUNTS + SUMS}
        learned = total["model_count"] + total["control_count"]
        means = {
            group: total[f"{group}_sum"] / count if (count := total[f"{group}_count"]) else None
            for group in ("model", "control")
        }
        interval = gain(strata)
        return messages.Status(
            **{name: total[name] for name in ("decisions", "expired", "erased", "late")},
            pending=total["decisions"] - sum(total[name] for name in tallies.ENDINGS),
            learned=learned,
            mean_reward=means["model"],
            control_decisions=total["control_count"],
            control_mean_reward=means["control"],
            gain=messages.Estimate(**interval._asdict()) if interval else None,
            model_version=self.replica.step,
            model_rows=self.replica.model.rows,
            learner=self.loop.is_learner,
        )

    def _check_reward(self, name: str, value: float) -> None:
        if value not in (0, 1) and self.replica.model.reward == "binary":
            raise InputError(f"{name} must be 0 or 1, since the model was made for binary rewards")

    def _drafts(self, requests: list[DecisionRequest]) -> list[Record | Exception]:
        replica, loop = self.replica, self.loop
        version, retired = replica.step, replica.retired
        others = loop.pending + len(requests) - 1
        chooser = Chooser(replica.model, self.rng, self.settings.control, retired, others)
        loop.pending += len(requests)
        return [
            choice
            if isinstance(choice, Exception)
            else self._new_record(request, choice, version, retired)
            for request, choice in zip(requests, chooser.choose(requests), strict=True)
        ]

    def _new_record(
        self, request: DecisionRequest, choice: Choice, version: int, retired: frozenset[str]
    ) -> Record:
        settings, now = self.settings, self.clock()
        gone = retired and [action for action in request.actions if str(action) in retired]
        return {
            "id": _new_id(now) if request.id is None else str(request.id),
            "time": now,
            "task": str(request.task),
            "actions": _json(request.actions),
            "retired": _json(gone) if gone else None,
            "context": _json(request.context or {}),
            "top": request.top,
            "ranking": _json([request.actions[place] for place in choice.places]),
            "propensities": _json(choice.propensities),
            "control": choice.control,
            "control_share": settings.control,
            "model_version": version,
            "deadline": now + settings.window,
            "due": now + settings.window,
            "has_default": settings.default_reward is not None,
            "rewards": _json([settings.default_reward] * len(choice.places)),
        }

    def _write(self, items: list[DecisionRequest | Reward]) -> list[object]:
        """One transaction for a batch."""
        requests = [item for item in items if isinstance(item, DecisionRequest)]
        rewards = [item for item in items if isinstance(item, Reward)]
        drafts = self._drafts(requests)
        records = [draft for draft in drafts if isinstance(draft, dict)]
        with self.database.writing() as connection:
            tally = tallies.Tally(self.loop.name)
            are_new = decisions.add(connection, records, tally) == len(drafts)
            ids = [str(request.id) for request in requests if request.id is not None]
            stored = {} if are_new else decisions.find(connection, ids)
            verdicts = iter(decisions.set_rewards(connection, rewards, tally))
            tally.write(connection)
        answers = map(_outcome, requests, drafts, repeat(stored))
        return [next(verdicts) if isinstance(item, Reward) else next(answers) for item in items]


def _outcome(
    request: DecisionRequest, draft: Record | Exception, stored: dict[str, Record]
) -> dict[str, Any] | Exception:
    """What is stored comes first, so a retry is answered even if its actions are retired by now."""
    record = None if request.id is None else stored.get(str(request.id))
    if record is None:
        return draft if isinstance(draft, Exception) else _answer(request, draft)
    if field := _difference(request, record):
        return ConflictError(f"id: an earlier decision has this id and differs in {field}")
    return _answer(request, record)


def _new_id(now: float) -> str:
    """The time comes first, so that new ids lie together in the store's index."""
    return f"{int(now * 1000):012x}{secrets.token_hex(10)}"


def _json(value: object) -> str:
    return to_json(value).decode()


def _answer(request: DecisionRequest, record: Record) -> dict[str, Any]:
    ranking, propensities = from_json(record["ranking"]), from_json(record["propensities"])
    answer = {
        "id": record["id"] if request.id is None else request.id,
        "action": ranking[0],
        "propensity": propensities[0],
        "control": record["control"],
    }
    return answer | {"ranking": ranking, "propensities": propensities} if request.top else answer


def _difference(request: DecisionRequest, record: Record) -> str | None:
    """The first field in which a request differs from the one that made `record`."""
    is_same = {
        "task": str(request.task) == record["task"],
        "actions": list(map(str, request.actions)) == list(map(str, from_json(record["actions"]))),
        "context": (request.context or {}) == from_json(record["context"]),
        "top": request.top == record["top"],
    }
    return next((field for field, same in is_same.items() if not same), None)
