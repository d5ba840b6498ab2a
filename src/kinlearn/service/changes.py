"""What each kind of change in the journal does to a model."""

from collections.abc import Iterator, Sequence

from kinlearn.decider import Decider
from kinlearn.decider.settings import MAX_CONTEXT
from kinlearn.service.store.decisions import Lesson
from kinlearn.service.store.journal import Change

# No name in a request holds a control character, so no context can collide with these.
_TIME, _SLOT = "\ttime", "\tslot"


def apply(model: Decider, change: Change) -> None:
    match change.kind:
        case "learn":
            for lessons, context in _tables(list(map(Lesson._make, change.content))):
                _learn(model, lessons, context)
        case "describe_tasks":
            model.describe_tasks(change.content)
        case "describe_actions":
            model.describe_actions(change.content)
        case "retire":
            model.retire(change.content)
        case "remove":
            model._remove(change.content)  # `Replica.save` does the refit that goes with it


def _tables(lessons: Sequence[Lesson]) -> Iterator[tuple[Sequence[Lesson], list[str]]]:
    """The lessons with their contexts' names, split so that no table has too many."""
    names = sorted({name for lesson in lessons for name in lesson.context})
    if len(names) <= MAX_CONTEXT:
        yield lessons, names
    else:
        yield from _tables(lessons[: len(lessons) // 2])
        yield from _tables(lessons[len(lessons) // 2 :])


def _learn(model: Decider, lessons: Sequence[Lesson], context: list[str]) -> None:
    tasks, actions, rewards, times, slots, contexts = map(list, zip(*lessons, strict=True))
    log = {"task": tasks, "action": actions, "reward": rewards, _TIME: times, _SLOT: slots}
    log |= {name: [values.get(name) for values in contexts] for name in context}
    model.learn(log, context=context, time=_TIME, slot=_SLOT)
